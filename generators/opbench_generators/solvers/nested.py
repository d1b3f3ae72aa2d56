"""Nested iteration: the solution on each mesh is the first guess on one twice as fine."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from opbench.values import Array
from opbench_generators.solvers.base import Discretisation

COARSEST_CELLS = 8
# A guess need be no better than its mesh, whose error falls with the square of the cells.
GUESS_TOLERANCE, GUESS_TOLERANCE_ON_ONE_CELL = 4e-4, 16

# From bounds and feasible guesses, (samples, nodes): the solutions, and which converged.
Level = Callable[[Array, Array], tuple[Array, Array]]


class NestedIteration:
    def __init__(
        self, discretisation: Discretisation, make_level: Callable[[Discretisation], Level]
    ) -> None:
        self.level = make_level(discretisation)
        self.coarser = None
        if discretisation.line.cells >= 2 * COARSEST_CELLS:
            line = replace(discretisation.line, cells=-(-discretisation.line.cells // 2))
            of_mesh = GUESS_TOLERANCE_ON_ONE_CELL / line.cells**2
            tolerance = max(GUESS_TOLERANCE, of_mesh, discretisation.tolerance)
            self.coarser = NestedIteration(
                replace(discretisation, line=line, tolerance=tolerance), make_level
            )
            self.restrict = discretisation.line.local_basis(line.nodes)
            self.prolong = line.local_basis(discretisation.line.nodes)

    def __call__(self, inputs: Array) -> tuple[Array, Array]:
        guesses = bounds = inputs
        if self.coarser:
            coarse, _ = self.coarser(_interpolate(*self.restrict, bounds))
            guesses = np.maximum(_interpolate(*self.prolong, coarse), bounds)
        rows = len(bounds)
        solutions, converged = self.level(bounds.reshape(rows, -1), guesses.reshape(rows, -1))
        return solutions.reshape(bounds.shape), converged


def _interpolate(nodes: Array, weights: Array, values: Array) -> Array:
    """Along every axis but the first, the weighted sum of the two nodes around each new point."""
    for axis in range(values.ndim - 1, 0, -1):
        left = values.take(nodes[:, 0], axis, mode="clip")
        if weights[:, 1].any():
            step = values.take(nodes[:, 1], axis, mode="clip")
            step -= left
            step *= weights[:, 1].astype(step.dtype).reshape(-1, *[1] * (values.ndim - 1 - axis))
            left += step
        values = left
    return values

"""Nested iteration: the solution on each mesh is the first guess on one twice as fine."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from opbench.elements import Line
from opbench.spaces.transform import along_axes
from opbench.values import Array
from opbench_generators.solvers.base import Discretisation

COARSEST_CELLS = 8
GUESS_TOLERANCE = 4e-4

# From bounds and feasible guesses, (samples, nodes): the solutions, and which converged.
Level = Callable[[Array, Array], tuple[Array, Array]]


class NestedIteration:
    def __init__(self, mesh: Discretisation, make_level: Callable[[Discretisation], Level]) -> None:
        self.level = make_level(mesh)
        self.coarser = None
        if mesh.line.cells >= 2 * COARSEST_CELLS:
            line = Line(-(-mesh.line.cells // 2))
            tolerance = max(GUESS_TOLERANCE, mesh.tolerance)
            self.coarser = NestedIteration(
                replace(mesh, line=line, tolerance=tolerance), make_level
            )
            self.restrict = [mesh.line.basis(line.nodes).astype(np.float32)] * mesh.dim
            self.prolong = [line.basis(mesh.line.nodes).astype(np.float32)] * mesh.dim

    def __call__(self, bounds: Array) -> tuple[Array, Array]:
        guesses = bounds
        if self.coarser:
            coarse, _ = self.coarser(along_axes(self.restrict, bounds))
            guesses = np.maximum(along_axes(self.prolong, coarse), bounds)
        rows = len(bounds)
        solutions, converged = self.level(bounds.reshape(rows, -1), guesses.reshape(rows, -1))
        return solutions.reshape(bounds.shape), converged

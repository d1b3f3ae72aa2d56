"""Solving each input on the coarsest mesh that meets the tolerance.

Level 0 is the recipe's mesh, and each further level is finer. An input is also solved on the levels
on either side, which gives its error, and moves up until that is small enough.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from opbench.errors import SolveError
from opbench.recipes import Mesh, Resolved
from opbench.values import Array
from opbench_generators.resolution.richardson import coarser_cells, finer_cells, hidden_factor

TIGHTER = 10  # than on level 0, are the solves on finer ones
# Inputs in double precision are solved so closely that finite differences can be taken.
DOUBLE_TOLERANCE = 1e-11


class Solved(Protocol):
    """Some inputs with their solutions. Directions have shape (inputs or 1, directions, size)."""

    @property
    def y(self) -> Array: ...

    @property
    def nbytes(self) -> int: ...

    def __getitem__(self, chosen: slice | Array) -> Self: ...

    def jvp(self, directions: Array) -> Array: ...

    def vjp(self, directions: Array) -> Array: ...


class Part(NamedTuple):
    """The samples of a batch that were solved alike."""

    samples: Array  # their numbers
    solved: Solved
    errors: Array | None = None  # where they were measured


def over(numerator: Array, denominator: Array) -> Array:
    """The quotient, or the numerator where there is nothing to divide by."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, 1))


class Ladder(ABC):
    resolved: Resolved
    goal: float  # what a solution's relative error is held to
    most_cells: int  # of a mesh that an answer may come from

    @abstractmethod
    def solve_on(self, number: int, x: Array, samples: Array) -> Any:
        """A `Solved` that also has its `x`."""

    @abstractmethod
    def norms(self, y: Array) -> Array:
        """Of each output, with shape (fields, samples)."""

    @abstractmethod
    def is_seen(self, number: int, x: Array, samples: Array) -> Array:
        """Whether a level is too fine to miss a part of each input."""

    def mesh(self, number: int) -> Mesh:
        assert self.resolved.mesh
        if number == 0:
            return self.resolved.mesh
        below = self.mesh(max(0, number - 1))
        cells = finer_cells(below) if number > 0 else coarser_cells(below)
        return Mesh.model_construct(degree=below.degree, cells=cells)

    def refined(self, solved: Any, samples: Array, is_familiar: Array) -> list[Part]:
        """From the solutions on level 0. Those of familiar inputs are taken as they are."""
        if is_familiar.all():
            return [Part(samples, solved)]
        foreign = ~is_familiar
        parts = self.checked(solved[foreign], samples[foreign], is_familiar[foreign])
        if is_familiar.any():
            parts.append(Part(samples[is_familiar], solved[is_familiar]))
        return parts

    def checked(self, solved: Any, samples: Array, is_familiar: Array) -> list[Part]:
        """The same, but the errors of the familiar ones are measured too."""
        parts, number = [], 0
        coarser = self.solve_on(-1, solved.x, samples).y
        while len(samples):
            finer = self.solve_on(number + 1, solved.x, samples)
            own, reference = solved.y, finer.y
            far, near = self.norms(coarser - reference), self.norms(own - reference)
            below, mesh, above = (self.mesh(number + step) for step in (-1, 0, 1))
            factor, _ = hidden_factor(
                far, near, (below.cells, mesh.cells, above.cells), mesh.degree
            )
            errors = over(near * factor, self.norms(reference)).max(0)
            is_seen = self.is_seen(number + 1, solved.x, samples)
            is_done = is_familiar | (is_seen & (errors <= self.goal))
            if is_done.any():
                parts.append(Part(samples[is_done], solved[is_done], errors[is_done]))
            left = ~is_done
            if left.any():
                self._require_hope(number, solved.x[left], samples[left], errors[left])
            coarser, solved = own[left], finer[left]
            samples, is_familiar, number = samples[left], is_familiar[left], number + 1
        return parts

    def _require_hope(self, number: int, x: Array, samples: Array, errors: Array) -> None:
        """Refuse at the last mesh, or once the elements' best order could not meet the goal."""
        mesh, most = self.mesh(number), max(self.most_cells, self.mesh(1).cells)
        # The error has no order until the mesh sees the input.
        is_seen = self.is_seen(number, x, samples)
        is_too_slow = is_seen & ~(errors * (mesh.cells / most) ** (2 * mesh.degree) <= self.goal)
        is_hopeless = is_too_slow | (self.mesh(number + 1).cells > most)
        if is_hopeless.any():
            first = is_hopeless.argmax()
            flaw = (
                f"gives an error of {errors[first]:.1e}" if is_seen[first] else "misses its details"
            )
            raise SolveError(
                f"Sample {samples[first]} is too rough for a tolerance of {self.goal:.2g}: "
                f"{self.resolved.describe_mesh(mesh)} {flaw}, and refinement stops at {most} "
                "cells; smooth the input, or set a looser tolerance."
            )

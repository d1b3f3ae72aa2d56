"""Solving each input on the coarsest mesh that meets the tolerance.

Level 0 is the recipe's mesh, and each further level is finer. An input is also solved on the levels
on either side, which gives its error, and moves up until that is small enough.
"""

import time
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from opbench.base.progress import SILENT, Progress
from opbench.base.quotients import over
from opbench.errors import SolveError
from opbench.recipes import Mesh, Resolved
from opbench.values import Array
from opbench_generators.resolution.richardson import coarser_cells, finer_cells, hidden_factor

TIGHTER = 10  # than on level 0, are the solves on finer ones
# Inputs in double precision are solved so closely that finite differences can be taken.
DOUBLE_TOLERANCE = 1e-11
# The last levels take nearly all of the time. They are not tried for an error that, at the rate to
# which it has slowed, would end at this many times the goal.
LAST_LEVELS, PLAIN_MISS = 2, 1.5
QUIET_SECONDS = 1  # each level takes about five times as long as all those before it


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


class Ladder(ABC):
    resolved: Resolved
    goal: float  # what a solution's relative error is held to
    most_cells: int  # of a mesh that an answer may come from
    progress: Progress = SILENT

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
        parts, number, start = [], 0, time.monotonic()
        history = np.empty((0, len(samples)))  # the errors on each level so far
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
            history = np.vstack([history, errors])[:, left]
            if left.any():
                self._require_hope(number, solved.x[left], samples[left], history)
            if left.any() and time.monotonic() - start > QUIET_SECONDS:
                self.progress.say(
                    f"Refining for sample {samples[left][0]}, whose error is {errors[left][0]:.1e} "
                    f"with {self.resolved.describe_mesh(mesh)}; the tolerance is {self.goal:.2g}."
                )
            coarser, solved = own[left], finer[left]
            samples, is_familiar, number = samples[left], is_familiar[left], number + 1
        return parts

    def _has_stalled(self, number: int, last: int, history: Array) -> Array:
        """Whether each error has slowed so much that the last level would plainly miss the goal."""
        if len(history) < 3 or last - number > LAST_LEVELS:
            return np.zeros(history.shape[1], bool)
        before, latest = over(history[-2:], history[-3:-1])
        at_last = history[-1] * latest ** (last - number)
        return np.asarray((latest > before) & (at_last > PLAIN_MISS * self.goal))

    def _require_hope(self, number: int, x: Array, samples: Array, history: Array) -> None:
        """Refuse at the last mesh, or once it is plain that the last would not meet the goal."""
        mesh, most = self.mesh(number), max(self.most_cells, self.mesh(1).cells)
        last, errors = number, history[-1]
        while self.mesh(last + 1).cells <= most:
            last += 1
        # The error has no order until the mesh sees the input.
        is_seen = self.is_seen(number, x, samples)
        is_too_slow = is_seen & ~(errors * (mesh.cells / most) ** (2 * mesh.degree) <= self.goal)
        has_stalled = self._has_stalled(number, last, history)
        if has_stalled.any():
            has_stalled &= self.is_seen(number - 1, x, samples)
        is_hopeless = is_too_slow | has_stalled | (number == last)
        if is_hopeless.any():
            first = is_hopeless.argmax()
            flaw = (
                f"gives an error of {errors[first]:.1e}" if is_seen[first] else "misses its details"
            )
            raise SolveError(
                f"Sample {samples[first]} is too rough for a tolerance of {self.goal:.2g}: "
                f"{self.resolved.describe_mesh(mesh)} {flaw}, and the finest mesh that can be "
                "tried would not be enough; make the input smoother or less extreme, or set a "
                "looser tolerance."
            )

"""The solution operator: one object that labels inputs, however its problem is solved."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from opbench.base.limits import reuse_freed_memory
from opbench.base.progress import Progress
from opbench.errors import SolveError
from opbench.recipes import Recipe, Resolved
from opbench.spaces import Field
from opbench.values import Array
from opbench_generators.solvers.base import SharedSolvers

MIN_BATCH, MAX_BATCH = 16, 256
# More spills out of the cache, and less leaves threads waiting for the GIL.
NUMBERS_PER_BATCH = 2**18
BYTES_PER_NUMBER = 2400  # a bound on one thread's work arrays, for the smallest batch


class Solution(NamedTuple):
    y: Array  # a row of coefficients for each input
    nodal: Array | None = None  # and of values, for the fields that store those too


class UnsolvedError(SolveError):
    """The input at `position` in a batch has no solution that the solver could find."""

    def __init__(self, solver: str, position: int, other_solver: str | None) -> None:
        super().__init__(solver, position, other_solver)
        self.solver, self.position, self.other_solver = solver, position, other_solver


def batch_length(numbers: int) -> int:
    return min(MAX_BATCH, max(MIN_BATCH, NUMBERS_PER_BATCH // numbers // MIN_BATCH * MIN_BATCH))


def values_on(
    field: Field, axes: list[Array], dtype: DTypeLike = float
) -> Callable[[Array], Array]:
    """The function from a field's coefficients to its values on the product of these axes."""
    decoder = field.space.on_box().decoder(axes).in_precision(dtype)
    physical = field.physical(np.meshgrid(*axes, indexing="ij", sparse=True))
    return lambda x: physical(decoder.decode(x))


class SolutionOperator(ABC):
    """From the coefficients of drawn inputs to those of their solutions."""

    batch: int  # how many inputs are best solved at once
    threaded = True  # whether threads may call it at once
    can_split_samples = False  # over ranks, which then share its solvers

    def __init__(
        self, resolved: Resolved, solver: str | None = None, shared: SharedSolvers | None = None
    ) -> None:
        reuse_freed_memory()
        self.resolved, self._drawn = resolved, resolved.drawn
        self._on_grids = {
            each.field.name: values_on(each.field, each.grid.nodes.axes)
            for each in resolved.inputs
            if each.grid
        }

    @abstractmethod
    def __call__(self, x: Array) -> Solution: ...

    def warmed(self, x: Array, samples: Array) -> Array:
        """The inputs that it takes, from drawn ones. They differ only after a warm-up in time."""
        return x

    def of_samples(self, x: Array, samples: Array) -> Solution:
        """A call, for an operator that names a sample that it refuses."""
        return self(x)

    @classmethod
    @abstractmethod
    def choose_solver(cls, problem: Any, dim: int, asked: str | None, progress: Progress) -> str:
        """The name of the solver for a run, or a refusal of the one that was asked for."""

    @classmethod
    def checking_solver(cls) -> str | None:
        """One that shares as little as possible with the default."""
        return None

    @classmethod
    def signature(cls, recipe: Recipe) -> str | None:
        """A hash of a user's problem as it comes out, whichever files or packages went into it."""
        return None

    @classmethod
    def memory_per_thread(cls, resolved: Resolved, shared: SharedSolvers | None) -> int:
        return BYTES_PER_NUMBER * resolved.drawn.size

    def batches(self, count: int) -> list[Array]:
        """The numbers below `count`, a batch at a time."""
        return np.split(np.arange(count), range(self.batch, count, self.batch))

    def as_stored(self, x: Array) -> Array:
        """The rows of these inputs in a store."""

        def stored(field: Field, rows: Array) -> Array:
            return self._on_grids[field.name](rows) if field.name in self._on_grids else rows

        return self._drawn.map(stored, x)

"""The solution operator of an equation in time."""

from typing import Any

import numpy as np

from opbench.base.limits import power_of_two_within
from opbench.base.progress import Progress
from opbench.errors import InputError
from opbench.recipes import Recipe, Resolved
from opbench.recipes.resolved import fingerprint
from opbench.values import Array
from opbench_generators.evolution.levels import Levels, equation_of
from opbench_generators.operators.base import Solution, SolutionOperator
from opbench_generators.resolution.evolution_defaults import with_defaults
from opbench_generators.solvers import FASTEST
from opbench_generators.solvers.base import SharedSolvers

NUMBERS_PER_BATCH, MAX_BATCH = 2**20, 4096
POINTS_PER_BATCH = 2**20  # of the finest grid that the probes needed
BYTES_PER_POINT, BYTES_PER_NUMBER = 60, 40  # of each field of a sample, and of its outputs


def batch_of(resolved: Resolved) -> int:
    assert resolved.points
    by_grid = POINTS_PER_BATCH // resolved.points**resolved.dim
    return power_of_two_within(
        max(1, min(MAX_BATCH, by_grid, NUMBERS_PER_BATCH // resolved.y.size))
    )


class EvolutionOperator(SolutionOperator):
    def __init__(self, resolved: Resolved, *options: Any) -> None:
        super().__init__(resolved)
        self.levels, self.batch = Levels(resolved, resolved.x, resolved.y), batch_of(resolved)

    def __call__(self, x: Array) -> Solution:
        return self.of_samples(x, np.arange(len(x)))

    def of_samples(self, x: Array, samples: Array) -> Solution:
        return Solution(self.levels.as_drawn(x, samples).y.reshape(len(x), -1))

    def warmed(self, x: Array, samples: Array) -> Array:
        return self.levels.warmed(x, samples)

    def as_stored(self, x: Array) -> Array:
        return x

    @classmethod
    def choose_solver(cls, problem: Any, dim: int, asked: str | None, progress: Progress) -> str:
        if asked not in (None, FASTEST):
            raise InputError("An equation in time has one solver; leave out --solver.")
        return FASTEST

    @classmethod
    def signature(cls, recipe: Recipe) -> str:
        return fingerprint(equation_of(with_defaults(recipe)).description(recipe.dim))

    @classmethod
    def memory_per_thread(cls, resolved: Resolved, shared: SharedSolvers | None) -> int:
        assert resolved.points
        fields = len(resolved.inputs) + len(resolved.formulas)
        states = BYTES_PER_POINT * fields * resolved.points**resolved.dim
        return batch_of(resolved) * (states + BYTES_PER_NUMBER * resolved.y.size)

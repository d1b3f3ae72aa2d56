"""Following samples through time, each with the steps and the grids that it needs.

What happens to a sample never depends on the others, so it is the same in any batch.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

import numpy as np

from opbench.base.limits import MAX_STEPS
from opbench.errors import SolveError
from opbench.values import Array
from opbench_generators.evolution import steps
from opbench_generators.evolution.clock import longest_step
from opbench_generators.evolution.equation import Equation
from opbench_generators.evolution.grids import (
    Discrete,
    coupling_radius,
    edge_waves,
    highest_wave,
    sides,
)
from opbench_generators.evolution.packing import needed_waves
from opbench_generators.evolution.states import resized

STEPS_AT_ONCE = 8  # before the step and the grid are chosen anew
SAFETY, MOST_GROWTH, LEAST_GROWTH = 0.8, 3, 0.1  # of the step
STABLE = 2  # times the step, for a rate. The method's own limit is 2.8.
FIRST_STEP = 1 / 32  # of the time to the first frame
ROOMY = 1 / 16  # of the grid's limit. Below it, a coarser grid is tried.
SHORTEST_STEP = 1e-12  # of the whole time
BLOWN_UP = 100  # times the first norm


class Limits(NamedTuple):
    """Of errors, relative to each unknown's norm."""

    step: float  # that one step makes
    grid: float  # that the waves beyond the grid could grow to
    cut: float  # of moving a state to a coarser grid
    least_steps: int  # between two frames


def norms_of(states: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("sfij,sfij->sf", states, states, dtype=float)))


class Grids:
    """An equation on each grid, from the coarsest up."""

    def __init__(self, equation: Equation, dim: int) -> None:
        self.equation, self.dim, self.sides = equation, dim, sides(dim)
        self.highest = highest_wave(equation, self.sides)
        self.seeing_step = longest_step(equation)
        radii = [
            coupling_radius(equation, *edge_waves(dim, highest)).max() for highest in self.highest
        ]
        self.stable_steps = STABLE / np.maximum(radii, 1e-300)
        self.discrete: Callable[[int, Any], Discrete] = lru_cache(24)(
            lambda number, dtype: Discrete(equation, dim, int(self.sides[number]), dtype)
        )


class Trajectories:
    """They take over the states, and work in their precision.

    `finest` has the number of each sample's finest grid on the way to each frame. Given another
    run's as `to_exceed`, they use finer ones, so that the two cannot share the error of a grid.
    """

    def __init__(
        self,
        grids: Grids,
        limits: Limits,
        states: Array,
        samples: Array,
        times: Sequence[float],
        to_exceed: Array | None = None,
    ) -> None:
        self.times, self.to_exceed = times, to_exceed
        self.grids, self.limits, self.states, self.samples = grids, limits, states, samples
        count = len(states)
        self.first_norms = norms_of(states)
        self.runs = steps.Runs(
            times=np.full(count, float(times[0])),
            steps=np.zeros(count),
            counts=np.zeros(count, int),
            floors=steps.FAINT * self.first_norms,
            taken=np.zeros(count, int),
            errors=np.zeros((count, 2)),
        )
        self.wanted_steps = np.full(count, FIRST_STEP * (times[1] - times[0]))
        self.tried_steps, self.work = np.zeros(count, int), np.zeros(count)
        self.grid = self._holding_grid(np.arange(count))
        self._require_room(np.arange(count))
        self.least_grid, self.finest = np.zeros(count, int), np.zeros((count, len(times) - 1), int)
        self._arguments = lru_cache(4 if grids.dim == 2 else None)(
            lambda number: grids.discrete(number, states.dtype).arguments()
        )

    def frames(self) -> Iterator[Array]:
        """The unknowns' states at each time but the first. Each is good until the next is made."""
        runs, times = self.runs, self.times
        for frame, (start, end) in enumerate(itertools.pairwise(times)):
            if self.to_exceed is not None:
                self.least_grid = np.minimum(
                    self.to_exceed[:, frame] + 1, len(self.grids.sides) - 1
                )
                self.grid = np.maximum(self.grid, self.least_grid)
            longest = min(end - start, 2 * self.grids.seeing_step) / self.limits.least_steps
            while len(active := np.flatnonzero(runs.times < end)):
                left = end - runs.times[active]
                wanted = np.minimum(self.wanted_steps, self.grids.stable_steps[self.grid])[active]
                # Rounding must not add a step.
                counts = np.ceil(left / np.minimum(wanted, longest) * (1 - 1e-9))
                runs.steps[active] = left / counts
                runs.counts[active] = np.minimum(counts, STEPS_AT_ONCE)
                self.finest[active, frame] = np.maximum(
                    self.finest[active, frame], self.grid[active]
                )
                self._advance(active)
                reached = runs.times[active] + runs.taken[active] * runs.steps[active]
                runs.times[active] = np.where(runs.taken[active] == counts, end, reached)
                self._adapt(active)
                self._require_progress(active, times[-1] - times[0])
            yield self.states[:, : self.grids.equation.unknowns]

    def _advance(self, active: Array) -> None:
        grids, limits = self.grids, np.array([self.limits.step, self.limits.grid])
        side = 2 * grids.highest[self.grid[active].max()] + 1
        if side > self.states.shape[-1]:
            self.states = resized(self.states, side, grids.dim)
        # Samples that share lanes then end together.
        active = active[np.argsort(self.runs.counts[active], kind="stable")]
        for number in np.unique(self.grid[active]).tolist():
            chosen = active[self.grid[active] == number]
            steps.advance(*self._arguments(number), limits, self.states, chosen, self.runs)

    def _adapt(self, active: Array) -> None:
        runs = self.runs
        of_step, of_grid = runs.errors[active].T
        is_done = runs.taken[active] == runs.counts[active]
        tried = runs.taken[active] + ~is_done
        self.tried_steps[active] += tried
        self.work[active] += tried * self.grids.sides[self.grid[active]] ** self.grids.dim

        growth = SAFETY * np.maximum(of_step, 1e-9) ** (-1 / 4)
        self.wanted_steps[active] = runs.steps[active] * growth.clip(LEAST_GROWTH, MOST_GROWTH)
        # A step that is too long fills the finest waves too, so it is shortened first.
        crowded = active[(of_grid > 1) & (of_step <= 1)]
        self.grid[crowded] += 1
        self._require_room(crowded)
        can_shrink = (self.grid > self.least_grid) & (runs.times < self.times[-1])
        roomy = active[is_done & (of_grid < ROOMY) & can_shrink[active]]
        self.grid[roomy] -= self._holding_grid(roomy) < self.grid[roomy]

    def _holding_grid(self, chosen: Array) -> Array:
        needed = np.empty_like(chosen)
        needed_waves(self.states, chosen, self.limits.cut, self.runs.floors, needed)
        return np.searchsorted(self.grids.highest, needed)

    def _require_room(self, chosen: Array) -> None:
        for place in chosen[self.grid[chosen] == len(self.grids.sides)]:
            self._refuse(
                place,
                f"needs more than {self.grids.sides[-1]:,} points a side",
                "add viscosity, smooth the inputs, or loosen --tolerance",
            )

    def _require_progress(self, active: Array, whole: float) -> None:
        for place in active[self.wanted_steps[active] < SHORTEST_STEP * whole]:
            self._refuse(
                place,
                "has no step that works",
                "look for huge numbers, a division by zero, or a root or logarithm below zero",
            )
        for place in active[self.tried_steps[active] > MAX_STEPS]:
            self._refuse(
                place,
                f"has taken {MAX_STEPS:,} steps",
                "shorten problem.horizon, or give the stiffest term a constant coefficient",
            )

    def _refuse(self, place: int, flaw: str, remedy: str) -> NoReturn:
        unknowns = self.grids.equation.unknowns
        first = self.first_norms[place, :unknowns].max()
        now = norms_of(self.states[place : place + 1, :unknowns]).max()
        if now > BLOWN_UP * first > 0:
            flaw = f"blows up, to {now / first:.2g} times its first size,"
            remedy = "shorten problem.horizon, lower measure.radius, or check the equation's signs"
        time = self.runs.times[place]
        raise SolveError(f"Sample {self.samples[place]} {flaw} at t = {time:.4g}; {remedy}.")

"""Solving each sample as accurately as it needs.

Level 0 has the recipe's limits, and each further level has smaller ones, which halve the steps. A
sample is solved on two levels in a row, and moves up until they agree well enough. That finds the
few samples in which an instability has magnified the errors.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from opbench.base.quotients import over
from opbench.errors import SolveError
from opbench.recipes import Resolved
from opbench.recipes.resolved import Scheme
from opbench.spaces import Side
from opbench.values import Array
from opbench_generators.evolution.equation import Equation
from opbench_generators.evolution.states import encoding, starts
from opbench_generators.evolution.steps import FAINT
from opbench_generators.evolution.trajectories import Grids, Limits, Trajectories
from opbench_generators.problems import make_problem

RATIO = 16  # of one level's limits to the next one's
SINGLE = 1e-6  # down to this limit, rounding in single precision is a small part of it
SMALLEST = 1e-14
WARM_UP = Limits(step=1e-5, grid=1e-5, cut=1e-6, least_steps=1)


def equation_of(resolved: Resolved) -> Equation:
    problem = make_problem(resolved.problem, resolved.dim)
    return Equation(problem, list(resolved.drawn.columns), resolved.formulas)


def limits_of(scheme: Scheme, level: int) -> Limits:
    step, grid, cut = (each / RATIO**level for each in (scheme.step, scheme.grid, scheme.cut))
    return Limits(step, grid, cut, least_steps=2 ** (level + 1))


def relative(errors: Array, norms: Array, first_norms: Array) -> Array:
    """The last axis is that of the frames."""
    floors = FAINT * np.maximum(first_norms, norms.max(-1))
    return over(errors, np.maximum(norms, floors[..., None]))


def _norms(y: Array) -> Array:
    return np.asarray(np.sqrt(np.vecdot(y, y, dtype=float)))


class Solutions(NamedTuple):
    y: Array  # (samples, unknowns, frames, modes)
    levels: Array
    grids: Array  # (samples, frames): the finest that led to each
    work: Array  # steps, times their points
    first_norms: Array  # (samples, unknowns)

    def of(self, chosen: Array) -> "Solutions":
        return Solutions(*(each[chosen] for each in self))


def differences(coarse: Solutions, fine: Solutions) -> Array:
    """The largest relative one in each frame of each sample."""
    return np.asarray(relative(_norms(coarse.y - fine.y), _norms(fine.y), fine.first_norms).max(1))


class Levels:
    """From rows of `x` to outputs in the spaces of `y`."""

    def __init__(self, resolved: Resolved, x: Side, y: Side) -> None:
        self.resolved, self.x, self.y = resolved, x, y
        self.equation = equation_of(resolved)
        self.grids = Grids(self.equation, resolved.dim)
        # A rounded speed would put the same error of phase into every level.
        has_phases = self.equation.has_phases(resolved.dim)
        self._may_be_single = resolved.dtype == "float32" and not has_phases

    @property
    def warms_up(self) -> bool:
        return bool(self.equation.problem.warm_up)

    @property
    def takes_drawn_inputs(self) -> bool:
        """Whether rows of `x` are the coefficients that the recipe's measures draw."""
        return self.x == self.resolved.drawn and not self.warms_up

    def trajectories(
        self,
        limits: Limits,
        x: Array,
        samples: Array,
        to_exceed: Array | None = None,
        times: Sequence[float] = (),
    ) -> Trajectories:
        """Through the recipe's frames, unless other times are given."""
        states = starts(self.resolved, self.equation, self.x, x, limits.cut)
        is_single = self._may_be_single and min(limits.step, limits.grid) >= SINGLE
        with np.errstate(over="ignore"):
            states = states.astype(np.float32 if is_single else float)
        return Trajectories(
            self.grids, limits, states, samples, [0, *(times or self.y.times)], to_exceed
        )

    def warm_states(self, drawn: Array, samples: Array) -> Array:
        """In double precision, since chaos magnifies what differs between processors."""
        states = starts(self.resolved, self.equation, self.resolved.drawn, drawn, WARM_UP.cut)
        times = -self.equation.problem.warm_up, 0
        return next(Trajectories(self.grids, WARM_UP, states, samples, times).frames())

    def warmed(self, drawn: Array, samples: Array) -> Array:
        """The rows of the inputs that drawn ones become."""
        if not self.warms_up:
            return drawn
        states, unknowns = self.warm_states(drawn, samples), self.equation.problem.unknowns
        parts = zip(self.x.fields, self.resolved.drawn.split(drawn), strict=True)
        rows = [
            encoding(field)(states[:, unknowns.index(field.name)])
            if field.name in unknowns
            else own
            for field, own in parts
        ]
        return self.x.join(rows).astype(self.resolved.dtype)

    def limits(self, level: int) -> Limits:
        assert self.resolved.scheme
        return limits_of(self.resolved.scheme, level)

    def solve_on(
        self, level: int, x: Array, samples: Array, below: Solutions | None = None
    ) -> Solutions:
        """Above level 0, its grids are finer than those of the solutions below."""
        field, to_exceed = self.y.fields[0], below.grids if below and level > 0 else None
        shape = len(x), len(self.y.fields), len(field.times), field.space.modes
        y, encode = np.empty(shape, self.resolved.dtype), encoding(field)
        trajectories = self.trajectories(self.limits(level), x, samples, to_exceed)
        for frame, states in enumerate(trajectories.frames()):
            y[:, :, frame] = encode(states)
        # In the units of y's rows, which for nodes are not those of a norm.
        unit = float(field.space.to_orthonormal(np.ones(field.space.modes))[0])
        first_norms = trajectories.first_norms[:, : len(self.y.fields)] / unit
        return Solutions(
            y, np.full(len(x), level), trajectories.finest, trajectories.work, first_norms
        )

    def _refine(
        self,
        settled: Solutions,
        left: Array,
        coarse: Solutions,
        allowed: float,
        x: Array,
        samples: Array,
    ) -> None:
        """Move some solutions up, until each is near enough to the one on the level below."""
        fine, level = settled.of(left), int(settled.levels[left[0]])
        while (is_apart := differences(coarse, fine) > allowed).any():
            moving, level = is_apart.any(1), level + 1
            if self.limits(level).step < SMALLEST:
                first = moving.argmax()
                time = self.y.times[is_apart[first].argmax()]
                raise SolveError(
                    f"Sample {samples[left[first]]} is too sensitive for a tolerance of "
                    f"{self.resolved.tolerance:g} from t = {time:g} on; shorten problem.horizon, "
                    "or loosen --tolerance."
                )
            coarse, left = fine.of(moving), left[moving]
            fine = self.solve_on(level, x[left], samples[left], coarse)
            for whole, part in zip(settled, fine, strict=True):
                whole[left] = part

    def carefully(self, level: int, x: Array, samples: Array) -> Solutions:
        """For any inputs: on this level or above, and within the tolerance of the level below."""
        coarse = self.solve_on(level - 1, x, samples)
        solutions = self.solve_on(level, x, samples, coarse)
        self._refine(solutions, np.arange(len(x)), coarse, self.resolved.tolerance, x, samples)
        return solutions

    def as_drawn(self, x: Array, samples: Array) -> Solutions:
        """For inputs that the recipe's limits are known to suit."""
        assert self.resolved.sensitivity
        solutions = self.solve_on(0, x, samples)
        if len(checked := np.flatnonzero(solutions.work > self.resolved.trusted_work)):
            companions = self.solve_on(-1, x[checked], samples[checked])
            self._refine(solutions, checked, companions, self.resolved.sensitivity, x, samples)
        return solutions

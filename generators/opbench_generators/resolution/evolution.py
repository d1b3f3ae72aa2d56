"""Resolving an equation in time: lower its limits until every frame is accurate."""

import math
from typing import NoReturn

import numpy as np

from opbench.base.limits import MAX_MODES, MAX_MODES_PER_AXIS, power_of_two_within
from opbench.base.progress import Progress
from opbench.errors import InputError
from opbench.recipes import Recipe, Resolution, Resolved
from opbench.recipes.resolved import Errors, Output, Scheme, rounded
from opbench.sampling.noise import typical_norm
from opbench.sampling.symmetries import Symmetries, Symmetry
from opbench.spaces import Field, Fourier
from opbench.values import Array
from opbench_generators.evolution.equation import constant_of
from opbench_generators.evolution.levels import RATIO, Levels
from opbench_generators.evolution.trajectories import norms_of
from opbench_generators.operators.samples import PROBE, naming
from opbench_generators.resolution.accuracy import excess_of
from opbench_generators.resolution.evolution_defaults import require_storable, with_defaults
from opbench_generators.resolution.evolution_probe import Measured, Tails, largest, measure, spreads
from opbench_generators.resolution.remembered import remembered
from opbench_generators.solvers.base import SharedSolvers

FIRST_STEP, FIRST_GRID, FIRST_CUT = 4, 16, 1 / 4  # limits, in tolerances
LARGEST = 1 / 32
MOST_GRID = 32  # times the step's limit, since what magnifies one error magnifies both
SHARE = 0.7  # of the tolerance, for the steps and for the grids alike
# The least limit, and in the plane, where each level costs far more, the least in tolerances.
SMALLEST, SMALLEST_SHARE = 2**-40, {1: 0, 2: 2**-10}
FEW_PROBES, MIN_PROBES, MAX_PROBES, PROBE_WORK = {1: 16, 2: 4}, 16, 1024, 2**27
MANY_PROBES, LIGHT_TAIL = 512, 8
HIDDEN = RATIO / (RATIO - 1)  # the reference has an error too
SAFE, TRIED_TIMES = 1 / 16, 128  # for the horizon that is suggested


def resolve_once(recipe: Recipe, shared: SharedSolvers | None, progress: Progress) -> Resolution:
    first = with_defaults(recipe)
    return remembered(recipe, first, lambda: _resolve(recipe, first, progress))


def _resolve(recipe: Recipe, resolved: Resolved, progress: Progress) -> Resolution:
    progress.say("Measuring the label error, to choose the steps, the grids and the modes.")
    resolved = _with_warm_inputs(resolved)
    scheme, measured = _Calibration(resolved, progress).run()
    fields = resolved.y.fields
    space = fields[0].space
    if space.order is not None and recipe.output.modes is None:
        space = _holding(measured.tails, resolved, "pin output.modes")
    norms = np.linalg.norm(measured.norms, axis=2)
    units = [rounded(typical_norm(own)) if len(fields) > 1 else 1 for own in norms.T]
    outputs = (
        Output(field=field.but(space=space, unit=unit))
        for field, unit in zip(fields, units, strict=True)
    )
    resolved = resolved.but(outputs=tuple(outputs), scheme=scheme, points=measured.points)
    resolved = resolved.but(
        sensitivity=_usual_difference(measured, resolved.tolerance),
        trusted_work=_trusted_work(measured),
    )
    require_storable(resolved)
    rms, worst = HIDDEN * spreads(measured.errors)
    return Resolution(
        resolved=resolved,
        errors={
            field.name: Errors(
                label=rounded(rms[number].max()),
                worst_label=rounded(worst[number].max()),
                truncation=rounded(measured.tails.outside(space)[0, number]),
                frames=tuple(map(rounded, rms[number])),
            )
            for number, field in enumerate(fields)
        },
        signal=rounded(typical_norm(np.linalg.norm(norms / units, axis=1))),
        symmetries=_shifts(resolved),
    )


def _usual_difference(measured: Measured, tolerance: float) -> float:
    """How far a sample may be from its companion: as far as any accurate probe was."""
    is_accurate = measured.errors.max((1, 2)) <= tolerance
    return rounded(measured.companions[is_accurate].max(initial=RATIO * tolerance), 2)


def _trusted_work(measured: Measured) -> float:
    """The hardest probe's, if there are many and their errors show no sign of an instability."""
    errors = largest(spreads(measured.errors))
    is_calm = len(measured.work) >= MANY_PROBES and errors.worst <= LIGHT_TAIL * errors.rms
    return rounded(measured.work.max(), 2) if is_calm else 0


def _holding(tails: Tails, resolved: Resolved, remedy: str) -> Fourier:
    """The fewest whole wavenumbers that leave out no more than the tolerance."""
    dim, radius = resolved.dim, 0
    while excess_of(largest(tails.beyond(radius)), resolved.tolerance) > 1:
        radius += 2
    modes = Fourier.modes_within(dim, radius + 1)
    if modes > MAX_MODES or radius >= MAX_MODES_PER_AXIS:
        raise InputError(
            f"A tolerance of {resolved.tolerance:g} is out of reach: a frame would need {modes:,} "
            f"modes; loosen --tolerance, or {remedy}."
        )
    return Fourier(dim=dim, modes=modes)


def _with_warm_inputs(resolved: Resolved) -> Resolved:
    levels = Levels(resolved, resolved.drawn, resolved.y)
    if not levels.warms_up:
        return resolved
    samples = np.arange(4 * FEW_PROBES[resolved.dim])
    with naming(PROBE, samples):
        states = levels.warm_states(resolved.draw(0, PROBE, samples), samples)
    tails = Tails(states.shape[1])
    tails.add(states, norms_of(states))
    warm = {"warm": _holding(tails, resolved, "add viscosity")}
    inputs = (
        each.model_copy(update=warm) if each.field.name in resolved.y.columns else each
        for each in resolved.inputs
    )
    return resolved.but(inputs=tuple(inputs))


def _shifts(resolved: Resolved) -> Symmetries:
    """An equation in time knows of position only through its formulas."""
    fields: tuple[Field, ...] = resolved.drawn.fields
    texts = [*resolved.formulas.values(), *(field.offset for field in fields)]
    if any(constant_of(text) is None for text in texts):
        return Symmetries()
    dim = resolved.dim
    identity = Symmetry(order=tuple(range(dim)), flips=(False,) * dim, shift=(0,) * dim)
    return Symmetries(maps=(identity,), any_shift=True)


class _Calibration:
    """A few probes find the limits, and then more of them confirm or lower those."""

    def __init__(self, resolved: Resolved, progress: Progress) -> None:
        self.resolved, self.tolerance, self.progress = resolved, resolved.tolerance, progress
        self.levels = Levels(resolved, resolved.x, resolved.y)
        self.smallest = max(SMALLEST, SMALLEST_SHARE[resolved.dim] * self.tolerance)
        self.x = np.empty((0, resolved.x.size))

    def run(self) -> tuple[Scheme, Measured]:
        step, grid = FIRST_STEP * self.tolerance, FIRST_GRID * self.tolerance
        self._draw(FEW_PROBES[self.resolved.dim])
        scheme, measured = self._lowered(self._scheme(step, grid))
        affordable = int(np.clip(PROBE_WORK / measured.work.mean(), MIN_PROBES, MAX_PROBES))
        self._draw(power_of_two_within(affordable))
        return self._lowered(scheme, is_likely=True)

    def _draw(self, count: int) -> None:
        samples = np.arange(count)
        with naming(PROBE, samples):
            self.x = self.levels.warmed(self.resolved.draw(0, PROBE, samples), samples)

    def _scheme(self, step: float, grid: float) -> Scheme:
        step = self._limit(step)
        grid = self._limit(min(grid, MOST_GRID * step))
        return Scheme(
            step=step, grid=grid, cut=min(self._limit(FIRST_CUT * self.tolerance), step, grid)
        )

    def _limit(self, wanted: float) -> float:
        """A power of the root of two, so that every machine comes to the same."""
        halvings = round(2 * math.log2(np.clip(wanted, self.smallest, LARGEST))) / 2
        return rounded(2**halvings, 2)

    def _excess(self, errors: Array) -> float:
        return HIDDEN * excess_of(largest(spreads(errors)), self.tolerance)

    def _lowered(self, scheme: Scheme, is_likely: bool = False) -> tuple[Scheme, Measured]:
        """A third run tells the steps' error from the grids', unless all is likely to be well."""
        previous = math.inf
        while True:
            measured = measure(self.levels, scheme, self.x, splits=not is_likely)
            error = largest(spreads(measured.errors))
            self.progress.say(
                f"  {scheme.describe()}: {error.rms:.1e} ({error.worst:.1e} at worst) on "
                f"{len(self.x)} probes"
            )
            if self._excess(measured.errors) <= 1:
                return scheme, measured
            if is_likely:
                is_likely = False
                continue
            of_steps, of_grids = self._excess(measured.of_steps), self._excess(measured.of_grids)
            # The larger one is lowered in any case.
            most = max(of_steps, of_grids)
            # A limit has no effect until it is below what the frames or the stability impose.
            least = 1.5 if most < 0.9 * previous else RATIO
            previous = most
            step, grid = (
                limit / max(excess / SHARE, least) if excess > SHARE or excess == most else limit
                for limit, excess in ((scheme.step, of_steps), (scheme.grid, of_grids))
            )
            if (lower := self._scheme(step, grid)) == scheme:
                self._refuse(scheme, measured)
            scheme = lower

    def _refuse(self, scheme: Scheme, measured: Measured) -> NoReturn:
        times = np.array(self.resolved.y.times[: measured.errors.shape[2]])
        safe = self._safe_frames(measured)
        if not safe:
            times = np.linspace(0, times[0], TRIED_TIMES + 1)[1:]
            safe = self._safe_frames(measure(self.levels, scheme, self.x, times=times.tolist()))
        if safe in (0, len(times)):
            raise InputError(
                f"A tolerance of {self.tolerance:g} is out of reach, since the error stays at "
                f"{largest(spreads(measured.errors)).rms:.1e}; loosen --tolerance, or ask for "
                "more frames."
            )
        raise InputError(
            f"Chaos defeats a tolerance of {self.tolerance:g} before t = "
            f"{self.resolved.y.times[-1]:g}; the longest horizon that works is about "
            f"{times[safe - 1]:.3g}, so set problem.horizon to that, or loosen --tolerance."
        )

    def _safe_frames(self, measured: Measured) -> int:
        frames = np.moveaxis(measured.errors, 2, 0)
        return ([self._excess(errors) > SAFE for errors in frames] + [True]).index(True)

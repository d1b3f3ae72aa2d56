"""Measuring each frame's label and truncation error, against a solution with smaller limits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from opbench.base.quotients import over
from opbench.errors import InputError
from opbench.recipes.resolved import Scheme
from opbench.spaces import Space
from opbench.values import Array
from opbench_generators.evolution.levels import Levels, limits_of, relative
from opbench_generators.evolution.states import resized
from opbench_generators.evolution.steps import FAINT
from opbench_generators.evolution.trajectories import norms_of
from opbench_generators.operators.samples import PROBE, naming
from opbench_generators.resolution.accuracy import Spread

LOST = 0.1  # beyond this error, two trajectories have parted, and later frames tell nothing


def spreads(errors: Array) -> Array:
    """The root mean square and the largest over the probes, which are the first axis."""
    return np.array([np.sqrt(np.square(errors).mean(0)), errors.max(0)])


def largest(spread: Array) -> Spread:
    return Spread(float(spread[0].max()), float(spread[1].max()))


class Tails:
    """What lies beyond each norm of a Fourier mode's index, in the frame that has the most."""

    def __init__(self, fields: int) -> None:
        self.spreads = np.zeros((2, fields, 1))

    def add(self, states: Array, norms: Array) -> None:
        radii = np.ceil(np.hypot(*np.indices(states.shape[-2:]))).astype(int).ravel()
        squares = np.square(states, dtype=float).reshape(-1, len(radii))
        shells = np.array([np.bincount(radii, row) for row in squares])
        beyond = np.sqrt(shells[:, :0:-1].cumsum(1)[:, ::-1]).reshape(*norms.shape, -1)
        both = self.spreads, spreads(over(beyond, norms[..., None]))
        length = max(each.shape[2] for each in both) + 1
        padded = (np.pad(each, [(0, 0), (0, 0), (0, length - each.shape[2])]) for each in both)
        self.spreads = np.maximum(*padded)

    def beyond(self, radius: int) -> Array:
        """The spread of each field."""
        return self.spreads[:, :, min(radius, self.spreads.shape[2] - 1)]

    def outside(self, space: Space) -> Array:
        """The same, beyond a space's modes. A grid of N points holds the indices below N."""
        grid = space.own_grid
        return self.beyond(min(grid.steps) - 1 if grid else int(np.linalg.norm(space.index[-1])))


class Measured(NamedTuple):
    """Relative distances, with the shape (probes, unknowns, frames that were reached)."""

    errors: Array  # from the reference
    companions: Array  # from the level below
    of_steps: Array  # from a run with the reference's steps, if there was one
    of_grids: Array  # and from that to the reference
    norms: Array
    tails: Tails
    points: int  # a side, of the finest grid
    work: Array  # each probe's steps, times their points


def measure(
    levels: Levels, scheme: Scheme, x: Array, splits: bool = False, times: Sequence[float] = ()
) -> Measured:
    """Follow the probes on three levels, side by side, until they have parted."""
    samples, dim = np.arange(len(x)), levels.resolved.dim
    below, limits, above = (limits_of(scheme, level) for level in (-1, 0, 1))
    distances, norms, tails = [], [], Tails(levels.equation.unknowns)
    with naming(PROBE, samples):
        own = levels.trajectories(limits, x, samples, None, times)
        starts = own.first_norms[:, : levels.equation.unknowns]
        runs = [own, levels.trajectories(below, x, samples, None, times)]
        if splits:
            between = above._replace(grid=limits.grid, cut=limits.cut)
            runs.append(levels.trajectories(between, x, samples, None, times))
        runs.append(levels.trajectories(above, x, samples, own.finest, times))
        for frames in zip(*(each.frames() for each in runs), strict=True):
            side = max(states.shape[-1] for states in frames)
            first, companion, *others = (resized(states, side, dim) for states in frames)
            middle, reference = others[0], others[-1]
            pairs = (first, reference), (first, companion), (first, middle), (middle, reference)
            distances.append(np.array([norms_of(a - b) for a, b in pairs]))
            norms.append(norms_of(reference))
            scale = np.maximum(norms[-1], FAINT * np.max([starts, *norms], 0))
            tails.add(reference, scale)
            if spreads(over(distances[-1][0], scale))[0].max() > LOST:
                break
    by_frame = np.stack(norms, -1)
    if not times and (is_gone := (by_frame.max(2) <= FAINT * starts).all(0)).any():
        raise InputError(
            f"The output {levels.y.fields[is_gone.argmax()].name} is zero, or has all but died "
            "away, in every frame; shorten problem.horizon, or change the equation."
        )
    errors, companions, of_steps, of_grids = relative(np.stack(distances, -1), by_frame, starts)
    points = int(levels.grids.sides[own.finest.max()])
    return Measured(errors, companions, of_steps, of_grids, by_frame, tails, points, own.work)

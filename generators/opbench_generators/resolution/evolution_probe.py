"""Measuring each frame's label and truncation error, against a solution with smaller limits."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from opbench.spaces import Space
from opbench.values import Array
from opbench_generators.evolution.levels import Levels, relative
from opbench_generators.evolution.states import resized
from opbench_generators.evolution.trajectories import FAINT, Limits, norms_of
from opbench_generators.operators.ladder import over
from opbench_generators.operators.samples import PROBE, naming
from opbench_generators.resolution.probe import Spread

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
    """Of the frames that were reached."""

    differences: Array  # from each run to the next: (runs - 1, probes, unknowns, frames)
    errors: Array  # from the first to the last: (probes, unknowns, frames)
    norms: Array  # of the last
    tails: Tails
    points: int  # a side, of the first run's finest grid
    work: float  # of the first run: a sample's steps, times their points


def measure(levels: Levels, runs: Sequence[Limits], x: Array, times: Sequence[float]) -> Measured:
    """Follow the probes with each of the limits, side by side, until they have parted."""
    samples, dim = np.arange(len(x)), levels.resolved.dim
    distances, norms, tails = [], [], Tails(levels.equation.unknowns)
    pairs = [*itertools.pairwise(range(len(runs))), (0, -1)]
    with naming(PROBE, samples):
        followed = [levels.trajectories(limits, x, samples, None, times) for limits in runs[:-1]]
        followed.append(levels.trajectories(runs[-1], x, samples, followed[0].finest, times))
        for frames in zip(*(each.frames() for each in followed), strict=True):
            side = max(states.shape[-1] for states in frames)
            alike = [resized(states, side, dim) for states in frames]
            distances.append(np.array([norms_of(alike[a] - alike[b]) for a, b in pairs]))
            norms.append(norms_of(alike[-1]))
            scale = np.maximum(norms[-1], FAINT * np.max(norms, 0))
            tails.add(alike[-1], scale)
            if spreads(over(distances[-1][-1], scale))[0].max() > LOST:
                break
    by_frame = np.stack(norms, -1)
    *differences, errors = relative(np.stack(distances, -1), by_frame)
    points = int(levels.grids.sides[followed[0].finest.max()])
    return Measured(np.array(differences), errors, by_frame, tails, points, followed[0].work.mean())

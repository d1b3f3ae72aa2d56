"""The figures of predictions in time: each frame's error, VRMSE, and bands of wavenumbers."""

import itertools
import math
from typing import Any

import numpy as np

from opbench.loader.views import grid_decoding
from opbench.scoring.comparison import Comparison, relative
from opbench.scoring.result import Score
from opbench.spaces.grid import Grid
from opbench.values import Array

EPSILON = 1e-7  # that The Well adds to a variance
BAND_EDGES = 0, 4, 12  # PDEBench's
EMPTY = 1e-6  # of the truth's norm. A band with less has no relative error.


def metrics(comparison: Comparison) -> dict[str, Any]:
    scorer, grid = comparison.scorer, comparison.predictions.grid
    if not scorer.field.times:
        return {}
    shape = len(scorer.test), -1, len(scorer.field.times)
    errors, norms, means = (
        each.reshape(shape)
        for each in (comparison.of_rows.l2, scorer.row_norms.l2, scorer.row_norms.mean)
    )
    points = math.prod(grid.shape) if grid else math.inf
    variances = np.maximum(0, norms - means) / (1 - 1 / max(2, points))
    figures = {
        "frame_errors": tuple(relative(errors.sum(1), norms.sum(1)).mean(0).tolist()),
        "vrmse": float(np.sqrt(errors / (variances + EPSILON)).mean()),
    }
    has_waves = scorer.field.space.has_grids and scorer.field.space.on_box().is_periodic
    return figures | {"band_errors": _band_errors(comparison)} if has_waves else figures


def averaged(of_fields: list[Score]) -> dict[str, Any]:
    """The mean over several fields, as The Well takes it."""
    if not of_fields[0].frame_errors:
        return {}
    return {
        "frame_errors": tuple(np.mean([own.frame_errors for own in of_fields], 0).tolist()),
        "vrmse": float(np.mean([own.vrmse or 0 for own in of_fields])),
    }


def _bands(steps: tuple[int, ...]) -> Array:
    """How often each wave of a real transform counts in each band."""
    *both_ways, last = steps
    numbers = [*(np.fft.fftfreq(n, 1 / n) for n in both_ways), np.arange(last // 2 + 1)]
    sizes = np.sqrt(sum(k**2 for k in np.ix_(*numbers)))
    counts = 1 + (2 * numbers[-1] % last > 0)
    bands = np.digitize(sizes, BAND_EDGES[1:])
    return np.column_stack([(counts * (bands == k)).ravel() for k in range(len(BAND_EDGES))])


def _band_errors(comparison: Comparison) -> dict[str, float]:
    """Of all the frames together, on the prediction's grid or one that holds the modes."""
    from scipy.fft import rfftn

    scorer, predictions = comparison.scorer, comparison.predictions
    space, given = scorer.field.space.on_box(), scorer.rows_of(predictions)
    grid: Grid = predictions.grid or space.grid(space.natural_shape)
    truth_on, decode, bands = scorer.truth_on(grid), grid_decoding(space, grid), _bands(grid.steps)

    def energies(values: Array) -> Array:
        spectra = rfftn(values[:, *map(slice, grid.steps)], axes=range(1, values.ndim))
        return np.asarray(np.square(np.abs(spectra), dtype=float).reshape(len(values), -1) @ bands)

    parts = []
    for rows in scorer.chunks(grid):
        truth = truth_on(rows)
        values = given[rows] if predictions.grid else decode(space.rows(given[rows])[0])
        parts.append([energies(values - truth.astype(float)), energies(truth)])
    errors, norms = np.concatenate(parts, 1).reshape(2, len(scorer.test), -1, bands.shape[1]).sum(2)
    names = [f"{low} to {high}" for low, high in itertools.pairwise(BAND_EDGES)]
    names.append(f"{BAND_EDGES[-1]} and up")
    return {
        name: float(relative(errors[:, band], norms[:, band]).mean())
        for band, name in enumerate(names)
        if norms[:, band].sum() > EMPTY**2 * norms.sum()
    }

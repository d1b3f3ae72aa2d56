"""From each sample's distances to a score: means, intervals, floors, and an obstacle's figures."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from opbench.constraint import project
from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.loader.views import grid_decoding
from opbench.scoring.distances import Distances, Squares, Truth
from opbench.scoring.predictions import Predictions
from opbench.scoring.result import Score
from opbench.spaces import Nodal
from opbench.spaces.grid import Grid
from opbench.values import Array

RESAMPLES = 1000
NUMBERS_AT_ONCE = 2**17
LARGEST = 1e60  # beyond this, squares and their statistics overflow


def _intervals(*series: Array) -> list[tuple[float, float]]:
    random, count = np.random.default_rng(0), len(series[0])
    step = max(1, NUMBERS_AT_ONCE // count)
    sizes = (min(step, RESAMPLES - done) for done in range(0, RESAMPLES, step))
    draws = (random.integers(count, size=(size, count)) for size in sizes)
    means = np.hstack([[values[drawn].mean(1) for values in series] for drawn in draws])
    return [(low, high) for low, high in np.quantile(means, [0.025, 0.975], axis=1).T.tolist()]


def _relative(errors: Array, norms: Array) -> Array:
    """A solution that is zero is measured against the typical one."""
    return np.sqrt(np.maximum(0, errors) / np.where(norms > 0, norms, norms.mean() or 1))


def _joined(parts: Sequence[Any]) -> list[Any]:
    """The fields of some named tuples of arrays, each joined along the samples."""
    return [None if c[0] is None else np.concatenate(c) for c in zip(*parts, strict=True)]


def _refuse_finer(grid: Grid, stored: Grid) -> None:
    if any(steps > side for steps, side in zip(grid.steps, stored.shape, strict=True)):
        raise InputError(
            f"The solutions are stored on {stored}, so those on {grid} would be interpolated, and "
            "no truth; predict on the stored grid, which on_grid() gives."
        )


class Scorer:
    """Scores against one test set. What depends on the truth alone is worked out once."""

    def __init__(self, test: Dataset) -> None:
        self.test = test.as_coefficients().astype(test.metadata.dtype)
        self.metadata = test.metadata
        self._floors: dict[tuple[Any, ...], Squares] = {}
        self._distances = cache(partial(Distances, self.metadata))
        self._view = cache(self._on_grid)
        plain, chunks = self._distances(None), list(self._chunks(None))
        self.field = self._view(None).y_clean[:, 0] if self.metadata.field_space else None
        truths = [plain.truth(self.test.y_clean[rows], self._field(rows)) for rows in chunks]
        self.truth = Truth(*_joined([truth._replace(field=None) for truth in truths]))
        self.norms = Squares(*_joined([plain.norms(self._truth(rows)) for rows in chunks]))

    def score(self, predictions: Predictions) -> Score:
        values, norms = predictions.values, self.norms
        if max(values.max(), -float(values.min())) > np.float64(LARGEST):
            raise InputError(f"Some predictions exceed {LARGEST:g}; check the model's training.")
        if predictions.grid and isinstance(self.test.y_space, Nodal):
            _refuse_finer(predictions.grid, self.test.y_space.nodes)
        errors = self._squares(values.__getitem__, predictions.grid)
        floor, relative = self._floor(predictions), _relative(errors.l2, norms.l2)
        extras = {}
        if errors.h1 is not None and norms.h1 is not None:
            extras["relative_h1"] = _relative(errors.h1, norms.h1).mean()
        if errors.usual_h1 is not None and norms.usual_h1 is not None:
            extras["relative_h1_usual"] = _relative(errors.usual_h1, norms.usual_h1).mean()
        if self.metadata.contact is not None:
            centred = _relative(errors.l2 - errors.mean, norms.l2 - norms.mean)
            extras |= self._constraint(predictions) | {"relative_l2_centred": centred.mean()}
        mse_interval, relative_l2_interval = _intervals(errors.y, relative)
        return Score(
            mse=errors.y.mean(),
            mse_interval=mse_interval,
            mse_floor=floor.y.mean(),
            relative_l2=relative.mean(),
            relative_l2_interval=relative_l2_interval,
            relative_l2_floor=_relative(floor.l2, norms.l2).mean(),
            squared_errors=tuple(errors.y.tolist()),
            relative_errors=tuple(relative.tolist()),
            **extras,
        )

    def projected(self, predictions: Predictions) -> Predictions:
        """max(prediction, obstacle): on the prediction's grid, or for coefficients the solver's."""
        view = self._view(predictions.grid)
        parts = [project(values, view.x[rows]) for rows, values in self._values(predictions)]
        return Predictions(np.concatenate(parts), view.grid, "float32")

    def _chunks(self, grid: Grid | None) -> Iterator[slice]:
        """Few enough samples at a time for the temporaries to stay in cache."""
        shapes = [*self.metadata.arrays("test").values(), grid.shape if grid else ()]
        step = max(1, NUMBERS_AT_ONCE // max(map(math.prod, shapes)))
        return (slice(start, start + step) for start in range(0, len(self.test), step))

    def _field(self, rows: slice) -> Array | None:
        return None if self.field is None else self.field[rows].astype(float)

    def _truth(self, rows: slice) -> Truth:
        return Truth(self.truth.y[rows], self.truth.square[rows], self._field(rows))

    def _squares(self, values: Callable[[slice], Array], grid: Grid | None) -> Squares:
        distances = self._distances(grid)
        parts = [distances(values(rows), self._truth(rows)) for rows in self._chunks(grid)]
        return Squares(*_joined(parts))

    def _floor(self, predictions: Predictions) -> Squares:
        grid, shape = predictions.grid, predictions.values.shape
        key = grid, shape, predictions.precision
        if key in self._floors:
            return self._floors[key]
        exact = self.truth_on(grid) if grid else lambda rows: self.test.y_clean[rows, : shape[1]]
        floor = self._squares(lambda rows: predictions.rounding(exact(rows)), grid)
        return self._floors.setdefault(key, floor)

    def truth_on(self, grid: Grid) -> Callable[[slice], Array]:
        """The function from some samples to their solutions' values on a grid."""
        stored = self.test.y_clean if self.field is None else self.field
        decode = grid_decoding(self.metadata.field_space or self.test.y_space, grid)

        def truth(rows: slice) -> Array:
            flat = stored[rows].reshape(len(stored[rows]), -1)
            return decode(flat).astype(flat.dtype)

        return truth

    def squared_error(self, predictions: Predictions, rows: slice) -> float:
        """In L2, summed over some samples."""
        distances = self._distances(predictions.grid)
        return float(distances(predictions.values[rows], self._truth(rows)).l2.sum())

    def _on_grid(self, grid: Grid | None) -> Dataset:
        if grid is None:
            field = self.metadata.field_space
            assert field
            return self._view(field.nodes)
        return self.test.on_grid(grid)

    def _values(self, predictions: Predictions) -> Iterator[tuple[slice, Array]]:
        view = self._view(predictions.grid)
        for rows in self._chunks(predictions.grid):
            values = predictions.values[rows]
            yield rows, values if predictions.grid else view.decode(values)[:, 0].astype(np.float32)

    def _constraint(self, predictions: Predictions) -> dict[str, Any]:
        view, gap = self._view(predictions.grid), self.metadata.contact
        depths, overlaps = [], []
        for rows, values in self._values(predictions):
            obstacle, truth = (a[rows].reshape(len(values), -1) for a in (view.x, view.y_clean))
            height = values.reshape(obstacle.shape) - obstacle
            ours, theirs = height <= gap, truth - obstacle <= gap
            both, either = (np.count_nonzero(mask, 1) for mask in (ours & theirs, ours | theirs))
            depths.append(np.maximum(0, -height.min(1)))
            overlaps.append(np.where(either, both / np.maximum(1, either), 1))
        return {
            "violation": np.concatenate(depths).mean(dtype=float),
            "contact_overlap": np.concatenate(overlaps).mean(),
        }

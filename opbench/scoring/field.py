"""The distances of predictions from the clean solutions of one output field."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import Any, TypeVar

import numpy as np

from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.loader.views import grid_decoding
from opbench.scoring.distances import Distance, Truth, of_coefficients, on_grid
from opbench.scoring.predictions import Predictions
from opbench.scoring.squares import Norms, Squares
from opbench.spaces.grid import Grid
from opbench.values import Array

T = TypeVar("T", Norms, Squares)
NUMBERS_AT_ONCE = 2**17
ROUNDED_SAMPLES = 64  # are enough to tell how much rounding loses


def _each(change: Callable[..., Array], *parts: T) -> T:
    """Member by member, except for those that are missing."""
    members: list[Any] = [
        None if own[0] is None else change(*own) for own in zip(*parts, strict=True)
    ]
    return type(parts[0])(*members)


def _joined(parts: Sequence[T]) -> T:
    return _each(lambda *arrays: np.concatenate(arrays), *parts)


class FieldScorer:
    """What depends on the truth alone is worked out once. A row is one function of one sample."""

    def __init__(self, test: Dataset) -> None:
        self.test, (self.field,) = test, test.metadata.y.fields
        self.view = cache(test.on_grid)  # the test set on a grid
        self._floors: dict[tuple[Any, ...], Squares] = {}
        self._plain, self._on_grid = (
            of_coefficients(self.field),
            cache(partial(on_grid, self.field)),
        )
        self._y, self._nodal = test.y_clean.reshape(-1, self.field.space.modes), None
        if nodes := self.field.nodal:
            self._nodal = self.view(nodes.nodes).y_clean.reshape(-1, *nodes.shape)
        self.row_norms = _joined([self._plain.norms(self._truth(r)) for r in self.chunks(None)])
        self.norms = self.by_sample(self.row_norms)

    @cached_property
    def _true_modes(self) -> Array:
        stored = ((self._y[rows], self._nodal_rows(rows)) for rows in self.chunks(None))
        return np.concatenate([self._plain.true_modes(*rows) for rows in stored])

    def chunks(self, grid: Grid | None, count: int | None = None) -> Iterator[slice]:
        """Few enough rows at a time for the temporaries to stay in cache."""
        shapes = [each.shape for each in (grid, self.field.nodal) if each]
        step = max(1, NUMBERS_AT_ONCE // max([self.field.space.modes, *map(math.prod, shapes)]))
        count = count or len(self._y)
        return (slice(start, min(start + step, count)) for start in range(0, count, step))

    def _nodal_rows(self, rows: slice) -> Array | None:
        return None if self._nodal is None else self._nodal[rows]

    def _truth(self, rows: slice) -> Truth:
        return Truth(
            modes=lambda: self._true_modes[rows],
            square=lambda: self.row_norms.l2[rows],
            nodal=self._nodal_rows(rows),
        )

    def _distance(self, grid: Grid | None) -> Distance:
        return self._on_grid(grid) if grid else self._plain

    def _squares(
        self,
        measure: Callable[[Array, Truth], Squares],
        values: Callable[[slice], Array],
        chunks: Iterable[slice],
    ) -> Squares:
        return _joined([measure(values(rows).astype(float), self._truth(rows)) for rows in chunks])

    def by_sample(self, of_rows: T) -> T:
        """Summed over each sample's functions."""
        return _each(lambda squares: squares.reshape(len(self.test), -1).sum(1), of_rows)

    def rows_of(self, predictions: Predictions) -> Array:
        shape = predictions.grid.shape if predictions.grid else (-1,)
        return predictions.values.reshape(len(self._y), *shape)

    def errors(self, predictions: Predictions) -> Squares:
        """Of each row."""
        grid, stored = predictions.grid, self.field.space.own_grid
        if grid and stored and any(np.greater(grid.steps, stored.shape)):
            raise InputError(
                f"The solutions are stored on {stored}, so those on {grid} would be interpolated, "
                "and no truth; predict on the stored grid, which on_grid() gives."
            )
        given = self.rows_of(predictions)
        return self._squares(self._distance(grid), given.__getitem__, self.chunks(grid))

    def floor(self, predictions: Predictions) -> Squares:
        """The errors of the truth itself, in the form and the precision of the predictions."""
        key = predictions.grid, predictions.values.shape, predictions.precision
        if key not in self._floors:
            self._floors[key] = self.by_sample(self._floor_of_rows(predictions))
        return self._floors[key]

    def _floor_of_rows(self, predictions: Predictions) -> Squares:
        grid, shape = predictions.grid, self.rows_of(predictions).shape[1:]
        exact = self.truth_on(grid) if grid else lambda rows: self._y[rows, : shape[0]]
        distance = self._distance(grid)

        def rounded(rows: slice) -> Array:
            return predictions.rounding(exact(rows))

        count, norms = ROUNDED_SAMPLES * self.field.functions, self.row_norms.l2
        if count >= len(self._y) or not (distance.holds_truth(shape) and norms[:count].any()):
            return self._squares(distance.except_h1, rounded, self.chunks(grid))
        # Rounding takes about the same share of every sample.
        first = self._squares(distance.except_h1, rounded, self.chunks(grid, count))
        shares = norms / norms[:count].sum()
        return Squares(first.y.sum() * shares, first.l2.sum() * shares, None, 0 * shares)

    def truth_on(self, grid: Grid) -> Callable[[slice], Array]:
        """The function from some rows to their values on a grid."""
        stored = self._y if self._nodal is None else self._nodal.reshape(len(self._y), -1)
        decode = grid_decoding((self.field.nodal or self.field.space).on_box(), grid)
        return lambda rows: decode(stored[rows]).astype(stored.dtype)

    def squared_error(self, predictions: Predictions, samples: int) -> float:
        """In L2, summed over the first samples."""
        rows, first = slice(samples * self.field.functions), predictions.values[:samples]
        values = first.reshape(-1, *first.shape[2:])
        measure = self._distance(predictions.grid).except_h1
        return float(measure(values.astype(float), self._truth(rows)).l2.sum())

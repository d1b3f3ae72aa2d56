"""The distances of predictions from the clean solutions of one output field."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import Any, TypeVar

import numpy as np

from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.loader.views import grid_decoding
from opbench.scoring.distances import Squares, Truth, distance, of_coefficients
from opbench.scoring.predictions import Predictions
from opbench.spaces.grid import Grid
from opbench.values import Array

T = TypeVar("T")
NUMBERS_AT_ONCE = 2**17
ROUNDED_SAMPLES = 64  # are enough to tell how much rounding loses


def _joined(parts: Sequence[Any]) -> list[Any]:
    """The members of some named tuples of arrays, each joined along the rows."""
    return [None if c[0] is None else np.concatenate(c) for c in zip(*parts, strict=True)]


class FieldScorer:
    """What depends on the truth alone is worked out once. A row is one function of one sample."""

    def __init__(self, test: Dataset) -> None:
        self.test, (self.field,) = test, test.metadata.y.fields
        self.view = cache(test.on_grid)  # the test set on a grid
        self._floors: dict[tuple[Any, ...], Squares] = {}
        self._distance = cache(partial(distance, self.field))
        self._y, self._nodal = test.y_clean.reshape(-1, self.field.space.modes), None
        if nodes := self.field.nodal:
            self._nodal = self.view(nodes.nodes).y_clean.reshape(-1, *nodes.shape)
        self._plain = of_coefficients(self.field)
        self.row_norms = Squares(*_joined(self._of_stored(self._plain.norms)))
        self.norms = self.by_sample(self.row_norms)

    def _of_stored(self, function: Callable[[Array, Array | None], T]) -> list[T]:
        return [function(self._y[rows], self._nodal_rows(rows)) for rows in self.chunks(None)]

    @cached_property
    def _true_modes(self) -> Array:
        return np.concatenate(self._of_stored(self._plain.true_modes))

    def chunks(self, grid: Grid | None, count: int | None = None) -> Iterator[slice]:
        """Few enough rows at a time for the temporaries to stay in cache."""
        shapes = [each.shape for each in (grid, self.field.nodal) if each]
        step = max(1, NUMBERS_AT_ONCE // max([self.field.space.modes, *map(math.prod, shapes)]))
        count = count or len(self._y)
        return (slice(start, min(start + step, count)) for start in range(0, count, step))

    def _nodal_rows(self, rows: slice) -> Array | None:
        return None if self._nodal is None else self._nodal[rows].astype(float)

    def _truth(self, rows: slice) -> Truth:
        return Truth(
            lambda: self._true_modes[rows], self.row_norms.l2[rows], self._nodal_rows(rows)
        )

    def _squares(
        self, values: Callable[[slice], Array], grid: Grid | None, count: int | None = None
    ) -> Squares:
        measure, chunks = self._distance(grid), self.chunks(grid, count)
        parts = [measure(values(rows).astype(float), self._truth(rows)) for rows in chunks]
        return Squares(*_joined(parts))

    def by_sample(self, of_rows: Squares) -> Squares:
        """Summed over each sample's functions."""
        sums: list[Any] = [
            None if squares is None else squares.reshape(len(self.test), -1).sum(1)
            for squares in of_rows
        ]
        return Squares(*sums)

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
        return self._squares(self.rows_of(predictions).__getitem__, grid)

    def floor(self, predictions: Predictions) -> Squares:
        """The errors of the truth itself, in the form and the precision of the predictions."""
        key = predictions.grid, predictions.values.shape, predictions.precision
        if key not in self._floors:
            self._floors[key] = self.by_sample(self._floor_of_rows(predictions))
        return self._floors[key]

    def _floor_of_rows(self, predictions: Predictions) -> Squares:
        grid, width = predictions.grid, predictions.values.shape[1]
        exact = self.truth_on(grid) if grid else lambda rows: self._y[rows, :width]

        def rounded(rows: slice) -> Array:
            return predictions.rounding(exact(rows))

        count, norms = ROUNDED_SAMPLES * self.field.functions, self.row_norms.l2
        if count >= len(self._y) or not (self._holds_all(grid, width) and norms[:count].any()):
            return self._squares(rounded, grid)
        # Rounding takes about the same share of every sample.
        first, scaled = self._squares(rounded, grid, count), norms / norms[:count].sum()
        return Squares(first.y.sum() * scaled, first.l2.sum() * scaled, None, 0 * scaled)

    def _holds_all(self, grid: Grid | None, width: int) -> bool:
        """Whether a grid, or so many coefficients, can hold the stored solutions."""
        stored = self.field.nodal or self.field.space
        if grid is None:
            return not self.field.nodal and width == self.field.size
        is_in_waves = stored.span.measured_by == "waves"
        return grid == stored.own_grid or (
            is_in_waves and bool(stored.on_box().resolved_by(grid.steps).all())
        )

    def truth_on(self, grid: Grid) -> Callable[[slice], Array]:
        """The function from some rows to their values on a grid."""
        stored = self._y if self._nodal is None else self._nodal.reshape(len(self._y), -1)
        decode = grid_decoding((self.field.nodal or self.field.space).on_box(), grid)
        return lambda rows: decode(stored[rows]).astype(stored.dtype)

    def first_rows(self, predictions: Predictions, samples: int) -> tuple[slice, Array]:
        """Those of the first samples, and what is predicted for them on its grid."""
        values = predictions.values[:samples]
        return slice(samples * self.field.functions), values.reshape(-1, *values.shape[2:])

    def squared_error(self, predictions: Predictions, samples: int) -> float:
        """In L2, summed over the first samples."""
        rows, values = self.first_rows(predictions, samples)
        return float(
            self._distance(predictions.grid)(values.astype(float), self._truth(rows)).l2.sum()
        )

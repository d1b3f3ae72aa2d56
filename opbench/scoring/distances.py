"""Squared norms of prediction minus truth, sample by sample and exactly, in every form.

The truth is the stored field where there is one, and else the stored modes. Grid values stand for
their trigonometric interpolant in a space of waves, and for their multilinear one otherwise.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from opbench.elements import Line, gauss_between
from opbench.spaces import Basis, Fourier, Nodal
from opbench.spaces.grid import Grid
from opbench.spaces.transform import Transform, along_axes
from opbench.spaces.trigonometric import Trigonometric
from opbench.store import Metadata
from opbench.values import Array


class Squares(NamedTuple):
    y: Array  # in the output space's own norm
    l2: Array
    h1: Array | None
    mean: Array  # of the difference's mean


def _sums(values: Array) -> Array:
    return values.sum(tuple(range(1, values.ndim)))


def _gram(a: Nodal, b: Nodal) -> list[Array]:
    """For each axis, the inner products of two grids' hat functions."""
    grams = []
    for axis, nodes in enumerate(zip(a.grid(a.shape).axes, b.grid(b.shape).axes, strict=True)):
        points, weights = gauss_between(nodes, 2)
        grams.append(a.factors(axis, points).T * weights @ b.factors(axis, points))
    return grams


def _inner(gram: Sequence[Array], a: Array, b: Array) -> Array:
    return _sums(a * along_axes(gram, b))


class Distances:
    """For predictions of one form: on `grid`, or as coefficients if that is None."""

    def __init__(self, metadata: Metadata, grid: Grid | None) -> None:
        self.frame, self.space = metadata.spaces.y, metadata.spaces.y.span
        self.field, self.grid = metadata.field_space, grid

    def __call__(self, values: Array, y: Array, field: Array | None) -> Squares:
        values, y, space = values.astype(float), self.frame.to_span(y), self.space
        if self.grid is None:
            values = self.frame.to_span(self.frame.rows(values)[0])
        if not isinstance(space, Basis):
            nodal = values if self.grid is None else self._encoder.encode(values)
            difference = space.to_orthonormal(nodal - y)
            mean = difference @ space.to_orthonormal(np.ones(space.modes))
            return Squares(_sums(difference**2), _sums(difference**2), None, mean**2)
        field = None if field is None else field.astype(float)
        if self.grid is None or isinstance(space, Trigonometric):
            squares = self._in_modes(space, values, y, field)
        else:
            squares = self._multilinear(space, values, y, field)
        return squares if field is None else squares._replace(h1=self._h1_on_mesh(values, field))

    def _in_modes(self, space: Basis, values: Array, y: Array, field: Array | None) -> Squares:
        """In an orthonormal basis that holds the prediction. The rest is the truth's tail."""
        if self.grid is None:
            frequency, predicted = space.frequency, values * space.weight
            truth = space.weight * (y if field is None else self._projection.encode(field))
        else:
            frequency, to_box, field_to_box = self._box
            predicted = along_axes(to_box, values).reshape(len(y), -1)
            if field is None:
                box = np.zeros((len(y), *[len(to_box[0])] * space.dim))
                places: Any = np.unravel_index(space.slots, [space.side] * space.dim)
                box[:, *places] = y * space.weight
            else:
                box = along_axes(field_to_box, field)
            truth = box.reshape(len(y), -1)
        tail = (
            0
            if field is None
            else np.maximum(0, _inner(self._mass, field, field) - _sums(truth**2))
        )
        squares = (predicted - truth) ** 2
        norms = [
            squares @ frequency ** (2 * t) + tail * frequency.max() ** (2 * t)
            for t in (space.sobolev, 0, 1)
        ]
        return Squares(norms[0], norms[1], norms[2], squares[:, 0])

    def _multilinear(self, space: Basis, values: Array, y: Array, field: Array | None) -> Squares:
        own, across = self._grams
        if field is not None and self._hats == self.field:
            l2 = _inner(own, values - field, values - field)
        elif field is not None:
            l2 = _inner(own, values, values) - 2 * _inner(across, values, field)
            l2 = np.maximum(0, l2 + _inner(self._mass, field, field))
        mean = _sums(values) / values[0].size
        mean -= y[:, 0] if field is None else _sums(field) / field[0].size
        if field is not None and not space.sobolev:
            return Squares(l2, l2, None, mean**2)
        predicted = self._encoder.encode(values)
        inside = _sums(((predicted - y) * space.weight) ** 2)
        if field is None:
            l2 = inside + np.maximum(
                0, _inner(own, values, values) - _sums((predicted * space.weight) ** 2)
            )
        # What lies beyond the stored modes weighs at least as much as the last of them.
        outside = np.maximum(0, l2 - inside) / space.weight[-1] ** 2
        return Squares(_sums((predicted - y) ** 2) + outside, l2, None, mean**2)

    def _h1_on_mesh(self, values: Array, field: Array) -> Array:
        """The finite element H^1 norm, of the prediction's values at the solver's nodes."""
        if self.grid is None:
            at_nodes = self._decoder.decode(values)
        else:
            at_nodes = values if self._hats == self.field else along_axes(self._to_nodes, values)
        error = at_nodes - field
        slopes = (
            (np.roll(error, 1, axis) - error) * field.shape[1] for axis in range(1, error.ndim)
        )
        return np.asarray(_sums(error**2 + sum(slope**2 for slope in slopes)) / field[0].size)

    @cached_property
    def _hats(self) -> Nodal:
        assert self.grid
        return Nodal.on(self.grid.shape, placement=self.grid.placement)

    @cached_property
    def _grams(self) -> tuple[list[Array], list[Array]]:
        return _gram(self._hats, self._hats), _gram(self._hats, self.field or self._hats)

    @cached_property
    def _mass(self) -> list[Array]:
        assert self.field
        return _gram(self.field, self.field)

    @cached_property
    def _encoder(self) -> Transform:
        assert self.grid
        return self.space.encoder(self.grid)

    @cached_property
    def _decoder(self) -> Transform:
        assert self.field
        return self.space.decoder(self.field.grid(self.field.shape).axes)

    @cached_property
    def _to_nodes(self) -> Sequence[Array]:
        assert self.field
        axes = self.field.grid(self.field.shape).axes
        if not isinstance(self.space, Fourier):
            return self._hats.decoder(axes).factors
        to_box = self._box[1]
        return [
            Fourier(dim=1, modes=len(m)).factors(0, x) @ m
            for m, x in zip(to_box, axes, strict=True)
        ]

    @cached_property
    def _projection(self) -> Transform:
        assert self.field
        assert isinstance(self.space, Basis)
        return self.space.element_encoder(Line(self.field.shape[0]))

    @cached_property
    def _box(self) -> tuple[Array, list[Array], list[Array]]:
        """All the waves of the grid and the store: their frequencies, and projections."""
        assert self.grid
        assert isinstance(self.space, Trigonometric)
        side, dim = max(self.space.side, max(self.grid.shape) + 1), self.space.dim
        line = self.space.model_construct(dim=1, modes=side)
        frequency = np.maximum(1, np.sqrt(self.space.box_norms(dim, side)))
        to_box = [line.grid_moments(0, size, self.grid.placement).T for size in self.grid.shape]
        return (
            frequency,
            to_box,
            [line.moments(Line(self.field.shape[0])).T] * dim if self.field else [],
        )

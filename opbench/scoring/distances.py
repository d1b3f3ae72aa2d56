"""Squared norms of prediction minus truth, sample by sample and exactly, in every form.

The truth is the stored field where there is one, and else the stored modes. Grid values stand for
their trigonometric interpolant in a space of waves, and for their multilinear one otherwise. What
an interpolant leaves out of them counts too.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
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
    usual_h1: Array | None = None  # |u|^2 + |grad u|^2, where h1 is a basis's own norm


class Truth(NamedTuple):
    y: Array  # in the span's basis
    square: Array  # of its L2 norm
    field: Array | None


def _sums(values: Array) -> Array:
    return values.sum(tuple(range(1, values.ndim)))


def _products(a: Array, b: Array) -> Array:
    return np.asarray(np.vecdot(a.reshape(len(a), -1), b.reshape(len(b), -1), dtype=float))


def _squared(values: Array) -> Array:
    return _products(values, values)


def _gram(a: Nodal, b: Nodal) -> list[Array]:
    """For each axis, the inner products of two grids' hat functions."""
    grams = []
    for axis, nodes in enumerate(zip(a.nodes.axes, b.nodes.axes, strict=True)):
        points, weights = gauss_between(nodes, 2)
        grams.append(a.factors(axis, points).T * weights @ b.factors(axis, points))
    return grams


def _inner(gram: Sequence[Array], a: Array, b: Array) -> Array:
    return _products(a, along_axes(gram, b))


def _tail(truth: Truth, projection: Array) -> Array | float:
    """The squared L2 norm of the truth beyond some modes."""
    return 0 if truth.field is None else np.maximum(0, truth.square - _squared(projection))


def _weighted(difference: Array, tail: Array | float, weights: Array) -> Squares:
    """From L2 coefficients. The tail weighs at least as much as the last of them."""
    squares = difference.reshape(len(difference), -1) ** 2
    y, l2, h1, *usual = (squares @ weights + np.multiply.outer(tail, weights[-1])).T
    return Squares(y, l2, h1, squares[:, 0].copy(), *usual)


def _h1(field: Array) -> Array:
    """The squared finite element H^1 norm, on the solver's mesh."""
    steps = sum(_squared(np.roll(field, 1, axis) - field) for axis in range(1, field.ndim))
    return (_squared(field) + steps * field.shape[1] ** 2) / field[0].size


def _grid_squares(values: Array, grid: Grid) -> Array:
    """Squared L2 norms, by the grid's own quadrature rule."""
    return _squared(_nodal(grid).to_orthonormal(values.reshape(len(values), -1)))


@lru_cache(maxsize=4)
def _nodal(grid: Grid) -> Nodal:
    return Nodal.on(grid.shape, placement=grid.placement)


def _meeting_boundary(values: Array, grid: Grid, periodic: bool) -> Array:
    """The nearest values that are equal at the two ends of a torus, or zero on walls."""
    values, ends = values.copy(), [0, -1] if grid.placement == "vertex" else [0]
    for axis in range(1, values.ndim):
        along = np.moveaxis(values, axis, 0)
        along[ends] = along[ends].mean(0) if periodic else 0
    return values


class Distances:
    """For predictions of one form: on `grid`, or as coefficients if that is None."""

    def __init__(self, metadata: Metadata, grid: Grid | None) -> None:
        self.frame, self.space = metadata.spaces.y, metadata.spaces.y.span
        self.field, self.given, self.grid = metadata.field_space, grid, grid
        if grid and grid.placement == "vertex" and isinstance(self.space, Basis):
            self.grid = Grid(grid.steps, "left")  # the far ends repeat the near ones, or are walls

    def truth(self, y: Array, field: Array | None) -> Truth:
        if field is None:
            y = self.frame.to_span(y)
            return Truth(y, _squared(self.space.to_orthonormal(y) * self.space.weight), None)
        # The stored modes are this projection, but too coarsely rounded to give the tail.
        return Truth(self._projection.encode(field), _inner(self._mass, field, field), field)

    def norms(self, truth: Truth) -> Squares:
        """The distances from zero."""
        squares = self._in_span(np.zeros(truth.y.shape), truth)
        return (
            squares if truth.field is None else squares._replace(h1=_h1(truth.field), usual_h1=None)
        )

    def __call__(self, values: Array, truth: Truth) -> Squares:
        values, given, space = values.astype(float), self.given, self.space
        if given is None or not isinstance(space, Basis):
            return self._of_interpolant(values, truth)
        if given.placement == "centre" or (given.placement == "left" and space.is_periodic):
            return self._of_interpolant(values, truth)
        kept = _meeting_boundary(values, given, space.is_periodic)
        squares = self._of_interpolant(kept[:, *map(slice, given.steps)], truth)
        # The rest is a layer one step thick, which weighs as the grid's shortest waves do.
        stray = _grid_squares(values - kept, given)
        shortest = np.array([max(given.steps)], float)
        y, l2, h1, usual = self._norm_weights(shortest, (np.pi * shortest) ** 2).T * stray
        h1 = None if squares.h1 is None else squares.h1 + h1
        usual = None if squares.usual_h1 is None else squares.usual_h1 + usual
        return Squares(squares.y + y, squares.l2 + l2, h1, squares.mean, usual)

    def _of_interpolant(self, values: Array, truth: Truth) -> Squares:
        space = self.space
        if self.grid is None:
            values = self.frame.to_span(self.frame.rows(values)[0])
            squares = self._in_span(values, truth)
        elif isinstance(space, Trigonometric):
            squares = self._in_waves(space, values, truth)
        elif isinstance(space, Basis):
            squares = self._multilinear(space, values, truth)
        else:
            squares = self._between_grids(self.grid, values, truth)
        if truth.field is None:
            return squares
        return squares._replace(h1=_h1(self._at_nodes(values) - truth.field), usual_h1=None)

    def _in_span(self, coefficients: Array, truth: Truth) -> Squares:
        space = self.space
        difference = space.to_orthonormal(coefficients - truth.y)
        if isinstance(space, Basis):
            tail = _tail(truth, truth.y * space.weight)
            return _weighted(difference * space.weight, tail, self._weights)
        mean = difference @ space.to_orthonormal(np.ones(space.modes))
        return Squares(_squared(difference), _squared(difference), None, mean**2)

    def _between_grids(self, grid: Grid, values: Array, truth: Truth) -> Squares:
        """At the stored nodes, or at the prediction's points if interpolating would hide more."""
        assert isinstance(self.space, Nodal)
        if grid == self.space.nodes:
            return self._in_span(values.reshape(len(values), -1), truth)
        squares = self._in_span(self._encoder.encode(values), truth)
        l2 = np.maximum(squares.l2, _grid_squares(values - self._to_grid.decode(truth.y), grid))
        return squares._replace(y=l2, l2=l2)

    def _in_waves(self, space: Basis, values: Array, truth: Truth) -> Squares:
        """In the basis of all the waves that the grid or the store holds."""
        weights, to_box, field_to_box = self._box
        difference = along_axes(to_box, values)
        if truth.field is None:
            places: Any = np.unravel_index(space.slots, [space.side] * space.dim)
            difference[:, *places] -= truth.y * space.weight
            return _weighted(difference, 0, weights)
        projection = along_axes(field_to_box, truth.field)
        return _weighted(difference - projection, _tail(truth, projection), weights)

    def _multilinear(self, space: Basis, values: Array, truth: Truth) -> Squares:
        (own, across), (y, square, field) = self._grams, truth
        if field is not None and self._hats == self.field:
            error = values - field
            l2 = _inner(own, error, error) if error.any() else np.zeros(len(error))
        elif field is not None:
            l2 = _inner(own, values, values) - 2 * _inner(across, values, field)
            l2 = np.maximum(0, l2 + square)
        mean = _sums(values) / values[0].size
        mean -= y[:, 0] if field is None else _sums(field) / field[0].size
        if field is not None and not space.sobolev:
            return Squares(l2, l2, None, mean**2)
        predicted = self._encoder.encode(values)
        inside = _squared((predicted - y) * space.weight)
        if field is None:
            beyond = _inner(own, values, values) - _squared(predicted * space.weight)
            l2 = inside + np.maximum(0, beyond)
        # What lies beyond the stored modes weighs at least as much as the last of them.
        outside = np.maximum(0, l2 - inside) / space.weight[-1] ** 2
        return Squares(_squared(predicted - y) + outside, l2, None, mean**2)

    def _at_nodes(self, values: Array) -> Array:
        if self.grid is None:
            return np.asarray(self._decoder.decode(values))
        return values if self._hats == self.field else along_axes(self._to_nodes, values)

    def _norm_weights(self, frequency: Array, eigenvalues: Array | None = None) -> Array:
        """What each squared L2 coefficient counts for in Y, L2, H^1 and perhaps the usual H^1."""
        assert isinstance(self.space, Basis)
        weights = frequency[:, None] ** (2 * np.array([self.space.sobolev, 0, 1]))
        return weights if eigenvalues is None else np.column_stack([weights, 1 + eigenvalues])

    @cached_property
    def _weights(self) -> Array:
        space = self.space
        assert isinstance(space, Basis)
        if not isinstance(space, Trigonometric):
            return self._norm_weights(space.frequency)
        eigenvalues = space.box_eigenvalues(space.dim, space.side)[space.slots]
        return self._norm_weights(space.frequency, eigenvalues)

    @cached_property
    def _hats(self) -> Nodal:
        assert self.grid
        return _nodal(self.grid)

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
    def _to_grid(self) -> Transform:
        assert self.grid
        return self.space.decoder(self.grid.axes)

    @cached_property
    def _decoder(self) -> Transform:
        assert self.field
        return self.space.decoder(self.field.nodes.axes)

    @cached_property
    def _to_nodes(self) -> Sequence[Array]:
        assert self.field
        axes = self.field.nodes.axes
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
        """All the waves of the grid and the store: their weights in the norms, and projections."""
        assert self.grid
        assert isinstance(self.space, Trigonometric)
        side, dim = max(self.space.side, max(self.grid.shape) + 1), self.space.dim
        line = self.space.model_construct(dim=1, modes=side)
        frequency = np.maximum(1, np.sqrt(self.space.box_norms(dim, side)))
        to_box = [line.grid_moments(0, size, self.grid.placement).T for size in self.grid.shape]
        field_to_box = [line.moments(Line(self.field.shape[0])).T] * dim if self.field else []
        weights = self._norm_weights(frequency, self.space.box_eigenvalues(dim, side))
        return weights, to_box, field_to_box

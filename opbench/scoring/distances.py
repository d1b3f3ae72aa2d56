"""Squared norms of prediction minus truth, sample by sample and exactly, in every form.

Each row is one scalar function. The truth is its stored nodal values where there are any, and else
its stored modes. Grid values stand for their trigonometric interpolant in a space of waves, and for
their multilinear one otherwise. What an interpolant leaves out of them counts too.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from opbench.spaces import Field, Fourier, Nodal
from opbench.spaces.elements import Line, gauss_between
from opbench.spaces.grid import Grid
from opbench.spaces.transform import Transform, along_axes
from opbench.values import Array


class Squares(NamedTuple):
    y: Array  # in the output space's own norm
    l2: Array
    h1: Array | None
    mean: Array  # of the difference's mean
    usual_h1: Array | None = None  # |u|^2 + |grad u|^2, where h1 is a basis's own norm


class Truth(NamedTuple):
    modes: Callable[[], Array]  # many distances need none, and projecting nodal values is slow
    square: Array  # of its L2 norm
    nodal: Array | None

    @property
    def y(self) -> Array:
        """In the span's basis."""
        return self.modes()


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


def _tail(truth: Truth, projection: Array) -> Array:
    """The squared L2 norm of a nodal truth beyond some modes."""
    return np.asarray(np.maximum(0, truth.square - _squared(projection)))


def _weighted(difference: Array, tail: Array | float, weights: Array) -> Squares:
    """From L2 coefficients, which it overwrites. The tail weighs at least as much as the last."""
    squares = np.square(difference, out=difference).reshape(len(difference), -1)
    y, l2, h1, *usual = (squares @ weights + np.multiply.outer(tail, weights[-1])).T
    return Squares(y, l2, h1, squares[:, 0].copy(), *usual)


def _steps(values: Array, axis: int) -> Array:
    """Between neighbours on a torus."""
    steps = np.roll(values, 1, axis)
    steps -= values
    return steps


def _h1(values: Array) -> Array:
    """The squared finite element H^1 norm, on the solver's mesh."""
    steps = sum(_squared(_steps(values, axis)) for axis in range(1, values.ndim))
    return (_squared(values) + steps * values.shape[1] ** 2) / values[0].size


def _l2(values: Array, axis: int = 1) -> Array:
    """The squared L2 norm of the multilinear function on a torus.

    Along each axis, the mass matrix is the identity less a sixth of the squared steps.
    """
    if axis == values.ndim:
        return _squared(values) / values[0].size
    return _l2(values, axis + 1) - _l2(_steps(values, axis), axis + 1) / 6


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


def _norm_weights(sobolev: float, frequency: Array, eigenvalues: Array | None = None) -> Array:
    """What each squared L2 coefficient counts for in Y, L2, H^1 and perhaps the usual H^1."""
    weights = frequency[:, None] ** (2 * np.array([sobolev, 0, 1]))
    return weights if eigenvalues is None else np.column_stack([weights, 1 + eigenvalues])


class Distance(ABC):
    """From predictions of one form to one field's truth."""

    def __init__(self, field: Field) -> None:
        self.frame, self.nodal = field.space, field.nodal
        self.space: Any = field.space.span  # each subclass is picked by spaces that suit it

    @abstractmethod
    def __call__(self, values: Array, truth: Truth) -> Squares: ...


def _with_element_h1(squares: Squares, at_nodes: Array) -> Squares:
    return squares._replace(h1=_h1(at_nodes), usual_h1=None)


class InEntries(Distance):
    """Coefficients that are the entries of an array, or the values at its nodes."""

    def true_modes(self, y: Array, nodal: Array | None) -> Array:
        return y

    def norms(self, y: Array, nodal: Array | None) -> Squares:
        """The distances of stored rows from zero."""
        return self._of_difference(self.true_modes(y, nodal))

    def __call__(self, values: Array, truth: Truth) -> Squares:
        return self._of_difference(self.space.rows(values)[0] - truth.y)

    def _of_difference(self, coefficients: Array) -> Squares:
        difference = self.space.to_orthonormal(coefficients)
        mean = difference @ self.space.to_orthonormal(np.ones(self.space.modes))
        return Squares(_squared(difference), _squared(difference), None, mean**2)


class InBasis(InEntries):
    """Coefficients in a basis or a frame."""

    def true_modes(self, y: Array, nodal: Array | None) -> Array:
        # The stored modes are this projection, but too coarsely rounded to give the tail.
        return self.frame.to_span(y) if nodal is None else self._projection.encode(nodal)

    def norms(self, y: Array, nodal: Array | None) -> Squares:
        if nodal is None:
            return super().norms(y, nodal)
        l2 = _l2(nodal)
        return Squares(l2, l2, _h1(nodal), (_sums(nodal) / nodal[0].size) ** 2)

    def __call__(self, values: Array, truth: Truth) -> Squares:
        coefficients = self.frame.to_span(self.frame.rows(values)[0])
        if truth.nodal is None:
            return self._of_difference(coefficients - truth.y)
        tail = _tail(truth, truth.y * self.space.weight)
        squares = self._of_difference(coefficients - truth.y, tail)
        return _with_element_h1(squares, self._decoder.decode(coefficients) - truth.nodal)

    def _of_difference(self, coefficients: Array, tail: Array | float = 0) -> Squares:
        return _weighted(coefficients * self.space.weight, tail, self._weights)

    @cached_property
    def _weights(self) -> Array:
        return _norm_weights(self.space.sobolev, self.space.frequency, self.space.eigenvalues)

    @cached_property
    def _projection(self) -> Transform:
        assert self.nodal
        return self.space.element_encoder(Line(self.nodal.shape[0]))

    @cached_property
    def _decoder(self) -> Any:
        assert self.nodal
        return self.space.decoder(self.nodal.nodes.axes)


class BetweenGrids(Distance):
    """At the stored nodes, or at the prediction's points if interpolating would hide more."""

    def __init__(self, field: Field, grid: Grid) -> None:
        super().__init__(field)
        self.grid, self.at_nodes = grid, InEntries(field)
        self.encoder, self.decoder = self.space.encoder(grid), self.space.decoder(grid.axes)

    def __call__(self, values: Array, truth: Truth) -> Squares:
        if self.grid == self.space.own_grid:
            return self.at_nodes(values.reshape(len(values), -1), truth)
        squares = self.at_nodes(self.encoder.encode(values), truth)
        at_points = _grid_squares(values - self.decoder.decode(truth.y), self.grid)
        l2 = np.maximum(squares.l2, at_points)
        return squares._replace(y=l2, l2=l2)


class AtGridPoints(Distance):
    """At the prediction's points, and with what those leave out of the truth."""

    def __init__(self, field: Field, grid: Grid) -> None:
        super().__init__(field)
        self.grid = grid
        self.encoder, self.decoder = self.space.encoder(grid), self.space.decoder(grid.axes)

    def __call__(self, values: Array, truth: Truth) -> Squares:
        exact = self.decoder.decode(truth.y)
        left_out, difference = _squared(self.encoder.encode(exact) - truth.y), values - exact
        l2 = _grid_squares(difference, self.grid) + left_out
        return Squares(l2, l2, None, (_sums(difference) / difference[0].size) ** 2)


class _OfInterpolant(Distance):
    """Values on a grid, as a function that meets the boundary condition of a basis."""

    def __init__(self, field: Field, grid: Grid) -> None:
        super().__init__(field)
        self.given = grid
        # The far ends repeat the near ones, or are walls.
        self.grid = Grid(grid.steps, "left") if grid.placement == "vertex" else grid
        self.hats = _nodal(self.grid)

    @abstractmethod
    def _squares(self, values: Array, truth: Truth) -> Squares: ...

    @cached_property
    def _to_nodes(self) -> Sequence[Array]:
        assert self.nodal
        return self.hats.decoder(self.nodal.nodes.axes).factors

    def _inside(self, values: Array, truth: Truth) -> Squares:
        squares = self._squares(values, truth)
        if truth.nodal is None:
            return squares
        at_nodes = values if self.hats == self.nodal else along_axes(self._to_nodes, values)
        return _with_element_h1(squares, at_nodes - truth.nodal)

    def __call__(self, values: Array, truth: Truth) -> Squares:
        given, periodic = self.given, self.space.is_periodic
        if given.placement == "centre" or (given.placement == "left" and periodic):
            return self._inside(values, truth)
        kept = _meeting_boundary(values, given, periodic)
        squares = self._inside(kept[:, *map(slice, given.steps)], truth)
        # The rest is a layer one step thick, which weighs as the grid's shortest waves do.
        stray = _grid_squares(values - kept, given)
        shortest = np.array([max(given.steps)], float)
        weights = _norm_weights(self.space.sobolev, shortest, (np.pi * shortest) ** 2)
        y, l2, h1, usual = weights.T * stray
        h1 = None if squares.h1 is None else squares.h1 + h1
        usual = None if squares.usual_h1 is None else squares.usual_h1 + usual
        return Squares(squares.y + y, squares.l2 + l2, h1, squares.mean, usual)


class InWaves(_OfInterpolant):
    """In the basis of all the waves that the grid or the store holds."""

    def __init__(self, field: Field, grid: Grid) -> None:
        super().__init__(field, grid)
        space, grid = self.space, self.grid
        side, dim = max(space.side, max(grid.shape) + 1), space.dim
        line = space.model_construct(dim=1, modes=side)
        frequency = np.maximum(1, np.sqrt(space.box_norms(dim, side)))
        self.weights = _norm_weights(space.sobolev, frequency, space.box_eigenvalues(dim, side))
        self.to_box = [line.grid_moments(0, size, grid.placement).T for size in grid.shape]
        self.nodal_to_box = [line.moments(Line(self.nodal.shape[0])).T] * dim if self.nodal else []

    def _squares(self, values: Array, truth: Truth) -> Squares:
        space, difference = self.space, along_axes(self.to_box, values)
        if truth.nodal is None:
            places: Any = np.unravel_index(space.slots, [space.side] * space.dim)
            difference[:, *places] -= truth.y * space.weight
            return _weighted(difference, 0, self.weights)
        projection = along_axes(self.nodal_to_box, truth.nodal)
        return _weighted(difference - projection, _tail(truth, projection), self.weights)

    @cached_property
    def _to_nodes(self) -> Sequence[Array]:
        assert self.nodal
        pairs = zip(self.to_box, self.nodal.nodes.axes, strict=True)
        return [Fourier(dim=1, modes=len(box)).factors(0, nodes) @ box for box, nodes in pairs]


class Multilinear(_OfInterpolant):
    """By the inner products of the grid's hat functions."""

    @cached_property
    def _across(self) -> list[Array]:
        assert self.nodal
        return _gram(self.hats, self.nodal)

    @cached_property
    def _encoder(self) -> Any:
        return self.space.encoder(self.grid)

    def _from_nodal(self, values: Array, nodal: Array, square: Array) -> Array:
        if self.hats == self.nodal:
            return _l2(values - nodal)
        l2 = _l2(values) - 2 * _inner(self._across, values, nodal) + square
        return np.asarray(np.maximum(0, l2))

    def _squares(self, values: Array, truth: Truth) -> Squares:
        (_, square, nodal), weight = truth, self.space.weight
        mean = _sums(values) / values[0].size
        mean -= truth.y[:, 0] if nodal is None else _sums(nodal) / nodal[0].size
        l2 = None if nodal is None else self._from_nodal(values, nodal, square)
        if l2 is not None and not self.space.sobolev:
            return Squares(l2, l2, None, mean**2)
        predicted, y = self._encoder.encode(values), truth.y
        inside = _squared((predicted - y) * weight)
        if l2 is None:
            beyond = _l2(values) - _squared(predicted * weight)
            l2 = inside + np.maximum(0, beyond)
        # What lies beyond the stored modes weighs at least as much as the last of them.
        outside = np.maximum(0, l2 - inside) / weight[-1] ** 2
        return Squares(_squared(predicted - y) + outside, l2, None, mean**2)


# By a space's `measured_by`.
OF_COEFFICIENTS = {
    **dict.fromkeys(["entries", "nodes", "points"], InEntries),
    **dict.fromkeys(["waves", "hats"], InBasis),
}
ON_GRIDS: dict[str, Any] = {
    "nodes": BetweenGrids,
    "points": AtGridPoints,
    "waves": InWaves,
    "hats": Multilinear,
}


def of_coefficients(field: Field) -> InEntries:
    return OF_COEFFICIENTS[field.space.span.measured_by](field)


def distance(field: Field, grid: Grid | None) -> Distance:
    """For predictions on a grid, or as coefficients if that is None."""
    return ON_GRIDS[field.space.span.measured_by](field, grid) if grid else of_coefficients(field)

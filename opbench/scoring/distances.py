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

from opbench.scoring.squares import (
    Norms,
    Squares,
    by_quadrature,
    element_h1,
    hats_on,
    means,
    multilinear,
    norm_weights,
    products,
    squared,
    weighted,
)
from opbench.spaces import BoxSpace, Field, Nodal
from opbench.spaces.elements import Line, gauss_between
from opbench.spaces.grid import Grid
from opbench.spaces.transform import Transform, along_axes
from opbench.values import Array

FAST_SIDE = 64  # on grids whose sides are other than its multiples, matrices are as fast or faster


class Truth(NamedTuple):
    """Some rows of it. Their modes and norms are worked out only if a distance asks for them."""

    modes: Callable[[], Array]  # in the span's basis
    square: Callable[[], Array]  # of the L2 norm
    nodal: Array | None  # in the stored precision

    def beyond(self, projection: Array) -> Array:
        """The squared L2 norm of what some L2 coefficients leave out."""
        return np.asarray(np.maximum(0, self.square() - squared(projection)))


class Distance(ABC):
    """From predictions of one form to one field's truth."""

    def __init__(self, field: Field) -> None:
        self.frame, self.nodal = field.space, field.nodal
        self.space: Any = field.space.span  # each subclass is picked by spaces that suit it

    @abstractmethod
    def __call__(self, values: Array, truth: Truth) -> Squares: ...

    def except_h1(self, values: Array, truth: Truth) -> Squares:
        """The same for a caller that reads no H^1 norm, which can cost the most."""
        return self(values, truth)

    @abstractmethod
    def holds_truth(self, shape: tuple[int, ...]) -> bool:
        """Whether a row of this shape can give the truth, but for rounding."""


def _with_element_h1(squares: Squares, at_nodes: Array) -> Squares:
    return squares._replace(h1=element_h1(at_nodes), usual_h1=None)


class InEntries(Distance):
    """Coefficients that are the entries of an array, or the values at its nodes."""

    def true_modes(self, y: Array, nodal: Array | None) -> Array:
        return y

    def norms(self, truth: Truth) -> Norms:
        _, *norms = self._of_difference(truth.modes())
        return Norms._make(norms)

    def holds_truth(self, shape: tuple[int, ...]) -> bool:
        return not self.nodal and shape == (self.frame.modes,)

    def __call__(self, values: Array, truth: Truth) -> Squares:
        return self._of_difference(self._in_span(values) - truth.modes())

    def _in_span(self, values: Array) -> Array:
        return self.frame.to_span(self.frame.rows(values)[0])

    def _of_difference(self, coefficients: Array) -> Squares:
        difference = self.space.to_orthonormal(coefficients)
        l2, one = squared(difference), self.space.to_orthonormal(np.ones(self.space.modes))
        return Squares(l2, l2, None, (difference @ one) ** 2)


@lru_cache(maxsize=2)
def _projection(space: BoxSpace, nodes: Nodal) -> Transform:
    """It is kept, since the moments of wavelets cost as much as projecting a hundred samples."""
    return space.element_encoder(Line(nodes.shape[0])).merged


class InBasis(InEntries):
    """Coefficients in a basis or a frame."""

    def true_modes(self, y: Array, nodal: Array | None) -> Array:
        if not self.nodal:
            return self.frame.to_span(y)
        # The stored modes are this projection, but too coarsely rounded to give the tail.
        return np.asarray(_projection(self.space, self.nodal).encode(nodal))

    def norms(self, truth: Truth) -> Norms:
        if truth.nodal is None:
            return super().norms(truth)
        return multilinear(truth.nodal.astype(float))

    def __call__(self, values: Array, truth: Truth) -> Squares:
        coefficients = self._in_span(values)
        squares = self._in_modes(coefficients, truth)
        if truth.nodal is None:
            return squares
        return _with_element_h1(squares, self._decoder.decode(coefficients) - truth.nodal)

    def except_h1(self, values: Array, truth: Truth) -> Squares:
        return self._in_modes(self._in_span(values), truth)

    def _in_modes(self, coefficients: Array, truth: Truth) -> Squares:
        y = truth.modes()
        tail = 0 if truth.nodal is None else truth.beyond(y * self.space.weight)
        return self._of_difference(coefficients - y, tail)

    def _of_difference(self, coefficients: Array, tail: Array | float = 0) -> Squares:
        return weighted(coefficients * self.space.weight, tail, self._weights)

    @cached_property
    def _weights(self) -> Array:
        return norm_weights(self.space.sobolev, self.space.frequency, self.space.eigenvalues)

    @cached_property
    def _decoder(self) -> Any:
        assert self.nodal
        return self.space.decoder(self.nodal.nodes.axes).merged


class _OnGrid(Distance):
    def __init__(self, field: Field, grid: Grid) -> None:
        super().__init__(field)
        self.given = grid

    def holds_truth(self, shape: tuple[int, ...]) -> bool:
        return self.given == (self.nodal or self.frame).own_grid


class BetweenGrids(_OnGrid):
    """At the stored nodes, or at the prediction's points if interpolating would hide more."""

    def __init__(self, field: Field, grid: Grid) -> None:
        super().__init__(field, grid)
        self.at_nodes = InEntries(field)
        self.encoder, self.decoder = self.space.encoder(grid), self.space.decoder(grid.axes)

    def __call__(self, values: Array, truth: Truth) -> Squares:
        if self.given == self.space.own_grid:
            return self.at_nodes(values.reshape(len(values), -1), truth)
        squares = self.at_nodes(self.encoder.encode(values), truth)
        at_points = by_quadrature(values - self.decoder.decode(truth.modes()), self.given)
        l2 = np.maximum(squares.l2, at_points)
        return squares._replace(y=l2, l2=l2)


class AtGridPoints(_OnGrid):
    """At the prediction's points, and with what those leave out of the truth."""

    def __init__(self, field: Field, grid: Grid) -> None:
        super().__init__(field, grid)
        self.encoder, self.decoder = self.space.encoder(grid), self.space.decoder(grid.axes)

    def __call__(self, values: Array, truth: Truth) -> Squares:
        exact = self.decoder.decode(truth.modes())
        left_out, difference = squared(self.encoder.encode(exact) - truth.modes()), values - exact
        l2 = by_quadrature(difference, self.given) + left_out
        return Squares(l2, l2, None, means(difference) ** 2)


def _meeting_boundary(values: Array, grid: Grid, periodic: bool) -> Array:
    """The nearest values that are equal at the two ends of a torus, or zero on walls."""
    values, ends = values.copy(), [0, -1] if grid.placement == "vertex" else [0]
    for axis in range(1, values.ndim):
        along = np.moveaxis(values, axis, 0)
        along[ends] = along[ends].mean(0) if periodic else 0
    return values


class _OfInterpolant(_OnGrid):
    """Values on a grid, as a function that meets the boundary condition of a basis."""

    def __init__(self, field: Field, grid: Grid) -> None:
        super().__init__(field, grid)
        has_both_ends = self.space.is_periodic and grid.placement == "vertex"
        has_walls = self.space.vanishes_on_walls and grid.placement != "centre"
        self.can_stray = has_both_ends or has_walls
        # The far ends then repeat the near ones, or are walls.
        self.grid = Grid(grid.steps, "left") if self.can_stray else grid
        self.is_at_nodes = self.nodal is not None and self.grid == self.nodal.nodes

    @abstractmethod
    def _squares(self, values: Array, truth: Truth) -> Squares: ...

    @cached_property
    def _to_nodes(self) -> Sequence[Array]:
        assert self.nodal
        return hats_on(self.grid).decoder(self.nodal.nodes.axes).factors

    def _inside(self, values: Array, truth: Truth) -> Squares:
        squares = self._squares(values, truth)
        if truth.nodal is None:
            return squares
        at_nodes = values if self.is_at_nodes else along_axes(self._to_nodes, values)
        return _with_element_h1(squares, at_nodes - truth.nodal)

    def __call__(self, values: Array, truth: Truth) -> Squares:
        if not self.can_stray:
            return self._inside(values, truth)
        given = self.given
        kept = _meeting_boundary(values, given, self.space.is_periodic)
        squares = self._inside(kept[:, *map(slice, given.steps)], truth)
        # The rest is a layer one step thick, which weighs as the grid's shortest waves do.
        stray = by_quadrature(values - kept, given)
        shortest = np.array([max(given.steps)], float)
        weights = norm_weights(self.space.sobolev, shortest, (np.pi * shortest) ** 2)
        y, l2, h1, usual = weights.T * stray
        h1 = None if squares.h1 is None else squares.h1 + h1
        usual = None if squares.usual_h1 is None else squares.usual_h1 + usual
        return Squares(squares.y + y, squares.l2 + l2, h1, squares.mean, usual)


class InWaves(_OfInterpolant):
    """In the box of all the waves that the grid or the store holds."""

    def __init__(self, field: Field, grid: Grid) -> None:
        super().__init__(field, grid)
        space, dim = self.space, self.space.dim
        self.side = side = max(space.side, max(self.grid.shape) + 1)
        self.line = space.model_construct(dim=1, modes=side)
        frequency = np.maximum(1, np.sqrt(space.box_norms(dim, side)))
        self.weights = norm_weights(space.sobolev, frequency, space.box_eigenvalues(dim, side))
        self.stored_places = np.unravel_index(space.slots, [space.side] * dim)

    def holds_truth(self, shape: tuple[int, ...]) -> bool:
        if self.nodal:
            return super().holds_truth(shape)
        return bool(self.space.resolved_by(self.given.steps).all())

    def _in_box(self, values: Array) -> Array:
        return np.asarray(along_axes(self._to_box, values))

    def _squares(self, values: Array, truth: Truth) -> Squares:
        difference = self._in_box(values)
        if truth.nodal is None:
            difference[:, *self.stored_places] -= truth.modes() * self.space.weight
            return weighted(difference, 0, self.weights)
        projection = along_axes(self._nodes_to_box, truth.nodal)
        return weighted(difference - projection, truth.beyond(projection), self.weights)

    @cached_property
    def _to_box(self) -> list[Array]:
        return [self.line.grid_moments(0, size, self.grid.placement).T for size in self.grid.shape]

    @cached_property
    def _nodes_to_box(self) -> list[Array]:
        assert self.nodal
        return [self.line.moments(Line(self.nodal.shape[0])).T] * self.nodal.dim

    @cached_property
    def _to_nodes(self) -> Sequence[Array]:
        assert self.nodal
        pairs = zip(self._to_box, self.nodal.nodes.axes, strict=True)
        return [self.line.factors(0, nodes) @ to_box for to_box, nodes in pairs]


class InFourierWaves(InWaves):
    """The same by fast transforms, where those are faster."""

    def _in_box(self, values: Array) -> Array:
        if any(side % FAST_SIDE for side in self.grid.shape):
            return super()._in_box(values)
        for turns in self._turns:
            lines = np.moveaxis(values, 1, -1)
            spectra = np.zeros((*lines.shape[:-1], self.side // 2 + 1), complex)
            held = np.fft.rfft(lines, out=spectra[..., : len(turns)])
            held *= turns
            values = spectra.view(float)[..., 1 : self.side + 1]  # wave 0 has no sine
        return values

    @cached_property
    def _turns(self) -> list[Array]:
        """For each axis, the factors from a transform to coefficients, as sine + i cosine."""
        turns = []
        for points in self.grid.axes:
            k = np.arange(len(points) // 2 + 1)
            # The grid counts its last wave twice.
            sizes = np.where(k, np.sqrt(2), 1) / np.where(2 * k == len(points), 2, 1) / len(points)
            turns.append(1j * sizes * np.exp(-2j * np.pi * k * points[0]))
        return turns


class ToFarWalls(_OnGrid):
    """Cosines at k/N. Each far wall gets the errors of the nearest points.

    An interpolant of these points alone would have to reach the walls, and magnify any noise.
    """

    def __init__(self, field: Field, grid: Grid) -> None:
        super().__init__(field, grid)
        whole = Grid(tuple(side + 1 for side in grid.shape), "vertex")
        self.on_whole, self.decoder = InWaves(field, whole), self.space.decoder(whole.axes)

    def holds_truth(self, shape: tuple[int, ...]) -> bool:
        return self.on_whole.holds_truth(shape)

    def __call__(self, values: Array, truth: Truth) -> Squares:
        exact = self.decoder.decode(truth.modes())
        errors = values - exact[:, *map(slice, self.given.shape)]
        widths = [(0, 0), *[(0, 1)] * self.space.dim]
        return self.on_whole(exact + np.pad(errors, widths, "edge"), truth)


def _in_cosines(field: Field, grid: Grid) -> Distance:
    return (ToFarWalls if grid.placement == "left" else InWaves)(field, grid)


def _gram(a: Nodal, b: Nodal) -> list[Array]:
    """For each axis, the inner products of two grids' hat functions."""
    grams = []
    for axis, nodes in enumerate(zip(a.nodes.axes, b.nodes.axes, strict=True)):
        points, weights = gauss_between(nodes, 2)
        grams.append(a.factors(axis, points).T * weights @ b.factors(axis, points))
    return grams


class Multilinear(_OfInterpolant):
    """By the inner products of the grid's hat functions."""

    @cached_property
    def _across(self) -> list[Array]:
        assert self.nodal
        return _gram(hats_on(self.grid), self.nodal)

    @cached_property
    def _encoder(self) -> Any:
        return self.space.encoder(self.grid).merged

    def _inside(self, values: Array, truth: Truth) -> Squares:
        if not self.is_at_nodes:
            return super()._inside(values, truth)
        norms = multilinear(values - truth.nodal)
        return Squares(self._in_y(values, truth, norms.l2), *norms)

    def _squares(self, values: Array, truth: Truth) -> Squares:
        own = multilinear(values).l2
        if truth.nodal is None:
            y, l2 = self._from_modes(values, truth.modes(), own)
            return Squares(y, l2, None, (means(values) - truth.modes()[:, 0]) ** 2)
        shared = products(values, along_axes(self._across, truth.nodal))
        l2 = np.maximum(0, own - 2 * shared + truth.square())
        mean = means(values) - means(truth.nodal)
        return Squares(self._in_y(values, truth, l2), l2, None, mean**2)

    def _from_modes(self, values: Array, modes: Array, own: Array) -> tuple[Array, Array]:
        """In Y and in L2. `own` is the prediction's own squared L2 norm."""
        predicted, weight = self._encoder.encode(values), self.space.weight
        beyond = np.maximum(0, own - squared(predicted * weight))
        l2 = squared((predicted - modes) * weight) + beyond
        return self._with_rest(predicted - modes, l2), l2

    def _in_y(self, values: Array, truth: Truth, l2: Array) -> Array:
        if not self.space.sobolev:
            return l2
        return self._with_rest(self._encoder.encode(values) - truth.modes(), l2)

    def _with_rest(self, difference: Array, l2: Array) -> Array:
        """In Y. What lies beyond the stored modes weighs at least as much as the last of them."""
        weight = self.space.weight
        rest = np.maximum(0, l2 - squared(difference * weight))
        return np.asarray(squared(difference) + rest / weight[-1] ** 2)


# By a space's `measured_by`: the distance for coefficients, and that for values on a grid.
DISTANCES: dict[str, tuple[type[InEntries], Any]] = {
    "entries": (InEntries, None),
    "nodes": (InEntries, BetweenGrids),
    "points": (InEntries, AtGridPoints),
    "waves": (InBasis, InWaves),
    "fourier waves": (InBasis, InFourierWaves),
    "cosines": (InBasis, _in_cosines),
    "hats": (InBasis, Multilinear),
}


def of_coefficients(field: Field) -> InEntries:
    return DISTANCES[field.space.span.measured_by][0](field)


def on_grid(field: Field, grid: Grid) -> Distance:
    return DISTANCES[field.space.span.measured_by][1](field, grid)

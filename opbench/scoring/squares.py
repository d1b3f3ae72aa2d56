"""Squared norms of functions, from their values or their coefficients. Each row is one function."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from opbench.spaces import Nodal
from opbench.spaces.grid import Grid
from opbench.values import Array


class Norms(NamedTuple):
    l2: Array
    h1: Array | None
    mean: Array  # of the function's mean
    usual_h1: Array | None = None  # |u|^2 + |grad u|^2, where h1 is a basis's own norm


class Squares(NamedTuple):
    """The same for an error, which is measured in the output space's own norm too."""

    y: Array
    l2: Array
    h1: Array | None
    mean: Array
    usual_h1: Array | None = None


def means(values: Array) -> Array:
    return np.asarray(values.mean(tuple(range(1, values.ndim)), float))


def products(a: Array, b: Array) -> Array:
    return np.asarray(np.vecdot(a.reshape(len(a), -1), b.reshape(len(b), -1), dtype=float))


def squared(values: Array) -> Array:
    return products(values, values)


def norm_weights(sobolev: float, frequency: Array, eigenvalues: Array | None = None) -> Array:
    """What each squared L2 coefficient counts for in Y, L2, H^1 and perhaps the usual H^1."""
    weights = frequency[:, None] ** (2 * np.array([sobolev, 0, 1]))
    return weights if eigenvalues is None else np.column_stack([weights, 1 + eigenvalues])


def weighted(coefficients: Array, tail: Array | float, weights: Array) -> Squares:
    """From L2 coefficients. The tail weighs at least as much as the last of them."""
    squares = np.square(coefficients).reshape(len(coefficients), -1)
    y, l2, h1, *usual = (squares @ weights + np.multiply.outer(tail, weights[-1])).T
    return Squares(y, l2, h1, squares[:, 0].copy(), *usual)


@lru_cache(maxsize=4)
def hats_on(grid: Grid) -> Nodal:
    return Nodal.on(grid.shape, placement=grid.placement)


def by_quadrature(values: Array, grid: Grid) -> Array:
    """In L2, by the grid's own rule."""
    return squared(hats_on(grid).to_orthonormal(values.reshape(len(values), -1)))


def _steps(values: Array, axis: int) -> Array:
    """Between neighbours on a torus."""
    steps, stride = np.empty(values.shape), math.prod(values.shape[axis + 1 :])
    # One long subtraction is fastest. It is wrong only at the start of the axis.
    flat = values.ravel()
    np.subtract(flat[stride:], flat[:-stride], out=steps.ravel()[stride:])
    along = values.swapaxes(0, axis)
    steps.swapaxes(0, axis)[0] = along[0] - along[-1]
    return steps


def element_h1(values: Array) -> Array:
    """In the finite element H^1 norm, on the solver's mesh."""
    steps = sum(squared(_steps(values, axis)) for axis in range(1, values.ndim))
    return (squared(values) + steps * values.shape[1] ** 2) / values[0].size


def multilinear(values: Array) -> Norms:
    """Of the multilinear function on a torus. Its h1 is `element_h1`, which takes the same steps.

    Along each axis, the mass matrix is the identity less a sixth of the squared steps.
    """
    terms = [(0, values)]  # each with the number of axes that it has steps along
    for axis in range(1, values.ndim):
        terms += [(order + 1, _steps(term, axis)) for order, term in terms]
    by_order = np.zeros((values.ndim, len(values)))
    for order, term in terms:
        by_order[order] += squared(term) / values[0].size
    l2 = (-1 / 6) ** np.arange(values.ndim) @ by_order
    return Norms(l2, by_order[0] + by_order[1] * values.shape[1] ** 2, means(values) ** 2)

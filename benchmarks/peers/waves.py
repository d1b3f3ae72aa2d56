"""Peer: Darcy flow with a smooth permeability, by collocation and fast transforms.

With w = sqrt(a) u, the equation is -laplace w + q w = f / sqrt(a), where q = laplace(sqrt(a)) /
sqrt(a). Preconditioned by the Laplacian, an iteration then takes two transforms, where
darcy_spectral.py takes eight.
"""

from functools import partial, reduce

import numpy as np
from krylov import Script, conjugate_gradients
from scipy import fft

from opbench.base import formulas
from opbench.spaces.grid import Grid
from opbench_generators.operators.base import values_on


def _multiplier(forward, back, symbol):
    return lambda values: back(symbol * forward(values), overwrite_x=True)


def _on_torus(points, dim, dtype):
    """-laplace, and its inverse."""
    axes = tuple(range(1, dim + 1))
    numbers = [*[fft.fftfreq(points, 1 / points)] * (dim - 1), fft.rfftfreq(points, 1 / points)]
    squares = reduce(np.add.outer, [(2 * np.pi * k) ** 2 for k in numbers]).astype(dtype)
    inverses = np.divide(1, squares, out=np.zeros_like(squares), where=squares > 0)
    pair = partial(fft.rfftn, axes=axes), partial(fft.irfftn, s=[points] * dim, axes=axes)
    return _multiplier(*pair, squares), _multiplier(*pair, inverses)


def _between_walls(points, dim, dtype):
    """The permeability is even about a wall, and the solution odd."""
    axes = tuple(range(1, dim + 1))
    even, odd = (
        reduce(np.add.outer, [(np.pi * (first + np.arange(points))) ** 2] * dim).astype(dtype)
        for first in (0, 1)
    )
    cosines = partial(fft.dctn, axes=axes), partial(fft.idctn, axes=axes)
    sines = partial(fft.dstn, axes=axes), partial(fft.idstn, axes=axes)
    return _multiplier(*cosines, even), _multiplier(*sines, 1 / odd)


def darcy(resolved, points, tolerance, dtype):
    dim, space = resolved.dim, resolved.y.space
    grid = Grid((points,) * dim, "left" if space.is_periodic else "centre")
    laplacian, inverse = (_on_torus if space.is_periodic else _between_walls)(points, dim, dtype)
    coordinates = np.meshgrid(*grid.axes, indexing="ij", sparse=True)
    source = formulas.evaluate(resolved.problem["source"], coordinates).astype(dtype)
    at_points = values_on(resolved.input.field, grid.axes, dtype)
    encoder = space.encoder(grid).in_precision(dtype)

    def solve(a):
        root = np.sqrt(a)
        q = -laplacian(root) / root

        def apply(z, r):
            image = q * z
            image += r
            if space.is_periodic:
                image -= r.mean(tuple(range(1, r.ndim)), keepdims=True)
            return image

        return conjugate_gradients(apply, inverse, source / root, tolerance) / root

    def encode(u):
        coefficients = encoder.encode(u)
        if space.is_periodic:
            coefficients[:, 0] = 0
        return coefficients

    return Script(lambda x: [at_points(x).astype(dtype, copy=False)], solve, encode)


def poisson(resolved, dtype):
    """The sines of each cosine are known, and -laplace only scales them."""
    given, space = resolved.x.space, resolved.y.space
    j, k = np.arange(1, space.side + 1)[:, None], np.arange(given.side)
    sines = (j + k) % 2 * 4 / np.pi * j / np.where(j == k, 1, j**2 - k**2) / np.where(k, 1, 2**0.5)
    sines, inverses = sines.astype(dtype), (1 / (np.pi**2 * (j**2 + j.T**2))).astype(dtype)
    box, slots = given.decoder([np.zeros(1)] * 2).in_precision(dtype).box, space.slots
    return Script(
        lambda x: [box(x)],
        lambda f: sines @ f @ sines.T * inverses,
        lambda u: u.reshape(len(u), -1).take(slots, axis=1),
    )

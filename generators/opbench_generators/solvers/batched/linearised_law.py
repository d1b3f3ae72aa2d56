"""The derivatives of an equation with a term -div(k(|grad u|^2) grad u), for Q1 on the torus.

A node has a gradient in each of its 2^dim cells, made of one-sided differences. GMRES solves with
the true derivative, and is preconditioned by the equation in which k is frozen.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

from opbench.values import Array
from opbench_generators.solvers.base import Discretisation
from opbench_generators.solvers.batched.linearised import AffineEquation

STEP = 1e-5  # relative, of the central difference that gives the slope of k to ten digits
LOOSER = 10  # than the solves within it
RESTART, MAX_RESTARTS = 20, 20


class _Corner(NamedTuple):
    """The cell that lies ahead of each node, or behind it, along each axis."""

    signs: tuple[int, ...]
    gradient: Array  # (axes, samples, 1, *shape)
    k: Array
    bend: Array  # 2 k'


class WithLaw:
    def __init__(
        self,
        affine: AffineEquation,
        discretisation: Discretisation,
        law: Callable[[Array], Array],
        solutions: Array,
    ) -> None:
        self.affine, self.discretisation, dim = affine, discretisation, discretisation.dim
        self.by_input = affine.by_input
        shares = np.resize([term.law for term in affine.form.diffusion], dim)
        self.shares = shares.reshape(dim, *[1] * (dim + 2))
        self.corners = []
        for signs in itertools.product((1, -1), repeat=dim):
            gradient = self._gradient(signs, solutions[:, None])
            t = np.square(gradient).sum(0)
            bend = (law(t * (1 + STEP)) - law(t * (1 - STEP))) / (STEP * np.where(t > 0, t, 1))
            self.corners.append(_Corner(signs, gradient, law(t), bend))

    def _gradient(self, signs: tuple[int, ...], rows: Array) -> Array:
        u = rows.reshape(*rows.shape[:2], *self.discretisation.shape).astype(float, copy=False)
        steps = [sign * (np.roll(u, -sign, axis) - u) for axis, sign in enumerate(signs, start=2)]
        return np.array(steps) * self.discretisation.line.cells

    def _tested(self, fluxes: Iterator[Array]) -> Array:
        """The integral of each corner's flux against the gradient of each node's hat."""
        total = np.zeros(())
        for corner, flux in zip(self.corners, fluxes, strict=True):
            for axis, (sign, along) in enumerate(zip(corner.signs, flux, strict=True), start=2):
                total = total + sign * (np.roll(along, sign, axis) - along)
        weight = self.discretisation.line.cells * self.discretisation.weights / len(self.corners)
        return np.asarray(total.reshape(*total.shape[:2], -1) * weight)

    def residual(self) -> Array:
        fluxes = (self.shares * corner.k * corner.gradient for corner in self.corners)
        return np.asarray(self.affine.residual() + self._tested(fluxes)[:, 0])

    def by_solution(self, directions: Array, transposed: bool = False) -> Array:
        before, after = (self.shares, 1) if transposed else (1, self.shares)

        def flux(corner: _Corner) -> Array:
            change = before * self._gradient(corner.signs, directions)
            along = corner.bend * (corner.gradient * change).sum(0)
            return np.asarray(after * (corner.k * change + along * corner.gradient))

        added = self._tested(map(flux, self.corners))
        return np.asarray(self.affine.by_solution(directions) + added)

    def solve(self, loads: Array, held: Array | None = None, transposed: bool = False) -> Array:
        frozen = np.mean([corner.k for corner in self.corners], axis=0).reshape(len(loads), -1)

        def product(flat: Array) -> Array:
            image = self.by_solution(flat.reshape(loads.shape), transposed)
            return self.affine.solve(image, held, law=frozen).ravel()

        # All the directions are one system, in which each must weigh the same.
        guesses = self.affine.solve(loads, held, law=frozen)
        sizes = np.linalg.norm(guesses, axis=2, keepdims=True)
        right = (guesses / np.where(sizes > 0, sizes, 1)).ravel()
        system = LinearOperator((len(right),) * 2, product, dtype=float)
        goal = LOOSER * self.discretisation.tolerance
        solved, failed = gmres(
            system, right, rtol=0, atol=goal, restart=RESTART, maxiter=MAX_RESTARTS
        )
        return np.asarray(solved.reshape(loads.shape) * (np.nan if failed else sizes))

"""Continuous Lagrange elements on the unit interval. A mesh is their tensor product.

The nodes are each cell's Gauss-Lobatto points, and they are the quadrature points too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from opbench.values import Array


@dataclass(frozen=True)
class Line:
    cells: int
    degree: int = 1
    periodic: bool = True  # or else functions are zero at both ends

    @property
    def size(self) -> int:
        return self.cells * self.degree + (not self.periodic)

    @property
    def is_free(self) -> Array:
        return (self.nodes % 1 > 0) | self.periodic

    @cached_property
    def cell_nodes(self) -> Array:
        """The Gauss-Lobatto points of [0, 1]."""
        inner = legendre.Legendre.basis(self.degree).deriv().roots().real
        return (np.concatenate([[-1], (inner - inner[::-1]) / 2, [1]]) + 1) / 2

    @cached_property
    def cell_weights(self) -> Array:
        """Quadrature weights at one cell's nodes."""
        return self._legendre_coefficients[0] / self.cells

    @cached_property
    def cell_derivative(self) -> Array:
        """Entry (q, j) is the slope of a cell's j-th shape function at its q-th node."""
        slopes = legendre.legder(self._legendre_coefficients) * 2 * self.cells
        return legendre.legvander(2 * self.cell_nodes - 1, self.degree - 1) @ slopes

    @cached_property
    def cell_dofs(self) -> Array:
        """The numbers of each cell's nodes, shape (cells, degree + 1)."""
        first = np.arange(self.cells)[:, None] * self.degree
        return (first + np.arange(self.degree + 1)) % self.size

    @cached_property
    def nodes(self) -> Array:
        nodes = (np.arange(self.cells)[:, None] + self.cell_nodes[:-1]).ravel() / self.cells
        return np.append(nodes, 1)[: self.size]

    @cached_property
    def weights(self) -> Array:
        """The integral of each node's basis function."""
        return np.bincount(self.cell_dofs.ravel(), np.tile(self.cell_weights, self.cells))

    @cached_property
    def _legendre_coefficients(self) -> Array:
        return np.linalg.inv(legendre.legvander(2 * self.cell_nodes - 1, self.degree))

    def local_basis(self, points: Array) -> tuple[Array, Array]:
        """The basis functions that are not zero at each point: their numbers and their values."""
        cell, within = np.divmod(points * self.cells, 1)
        if not self.periodic:
            cell, within = np.minimum(cell, self.cells - 1), within + (cell == self.cells)
        values = legendre.legvander(2 * within - 1, self.degree) @ self._legendre_coefficients
        return self.cell_dofs[cell.astype(int) % self.cells], values

    def basis(self, points: Array) -> Array:
        """The values of all basis functions, shape (points, size)."""
        return scatter(*self.local_basis(points), self.size)

    def gauss(self, order: int) -> tuple[Array, Array]:
        """Points and weights of the Gauss rule with `order` points in each cell."""
        return gauss_between([np.arange(self.cells) / self.cells], order)

    def integrate(self, points: Array, weighted: Array) -> Array:
        """Integrals of each basis function against other functions, shape (size, functions).

        `weighted` holds the others' values at `points`, times the quadrature weights.
        """
        integrals = np.zeros((self.size, weighted.shape[1]))
        for dofs, values in zip(*(part.T for part in self.local_basis(points)), strict=True):
            np.add.at(integrals, dofs, values[:, None] * weighted)
        return integrals


def gauss_between(kinks: Sequence[Array], order: int) -> tuple[Array, Array]:
    """A rule on [0, 1] with `order` Gauss points between any two neighbours among all the kinks."""
    ends = np.unique(np.concatenate([*kinks, [0, 1]]))
    halves = np.diff(ends)[:, None] / 2
    points, weights = legendre.leggauss(order)
    return (ends[:-1, None] + halves * (points + 1)).ravel(), (halves * weights).ravel()


def scatter(columns: Array, values: Array, width: int) -> Array:
    """The dense matrix whose row i has values[i] at columns[i]. Repeated columns add up."""
    matrix = np.zeros((len(columns), width))
    np.add.at(matrix, (np.arange(len(columns))[:, None], columns), values)
    return matrix

"""Bases of products of one family of functions, ordered by the norm of their index.

Ties are in lexicographic order, so a prefix is a truncation.
"""

import math
from functools import cached_property
from typing import ClassVar

import numpy as np

from opbench.spaces.base import Basis
from opbench.spaces.elements import Line
from opbench.values import Array


class Products(Basis):
    first: ClassVar[int] = 0  # the index of the first factor along an axis

    @classmethod
    def box_norms(cls, dim: int, side: int) -> Array:
        """|j|^2 for every product of the first `side` factors, flat."""
        return ((np.indices((side,) * dim) + cls.first) ** 2).sum(0).ravel()

    @classmethod
    def modes_within(cls, dim: int, side: int) -> int:
        norms = cls.box_norms(dim, side)
        return int((norms <= norms[side - 1]).sum())

    @cached_property
    def index(self) -> Array:
        # A box this wide holds the ball whose positive part has the volume of the modes.
        orthant = (1, np.pi / 4, np.pi / 6)[self.dim - 1]
        side = math.ceil((self.modes / orthant) ** (1 / self.dim)) + 1 + 3 * self.first
        nearest = np.argsort(self.box_norms(self.dim, side), kind="stable")[: self.modes]
        return np.column_stack(np.unravel_index(nearest, (side,) * self.dim)) + self.first

    @cached_property
    def frequency(self) -> Array:
        return np.maximum(1, np.sqrt((self.index**2).sum(1)))

    @cached_property
    def side(self) -> int:
        return int(self.index.max()) + 1 - self.first

    @cached_property
    def slots(self) -> Array:
        positions = tuple(self.index.T - self.first)
        return np.asarray(np.ravel_multi_index(positions, (self.side,) * self.dim))

    def quadrature_order(self, cells: int) -> int:
        """How many Gauss points in each of so many cells integrate the factors."""
        return 8 + 2 * self.side // cells

    def moments(self, line: Line) -> Array:
        points, weights = line.gauss(line.degree + self.quadrature_order(line.cells))
        return line.integrate(points, weights[:, None] * self.factors(0, points))

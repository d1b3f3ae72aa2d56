"""The real Fourier basis on the torus.

    xi_0 = 1,   xi_{2k-1} = sqrt(2) sin(2 pi k x),   xi_{2k} = sqrt(2) cos(2 pi k x)

Products xi_j of these, times max(1, |j|)^-r, are an orthonormal basis of H^r. Modes are ordered by
|j|, and ties lexicographically, so a prefix is a truncation.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from opbench.elements import Line
from opbench.spaces.base import Basis
from opbench.spaces.grid import Placement, place
from opbench.values import Array


def _wavenumber(index: Array) -> Array:
    return (index + 1) // 2


class Fourier(Basis):
    kind: Literal["fourier"] = "fourier"

    @classmethod
    def modes_within(cls, dim: int, side: int) -> int:
        return int(((np.indices((side,) * dim) ** 2).sum(0) <= (side - 1) ** 2).sum())

    @cached_property
    def index(self) -> Array:
        # A ball of radius r holds more indices than the volume of its positive part.
        orthant = (1, np.pi / 4, np.pi / 6)[self.dim - 1]
        side = math.ceil((self.modes / orthant) ** (1 / self.dim)) + 1
        index = np.indices((side,) * self.dim).reshape(self.dim, -1).T
        return index[np.argsort((index**2).sum(1), kind="stable")[: self.modes]]

    @cached_property
    def frequency(self) -> Array:
        return np.maximum(1, np.sqrt((self.index**2).sum(1)))

    @cached_property
    def side(self) -> int:
        return int(self.index.max()) + 1

    @cached_property
    def slots(self) -> Array:
        return np.asarray(np.ravel_multi_index(tuple(self.index.T), (self.side,) * self.dim))

    @property
    def peak(self) -> Array:
        return np.sqrt(2.0) ** np.count_nonzero(self.index, axis=1)

    def factors(self, axis: int, points: Array) -> Array:
        j = np.arange(self.side)
        angle = 2 * np.pi * (np.outer(points, _wavenumber(j)) % 1)
        return np.where(j == 0, 1, np.sqrt(2) * np.where(j % 2, np.sin(angle), np.cos(angle)))

    def moments(self, line: Line) -> Array:
        points, weights = line.gauss(line.degree + 8 + 2 * self.side // line.cells)
        return line.integrate(points, weights[:, None] * self.factors(0, points))

    def grid_moments(self, axis: int, size: int, placement: Placement) -> Array:
        # The trigonometric interpolant: the grid counts its last wave twice, and holds none beyond.
        share = (1 + np.sign(size - 2 * _wavenumber(np.arange(self.side)))) / 2
        return self.factors(axis, place(placement, size)) * share / size

    def resolved_by(self, shape: Sequence[int]) -> Array:
        return np.asarray((2 * _wavenumber(self.index) < np.array(shape)).all(1))

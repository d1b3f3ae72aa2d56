"""The real Fourier basis on the torus.

xi_0 = 1,   xi_{2k-1} = sqrt(2) sin(2 pi k x),   xi_{2k} = sqrt(2) cos(2 pi k x)
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from opbench.spaces.grid import Placement, place
from opbench.spaces.trigonometric import Trigonometric
from opbench.values import Array


def _wavenumber(index: Array) -> Array:
    return (index + 1) // 2


class Fourier(Trigonometric):
    kind: Literal["fourier"] = "fourier"
    measured_by = "fourier waves"

    @classmethod
    def angular(cls, side: int) -> Array:
        return 2 * np.pi * _wavenumber(np.arange(side))

    def factors(self, axis: int, points: Array) -> Array:
        turns = np.outer(points, np.arange(1, self.side // 2 + 1))
        angle = 2 * np.pi * (turns - np.floor(turns))
        values = np.ones((len(angle), 2 * angle.shape[1] + 1))
        values[:, 1::2], values[:, 2::2] = np.sqrt(2) * np.sin(angle), np.sqrt(2) * np.cos(angle)
        return values[:, : self.side]

    def gradient(self, coefficients: Array, points: Array) -> Array:
        """Of one function at points of shape (P, dim), with the same shape."""
        j, decoder = np.arange(self.side), self.decoder(list(points.T))
        columns = []
        for axis in range(self.dim):
            angle = 2 * np.pi * (np.outer(points[:, axis], _wavenumber(j)) % 1)
            turned = np.sqrt(2) * np.where(j % 2, np.cos(angle), -np.sin(angle))
            factors = list(decoder.factors)
            factors[axis] = self.angular(self.side) * turned
            columns.append(replace(decoder, factors=factors).decode_at_points(coefficients[None]))
        return np.concatenate(columns).T

    def grid_moments(self, axis: int, size: int, placement: Placement) -> Array:
        # The trigonometric interpolant: the grid counts its last wave twice, and holds none beyond.
        share = (1 + np.sign(size - 2 * _wavenumber(np.arange(self.side)))) / 2
        return self.factors(axis, place(placement, size)) * share / size

    def resolved_by(self, shape: Sequence[int]) -> Array:
        return np.asarray((2 * _wavenumber(self.index) < np.array(shape)).all(1))

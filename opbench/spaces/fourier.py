"""The real Fourier basis on the torus.

xi_0 = 1,   xi_{2k-1} = sqrt(2) sin(2 pi k x),   xi_{2k} = sqrt(2) cos(2 pi k x)
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from opbench.spaces.grid import Placement, place
from opbench.spaces.trigonometric import Trigonometric
from opbench.values import Array


def _wavenumber(index: Array) -> Array:
    return (index + 1) // 2


def _turned(points: Array, wavenumbers: Array) -> Array:
    turns = np.outer(points, wavenumbers)
    return np.asarray(np.exp(-2j * np.pi * (turns - np.floor(turns))))


class Fourier(Trigonometric):
    kind: Literal["fourier"] = "fourier"
    measured_by = "fourier waves"

    @classmethod
    def angular(cls, side: int) -> Array:
        return 2 * np.pi * _wavenumber(np.arange(side))

    def _waves(self, points: Array) -> Array:
        """sqrt(2) (sin + i cos) of each wavenumber, by products, which cost less than sines."""
        count = self.side // 2 + 1
        steps = np.arange(math.isqrt(count) + 1)
        long, short = (_turned(points, numbers) for numbers in (len(steps) * steps, steps))
        waves = 1j * np.sqrt(2) * long[:, :, None] * short[:, None]
        return waves.reshape(len(points), len(steps) ** 2)[:, :count]

    def _in_columns(self, waves: Array) -> Array:
        """Each wave's real and imaginary part, without the sine of wavenumber 0."""
        return waves.view(float)[:, 1 : self.side + 1].copy()

    def factors(self, axis: int, points: Array) -> Array:
        values = self._in_columns(self._waves(points))
        values[:, 0] = 1
        return values

    def gradient(self, coefficients: Array, points: Array) -> Array:
        """Of one function at points of shape (P, dim), with the same shape."""
        decoder, columns = self.decoder(list(points.T)), []
        for axis in range(self.dim):
            waves, factors = self._waves(points[:, axis]), list(decoder.factors)
            factors[axis] = self._in_columns(-2j * np.pi * np.arange(waves.shape[1]) * waves)
            columns.append(replace(decoder, factors=factors).decode_at_points(coefficients[None]))
        return np.concatenate(columns).T

    def grid_moments(self, axis: int, size: int, placement: Placement) -> Array:
        # The trigonometric interpolant: the grid counts its last wave twice, and holds none beyond.
        share = (1 + np.sign(size - 2 * _wavenumber(np.arange(self.side)))) / 2
        return self.factors(axis, place(placement, size)) * share / size

    def resolved_by(self, shape: Sequence[int]) -> Array:
        return np.asarray((2 * _wavenumber(self.index) < np.array(shape)).all(1))

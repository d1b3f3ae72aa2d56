"""Two wavelet bases of the periodic multilinear functions on a dyadic grid.

`Biorthogonal` is Cohen, Daubechies and Feauveau's (2, 4) pair: its scaling functions are hats, and
it and its dual both have compact support. `Spline` is the same made orthonormal, level by level
(Battle and Lemarie). Whole levels of the two have the same span.
"""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import model_validator

from opbench.errors import InputError
from opbench.spaces.base import Space
from opbench.spaces.elements import Line, gauss_between, scatter
from opbench.spaces.frame import Frame
from opbench.spaces.grid import GridSize
from opbench.spaces.multiscale import Multiscale, two_scale
from opbench.spaces.transform import Transform
from opbench.spaces.wavelet import translates
from opbench.values import Array

FILTERS = "bior2.4"  # the shortest pair of hats whose dual is continuous


def _gram(side: int, power: float) -> Array:
    """A power of the Gram matrix of `side` hats, which is circulant."""
    symbol = (2 + np.cos(2 * np.pi * np.arange(side) / side)) / 3
    return np.fft.ifft(symbol**power).real[np.subtract.outer(*[np.arange(side)] * 2)]


def _nearest_orthonormal(columns: Array) -> Array:
    values, vectors = np.linalg.eigh(columns.T @ columns)
    return np.asarray(columns @ (vectors / np.sqrt(values)) @ vectors.T)


class _Hats(Multiscale):
    @abstractmethod
    def in_hats(self, level: int) -> Array:
        """A level's scaling functions and wavelets, as columns in the next level's hats."""

    @cached_property
    def dual_stages(self) -> Sequence[Array]:
        return [np.linalg.inv(stage).T for stage in self.stages]

    def _to_hats(self, coefficients: Array) -> Array:
        return np.asarray(self.decoder([np.zeros(0)] * self.dim).box(coefficients))

    def _from_hats(self, hats: Array) -> Array:
        return np.asarray(self._encoder([np.eye(self.side)] * self.dim).encode(hats))

    def level_peaks(self, level: int) -> Array:
        return np.sqrt(2 << level) * np.abs(self.in_hats(level)[:, [0, 1 << level]]).max(0)

    def factors(self, axis: int, points: Array) -> Array:
        return np.sqrt(self.side) * Line(self.side).basis(points)

    def moments(self, line: Line, shift: float = 0) -> Array:
        kinks = Line(self.side).nodes, (Line(line.cells).nodes + shift) % 1
        points, weights = gauss_between(kinks, line.degree // 2 + 2)
        products = line.integrate(points - shift, weights[:, None] * self.factors(0, points))
        return np.asarray(products @ _gram(self.side, -1))


class Spline(_Hats):
    kind: Literal["spline"] = "spline"
    best_order = 2.5

    @cached_property
    def _rotations(self) -> list[Array]:
        """The stages between orthonormal scaling functions."""
        rotations = []
        for level in range(self.levels):
            coarse, detail = np.hsplit(_gram(2 << level, 1 / 2) @ two_scale(FILTERS, level), 2)
            coarse = _nearest_orthonormal(coarse)
            detail = _nearest_orthonormal(detail - coarse @ (coarse.T @ detail))
            rotations.append(np.hstack([coarse, detail]))
        return rotations

    def in_hats(self, level: int) -> Array:
        return _gram(2 << level, -1 / 2) @ self._rotations[level]

    @cached_property
    def stages(self) -> Sequence[Array]:
        return [*self._rotations[:-1], self.in_hats(self.levels - 1)] if self.levels else []


class Biorthogonal(_Hats, Frame):
    """A Riesz basis. Its span's norm is that of L2, whatever weights `sobolev` gives its modes."""

    kind: Literal["biorthogonal"] = "biorthogonal"
    span_kind = "spline"

    @model_validator(mode="after")
    def _has_whole_levels(self) -> Self:
        if self.modes != (whole := self.side**self.dim):
            raise ValueError(f"biorthogonal wavelets come in whole levels, so give {whole} modes")
        return self

    @classmethod
    def over(cls, span: Space) -> Self:
        assert isinstance(span, Spline)
        if span.sobolev:
            raise InputError("Biorthogonal outputs are measured in L2; set output.sobolev to 0.")
        return cls(dim=span.dim, modes=span.modes)

    def in_hats(self, level: int) -> Array:
        return self.stages[level]

    @cached_property
    def stages(self) -> Sequence[Array]:
        return [two_scale(FILTERS, level) for level in range(self.levels)]

    @cached_property
    def span(self) -> Spline:
        return Spline(dim=self.dim, modes=self.modes)

    def to_span(self, coefficients: Array) -> Array:
        return self.span._from_hats(self._to_hats(coefficients))

    def from_span(self, coefficients: Array) -> Array:
        return self._from_hats(self.span._to_hats(coefficients))

    def analyse(self, coordinates: Array) -> Array:
        hats = self.span._to_hats(coordinates)
        products = Transform(self.slots, 1, self.stages, [_gram(self.side, 1)] * self.dim)
        return np.asarray(products.encode(hats) * self.weight)

    def decode_dual(self, coefficients: ArrayLike, size: GridSize) -> Array:
        import pywt

        lowpass = np.trim_zeros(np.array(pywt.Wavelet(FILTERS).dec_lo))
        factors = [
            scatter(*translates(lowpass, len(lowpass) // 2, points, self.side), self.side)
            for points in self.grid(size).axes
        ]
        dual = Transform(self.slots, 1 / self.weight, self.dual_stages, factors)
        return self._decoded(dual, coefficients)

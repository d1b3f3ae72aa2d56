"""A redundant frame of a Fourier span: band-pass bumps, translated over a grid for each octave.

    psi_{l,k} = N_l^(-dim/2) sum over j of w_l(j) xi_j(k / N_l) eta_j

eta_j is the span's orthonormal basis. The window w_l is a hat in log2 |j| about l, and N_l points a
side hold every wave under it. So the frame operator multiplies mode j by the sum of w_l(j)^2, which
lies between 1/2 and 1, and the canonical dual divides by that.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import model_validator

from opbench.base.limits import MAX_PYRAMID_SPAN
from opbench.errors import InputError
from opbench.spaces.base import Modes, SobolevIndex, Space
from opbench.spaces.elements import Line
from opbench.spaces.fourier import Fourier
from opbench.spaces.frame import Frame
from opbench.spaces.grid import Grid, GridSize
from opbench.spaces.transform import Transform
from opbench.values import Array


def _levels(span: Fourier) -> list[tuple[Array, int]]:
    """Each level's window, and its grid's side. The last window stays at 1 beyond its peak."""
    octave = np.log2(span.frequency)
    last = max(0, math.floor(octave.max()) - 1)
    windows = [np.maximum(0, 1 - abs(octave.clip(max=last) - level)) for level in range(last + 1)]
    return [(window, int(span.index[window > 0].max()) + 1 | 1) for window in windows]


class Pyramid(Frame):
    kind: Literal["pyramid"] = "pyramid"
    span_modes: Modes
    sobolev: SobolevIndex = 0.0
    span_kind = "fourier"

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.span_modes > MAX_PYRAMID_SPAN or self.modes != len(self.index):
            raise ValueError("modes does not match span_modes")
        return self

    @classmethod
    def over(cls, span: Space) -> Self:
        assert isinstance(span, Fourier)
        if span.modes > MAX_PYRAMID_SPAN:
            raise InputError(
                f"A pyramid spans at most {MAX_PYRAMID_SPAN:,} Fourier modes, and this has "
                f"{span.modes:,}; keep fewer output.modes."
            )
        modes = sum(side**span.dim for _, side in _levels(span))
        return cls(dim=span.dim, modes=modes, span_modes=span.modes, sobolev=span.sobolev)

    @cached_property
    def span(self) -> Fourier:
        return Fourier(dim=self.dim, modes=self.span_modes, sobolev=self.sobolev)

    @cached_property
    def index(self) -> Array:
        """Level, and the position along each axis."""
        grids = (np.indices((1, *[side] * self.dim)) for _, side in _levels(self.span))
        parts = [grid.reshape(self.dim + 1, -1).T for grid in grids]
        for level, part in enumerate(parts):
            part[:, 0] = level
        return np.concatenate(parts)

    @cached_property
    def weight(self) -> Array:
        return np.ones(self.modes)

    @cached_property
    def _to_levels(self) -> list[tuple[Array, Array, Transform]]:
        """For each level: its modes, their window, and the map from those to its grid."""
        levels = []
        for window, side in _levels(self.span):
            modes = np.flatnonzero(window)
            index = self.span.index[modes]
            width = index.max() + 1
            waves = self.span.factors(0, np.arange(side) / side)[:, :width] / np.sqrt(side)
            slots = np.ravel_multi_index(tuple(index.T), (width,) * self.dim)
            levels.append((modes, window[modes], Transform(slots, 1.0, (), [waves] * self.dim)))
        return levels

    @cached_property
    def _frame_operator(self) -> Array:
        return np.asarray(sum(window**2 for window, _ in _levels(self.span)))

    @cached_property
    def _elements(self) -> Array:
        """One row each, in the span's basis."""
        return np.ascontiguousarray(self.analyse(np.eye(self.span_modes)).T)

    @cached_property
    def _dual_elements(self) -> Array:
        return self._elements / self._frame_operator

    def to_span(self, coefficients: Array) -> Array:
        return coefficients @ self._elements

    def from_span(self, coefficients: Array) -> Array:
        return self.analyse(coefficients / self._frame_operator)

    def analyse(self, coordinates: Array) -> Array:
        rows = coordinates.reshape(-1, self.span_modes)
        grids = [level.decode(rows[:, modes] * window) for modes, window, level in self._to_levels]
        products = np.hstack([grid.reshape(-1, math.prod(grid.shape[1:])) for grid in grids])
        return products.reshape(*coordinates.shape[:-1], self.modes)

    def resolved_by(self, shape: Sequence[int]) -> Array:
        return self.span.resolved_by(shape)

    def decoder(self, axes: Sequence[Array]) -> Transform:
        return replace(self.span.decoder(axes), elements=self._elements)

    def encoder(self, grid: Grid) -> Transform:
        return replace(self.span.encoder(grid), elements=self._dual_elements)

    def element_encoder(self, line: Line) -> Transform:
        return replace(self.span.element_encoder(line), elements=self._dual_elements)

    def decode_dual(self, coefficients: ArrayLike, size: GridSize) -> Array:
        dual = replace(self.decoder(self.grid(size).axes), elements=self._dual_elements)
        return self._decoded(dual, coefficients)

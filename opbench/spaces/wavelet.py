"""Periodised Daubechies wavelets on the torus.

Mode i = 1 is the constant. Levels j = 0, 1, ... follow, each with 2^dim - 1 types at 2^(dim j)
positions. Bit k of the type says whether axis k carries the wavelet or the scaling function.
i^(-r/dim) times the i-th function is an orthonormal basis of H^r, in an equivalent norm.

The factors are the scaling functions of the first level that holds all the modes. Their values are
computed from the refinement equation, so grids hold true point values.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from opbench.elements import Line, scatter
from opbench.spaces.base import Basis
from opbench.spaces.grid import Placement, place
from opbench.values import Array, Whole

# db5 is the first with a continuous derivative; PyWavelets ends at db38.
VanishingMoments = Annotated[Whole, Field(ge=5, le=38)]

BINARY_DIGITS = 52
LATTICE_PER_CELL = 2**9  # the trapezoid rule's error falls with the square of this


def scaling_function(lowpass: Array, fractions: Array) -> Array:
    """phi(t), phi(t + 1), ... over the support, for each t in [0, 1).

    The refinement equation makes this vector a product of two matrices, one for each binary digit
    of t (Daubechies and Lagarias).
    """
    support = len(lowpass) - 1
    taps = np.sqrt(2) * np.pad(lowpass, support)
    row, column = np.indices((support, support))
    even, odd = (taps[support + 2 * row + digit - column] for digit in (0, 1))
    fixed_point = np.vstack([even - np.eye(support), np.ones(support)])
    at_integers = np.linalg.lstsq(fixed_point, np.eye(support + 1)[-1])[0]

    digits, where = np.unique((fractions * 2**BINARY_DIGITS).astype(np.int64), return_inverse=True)
    values = np.tile(at_integers, (len(digits), 1))
    for bit in range(BINARY_DIGITS):
        values = np.where(digits[:, None] >> bit & 1, values @ odd.T, values @ even.T)
    return values[where]


class Wavelet(Basis):
    kind: Literal["wavelet"] = "wavelet"
    vanishing_moments: VanishingMoments = 5

    @classmethod
    def modes_within(cls, dim: int, side: int) -> int:
        return 1 << (side - 1).bit_length() * dim

    @cached_property
    def levels(self) -> int:
        return -(-(self.modes - 1).bit_length() // self.dim)

    @property
    def side(self) -> int:
        return 1 << self.levels

    @cached_property
    def index(self) -> Array:
        """Level, type, and the position along each axis."""
        parts = [np.zeros((1, 2 + self.dim), int)]
        for level in range(self.levels):
            rest = np.indices((2**self.dim - 1, *[2**level] * self.dim)).reshape(self.dim + 1, -1)
            parts.append(np.column_stack([np.full(rest.shape[1], level), rest[0] + 1, *rest[1:]]))
        return np.concatenate(parts)[: self.modes]

    @cached_property
    def frequency(self) -> Array:
        return np.arange(1, self.modes + 1) ** (1 / self.dim)

    @property
    def _is_wavelet(self) -> Array:
        return self.index[:, 1:2] >> np.arange(self.dim) & 1

    @cached_property
    def slots(self) -> Array:
        corner = self._is_wavelet << self.index[:, :1]
        places = tuple((corner + self.index[:, 2:]).T)
        return np.asarray(np.ravel_multi_index(places, (self.side,) * self.dim))

    @cached_property
    def stages(self) -> Sequence[Array]:
        """For each level, the matrix from its scaling and wavelet coefficients to the next's."""
        import pywt

        halves = (np.split(np.eye(2 << level), 2) for level in range(self.levels))
        name = f"db{self.vanishing_moments}"
        return [pywt.idwt(*half, name, mode="periodization", axis=0) for half in halves]

    @property
    def peak(self) -> Array:
        peaks = np.ones((max(self.levels, 1), 2))
        for level, stage in enumerate(self.stages):
            size = len(stage) * LATTICE_PER_CELL
            columns, values = self._local_factors(np.arange(size) / size, len(stage))
            pair = stage[:, [0, len(stage) // 2]]
            peaks[level] = np.abs(np.einsum("pc,pck->pk", values, pair[columns])).max(0)
        return peaks[self.index[:, :1], self._is_wavelet].prod(1)

    def _local_factors(self, points: Array, side: int) -> tuple[Array, Array]:
        import pywt

        lowpass = np.array(pywt.Wavelet(f"db{self.vanishing_moments}").rec_lo)
        whole, fraction = np.divmod(points % 1 * side, 1)
        # PyWavelets centres its periodic filters, which shifts every level alike.
        last = whole.astype(int) + len(lowpass) // 2 - 1
        columns = (last[:, None] - np.arange(len(lowpass) - 1)) % side
        return columns, np.sqrt(side) * scaling_function(lowpass, fraction)

    def factors(self, axis: int, points: Array) -> Array:
        return scatter(*self._local_factors(points, self.side), self.side)

    def moments(self, line: Line, shift: float = 0) -> Array:
        # On a dyadic lattice the trapezoid rule integrates polynomials against phi exactly, so
        # the only error comes from the elements' kinks.
        size = LATTICE_PER_CELL << (max(line.size, self.side, 128) - 1).bit_length()
        points = np.arange(size) / size
        columns, factors = self._local_factors(points, self.side)
        moments = np.zeros(line.size * self.side)
        for dofs, values in zip(
            *(part.T for part in line.local_basis(points - shift)), strict=True
        ):
            entries = (dofs[:, None] * self.side + columns).ravel()
            moments += np.bincount(entries, (values[:, None] * factors).ravel(), len(moments))
        return moments.reshape(line.size, self.side) / size

    def grid_moments(self, axis: int, size: int, placement: Placement) -> Array:
        return self.moments(Line(size), shift=place(placement, size)[0])

    def resolved_by(self, shape: Sequence[int]) -> Array:
        return (2 << self.index[:, 0] <= min(shape)) | (self.index[:, 1] == 0)

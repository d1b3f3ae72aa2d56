"""Periodised Daubechies wavelets on the torus.

Their values are computed from the refinement equation, so grids hold true point values.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from opbench.spaces.elements import Line, scatter
from opbench.spaces.multiscale import Multiscale, two_scale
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


def translates(lowpass: Array, lead: int, points: Array, side: int) -> tuple[Array, Array]:
    """Which of `side` scaling functions are not zero at each point, and their values.

    The support of number k begins `lead` cells before k / side.
    """
    whole, fraction = np.divmod(points % 1 * side, 1)
    columns = (whole.astype(int)[:, None] + lead - np.arange(len(lowpass) - 1)) % side
    return columns, np.sqrt(side) * scaling_function(lowpass, fraction)


class Wavelet(Multiscale):
    kind: Literal["wavelet"] = "wavelet"
    vanishing_moments: VanishingMoments = 5

    @cached_property
    def stages(self) -> Sequence[Array]:
        return [two_scale(f"db{self.vanishing_moments}", level) for level in range(self.levels)]

    def level_peaks(self, level: int) -> Array:
        stage = self.stages[level]
        size = len(stage) * LATTICE_PER_CELL
        columns, values = self._local_factors(np.arange(size) / size, len(stage))
        pair = stage[:, [0, len(stage) // 2]]
        return np.abs(np.einsum("pc,pck->pk", values, pair[columns])).max(0)

    def _local_factors(self, points: Array, side: int) -> tuple[Array, Array]:
        import pywt

        lowpass = np.array(pywt.Wavelet(f"db{self.vanishing_moments}").rec_lo)
        # PyWavelets centres its periodic filters, which shifts every level alike.
        return translates(lowpass, len(lowpass) // 2 - 1, points, side)

    def factors(self, axis: int, points: Array) -> Array:
        return scatter(*self._local_factors(points, self.side), self.side)

    def moments(self, line: Line, shift: float = 0) -> Array:
        # On a dyadic lattice the trapezoid rule integrates polynomials against phi exactly, so
        # the only error comes from the elements' kinks.
        size = LATTICE_PER_CELL << (max(line.size, self.side, 128) - 1).bit_length()
        points = np.arange(size) / size
        columns, factors = self._local_factors(points, self.side)
        moments = np.zeros(line.size * self.side)
        all_dofs, all_values = line.local_basis(points - shift)
        for dofs, values in zip(all_dofs.T, all_values.T, strict=True):
            entries = (dofs[:, None] * self.side + columns).ravel()
            moments += np.bincount(entries, (values[:, None] * factors).ravel(), len(moments))
        return moments.reshape(line.size, self.side) / size

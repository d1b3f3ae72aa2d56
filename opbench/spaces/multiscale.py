"""What the wavelet bases share: their numbering, from coarse to fine.

Mode i = 1 is the constant. Levels j = 0, 1, ... follow, each with 2^dim - 1 types at 2^(dim j)
positions. Bit k of the type says whether axis k carries the wavelet or the scaling function.
i^(-r/dim) times the i-th function is a basis of H^r, in an equivalent norm.

The factors are the scaling functions of the first level that holds all the modes.
"""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from opbench.spaces.base import Basis
from opbench.spaces.elements import Line
from opbench.spaces.grid import Grid, Placement, place
from opbench.spaces.nodal import Nodal
from opbench.spaces.transform import Transform
from opbench.values import Array


def two_scale(wavelet: str, level: int) -> Array:
    """The matrix from a level's scaling and wavelet coefficients to the next level's."""
    import pywt

    halves = np.split(np.eye(2 << level), 2)
    return np.asarray(pywt.idwt(*halves, wavelet, mode="periodization", axis=0))


class Multiscale(Basis):
    @abstractmethod
    def level_peaks(self, level: int) -> Array:
        """The largest absolute values of a level's scaling function and wavelet."""

    @abstractmethod
    def moments(self, line: Line, shift: float = 0) -> Array:
        """As for any basis, with the elements moved to the right by `shift`."""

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

    @property
    def peak(self) -> Array:
        peaks = np.array([*map(self.level_peaks, range(self.levels))] or [np.ones(2)])
        return peaks[self.index[:, :1], self._is_wavelet].prod(1)

    def grid_moments(self, axis: int, size: int, placement: Placement) -> Array:
        return self.moments(Line(size), shift=place(placement, size)[0])

    def resolved_by(self, shape: Sequence[int]) -> Array:
        return (2 << self.index[:, 0] <= min(shape)) | (self.index[:, 1] == 0)

    def fitter(self, grid: Grid) -> Transform:
        """By least squares, where the grid has points enough for that to be stable."""
        if min(grid.shape) < 2 * self.side:
            return self.encoder(grid)
        return self._encoder([np.linalg.pinv(each).T for each in self.decoder(grid.axes).factors])

    def interpolator(self, grid: Grid, axes: Sequence[Array]) -> Transform:
        """The fitted function, and straight lines through what that leaves over."""
        straight = Nodal.of(self, grid).decoder(axes).factors
        wanted, given = self.decoder(axes).factors, self.decoder(grid.axes).factors
        parts = zip(straight, wanted, given, self.fitter(grid).factors, strict=True)
        return Transform.of_matrices(
            [lines + (there - lines @ here) @ fit.T for lines, there, here, fit in parts]
        )

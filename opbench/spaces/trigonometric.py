"""What the bases of sines and cosines share: products of waves, ordered by the norm of their index.

Ties are in lexicographic order, so a prefix is a truncation. Mode j times max(1, |j|)^-r has norm 1
in H^r.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, reduce
from typing import ClassVar

import numpy as np

from opbench.spaces.base import Basis
from opbench.spaces.elements import Line
from opbench.spaces.grid import Grid
from opbench.spaces.transform import Transform
from opbench.values import Array


class Trigonometric(Basis):
    first: ClassVar[int] = 0  # the index of the first wave along an axis
    measured_by = "waves"

    @classmethod
    def box_norms(cls, dim: int, side: int) -> Array:
        """|j|^2 for every product of the first `side` waves, flat."""
        return ((np.indices((side,) * dim) + cls.first) ** 2).sum(0).ravel()

    @classmethod
    @abstractmethod
    def angular(cls, side: int) -> Array:
        """The angular frequency of each of the first `side` waves along an axis."""

    @classmethod
    def box_eigenvalues(cls, dim: int, side: int) -> Array:
        """Those of -laplace, for the same products."""
        return reduce(np.add.outer, [cls.angular(side) ** 2] * dim).ravel()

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

    @property
    def eigenvalues(self) -> Array:
        return np.asarray(self.box_eigenvalues(self.dim, self.side)[self.slots])

    @property
    def peak(self) -> Array:
        return np.sqrt(2.0) ** np.count_nonzero(self.index, axis=1)

    def moments(self, line: Line) -> Array:
        points, weights = line.gauss(line.degree + 8 + 2 * self.side // line.cells)
        return line.integrate(points, weights[:, None] * self.factors(0, points))

    def interpolator(self, grid: Grid, axes: Sequence[Array]) -> Transform:
        matrices = []
        for size, points in zip(grid.shape, axes, strict=True):
            waves = self.model_construct(dim=1, modes=size + 1)
            (moments,) = waves.encoder(Grid((size,), grid.placement)).factors
            matrices.append(waves.factors(0, points) @ moments.T)
        return Transform.of_matrices(matrices)

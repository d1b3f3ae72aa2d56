"""What the bases of sines and cosines share. Mode j times max(1, |j|)^-r has norm 1 in H^r."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import reduce

import numpy as np

from opbench.spaces.grid import Grid
from opbench.spaces.products import Products
from opbench.spaces.transform import Transform
from opbench.values import Array


class Trigonometric(Products):
    measured_by = "waves"

    @classmethod
    @abstractmethod
    def angular(cls, side: int) -> Array:
        """The angular frequency of each of the first `side` waves along an axis."""

    @classmethod
    def box_eigenvalues(cls, dim: int, side: int) -> Array:
        """Those of -laplace, for the same products."""
        return reduce(np.add.outer, [cls.angular(side) ** 2] * dim).ravel()

    @property
    def eigenvalues(self) -> Array:
        return np.asarray(self.box_eigenvalues(self.dim, self.side)[self.slots])

    @property
    def peak(self) -> Array:
        return np.sqrt(2.0) ** np.count_nonzero(self.index, axis=1)

    def interpolator(self, grid: Grid, axes: Sequence[Array]) -> Transform:
        matrices = []
        for size, points in zip(grid.shape, axes, strict=True):
            waves = self.model_construct(dim=1, modes=size + 1)
            (moments,) = waves.encoder(Grid((size,), grid.placement)).factors
            matrices.append(waves.factors(0, points) @ moments.T)
        return Transform.of_matrices(matrices)

"""Half waves on the unit cube: sqrt(2) sin(pi j x) for j >= 1, and its cosine counterpart.

Sines vanish on the boundary, so they hold solutions with zero boundary values. Cosines have zero
slope there, and hold inputs that take any value on it.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from opbench.spaces.grid import Placement, place
from opbench.spaces.trigonometric import Trigonometric
from opbench.values import Array


class _HalfWaves(Trigonometric):
    @property
    def is_periodic(self) -> bool:
        return False

    @classmethod
    def angular(cls, side: int) -> Array:
        return np.pi * (np.arange(side) + cls.first)

    def grid_moments(self, axis: int, size: int, placement: Placement) -> Array:
        # The interpolant in as many waves as the grid has points. A sine has none on a wall.
        values = self.factors(axis, place(placement, size))
        walls = {"centre": 0, "left": 1, "vertex": 2}[placement]
        values[:, size - self.first * walls :] = 0
        return np.linalg.pinv(values).T

    def resolved_by(self, shape: Sequence[int]) -> Array:
        return np.asarray((self.index < np.array(shape)).all(1))


class Sine(_HalfWaves):
    kind: Literal["sine"] = "sine"
    first = 1

    @property
    def vanishes_on_walls(self) -> bool:
        return True

    def factors(self, axis: int, points: Array) -> Array:
        return np.sqrt(2) * np.sin(np.pi * np.outer(points, np.arange(1, self.side + 1)))


class Cosine(_HalfWaves):
    kind: Literal["cosine"] = "cosine"
    measured_by = "cosines"

    def factors(self, axis: int, points: Array) -> Array:
        j = np.arange(self.side)
        return np.where(j, np.sqrt(2), 1) * np.cos(np.pi * np.outer(points, j))

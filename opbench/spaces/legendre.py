"""Products of Legendre polynomials on the unit cube, which suit any boundary condition.

Polynomials through equally spaced points swing wildly, so values on a grid stand for their spline.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.polynomial import legendre

from opbench.spaces.elements import gauss_between
from opbench.spaces.grid import Grid, Placement, place
from opbench.spaces.products import Products
from opbench.spaces.transform import Transform
from opbench.values import Array

SPLINE_DEGREE = 3


def _splines(placement: Placement, size: int, points: Array) -> Array:
    """Column k holds the spline that is 1 at the grid's point k, and 0 at the others."""
    from scipy.interpolate import make_interp_spline

    if size == 1:
        return np.ones((len(points), 1))
    degree = min(SPLINE_DEGREE, size - 1)
    return np.asarray(make_interp_spline(place(placement, size), np.eye(size), degree)(points))


class Legendre(Products):
    kind: Literal["legendre"] = "legendre"
    measured_by = "points"

    @property
    def is_periodic(self) -> bool:
        return False

    @property
    def peak(self) -> Array:
        return np.asarray(np.sqrt(2.0 * self.index + 1).prod(1))

    def factors(self, axis: int, points: Array) -> Array:
        norms = np.sqrt(2 * np.arange(self.side) + 1)
        return np.asarray(legendre.legvander(2 * points - 1, self.side - 1) * norms)

    def quadrature_order(self, cells: int) -> int:
        return self.side // 2 + 1  # near the ends, a polynomial swings faster than a wave

    def grid_moments(self, axis: int, size: int, placement: Placement) -> Array:
        order = SPLINE_DEGREE + min(self.side // 2, 4 + self.side // round(size**0.5))
        points, weights = gauss_between([place(placement, size)], order)
        return _splines(placement, size, points).T * weights @ self.factors(axis, points)

    def interpolator(self, grid: Grid, axes: Sequence[Array]) -> Transform:
        sides = zip(grid.shape, axes, strict=True)
        return Transform.of_matrices([_splines(grid.placement, *side) for side in sides])

    def resolved_by(self, shape: Sequence[int]) -> Array:
        return np.asarray((self.index < np.array(shape)).all(1))

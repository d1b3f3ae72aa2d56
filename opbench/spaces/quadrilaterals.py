"""Cutting quadrilaterals into triangles. Diagonal k joins the corners k and k + 2."""

import numpy as np

from opbench.values import Array

HALVES = np.array([[[0, 1, 2], [0, 2, 3]], [[3, 0, 1], [3, 1, 2]]])  # by diagonal


def smaller_halves(corners: Array) -> Array:
    """Twice the area of the smaller half that each diagonal leaves, with shape (cells, 2).

    It is negative for a diagonal that lies outside, as one of a dented quadrilateral's does.
    """
    triangles = corners[:, HALVES]
    areas = np.linalg.det(triangles[..., 1:, :] - triangles[..., :1, :])
    is_clockwise = areas.sum(2, keepdims=True) < 0
    return np.asarray(np.where(is_clockwise, -areas, areas).min(2))


def halved(quadrilaterals: Array, diagonals: Array) -> Array:
    """The nodes of the triangles on either side of these diagonals, with shape (cells, 2, 3)."""
    return np.asarray(np.take_along_axis(quadrilaterals[:, None], HALVES[diagonals], 2))

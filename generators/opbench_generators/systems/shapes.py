"""The built-in domains. A new one is an entry in SHAPES.

Each is cut from a grid of triangles on [-1, 1]^2, and then mapped into the unit square. The map is
smooth within each triangle, so that finer meshes follow a curved boundary.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from opbench.spaces.simplices import Simplices
from opbench.values import Array
from opbench_generators.systems.topology import exterior_facets

DIVISIONS = 32
GRADING = 1.5  # nodes at a distance r from the L's corner move to r^GRADING
HOLE = 0.2  # its radius
CORNER_ZONE, CORNER_GRADING = 3 / 8, 1.25
DECIMALS = 12  # of a stored node, so that every platform agrees on it

Test = Callable[[Array, Array], Array]  # of x and y


def _ring(points: Array) -> Array:
    """Half the side of the centred square through each point."""
    return np.asarray(np.abs(points).max(1, keepdims=True))


def _direction(points: Array) -> Array:
    return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-9))


def _towards_corners(points: Array) -> Array:
    """A stress or a flux is often infinite where two conditions meet."""
    corners = np.where(points < 0, -1, 1)
    share = (_ring(points - corners) / CORNER_ZONE).clip(max=1)
    return np.asarray(corners + (points - corners) * share**CORNER_GRADING)


def _rounded_rim(points: Array) -> Array:
    """The inner half stays a square, and the outer blends into a circle."""
    ring = _ring(points).clip(1 / 2)
    share = 2 * ring - 1
    return np.asarray((1 - share) * 0.9 * points / (2 * ring) / 2**0.5 + share * _direction(points))


def _round_hole(points: Array) -> Array:
    """Cells grow geometrically along each ray, from the hole to the square."""
    hole, rim = 2 * HOLE, np.linalg.norm(points / _ring(points), axis=1, keepdims=True)
    return np.asarray(_direction(points) * hole * (rim / hole) ** (2 * _ring(points) - 1))


SIDES: dict[str, Test] = {
    "left": lambda x, y: x == -1,
    "right": lambda x, y: x == 1,
    "bottom": lambda x, y: y == -1,
    "top": lambda x, y: y == 1,
}


def _is_inner(x: Array, y: Array) -> Array:
    return np.asarray(np.maximum(abs(x), abs(y)) < 1)


class Shape(NamedTuple):
    parts: dict[str, Test]  # of the facets' middles
    is_cut: Test = lambda x, y: np.zeros(len(x), bool)
    moved: Callable[[Array], Array] = np.asarray  # before the cells are made straight
    curved: Callable[[Array], Array] = np.asarray  # after that

    def straight(self, divisions: int) -> Simplices:
        """The mesh that `placed` maps."""
        points, cells = _triangles(divisions)
        cells = cells[~self.is_cut(*points[cells].mean(1).T)]
        used, cells = np.unique(cells, return_inverse=True)
        points, cells = points[used], cells.reshape(-1, 3)
        facets = exterior_facets(cells)
        middles = points[facets].mean(1).T
        parts = {name: facets[holds(*middles)] for name, holds in self.parts.items()}
        return Simplices.of(self.moved(points), cells, parts)

    def placed(self, points: Array) -> Array:
        return (self.curved(points) + 1) / 2

    def stored(self, divisions: int) -> Simplices:
        mesh = self.straight(divisions)
        points = self.placed(mesh.points).round(DECIMALS) + 0.0  # and no negative zero
        return Simplices.of(points, mesh.cells, mesh.boundaries)


def _triangles(divisions: int) -> tuple[Array, Array]:
    """Every diagonal points at the centre's side of its square. Triangles run anticlockwise."""
    side = divisions + 1
    points = np.indices((side, side)).reshape(2, -1).T * 2 / divisions - 1
    first = np.arange(side**2).reshape(side, side)[:-1, :-1].ravel()
    corners = first[:, None] + np.array([0, side, side + 1, 1])
    rises = points[corners].mean(1).prod(1) > 0
    corners = np.where(rises[:, None], corners, np.roll(corners, 1, axis=1))
    return points, corners[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


SHAPES = {
    "square": Shape(SIDES),
    "lshape": Shape(
        SIDES | {"notch": _is_inner},
        is_cut=lambda x, y: (x > 0) & (y > 0),
        moved=lambda points: points * _ring(points) ** (GRADING - 1),
    ),
    "disk": Shape({"rim": lambda x, y: ~_is_inner(x, y)}, curved=_rounded_rim),
    "plate": Shape(
        SIDES | {"hole": _is_inner},
        is_cut=lambda x, y: _is_inner(2 * x, 2 * y),
        moved=_towards_corners,
        curved=_round_hole,
    ),
}

"""A mesh from a file's list of points, with its own cells or with Delaunay's."""

import numpy as np

from opbench.base.limits import MAX_MESH_NODES
from opbench.errors import InputError
from opbench.spaces.quadrilaterals import halved, smaller_halves
from opbench.spaces.simplices import Simplices
from opbench.values import Array

NEIGHBOURS = 6
TOO_LONG = 2.5  # an edge, over the distance from its ends to their last neighbours
FLAT = 1e-9  # a cell's volume, over that of a cube with its longest edge


def mesh_of(points: Array, cells: Array | None) -> Simplices:
    if len(points) > MAX_MESH_NODES:
        raise InputError(f"A mesh has at most {MAX_MESH_NODES:,} nodes; coarsen it.")
    if not np.isfinite(points).all():
        raise InputError("Some of the points are NaN or infinite; remove them.")
    points = points[:, np.ptp(points, 0) > 0]
    if points.shape[1] < 2:
        raise InputError("The points lie on a line; resample the fields on an even grid of it.")
    cells = _triangulated(points) if cells is None else _as_simplices(cells, points)
    cells = cells[_fullness(points[cells]) > FLAT]
    if len(lonely := np.setdiff1d(np.arange(len(points)), cells)):
        raise InputError(
            f"Point {lonely[0]} lies in no cell, or is given twice; remove it from the points and "
            "the fields."
        )
    return Simplices.of(points, cells, {})


def _edge_lengths(corners: Array) -> Array:
    return np.asarray(np.linalg.norm(corners[:, :, None] - corners[:, None], axis=-1))


def _fullness(corners: Array) -> Array:
    volumes = np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1]))
    return np.asarray(volumes / _edge_lengths(corners).max((1, 2)) ** corners.shape[2])


def _as_simplices(cells: Array, points: Array) -> Array:
    nodes, dim = points.shape
    cells = cells.T if len(cells) in (3, 4) and cells.shape[1] > 4 else cells
    numbers = cells.astype(int) - (cells.min() == 1)  # MATLAB counts from one
    are_quadrilaterals = dim == 2 and numbers.shape[1] == 4
    has_a_shape = are_quadrilaterals or numbers.shape[1] == dim + 1
    if not has_a_shape or (cells % 1).any() or numbers.min() or numbers.max() >= nodes:
        raise InputError(
            f"The cells have shape {cells.shape}, and are not the triangles, quadrilaterals or "
            f"tetrahedra of {nodes:,} points in {dim} dimensions; correct them, or leave them out."
        )
    return _as_triangles(numbers, points) if are_quadrilaterals else np.asarray(numbers)


def _as_triangles(quadrilaterals: Array, points: Array) -> Array:
    """Along the first diagonal that lies inside. Data hashes depend on that, and on the order."""
    corners = points[quadrilaterals]
    nothing = FLAT * _edge_lengths(corners).max((1, 2)) ** 2
    is_inside = smaller_halves(corners) >= -nothing[:, None]
    if len(crossed := np.flatnonzero(~is_inside.any(1))):
        raise InputError(
            f"The sides of quadrilateral {crossed[0]} cross; list each cell's corners in their "
            "order around it."
        )
    return np.vstack([*halved(quadrilaterals, is_inside.argmax(1)).swapaxes(0, 1)])


def _triangulated(points: Array) -> Array:
    """Without the cells that bridge a hole or a bay, which would give its edge too much weight."""
    from scipy.spatial import Delaunay, KDTree

    cells = Delaunay(points).simplices
    spacing = KDTree(points).query(points, [min(NEIGHBOURS + 1, len(points))])[0][cells, 0]
    allowed = TOO_LONG * np.maximum(spacing[:, :, None], spacing[:, None])
    is_short = (_edge_lengths(points[cells]) <= allowed).all((1, 2))
    is_needed = ~np.isin(cells, cells[is_short]).all(1)
    return np.asarray(cells[is_short | is_needed])

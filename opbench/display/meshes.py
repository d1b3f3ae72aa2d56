"""Drawing values on a mesh."""

from typing import Any

import numpy as np

from opbench.spaces.simplices import Simplices
from opbench.values import Array

MIDDLE_SIDE = 96  # pixels across the slice of a solid


def draw_on_cells(axes: Any, places: Array, cells: Array, values: Array, **style: Any) -> Any:
    """`places` has shape (2, nodes)."""
    axes.set_aspect("equal")
    axes.margins(0)
    axes.locator_params(nbins=2)
    return axes.tripcolor(*places, cells, values, shading="gouraud", rasterized=True, **style)


def _middle_slice(mesh: Simplices) -> tuple[Array, Array, Array]:
    """A solid's section across the middle of z: triangles, and each corner's nodes and shares."""
    from matplotlib.tri import Triangulation

    low, high = mesh.points.min(0), mesh.points.max(0)
    axes = [*np.linspace(low[:2], high[:2], MIDDLE_SIDE).T, (low[2] + high[2]) / 2]
    points = np.column_stack([axis.ravel() for axis in np.meshgrid(*axes)])
    cells, shares = mesh.locate(points)
    triangles = Triangulation(*points.T[:2]).triangles
    return (
        triangles[(cells[triangles] >= 0).all(1)],
        mesh.cells[cells],
        shares * (cells >= 0)[:, None],
    )


def flattened(mesh: Simplices, *arrays: Array) -> tuple[Array, list[Array]]:
    """Triangles, and the arrays' values at their nodes. The last axis numbers the mesh's nodes."""
    if mesh.dim == 2:
        return mesh.cells, list(arrays)
    triangles, nodes, shares = _middle_slice(mesh)
    used, triangles = np.unique(triangles, return_inverse=True)
    return triangles.reshape(-1, 3), [
        (own[..., nodes[used]] * shares[used]).sum(-1) for own in arrays
    ]

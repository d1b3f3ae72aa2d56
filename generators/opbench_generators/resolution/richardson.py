"""The error on one mesh, estimated from the solutions on a coarser one and a finer one."""

import math
from typing import Any

import numpy as np

from opbench.recipes import Mesh, Resolved


def coarser_cells(mesh: Mesh) -> int:
    return max(mesh.cells // 2, 2 if mesh.degree == 1 else 1)


def finer_cells(mesh: Mesh) -> int:
    return math.ceil(mesh.cells * (2 if mesh.degree < 4 else 1.5))


def with_cells(resolved: Resolved, cells: int, **changes: object) -> Resolved:
    """Whatever the limits on a recipe's own mesh."""
    mesh = Mesh.model_construct(degree=resolved.line.degree, cells=cells)
    return resolved.but(mesh=mesh, **changes)


def hidden_factor(far: Any, near: Any, cells: tuple[int, int, int], degree: int) -> tuple[Any, Any]:
    """What `near` must be multiplied by to be the middle mesh's error, and that error's order.

    `far` and `near` are the distances of the coarser and the middle solution from the finer one,
    whose own error hides a part of them.
    """
    coarser, middle, finer = cells
    with np.errstate(all="ignore"):
        seen = np.log(np.divide(far, near)) / np.log(middle / coarser)
    order = np.where(np.isfinite(seen), seen, 1).clip(1, 2 * degree)
    return 1 / (1 - (middle / finer) ** order), order

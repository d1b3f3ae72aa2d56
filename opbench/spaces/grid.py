"""Uniform grids on the unit cube."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from opbench.base.limits import MAX_GRID_POINTS, MAX_GRID_POINTS_PER_AXIS
from opbench.errors import InputError
from opbench.values import Array, Count, checked

# Where the N points of an axis lie: at k/N, at k/(N-1) with both ends, or at (k+1/2)/N.
Placement = Literal["left", "vertex", "centre"]
GridSize = int | Sequence[int] | Array


WHERE = {"left": "k/N", "vertex": "k/(N - 1)", "centre": "(k + 1/2)/N"}
FLAGS = {
    "left": "--no-endpoint (endpoint=False)",
    "vertex": "--endpoint (endpoint=True)",
    "centre": "--centred (centred=True)",
}


def asked_placement(centred: bool, endpoint: bool | None) -> Placement | None:
    """What a user's flags say, if anything."""
    if centred and endpoint:
        raise InputError("Cell centres do not reach the ends; give centred or endpoint, not both.")
    if centred:
        return "centre"
    if endpoint is None:
        return None
    return "vertex" if endpoint else "left"


def place(placement: Placement, size: int) -> Array:
    if placement == "vertex":
        return np.linspace(0, 1, size)
    return (np.arange(size) + (0.5 if placement == "centre" else 0)) / size


class Grid(NamedTuple):
    shape: tuple[int, ...]
    placement: Placement

    @classmethod
    def checked(cls, size: GridSize, dim: int, placement: Placement) -> "Grid":
        """From a user's size: one for all axes, or one for each."""
        sides: list[Any] = (
            list(size) if isinstance(size, tuple | list | np.ndarray) else [size] * dim
        )
        shape = tuple(checked(Count, "The grid size", side) for side in sides)
        if len(shape) != dim:
            raise InputError(
                f"The data is {dim}-dimensional; give one grid size, or {dim} of them."
            )
        if max(shape) > MAX_GRID_POINTS_PER_AXIS or math.prod(shape) > MAX_GRID_POINTS:
            raise InputError(
                f"A grid has at most {MAX_GRID_POINTS:,} points, and {MAX_GRID_POINTS_PER_AXIS:,} "
                "along an axis; ask for a coarser one."
            )
        if placement == "vertex" and min(shape) < 2:
            raise InputError("A grid with both ends has at least 2 points a side; ask for more.")
        return cls(shape, placement)

    def __str__(self) -> str:
        return f"{' x '.join(map(str, self.shape))} points at {WHERE[self.placement]}"

    @property
    def steps(self) -> tuple[int, ...]:
        """How many spacings make up each axis."""
        return tuple(side - (self.placement == "vertex") for side in self.shape)

    @property
    def axes(self) -> list[Array]:
        """The coordinates of the points along each axis."""
        return [place(self.placement, side) for side in self.shape]

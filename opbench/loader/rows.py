"""Between the rows of a store and values on a grid or a mesh. `opbench.nn` has the same rules."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from opbench.errors import InputError, unknown
from opbench.loader.views import OnMesh, View
from opbench.spaces import Side
from opbench.spaces.transform import Transform
from opbench.store import Metadata
from opbench.values import Array


def side_of(metadata: Metadata, key: str) -> Side:
    sides = {"x": metadata.x, "y": metadata.y}
    if key not in sides:
        raise unknown("key", key, sides)
    return sides[key]


def takes_prefix(side: Side) -> bool:
    """Whether a short row stands for one that ends in zeros."""
    return side.functions == 1 and not side.own_mesh


def require_rows(side: Side, key: str, shape: tuple[int, ...]) -> None:
    if shape[1:] != (side.size,):
        other = ', or pass key="x" for inputs' if key == "y" else ""
        raise InputError(f"The coefficients have shape {shape}; give (n, {side.size}){other}.")


class Coding:
    """For a view on a grid or a mesh. Any other is refused."""

    def __init__(self, view: View) -> None:
        self.view, self.y = view, view.side("y")
        self.grid = None if isinstance(view, OnMesh) else view.as_grid().grid
        self.points = view.as_values("values").points

    @cached_property
    def encoder(self) -> Transform:
        grid = self.view.as_grid().grid
        return self.y.space.on_box().encoder(grid).merged

    @cached_property
    def decoder(self) -> Transform:
        grid = self.view.as_grid().grid
        return self.y.space.on_box().decoder(grid.axes).merged

    def encode(self, values: ArrayLike) -> Array:
        given, y = np.asarray(values), self.y
        shape = (*y.value_axes, *self.points)
        if given.shape[1:] != shape and (1, *given.shape[1:]) != shape:
            raise InputError(
                f"The values have shape {given.shape}; give outputs, with shape (n, *{shape}). "
                "Inputs need no encoding, since the same view of the operator takes their values."
            )
        if self.grid is None:
            return given.reshape(len(given), y.size)
        if y.functions > 1:
            return y.encode(given, self.grid)
        return np.asarray(self.encoder.encode(given.reshape(-1, *self.points)))

    def decode(self, coefficients: ArrayLike, key: str) -> Array:
        side = side_of(self.view.observations.metadata, key)
        rows = np.asarray(coefficients, float)
        if takes_prefix(side):
            rows = side.space.rows(rows)[0]
        require_rows(side, key, rows.shape)
        if key == "x":
            values = np.empty((len(rows), *self.view.shape(key)))
            self.view.render(key, {key: rows}, values)
            return values[:, : len(side.channels)]
        if self.grid and side.functions > 1:
            return side.decode(rows, self.grid)
        decoded = self.decoder.decode(rows) if self.grid else rows
        return np.reshape(decoded, (-1, *side.value_axes, *self.points))

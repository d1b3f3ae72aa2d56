"""The symmetries of a solution operator: moving an input moves its solution alike.

input(p) -> input(T p)   gives   u(p) -> sign u(T p),   (T p)_k = shift_k +- p_{order_k}
"""

from typing import Literal

import numpy as np

from opbench.errors import InputError
from opbench.spaces.grid import Grid
from opbench.values import Array, Value


class Symmetry(Value):
    order: tuple[int, ...]
    flips: tuple[bool, ...]  # a flipped coordinate is 1 - p
    shift: tuple[float, ...]  # on the torus
    sign: Literal[1, -1] = 1

    def moved(self, coordinates: list[Array]) -> list[Array]:
        """T p, before it is wrapped onto the torus."""
        axes = zip(self.order, self.flips, self.shift, strict=True)
        return [(1 - coordinates[k] if flip else coordinates[k]) + shift for k, flip, shift in axes]

    def indices(self, grid: Grid, periodic: bool) -> Array | None:
        """For each point p of a grid, the flat position of T p. None if that is not on the grid."""
        positions = []
        moved = self.moved(list(np.ix_(*grid.axes)))
        for points, axis, steps in zip(moved, grid.axes, grid.steps, strict=True):
            exact = (points - axis[0]) * steps
            position = exact.round().astype(int)
            position = position % steps if periodic else position
            if np.abs(exact - exact.round()).max() > 1e-6 or position.max() >= len(axis):
                return None
            positions.append(position)
        return np.asarray(np.ravel_multi_index(tuple(positions), grid.shape)).ravel()

    def apply(self, x: Array, y: Array, grid: Grid, periodic: bool) -> tuple[Array, Array]:
        """Another true pair, from inputs and solutions of shape (n, channels, *grid)."""
        indices = self.indices(grid, periodic)
        if indices is None:
            raise InputError(f"This symmetry leads off a grid of {grid}; use another grid.")
        return permuted(x, indices), self.sign * permuted(y, indices)


def permuted(fields: Array, indices: Array) -> Array:
    return fields.reshape(*fields.shape[:2], -1).take(indices, 2).reshape(fields.shape)


class Symmetries(Value):
    maps: tuple[Symmetry, ...] = ()  # a group, which begins with the identity
    any_shift: bool = False  # every shift on the torus is one too

    def describe(self) -> str:
        if len(self.maps) < 2:
            return "none known"
        text = f"{len(self.maps)}, by reflections, swaps of axes and half shifts"
        return (
            f"{len(self.maps)} reflections and swaps of axes, and every shift"
            if self.any_shift
            else text
        )

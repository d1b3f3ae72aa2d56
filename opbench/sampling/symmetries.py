"""The symmetries of a solution operator: moving an input moves its solution alike.

input(p) -> input(T p)   gives   u(p) -> sign u(T p),   (T p)_k = shift_k +- p_{order_k}
"""

import itertools
import math
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from opbench.errors import InputError
from opbench.spaces import BoxSpace, Side
from opbench.spaces.grid import Grid
from opbench.spaces.transform import Transform
from opbench.values import Array, Value


class Shuffle(NamedTuple):
    """A permutation of the numbers in a row, each of which is then multiplied by its factor."""

    order: Array
    factors: Array

    def __call__(self, rows: Array) -> Array:
        return np.asarray(rows[:, self.order] * self.factors.astype(rows.dtype))

    def repeated(self, functions: int) -> "Shuffle":
        """For a row that holds so many functions, one after another."""
        starts = len(self.order) * np.arange(functions)
        return Shuffle(np.add.outer(starts, self.order).ravel(), np.tile(self.factors, functions))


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
        """Another true pair, from inputs and solutions of shape (n, channels, [times], *grid)."""
        indices = self.indices(grid, periodic)
        if indices is None:
            raise InputError(f"This symmetry leads off a grid of {grid}; use another grid.")
        if any(own.shape[-len(grid.shape) :] != grid.shape for own in (x, y)):
            raise InputError(
                f"The values have shapes {x.shape} and {y.shape}, and do not lie on {grid}; give "
                "the grid of their view."
            )
        return permuted(x, indices), self.sign * permuted(y, indices)


def permuted(fields: Array, indices: Array) -> Array:
    """The last axes are those of the grid."""
    return fields.reshape(-1, len(indices)).take(indices, 1).reshape(fields.shape)


class Symmetries(Value):
    maps: tuple[Symmetry, ...] = ()  # a group, which begins with the identity
    any_shift: bool = False  # every shift on the torus is one too

    def describe(self) -> str:
        if len(self.maps) < 2:
            return "every shift" if self.any_shift else "none known"
        if self.any_shift:
            return f"{len(self.maps)} reflections and swaps of axes, and every shift"
        return f"{len(self.maps)}, by reflections, swaps of axes and half shifts"

    def on_grid(self, grid: Grid, periodic: bool) -> list[tuple[Array, int]]:
        """The indices and the sign of each that this grid has, or else of the identity."""
        moves = [(each.indices(grid, periodic), int(each.sign)) for each in self.maps]
        # With both ends on a torus, the indices would not be a permutation.
        usable = [(i, sign) for i, sign in moves if i is not None and len(np.unique(i)) == len(i)]
        return usable or [(np.arange(math.prod(grid.shape)), 1)]

    def on_modes(self, x: Side, y: Side) -> list[tuple[Shuffle, Shuffle]]:
        """The shuffles of input and output of each that has both, or else of the identity."""
        maps, moves = self.maps, []
        if self.any_shift:  # half shifts are those that shuffle waves and wavelets alike
            shifts = itertools.product([0.0, 0.5], repeat=x.box.dim)
            maps = tuple(each.model_copy(update={"shift": s}) for s in shifts for each in maps)
        for symmetry in maps:
            if any(field.space != side.box for side in (x, y) for field in side.fields):
                break
            if (of_x := _shuffle(symmetry, x.box)) and (of_y := _shuffle(symmetry, y.box)):
                signed = Shuffle(of_y.order, symmetry.sign * of_y.factors)
                moves.append((of_x.repeated(x.functions), signed.repeated(y.functions)))
        return moves or [(_unchanged(x), _unchanged(y))]


def _unchanged(side: Side) -> Shuffle:
    return Shuffle(np.arange(side.size), np.ones(side.size))


def _shuffle(symmetry: Symmetry, space: BoxSpace) -> Shuffle | None:
    """What moving a function does to its coefficients, if that only shuffles them.

    Waves are turned into each other. Most wavelets have no mirror image among their kind.
    """
    if space.own_grid:
        indices = symmetry.indices(space.own_grid, space.is_periodic)
        return None if indices is None else Shuffle(indices, np.ones(space.modes))
    grid, encoder, values = _random_function(space)
    indices = symmetry.indices(grid, space.is_periodic)
    if indices is None:
        return None
    both = np.vstack([values, permuted(values, indices)])[:, 0]
    before, after = encoder.encode(both) * space.weight
    order = np.empty(space.modes, int)
    order[np.argsort(np.abs(after))] = np.argsort(np.abs(before))
    ratios = after / before[order]
    if not np.allclose(np.abs(ratios), 1):
        return None
    return Shuffle(order, np.sign(ratios) * space.weight[order] / space.weight)


@lru_cache(maxsize=2)
def _random_function(space: BoxSpace) -> tuple[Grid, Transform, Array]:
    """No two of its coefficients have one size, so each can be recognised after a move."""
    grid = space.grid(space.natural_shape, centred=not space.is_periodic)
    return grid, space.encoder(grid), np.random.default_rng(0).normal(size=(1, 1, *grid.shape))

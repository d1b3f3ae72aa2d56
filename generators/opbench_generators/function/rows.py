"""From the arrays that users pass to flat rows of numbers, and back."""

import math
from typing import Any, NamedTuple

import numpy as np

from opbench.base.arrayfiles import to_numpy
from opbench.errors import InputError
from opbench.spaces import Side
from opbench.spaces.grid import Grid
from opbench.spaces.simplices import Simplices
from opbench.values import Array
from opbench_generators.solvers.base import refuse_unless


class Rows(NamedTuple):
    values: Array  # (rows, size), in the type that they came in
    leading: tuple[int, ...]  # the axes that number them
    channel: tuple[int, ...]  # (1,) if they came with an axis for their channels
    is_flat: bool = False  # values came as one row, as a store holds them

    def floats(self, chosen: slice | Array, samples: Array, name: str) -> Array:
        """A copy of some of them, which belong to these samples."""
        rows = np.array(self.values[chosen], float)
        is_finite = np.isfinite(rows).reshape(len(samples), -1).all(1)
        refuse_unless(is_finite, samples, f"has a NaN or an infinity in {name}; remove it")
        return rows


def _for_values(side: Side) -> str:
    """What to use for values, where rows are wanted."""
    if side.own_mesh:
        return "the encode of a dataset's on_mesh() for outputs at the nodes"
    if any(field.along for field in side.fields):
        return "coefficients, since the operator takes a shape in no other form"
    is_on_mesh = side.has_values and not side.has_grids
    return "on_mesh() for values at the nodes" if is_on_mesh else "on_grid for values"


class Layout(NamedTuple):
    """That of one sample. An axis for a lone channel may come before it."""

    shape: tuple[int, ...]
    other: str  # what to use for arrays of another shape
    has_values: bool = False
    has_channels: bool = False

    @classmethod
    def of(cls, side: Side, grid: Grid | None, mesh: Simplices | None) -> "Layout":
        if grid:
            return cls._of_values(side, grid.shape, "on_grid(size) for another grid")
        if mesh:
            return cls._of_values(side, (len(mesh.points),), "the plain operator for rows")
        return cls((side.size,), _for_values(side))

    @classmethod
    def _of_values(cls, side: Side, points: tuple[int, ...], other: str) -> "Layout":
        channels = side.value_axes if side.value_axes != (1,) else ()
        return cls((*channels, *points), other, has_values=True, has_channels=bool(channels))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def read(self, name: str, given: Any, most_axes: int = 1) -> Rows:
        try:
            values = to_numpy(given)
        except (TypeError, ValueError, RuntimeError):
            values = np.array(None)
        if values.dtype.kind not in "fiub":
            raise InputError(f"{name} is a {type(given).__name__}; give an array of real numbers.")
        if (
            len(self.shape) > 1
            and values.ndim <= most_axes + 1
            and values.shape[-1:] == (self.size,)
        ):
            return Rows(values.reshape(-1, self.size), values.shape[:-1], (), is_flat=True)
        leading, own = values.shape[: -len(self.shape)], values.shape[-len(self.shape) :]
        lacks_channel = self.has_values and not self.has_channels
        channel = (1,) if lacks_channel and leading[-1:] == (1,) else ()
        leading = leading[: len(leading) - len(channel)]
        if own != self.shape or len(leading) > most_axes:
            sample = ", ".join(map(str, (1, *self.shape) if lacks_channel else self.shape))
            raise InputError(
                f"{name} has shape {values.shape}; give (n, {sample}) or one sample of that, and "
                f"use {self.other}."
            )
        return Rows(values.reshape(-1, self.size), leading, (1,) if self.has_channels else channel)

    def shaped(self, results: Array, like: Rows) -> Array:
        channel = like.channel if self.has_values and not self.has_channels else ()
        shape = (self.size,) if like.is_flat else (*channel, *self.shape)
        return results.reshape(*like.leading, *shape)

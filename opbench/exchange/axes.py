"""Which axis of an array numbers the samples, and which make up the grid."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opbench.errors import InputError
from opbench.values import Array

MAX_CHANNELS = 8  # a first or last axis this short, beside longer ones, is not part of the grid
GLIMPSE_ROWS, GLIMPSE_NUMBERS = 16, 2**24
FEWEST_TO_JUDGE = 6
# Of `_roughness`, which is about 1 along independent samples, and near 0 along a field.
SMOOTH, INDEPENDENT = 0.25, 0.6
ROW_EVIDENCE = 0.3  # values a row apart differ by this share of what those half a row apart do


@dataclass(frozen=True)
class Fields:
    """An array as (samples, *grid), whatever its own order. Slices of samples can be read."""

    stored: Any
    sample_axis: int
    grid: tuple[int, ...]  # as stored, without the axis of samples and any of length one
    order: tuple[int, ...]  # which of those are x, y and z

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.stored.shape[self.sample_axis], *(self.grid[axis] for axis in self.order))

    def __getitem__(self, samples: slice) -> Array:
        chosen = np.asarray(self.stored[(*[slice(None)] * self.sample_axis, samples)])
        chosen = np.moveaxis(chosen, self.sample_axis, 0).reshape(-1, *self.grid)
        return chosen.transpose(0, *(axis + 1 for axis in self.order))


def glimpse(array: Any) -> Array:
    """The first few entries along the first axis."""
    rows = GLIMPSE_NUMBERS // max(1, math.prod(array.shape[1:]))
    return np.asarray(array[: min(GLIMPSE_ROWS, max(2, rows))], float)


def arranged(name: str, array: Any, axes: str | None, shape: tuple[int, ...] | None) -> Fields:
    """By the user's --axes and --shape. Without them, the samples come first and the grid next."""
    stored = tuple(array.shape)
    if axes is not None and not re.fullmatch("n(x|xy|xyz)", "".join(sorted(axes))):
        raise InputError(f"axes cannot be {axes!r}: write n, x, y and z in their order, as xyn.")
    before = axes.index("n") if axes else 0
    long = [axis for axis, side in enumerate(stored) if side != 1]
    is_last = axes and axes.endswith("n")
    sample_axis = len(stored) - 1 if is_last else long[before] if 0 < before < len(long) else 0
    grid = tuple(stored[axis] for axis in long if axis != sample_axis)
    if shape is not None:
        if len(shape) == 1 and len(grid) == 1:  # one side stands for all
            shape = next((shape * d for d in (2, 3) if shape[0] ** d == grid[0]), shape)
        if math.prod(shape) != math.prod(grid) or (len(grid) > 1 and grid != shape):
            raise InputError(
                f"{name} has shape {stored}, whose samples are not fields of shape {shape} in a "
                "row; correct --shape."
            )
        grid = shape
    letters = axes.replace("n", "") if axes else "xyz"[: len(grid)]
    if axes and len(letters) != len(grid):
        raise InputError(f"{name} has shape {stored}, which is not {axes}; correct --axes.")
    order = np.argsort([*letters]).tolist() if axes else range(len(grid))
    return Fields(array, sample_axis, grid, tuple(order))


def _roughness(values: Array, axis: int) -> float | None:
    """The mean squared step along an axis, over what it would be for independent values."""
    variance = values.var(axis).mean()
    if values.shape[axis] < FEWEST_TO_JUDGE or not variance > 0:
        return None
    return float(np.square(np.diff(values, axis=axis)).mean() / (2 * variance))


def check_samples_first(name: str, fields: Fields) -> None:
    """MATLAB and Julia put the samples last."""
    shape, values = fields.shape, glimpse(fields)
    first, last = _roughness(values, 0), _roughness(values, -1)
    # Only a field's own axes are smooth.
    if first is not None and last is not None and first < SMOOTH and last > INDEPENDENT:
        evidence = "varies smoothly along its first axis, and not along its last"
    elif len(shape) == 2 and shape[0] == shape[1] and first is not None and first < SMOOTH:
        raise InputError(
            f"{name} has shape {shape}, and looks like one field; stack all the samples in one "
            "array, or say --axes nx if each row is a sample."
        )
    elif len(shape) > 2 and len(set(shape[:-1])) == 1 and shape[-1] != shape[0]:
        if last is not None and last < SMOOTH and (first is None or first > INDEPENDENT):
            return
        evidence = "looks like square fields with the samples last"
    else:
        return
    letters = "xyz"[: len(shape) - 1]
    raise InputError(
        f"{name} has shape {tuple(fields.stored.shape)}, and {evidence}; say --axes {letters}n if "
        f"the samples are last, or --axes n{letters} if they are first."
    )


def check_no_channels(name: str, fields: Fields) -> None:
    grid = fields.shape[1:]
    if min(grid[0], grid[-1]) <= min(MAX_CHANNELS, max(grid) - 1):
        raise InputError(
            f"{name} has shape {tuple(fields.stored.shape)}, which looks like several channels; "
            "save one channel of each side."
        )


def _difference(rows: Array, lag: int) -> float:
    return float(np.square(rows[:, lag:] - rows[:, :-lag]).mean())


def check_row_length(name: str, fields: Fields) -> None:
    """The sides of --shape are easily given the wrong way round."""
    grid = fields.grid
    rows = glimpse(replace(fields, order=tuple(range(len(grid))))).reshape(-1, math.prod(grid))
    if len(grid) == 2 and _difference(rows, grid[0]) < ROW_EVIDENCE * _difference(rows, grid[1]):
        raise InputError(
            f"The rows of {name} have {grid[0]} points, and not {grid[1]}; give --shape "
            f"{grid[1]}x{grid[0]}, and --axes nyx if x runs along them."
        )


def check_not_flattened(name: str, fields: Fields, others: Fields) -> None:
    """In a flattened field, values one row apart are neighbours."""
    if len(fields.shape) != 2:
        return
    count, sides = fields.shape[1], [glimpse(fields), glimpse(others)]

    rows = [side for side in range(4, count // 4 + 1) if count % side == 0]
    has_rows = any(
        _difference(values, row) < ROW_EVIDENCE * _difference(values, row // 2)
        for values in sides
        for row in rows
    )
    is_square = count > MAX_CHANNELS**2 and math.isqrt(count) ** 2 == count
    is_line = (_roughness(sides[0], 1) or 0) < INDEPENDENT
    if has_rows or (is_square and not is_line):
        raise InputError(
            f"{name} has shape {tuple(fields.stored.shape)}, and looks like flattened fields; give "
            f"their grid as --shape NxM, or say --shape {count} if they lie on a line."
        )

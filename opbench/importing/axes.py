"""What each axis of an array counts: samples (n), channels (c), times (t) or places (x, y, z)."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from opbench.errors import InputError
from opbench.values import Array

ORDER, PLACES = "ctxyz", "xyz"
MAX_CHANNELS = 8  # a first or last axis this short, beside longer ones, is not part of the grid
GLIMPSE_ROWS, GLIMPSE_NUMBERS = 16, 2**24
FEWEST_TO_JUDGE = 6
# Of `roughness`, which is about 1 along independent samples, and near 0 along a field.
SMOOTH, INDEPENDENT = 0.25, 0.6
ROW_EVIDENCE = 0.3  # values a row apart differ by this share of what those half a row apart do


@dataclass(frozen=True)
class Fields:
    """An array as (samples, *grid), whatever its own order. Slices of samples can be read.

    Each channel and frame of a sample then counts as one.
    """

    stored: Any
    sample_axis: int
    sides: tuple[int, ...]  # as stored, without the axis of samples and any of length one
    letters: str  # for those

    def _of(self, letters: str) -> tuple[int, ...]:
        pairs = zip(self.sides, self.letters, strict=True)
        return tuple(side for side, letter in pairs if letter in letters)

    @property
    def stored_grid(self) -> tuple[int, ...]:
        return self._of(PLACES)

    @property
    def grid(self) -> tuple[int, ...]:
        return tuple(side for letter in PLACES for side in self._of(letter))

    @property
    def channels(self) -> int:
        return math.prod(self._of("c"))

    @property
    def frames(self) -> int:
        return math.prod(self._of("t"))

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.stored.shape[self.sample_axis], *self.grid)

    def with_places(self, letters: str) -> Self:
        """The same, with other letters for the axes of the grid."""
        new = iter(letters)
        return replace(self, letters=re.sub(f"[{PLACES}]", lambda _: next(new), self.letters))

    def layers(self, samples: slice) -> Array:
        """With shape (samples, channels, frames, *grid)."""
        chosen = np.asarray(self.stored[(*[slice(None)] * self.sample_axis, samples)])
        chosen = np.moveaxis(chosen, self.sample_axis, 0).reshape(-1, *self.sides)
        order = np.argsort([ORDER.index(letter) for letter in self.letters], kind="stable")
        return chosen.transpose(0, *order + 1).reshape(-1, self.channels, self.frames, *self.grid)

    def __getitem__(self, samples: slice) -> Array:
        return self.layers(samples).reshape(-1, *self.grid)


def glimpse(array: Any) -> Array:
    """The first few entries along the first axis."""
    size = math.prod(array.sides if isinstance(array, Fields) else array.shape[1:])
    rows = GLIMPSE_NUMBERS // max(1, size)
    return np.asarray(array[: min(GLIMPSE_ROWS, max(2, rows))], float)


def checked_axes(axes: str) -> str:
    """A user's letters. A list of points counts as the one axis of a grid."""
    letters = axes.strip().lower().replace("p", "x")
    if not re.fullmatch("c?nt?(x|xy|xyz)?", "".join(sorted(letters))):
        raise InputError(
            f"axes cannot be {axes!r}: write n for the samples, c for channels, t for times, and "
            "x, y and z for the grid or p for points, in their order, as ntxyc."
        )
    return letters


def _sample_axis(stored: tuple[int, ...], axes: str) -> int:
    before, long = axes.index("n"), [axis for axis, side in enumerate(stored) if side != 1]
    if len(axes) == len(stored):
        return before
    return len(stored) - 1 if axes[-1] == "n" else long[before] if 0 < before < len(long) else 0


def _unflattened(sides: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """The sides, with that of the flattened grid replaced by the grid's."""
    for at, side in enumerate(sides):
        if sides[at : at + len(shape)] == shape:
            return sides
        # One side stands for all.
        for grid in (shape, shape * 2, shape * 3) if len(shape) == 1 else [shape]:
            if math.prod(grid) == side:
                return (*sides[:at], *grid, *sides[at + 1 :])
    return None


def arranged(name: str, array: Any, axes: str | None, shape: tuple[int, ...] | None) -> Fields:
    """By --axes and --shape. Without them, the samples come first, and the rest is the grid."""
    stored = tuple(array.shape)
    sample_axis = _sample_axis(stored, axes) if axes else 0
    long = [axis for axis, side in enumerate(stored) if side != 1 and axis != sample_axis]
    sides = tuple(stored[axis] for axis in long)
    if shape is not None and sides:
        if (whole := _unflattened(sides, shape)) is None:
            raise InputError(
                f"{name} has shape {stored}, whose samples are not fields of shape {shape} in a "
                "row; correct --shape."
            )
        sides = whole
    if not axes or not sides:
        return Fields(array, sample_axis, sides, PLACES.ljust(len(sides), "c")[: len(sides)])
    letters = axes.replace("n", "")
    if len(axes) == len(stored) and len(sides) == len(long):
        letters = "".join(axes[axis] for axis in long)
    # One order may serve both sides, though an input lacks the times, or the channels.
    missing = [letter for letter in "tc" if letter in letters][: max(0, len(letters) - len(sides))]
    letters = "".join(letter for letter in letters if letter not in missing)
    if len(letters) != len(sides):
        raise InputError(f"{name} has shape {stored}, which is not {axes}; correct --axes.")
    return Fields(array, sample_axis, sides, letters)


def roughness(values: Array, axis: int) -> float | None:
    """The mean squared step along an axis, over what it would be for independent values."""
    variance = values.var(axis).mean()
    if values.shape[axis] < FEWEST_TO_JUDGE or not variance > 0:
        return None
    return float(np.square(np.diff(values, axis=axis)).mean() / (2 * variance))


def check_samples_first(name: str, fields: Fields, has_siblings: bool) -> None:
    """MATLAB and Julia put the samples last. Among many files, each may be one sample."""
    shape, values = fields.shape, glimpse(fields)
    first, last = roughness(values, 0), roughness(values, -1)
    # Only a field's own axes are smooth.
    if first is not None and last is not None and first < SMOOTH and last > INDEPENDENT:
        evidence = "varies smoothly along its first axis, and not along its last"
    elif (
        len(shape) == 2
        and (shape[0] == shape[1] or has_siblings)
        and first is not None
        and first < SMOOTH
    ):
        raise InputError(
            f"{name} has shape {shape}, and looks like one field; stack all the samples in one "
            "array, say --axes xy if each file is a sample, or --axes nx if each row is."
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


def _difference(rows: Array, lag: int) -> float:
    return float(np.square(rows[:, lag:] - rows[:, :-lag]).mean())


def check_row_length(name: str, fields: Fields) -> None:
    """The sides of --shape are easily given the wrong way round."""
    grid = fields.stored_grid
    rows = glimpse(fields.with_places(PLACES)).reshape(-1, math.prod(grid))
    if len(grid) == 2 and _difference(rows, grid[0]) < ROW_EVIDENCE * _difference(rows, grid[1]):
        raise InputError(
            f"The rows of {name} have {grid[0]} points, and not {grid[1]}; give --shape "
            f"{grid[1]}x{grid[0]}, and --axes nyx if x runs along them."
        )


def check_not_flattened(name: str, fields: Fields, others: Fields) -> None:
    """In a flattened field, values one row apart are neighbours."""
    if len(fields.shape) != 2:
        return
    count = fields.shape[1]
    sides = [glimpse(each) for each in (fields, others) if each.grid == fields.grid]

    rows = [side for side in range(4, count // 4 + 1) if count % side == 0]
    has_rows = any(
        _difference(values, row) < ROW_EVIDENCE * _difference(values, row // 2)
        for values in sides
        for row in rows
    )
    is_square = count > MAX_CHANNELS**2 and math.isqrt(count) ** 2 == count
    is_line = (roughness(sides[0], 1) or 0) < INDEPENDENT
    if has_rows or (is_square and not is_line):
        raise InputError(
            f"{name} has shape {tuple(fields.stored.shape)}, and looks like flattened fields; give "
            f"their grid as --shape NxM, or say --shape {count} if they lie on a line."
        )

"""Reading predictions from an array, a tensor or a file, and telling which form they are in."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from opbench.base.arrayfiles import listing, open_arrays, reading, to_numpy
from opbench.base.limits import require_memory
from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.spaces import Side
from opbench.spaces.base import Shaped
from opbench.spaces.grid import Grid
from opbench.values import Array

Form = Literal["coefficients", "grid"]
USUAL_NAMES = ("predictions", "prediction", "pred", "y_pred")


@dataclass(frozen=True)
class Predictions:
    values: Array  # (n, coefficients) or (n, functions, *grid.shape)
    grid: Grid | None
    precision: str

    @property
    def rounding(self) -> Callable[[Array], Array]:
        """What storing values at this precision does to them."""
        if self.precision != "bfloat16":
            return lambda values: values.astype(self.precision)
        # The upper half of a float32, to the nearest.
        return lambda v: ((v.astype("f4").view("u4") + 0x8000) & 0xFFFF0000).view("f4")


def _from_file(path: str | os.PathLike[str]) -> Array:
    with ExitStack() as held:
        arrays = open_arrays(path, held).arrays
        usual = [name for name in arrays if name.lower() in USUAL_NAMES]
        if len(usual or arrays) != 1:
            raise InputError(
                f"{path} holds {listing(arrays)}; save one array, or call it predictions."
            )
        array = arrays[next(iter(usual or arrays))]
        require_memory(
            8 * np.prod(array.shape, dtype=float), f"Reading {path}", "use a coarser grid"
        )
        with reading(path):
            return np.array(array[:])


def read_predictions(given: Any, test: Dataset, form: Form | None) -> Predictions:
    """Values on a grid are taken to lie where the points of `test` do."""
    try:
        values = _from_file(given) if isinstance(given, str | os.PathLike) else to_numpy(given)
    except (TypeError, RuntimeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        values = np.array(None)
    if values.dtype.kind not in "fiu" or not values.ndim:
        raise InputError(
            f"The predictions are a {type(given).__name__} that is not an array of real numbers; "
            "give one array or tensor, with a row for each test sample."
        )
    if len(values) != len(test):
        raise InputError(
            f"There are {len(values):,} predictions for {len(test):,} test samples; give one for "
            "each, in order, along the first axis."
        )
    is_finite = np.isfinite(values).all(tuple(range(1, values.ndim)))
    if not is_finite.all():
        sample = is_finite.argmin()
        kind = "NaN" if np.isnan(values[sample]).any() else "infinity"
        raise InputError(f"Prediction {sample} holds {kind}; check the model's training.")
    precision = values.dtype.name if values.dtype.kind == "f" else "float64"
    precision = "bfloat16" if "bfloat16" in str(getattr(given, "dtype", "")) else precision

    side, rows = test.metadata.y, values.reshape(len(values), -1)
    if side.own_mesh:
        return Predictions(_at_nodes(values, side), None, precision)
    if side.functions > 1 or side.times:
        if values.shape == test.shape("y") and values.ndim == 2:
            rows = values = test.padded(values)
        shape = _shape_of_several(values.shape[1:], side, form)
    elif side.has_values:
        shape = _shape(values.shape[1:], test, form)
    else:
        return Predictions(_entries(values, test.y_space, form), None, precision)

    if shape is not None:
        grid = side.box.grid(Grid(shape, test.grid.placement) if test.is_on_grid else shape)
    elif side.own_grid and rows.shape[1] == side.size:
        grid = side.own_grid
    else:
        if form is None and side.value_axes == (1,) and side.box.dim == 1:
            _check_not_a_grid(rows, test)
        return Predictions(rows, None, precision)
    return Predictions(rows.reshape(len(rows), -1, *grid.shape), grid, precision)


def _at_nodes(values: Array, side: Side) -> Array:
    """Rows, from values on a mesh. Graph libraries put the channels last."""
    shape = side.functions, side.size // side.functions
    if values.shape[1:] not in (shape, shape[::-1], (side.size,), (*side.value_axes, shape[1])):
        raise InputError(
            f"Each prediction has shape {values.shape[1:]}; give {shape}, for the channels "
            f"{', '.join(side.channels)} at the mesh's nodes."
        )
    return (values.mT if values.shape[1:] == shape[::-1] else values).reshape(len(values), -1)


def _entries(values: Array, space: Shaped, form: Form | None) -> Array:
    shape = [side for side in values.shape[1:] if side != 1] or [1]
    is_prefix = form == "coefficients" and len(shape) == 1 and shape[0] < space.modes
    if not is_prefix and shape not in ([space.modes], [*space.shape]):
        raise InputError(f"Each prediction has shape {values.shape[1:]}; give {space.shape}.")
    return values.reshape(len(values), -1)


def _shape_of_several(
    shape: tuple[int, ...], side: Side, form: Form | None
) -> tuple[int, ...] | None:
    """Like `_shape`, for outputs of several functions. Only a lone channel needs no axis."""
    if shape == (side.size,) and form != "grid":
        return None
    wanted, leading = f"({side.size},) coefficients", side.value_axes
    if side.has_values:
        if leading[0] == 1 and len(shape) == len(leading) - 1 + side.box.dim:
            shape = (1, *shape)
        grid = shape[len(leading) :]
        if (
            shape[: len(leading)] == leading
            and len(grid) == side.box.dim
            and form != "coefficients"
        ):
            return grid
        axes = ", ".join([*map(str, leading), *"N" * side.box.dim])
        wanted += f" or ({axes}) values on a grid, with the channels {', '.join(side.channels)}"
    raise InputError(f"Each prediction has shape {shape}; give {wanted}.")


def _check_not_a_grid(rows: Array, test: Dataset) -> None:
    """On a line, a grid can have as many points as there are modes."""
    truth, space = test.as_coefficients().y_clean, test.y_space
    with np.errstate(all="ignore"):
        as_modes, as_grid = (
            np.square(y - truth).sum() for y in (space.rows(rows)[0], space.encode(rows))
        )
    if as_modes > max(np.square(truth).sum(), 2 * as_grid):
        raise InputError(
            f"These rows of {rows.shape[1]} numbers fit the solutions as values on a grid, and not "
            f"as coefficients; give a grid the shape (n, 1, {rows.shape[1]})."
        )


def _shape(shape: tuple[int, ...], test: Dataset, form: Form | None) -> tuple[int, ...] | None:
    """The grid's shape, or None for coefficients."""
    space, viewed = test.y_space, test.shape("y")[1:]
    bare = shape
    if len(shape) in (space.dim + 1, 2) and 1 in (shape[0], shape[-1]):
        bare = shape[1:] if shape[0] == 1 else shape[:-1]
    if form is None and len(viewed) == 2 and not test.is_on_grid and bare == viewed[1:]:
        raise InputError("Values at scattered points have no norm; predict on a grid, or in modes.")
    if len(bare) == 1 and form != "grid":
        # On a line, a row of numbers could be either. The view, or a channel axis, tells which.
        either = space.dim == 1 and (bare != shape or (test.is_on_grid and bare == viewed[1:]))
        if form == "coefficients" and 0 < bare[0] <= space.modes:
            return None
        if form is None and not either and bare in (viewed, (space.modes,)):
            return None
        if form is None and either:
            return bare
    elif len(bare) == space.dim and form != "coefficients":
        return bare
    sides = ", ".join("N" * space.dim)
    raise InputError(
        f"Each prediction has shape {shape}; give ({space.modes},) coefficients or (1, {sides}) "
        "values on a grid. Pad the first few coefficients with zeros."
    )

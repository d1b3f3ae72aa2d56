"""A fitted model on a plain array. It answers in the form that it was asked in."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opbench.base import formulas
from opbench.base.arrayfiles import to_numpy
from opbench.baselines import fitted
from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.loader.observations import InMemory, Observations
from opbench.loader.selection import Selection
from opbench.loader.views import Coefficients
from opbench.recipes.resolved import Precision
from opbench.sampling.noise import Noise
from opbench.spaces import Field, Nodal, Side
from opbench.spaces.grid import Grid
from opbench.store import Metadata
from opbench.store.origin import Imported
from opbench.values import Array


def predict(model: Callable[[Dataset], Array], arrays: fitted.Arrays, given: Any) -> Array:
    if "x_side" not in arrays:
        raise InputError(
            "This model's file does not say what its inputs are; load it with fitted_to=train."
        )
    x, y, values = fitted.side_of(arrays, "x"), fitted.side_of(arrays, "y"), to_numpy(given)
    leading, grid = _form(values, x)
    if not np.isfinite(values).all():
        sample = np.isfinite(values).reshape(*leading or (1,), -1).all(1).argmin()
        raise InputError(f"Sample {sample} has a NaN or an infinity; remove it.")
    dtype: Precision = "float32" if values.dtype == np.float32 else "float64"
    rows = values.reshape(*leading or (1,), -1).astype(dtype)
    if grid and ("grid" in arrays or x.own_grid):  # the model works on values
        x, y = (side.on_nodes(Nodal.of(side.box, grid)) for side in (x, y))
    elif grid:
        nodal = x.on_nodes(Nodal.of(x.box, grid))
        parts = zip(x.fields, nodal.split(rows), strict=True)
        rows = x.join([_coefficients(field, part, grid) for field, part in parts])

    metadata = Metadata(name="", x=x, y=y, origin=Imported(), dtype=dtype, signal=1, data_hash="")
    reader = InMemory(metadata.with_block_length(), {"x": rows})
    view = Coefficients(Observations(reader, "test", Noise(), keys=("x",)))
    answer = model(Dataset(Selection(view, np.arange(len(rows)))))

    if answer.ndim > 2 and not y.own_grid:
        answer = y.encode(answer, y.box.grid(answer.shape[-y.box.dim :]))
    answer = answer.reshape(len(rows), -1).astype(dtype)
    if not grid:
        return answer.reshape(*leading, -1)
    has_channels = values.ndim > len(leading) + len(grid.shape) or y.value_axes != (1,)
    channels = y.value_axes if has_channels else ()
    return y.decode(answer, grid).astype(dtype).reshape(*leading, *channels, *grid.shape)


def _form(values: Array, x: Side) -> tuple[tuple[int, ...], Grid | None]:
    """The axis of the samples, if there is one, and the grid of their values, if they have one."""
    shape, wanted = values.shape, f"(n, {x.size})"
    if values.dtype.kind in "fiu" and values.size:
        if len(shape) in (1, 2) and shape[-1] == x.size:
            return shape[:-1], None
        if x.has_grids:
            before, sides = shape[: -x.box.dim], shape[-x.box.dim :]
            is_bare = x.value_axes == (1,) and len(before) == 1 and x.box.dim > 1
            if before[1:] == x.value_axes or is_bare:
                return before[:1], x.box.grid(sides)
    if x.has_grids:
        axes = ", ".join([*map(str, x.value_axes), *"N" * x.box.dim])
        wanted += f", or (n, {axes}) for values on a grid"
    raise InputError(
        f"The inputs have shape {shape} and type {values.dtype}; give numbers, as {wanted}."
    )


def _coefficients(field: Field, values: Array, grid: Grid) -> Array:
    offset = formulas.evaluate(field.offset, np.meshgrid(*grid.axes, indexing="ij", sparse=True))
    with np.errstate(all="ignore"):
        series = field.link.inverse(values.reshape(-1, *grid.shape)) - offset
    if not np.isfinite(series).all():
        raise InputError("Some inputs are not positive; give the physical input.")
    return np.asarray(field.space.on_box().fitter(grid).encode(series))

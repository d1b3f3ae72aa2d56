"""From rows of inputs to the states that trajectories start at, and from states to rows of outputs.

A state is a box of coefficients in the real Fourier basis, as `packing` describes it.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy import fft

from opbench.base import formulas
from opbench.base.limits import MAX_POINTS_IN_TIME
from opbench.errors import InputError
from opbench.recipes import Resolved
from opbench.spaces import Field, Fourier, Side
from opbench.spaces.fields import NO_OFFSET
from opbench.spaces.grid import Grid
from opbench.spaces.links import IDENTITY
from opbench.spaces.transform import along_axes
from opbench.values import Array
from opbench_generators.evolution.equation import Equation

NEGLIGIBLE = 1 / 100  # of what a trajectory may cut off


def resized(states: Array, side: int, dim: int) -> Array:
    """The same functions, with more or fewer waves."""
    shape = (side if dim == 2 else 1, side)
    result = np.zeros((*states.shape[:-2], *shape), states.dtype)
    corner: Any = ..., *map(slice, np.minimum(shape, states.shape[-2:]))
    result[corner] = states[corner]
    return result


def _as_boxes(array: Array, dim: int) -> Array:
    return array if dim == 2 else array[..., None, :]


def _waves_of(values: Array) -> Array:
    """The box of one function's values at k/N, without the grid's last wave."""
    for axis, points in enumerate(values.shape):
        spectrum = np.moveaxis(fft.rfft(values, axis=axis, norm="forward"), axis, 0)
        waves = np.empty((points - 1, *spectrum.shape[1:]))
        waves[0] = spectrum[0].real
        waves[1::2], waves[2::2] = -(2**0.5) * spectrum[1:-1].imag, 2**0.5 * spectrum[1:-1].real
        values = np.moveaxis(waves, 0, axis)
    return _as_boxes(values, values.ndim)


def _trimmed(box: Array, share: float, dim: int) -> Array | None:
    """Without a tail of this share of its norm. None if that leaves more than half of its waves."""
    wavenumbers = (np.maximum.outer(*map(np.arange, box.shape)) + 1) // 2
    from_each_on = np.bincount(wavenumbers.ravel(), np.square(box).ravel())[::-1].cumsum()[::-1]
    kept = max(1, int(np.sum(from_each_on > share**2 * from_each_on[0])))
    return resized(box, 2 * kept - 1, dim) if 3 * kept <= box.shape[-1] + 2 else None


def _axes(points: int, dim: int) -> Sequence[Array]:
    return np.meshgrid(*Grid((points,) * dim, "left").axes, indexing="ij", sparse=True)


def _too_rough(what: str, dim: int) -> InputError:
    return InputError(
        f"{what} is too rough for {MAX_POINTS_IN_TIME[dim]:,} points a side, or is not periodic; "
        "make it smooth on the torus, with tanh for a jump, or loosen --tolerance."
    )


@lru_cache(16)
def _formula_waves(formula: str, dim: int, share: float) -> Array:
    """On the finest grid, so that no narrow part of it is missed."""
    values = formulas.evaluate(formula, _axes(MAX_POINTS_IN_TIME[dim], dim))
    if (box := _trimmed(_waves_of(values), share, dim)) is None:
        raise _too_rough(f"The formula {formula}", dim)
    return box


def _sampled(field: Field, row: Array, share: float) -> Array:
    """An input in any basis and with any link, on ever finer grids until one holds it."""
    space, dim = field.space.on_box(), field.space.dim
    points = 2 * max(
        16, *space.natural_shape, _formula_waves(field.offset, dim, share).shape[-1] + 1
    )
    while True:
        points = min(points, MAX_POINTS_IN_TIME[dim])
        with np.errstate(over="ignore"):
            values = field.physical(_axes(points, dim))(space.decode(row, points))
        if not np.isfinite(values).all():
            raise InputError(f"The input {field.name} overflows; lower its radius.")
        if (box := _trimmed(_waves_of(values), share, dim)) is not None:
            return box
        if points == MAX_POINTS_IN_TIME[dim]:
            raise _too_rough(f"The input {field.name}", dim)
        points *= 2


def _stacked(boxes: Sequence[Array], dim: int, axis: int) -> Array:
    side = max(box.shape[-1] for box in boxes)
    return np.stack([resized(box, side, dim) for box in boxes], axis)


def _input_waves(field: Field, rows: Array, share: float) -> Array:
    space, dim = field.space, field.space.dim
    if grid := space.own_grid:  # the trigonometric interpolant
        lines = (Grid((points,), grid.placement) for points in grid.shape)
        waves = Fourier.model_construct(dim=1, modes=2 * (max(grid.shape) // 2) + 1)
        matrices = [waves.encoder(line).factors[0].T for line in lines]
        return _as_boxes(along_axes(matrices, rows.reshape(-1, *grid.shape)), dim)
    if not isinstance(space, Fourier) or field.link != IDENTITY:
        return _stacked([_sampled(field, row, share) for row in rows], dim, 0)
    box = np.zeros((len(rows), space.side**dim))
    box[:, space.slots] = rows * space.weight
    series = _as_boxes(box.reshape(-1, *[space.side] * dim), dim)
    if field.offset == NO_OFFSET:
        return series
    offset = _formula_waves(field.offset, dim, share)
    side = max(space.side, offset.shape[-1])
    return np.asarray(resized(series, side, dim) + resized(offset, side, dim))


def starts(resolved: Resolved, equation: Equation, side: Side, x: Array, cut: float) -> Array:
    """For rows of a side that has the recipe's inputs, in any space."""
    dim, share = resolved.dim, max(NEGLIGIBLE * cut, 1e-14)
    boxes = {
        field.name: _input_waves(field, rows, share)
        for field, rows in zip(side.fields, side.split(x), strict=True)
    }
    for name in set(equation.names) - boxes.keys():
        box = _formula_waves(resolved.formulas[name], dim, share)
        boxes[name] = np.broadcast_to(box, (len(x), *box.shape))
    return _stacked([boxes[name] for name in equation.names], dim, 1)


def _modes_of(space: Fourier, states: Array) -> Array:
    flat = resized(states, space.side, space.dim).reshape(*states.shape[:-2], -1)
    return flat[..., space.slots]


@lru_cache(32)
def _factors(side: int, grid: Grid) -> list[Array]:
    waves = Fourier.model_construct(dim=1, modes=side)
    return [waves.factors(0, points) for points in grid.axes]


def _values_on(grid: Grid, states: Array) -> Array:
    boxes = states.reshape(-1, *states.shape[-len(grid.shape) :])
    return along_axes(_factors(states.shape[-1], grid), boxes).reshape(*states.shape[:-2], -1)


def encoding(field: Field) -> Callable[[Array], Array]:
    """The function from boxes to a field's coefficients. Values at nodes are exact."""
    if grid := field.space.own_grid:
        return partial(_values_on, grid)
    assert isinstance(field.space, Fourier)
    return partial(_modes_of, field.space)

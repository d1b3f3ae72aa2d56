"""Arrays with a column for each sample. NumPy is slow along so short a last axis."""

import numpy as np

from opbench.values import Array
from opbench_generators.solvers.batched import lanes
from opbench_generators.solvers.batched.lanes import LANES, if_greater, kernel, load, store, zero


def as_columns(rows: Array, width: int) -> Array:
    return lanes.pack(rows, float) if width > 1 else rows.astype(float).T


def put_rows(columns: Array, rows: Array) -> None:
    if columns.shape[1] > 1:
        lanes.unpack(np.ascontiguousarray(columns), rows)
    else:
        rows[:] = columns.T


@kernel
def _moments(columns: Array, out: Array) -> None:
    sums = squares = zero(out)
    for row in range(len(columns)):
        value = load(columns, row)
        sums += value
        squares += value * value
    store(out, 0, sums)
    store(out, 1, squares)


def moments(columns: Array) -> Array:
    """The sum of each column, and the sum of its squares."""
    if columns.shape[1] != LANES:
        return np.array([columns.sum(0), np.vecdot(columns.T, columns.T)])
    out = np.empty((2, LANES))
    _moments(np.ascontiguousarray(columns), out)
    return out


def norms(columns: Array) -> Array:
    return np.asarray(np.sqrt(moments(columns)[1]))


@kernel
def _choose(mask: Array, a: Array, b: Array, out: Array) -> None:
    for row in range(len(out)):
        store(out, row, if_greater(load(mask, 0), 0, load(a, row), load(b, row)))


def choose(mask: Array, a: Array, b: Array) -> Array:
    """The columns of `a` where the mask is true, and elsewhere those of `b`."""
    if mask.all() or not mask.any():
        return a if mask[0] else b
    if len(mask) != LANES:
        return np.where(mask, a, b)
    out = lanes.empty(len(a), dtype=float)
    _choose(mask.astype(float), np.ascontiguousarray(a), np.ascontiguousarray(b), out)
    return out

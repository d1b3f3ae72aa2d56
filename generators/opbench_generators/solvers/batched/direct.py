"""A sparse direct solver with a sample in each lane, in single precision and without pivoting.

    A = (D + lower) D^-1 (D + upper^T)

For a symmetric matrix, `upper` is the same array as `lower`. Its caller makes up for the rounding,
and notices a bad pivot, by iterating on the exact residual.
"""

import numpy as np

from opbench.values import Array
from opbench_generators.solvers.batched.elimination import MAX_WIDTH, Panels
from opbench_generators.solvers.batched.lanes import (
    LANES,
    Row,
    borrowing,
    kernel,
    load,
    store,
    zero,
)

Four = tuple[Row, Row, Row, Row]


@borrowing
def _scale_row(factor: Array, start: int, count: int, inverses: Array, out: Array) -> None:
    for k in range(count):
        store(out, k, load(factor, start + k) * load(inverses, k))


@borrowing
def _finish_column(factor: Array, offset: int, width: int, height: int, j: int, row: Array) -> None:
    """Take the panel's earlier columns, times the other factor's scaled row j, from column j."""
    for i in range(j, height):
        start = offset + i * width
        total = load(factor, start + j)
        for k in range(j):
            total -= load(factor, start + k) * load(row, k)
        store(factor, start + j, total)


@borrowing
def _plus(sums: Four, a: Row, b: Four) -> Four:
    return sums[0] + a * b[0], sums[1] + a * b[1], sums[2] + a * b[2], sums[3] + a * b[3]


@borrowing
def _take(factor: Array, targets: Array, i: int, j: int, sums: Four) -> None:
    """From entries j to j + 3 of row i, as far as the diagonal."""
    start = i * (i + 1) // 2 + j
    for k in range(4):
        if j + k <= i:
            target = targets[np.uint64(start + k)]
            store(factor, target, load(factor, target) - sums[k])


@borrowing
def _update(
    factor: Array, start: int, width: int, count: int, scaled: Array, targets: Array
) -> None:
    """Take the products of the rows below a panel from the later columns, two by four at a time."""
    for i in range(0, count, 2):
        upper, lower = start + i * width, start + min(i + 1, count - 1) * width
        for j in range(0, min(i + 2, count), 4):
            nothing = zero(factor)
            first = second = nothing, nothing, nothing, nothing
            for k in range(width):
                at = j * width + k
                others = (
                    load(scaled, at),
                    load(scaled, at + width),
                    load(scaled, at + 2 * width),
                    load(scaled, at + 3 * width),
                )
                first = _plus(first, load(factor, upper + k), others)
                second = _plus(second, load(factor, lower + k), others)
            _take(factor, targets, i, j, first)
            if i + 1 < count:
                _take(factor, targets, i + 1, j, second)


@kernel
def factorise(panels: Panels, factors: Array, inverses: Array, scaled: Array) -> None:
    """In place. `factors` holds lower and upper, or lower alone. `inverses` gets D^-1.

    `scaled` is room for the rows below any panel, and three more, which must be finite.
    """
    sides = len(factors)
    for panel in range(len(panels.first) - 1):
        offset, pivots = panels.offset[panel], inverses[panels.first[panel] :]
        width = panels.first[panel + 1] - panels.first[panel]
        height = panels.row_start[panel + 1] - panels.row_start[panel]
        for j in range(width):
            for side in range(sides if j else 0):
                _scale_row(factors[sides - 1 - side], offset + j * width, j, pivots, scaled)
                _finish_column(factors[side], offset, width, height, j, scaled)
            store(pivots, j, 1 / load(factors, offset + j * width + j))
        below, targets = offset + width * width, panels.targets[panels.target_start[panel] :]
        for side in range(sides):
            other = factors[sides - 1 - side]
            for i in range(height - width):
                for k in range(width):
                    entry = i * width + k
                    store(scaled, entry, load(other, below + entry) * load(pivots, k))
            _update(factors[side], below, width, height - width, scaled, targets)


@borrowing
def _forward(panels: Panels, lower: Array, inverses: Array, x: Array) -> None:
    for panel in range(len(panels.first) - 1):
        first, rows = panels.first[panel], panels.row_start[panel]
        width = panels.first[panel + 1] - first
        for i in range(panels.row_start[panel + 1] - rows):
            row, start = panels.rows[np.uint64(rows + i)], panels.offset[panel] + i * width
            total = load(x, row)
            for k in range(min(i, width)):
                total -= load(lower, start + k) * load(x, first + k)
            store(x, row, total * load(inverses, row) if i < width else total)


@borrowing
def _backward(panels: Panels, upper: Array, inverses: Array, x: Array, sums: Array) -> None:
    for panel in range(len(panels.first) - 2, -1, -1):
        first, rows = panels.first[panel], panels.row_start[panel]
        width = panels.first[panel + 1] - first
        for k in range(width):
            store(sums, k, 0)
        for i in range(panels.row_start[panel + 1] - rows - 1, -1, -1):
            row, start = panels.rows[np.uint64(rows + i)], panels.offset[panel] + i * width
            value = load(x, row)
            if i < width:
                value -= load(sums, i) * load(inverses, row)
                store(x, row, value)
            for k in range(min(i, width)):
                store(sums, k, load(sums, k) + load(upper, start + k) * value)


@kernel
def solve(
    panels: Panels,
    lower: Array,
    upper: Array,
    inverses: Array,
    unknowns: Array,
    b: Array,
    x: Array,
    out: Array,
) -> None:
    """Row k of the factors is row unknowns[k] of b and of `out`. The other rows of `out` are 0."""
    for k in range(len(unknowns)):
        store(x, k, load(b, unknowns[k]))
    _forward(panels, lower, inverses, x)
    _backward(panels, upper, inverses, x, np.empty((MAX_WIDTH, LANES), np.float32))
    for row in range(len(out)):
        store(out, row, 0)
    for k in range(len(unknowns)):
        store(out, unknowns[k], load(x, k))

"""A system whose outputs are affine in its inputs' coefficients, as the blocks of one matrix."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from opbench.recipes import Resolved
from opbench.values import Array
from opbench_generators.systems.stage import Stage

MODES_AT_ONCE = 64
MOST_BLOCKS = 8  # as many as a cube's reflections leave
MARGIN = 4  # for samples that are smaller than most


def _is_needed(shares: Array, allowed: float) -> Array:
    """A mask of entries. The squares of the others sum to less than that share of all."""
    squares = shares**2
    return np.asarray(squares > allowed**2 * squares.mean())


def _blocks(is_needed: Array) -> Iterator[tuple[Array, Array]]:
    """Sets of rows and of columns, between which no entry is needed."""
    (rows, columns), count, total = is_needed.nonzero(), len(is_needed), sum(is_needed.shape)
    graph = sparse.coo_array((np.ones(len(rows)), (rows, count + columns)), (total, total))
    numbers = connected_components(graph, directed=False)[1] % MOST_BLOCKS
    for number in np.unique(numbers):
        yield np.flatnonzero(numbers[:count] == number), np.flatnonzero(numbers[count:] == number)


def affine_map(
    stage: Stage, resolved: Resolved, tolerance: float, dtype: type
) -> Callable[[Array], Array]:
    """For drawn inputs in this precision."""
    size = resolved.drawn.size
    centre = stage.solve(np.zeros((1, size)), np.zeros(1, int))
    starts = range(0, size, MODES_AT_ONCE)
    units = (np.eye(min(MODES_AT_ONCE, size - first), size, first) for first in starts)
    matrix = np.vstack([centre.jvp(each[None])[0] for each in units])
    scale = np.hstack([each.measure.scale(each.field.space) for each in resolved.inputs])
    shares, fields = resolved.y.to_orthonormal(matrix * scale[:, None]), resolved.y.columns.values()
    is_needed = np.hstack([_is_needed(shares[:, own], tolerance / MARGIN) for own in fields])
    rows, columns = zip(*_blocks(is_needed), strict=True)
    matrix = matrix.astype(dtype)
    blocks = [matrix[np.ix_(*pair)] for pair in zip(rows, columns, strict=True)]
    order = np.argsort(np.hstack(columns))
    constant: Array = centre.y.astype(dtype)

    def apply(x: Array) -> Array:
        parts = [x.take(own, axis=1) @ block for own, block in zip(rows, blocks, strict=True)]
        return np.asarray(np.hstack(parts).take(order, axis=1) + constant)

    return apply

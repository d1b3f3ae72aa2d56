"""A system whose outputs are affine in its inputs' coefficients, as one matrix."""

from collections.abc import Callable

import numpy as np

from opbench.recipes import Resolved
from opbench.values import Array
from opbench_generators.solvers.batched import lanes
from opbench_generators.solvers.batched.sparse import Sparse
from opbench_generators.systems.stage import Stage

MODES_AT_ONCE = 64
SPARSE = 1 / 4  # the share of its entries below which a matrix is faster without the others
MARGIN = 4  # for samples that are smaller than most


def _without_least(shares: Array, allowed: float) -> Array:
    """A mask of all but the smallest entries, whose squares sum to that share of all."""
    squares = shares**2
    rising = np.sort(squares.ravel("K"))
    dropped = np.searchsorted(np.cumsum(rising), allowed**2 * rising.sum())
    return np.asarray(squares >= rising[min(dropped, rising.size - 1)])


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
    shares, columns = resolved.y.to_orthonormal(matrix * scale[:, None]), resolved.y.columns
    kept = np.hstack(
        [_without_least(shares[:, own], tolerance / MARGIN) for own in columns.values()]
    )
    constant: Array = centre.y.astype(dtype)
    if kept.mean() > SPARSE:
        dense: Array = matrix.astype(dtype)
        return lambda x: x @ dense + constant
    transposed = Sparse((matrix * kept).T.astype(dtype))

    def apply(x: Array) -> Array:
        y: Array = np.empty((len(x), constant.size), dtype)
        for group in stage.groups(len(x), lanes.LANES):
            lanes.unpack(transposed @ lanes.pack(x[group], dtype), y[group])
        return y + constant

    return apply

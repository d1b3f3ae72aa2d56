"""The preconditioner for rough or high-contrast coefficients: multigrid on a low-order operator.

Finite differences between neighbouring nodes, with the sample's own coefficient, are spectrally
equivalent to the high-order operator. The constants depend on the degree and on the contrast
within a cell, which an accurate mesh keeps small, and on nothing else.
"""

from typing import NamedTuple

import numpy as np

from opbench.values import Array
from opbench_generators.solvers.batched import lanes
from opbench_generators.solvers.batched.graph import Graph, Grids, empty_graph, grids
from opbench_generators.solvers.batched.lanes import load, store, subroutine
from opbench_generators.solvers.batched.multigrid import coarsen, truncate, v_cycle
from opbench_generators.solvers.batched.operator import Operator
from opbench_generators.solvers.batched.padding import Padded


class LowOrder(NamedTuple):
    grids: Grids
    reach: Array  # (nodes, axes, 2): what the weighted diffusion at an edge's two ends adds to it
    free: Array  # (nodes, LANES): 0 at nodes that are held at zero
    whole: Graph
    graph: Graph
    work: Array  # (2, nodes of all grids, LANES)


def low_order(padded: Padded) -> LowOrder:
    tables = grids(padded.side, padded.dim)
    ends = np.column_stack([padded.line_weights, np.roll(padded.line_weights, -1)])
    along = 1 / (2 * padded.gaps[:, None] * ends)
    reach = along[np.indices(padded.shape).reshape(padded.dim, -1).T]
    total = int(tables.starts[-1])
    return LowOrder(
        tables,
        reach.astype(np.float32),
        lanes.pack(padded.free[None], np.float32),
        empty_graph(padded.nodes, padded.dim, np.float32),
        empty_graph(total, padded.dim, np.float32),
        lanes.empty(2, total, dtype=np.float32),
    )


@subroutine
def prepare(preconditioner: LowOrder, operator: Operator) -> None:
    tables, reach, free, whole, graph, _ = preconditioner
    dim = len(tables.axes)
    for node in range(len(free)):
        store(whole.leak, node, load(operator.reaction, node))
        for axis in range(dim):
            first = axis % len(operator.diffusion) * len(free)
            near = reach[node, axis, 0] * load(operator.diffusion, first + node)
            far = reach[node, axis, 1] * load(operator.diffusion, first + tables.ahead[node, axis])
            store(whole.edge, node * dim + axis, near + far)
    truncate(tables, whole, free, graph)
    coarsen(tables, graph)


@subroutine
def precondition(preconditioner: LowOrder, residual: Array) -> Array:
    tables, _, free, _, graph, work = preconditioner
    r, z = work[0], work[1]
    for node in range(len(residual)):
        store(r, node, load(free, node) * load(residual, node))
    v_cycle(tables, graph, r, z)
    return z

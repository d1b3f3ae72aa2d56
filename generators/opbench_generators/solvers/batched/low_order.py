"""The preconditioner for rough or high-contrast coefficients: multigrid on a low-order operator.

Finite differences between neighbouring nodes, with the sample's own coefficient, are spectrally
equivalent to the high-order operator. The constants depend on the degree and on the contrast
within a cell, which an accurate mesh keeps small, and on nothing else.
"""

from typing import NamedTuple

import numpy as np

from opbench.values import Array
from opbench_generators.solvers.batched import lanes
from opbench_generators.solvers.batched.graph import Graph, empty_graph
from opbench_generators.solvers.batched.grids import (
    Grids,
    dim_of,
    grids,
    neighbours,
    nodes_of,
)
from opbench_generators.solvers.batched.lanes import load, store, zero
from opbench_generators.solvers.batched.multigrid import coarsen, truncate, v_cycle
from opbench_generators.solvers.batched.operator import Operator
from opbench_generators.solvers.batched.padding import Padded
from opbench_generators.solvers.batched.unrolled import fetch


class LowOrder(NamedTuple):
    grids: Grids
    reach: Array  # (nodes, axes, 2): what the weighted diffusion at an edge's two ends adds to it
    free: Array  # (nodes, LANES): 0 at nodes that are held at zero
    whole: Graph
    graph: Graph
    residual: Array  # this and the next have room for all the grids
    result: Array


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
        *lanes.empty(2, total, dtype=np.float32),
    )


def prepare(preconditioner: LowOrder, operator: Operator) -> None:
    tables, reach, free, whole, graph, _, _ = preconditioner
    diffusion, dim = operator.diffusion, dim_of(tables.blank)
    for number in range(tables.first_run[1]):
        run = fetch(tables.blank, tables.sweeps, number)
        for node in nodes_of(run):
            store(
                whole.leak,
                node,
                load(operator.reaction, node) if operator.reacts else zero(diffusion),
            )
            for axis in range(dim):
                term = min(axis, len(diffusion) - 1) * len(free)
                ahead, _ = neighbours(run, node, axis)
                near = reach[node, axis, 0] * load(diffusion, term + node)
                far = reach[node, axis, 1] * load(diffusion, term + ahead)
                store(whole.edge, node * dim + axis, near + far)
    truncate(tables, whole, free, graph)
    coarsen(tables, graph)


def precondition(preconditioner: LowOrder) -> None:
    tables, _, _, _, graph, residual, result = preconditioner
    v_cycle(tables, graph, residual, result)

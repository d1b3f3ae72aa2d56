"""Aggregation multigrid for graph operators, in which any nodes may be held fixed.

A coarse node stands for a block of 2^dim nodes, so every grid's operator is a graph again.
"""

from opbench.values import Array
from opbench_generators.solvers.batched.graph import Graph, Grids, diagonal, product
from opbench_generators.solvers.batched.lanes import if_greater, load, ratio, store, subroutine

# Both gave the fewest iterations on obstacles in one to three dimensions.
RESISTANCE = 0.5
COARSE_SWEEPS = 2


@subroutine
def truncate(grids: Grids, graph: Graph, free: Array, truncated: Graph) -> None:
    """The operator on the free nodes, where an edge to a fixed node becomes a leak."""
    dim = len(grids.axes)
    for node in range(grids.starts[1]):
        here, leak = load(free, node), load(graph.leak, node)
        for axis in range(dim):
            ahead, behind = grids.ahead[node, axis], grids.behind[node, axis]
            edge = load(graph.edge, node * dim + axis)
            store(truncated.edge, node * dim + axis, edge * here * load(free, ahead))
            leak += edge * (1 - load(free, ahead))
            leak += load(graph.edge, behind * dim + axis) * (1 - load(free, behind))
        store(truncated.leak, node, here * leak)
        store(truncated.inverse, node, here / diagonal(grids, graph, node))


@subroutine
def coarsen(grids: Grids, graph: Graph) -> None:
    """Fill in the coarse grids' operators from the finest one's."""
    dim = len(grids.axes)
    edge, leak, inverse = graph
    for level in range(len(grids.starts) - 2):
        start, middle, end = grids.starts[level], grids.starts[level + 1], grids.starts[level + 2]
        for node in range(middle, end):
            store(leak, node, 0)
            store(inverse, node, 0)
            for axis in range(dim):
                store(edge, node * dim + axis, 0)
        for node in range(start, middle):
            parent = grids.parent[node]
            store(leak, parent, load(leak, parent) + load(leak, node))
            store(inverse, parent, load(inverse, parent) + diagonal(grids, graph, node))
            for axis in range(dim):
                if grids.parent[grids.ahead[node, axis]] != parent:
                    # A coarse edge is twice as long, so it conducts half as well.
                    slot = parent * dim + axis
                    store(edge, slot, load(edge, slot) + 0.5 * load(edge, node * dim + axis))
        for node in range(middle, end):
            # A leak to a fixed node is reached through the block, which is a resistance in series.
            total, conductance = load(leak, node), load(inverse, node)
            store(leak, node, total / (1 + RESISTANCE * 2**dim * ratio(total, conductance)))
            store(inverse, node, ratio(1, diagonal(grids, graph, node)))


@subroutine
def _relax(
    grids: Grids, graph: Graph, r: Array, z: Array, first: int, stop: int, step: int
) -> None:
    for k in range(first, stop, step):
        node = grids.order[k]
        defect = load(r, node) - product(grids, graph, z, node)
        store(z, node, load(z, node) + load(graph.inverse, node) * defect)


@subroutine
def v_cycle(grids: Grids, graph: Graph, r: Array, z: Array) -> None:
    """z, approximately A^-1 r on the finest grid. It is a symmetric function of r."""
    levels = len(grids.starts) - 1
    for node in range(len(z)):
        store(z, node, 0)
    for node in range(grids.starts[1], len(r)):
        store(r, node, 0)
    for level in range(levels):
        start, end = grids.starts[level], grids.starts[level + 1]
        for _ in range(COARSE_SWEEPS if level else 1):
            _relax(grids, graph, r, z, start, end, 1)
        if level + 1 < levels:
            for node in range(start, end):
                parent = grids.parent[node]
                store(r, parent, load(r, parent) + load(r, node) - product(grids, graph, z, node))
    for level in range(levels - 2, -1, -1):
        start, end = grids.starts[level], grids.starts[level + 1]
        for node in range(start, end):
            corrected = load(z, node) + load(z, grids.parent[node])
            store(z, node, if_greater(load(graph.inverse, node), 0, corrected, 0))
        for _ in range(COARSE_SWEEPS if level else 1):
            _relax(grids, graph, r, z, end - 1, start - 1, -1)

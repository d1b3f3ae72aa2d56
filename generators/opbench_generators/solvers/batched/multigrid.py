"""Aggregation multigrid for graph operators, in which any nodes may be held fixed.

A coarse node stands for a block of 2^dim nodes, so every grid's operator is a graph again.
"""

from opbench.values import Array
from opbench_generators.solvers.batched.graph import Graph, diagonal, pull
from opbench_generators.solvers.batched.grids import (
    CLEAR,
    RELAX,
    RESTRICT,
    START,
    Grids,
    Run,
    dim_of,
    neighbours,
    nodes_of,
)
from opbench_generators.solvers.batched.lanes import borrowing, load, ratio, store
from opbench_generators.solvers.batched.unrolled import fetch

RESISTANCE = 0.5  # gave the fewest iterations on obstacles in one to three dimensions


@borrowing
def truncate(grids: Grids, graph: Graph, free: Array, truncated: Graph) -> None:
    """The operator on the free nodes, where an edge to a fixed node becomes a leak."""
    dim = dim_of(grids.blank)
    for number in range(grids.first_run[1]):
        run = fetch(grids.blank, grids.sweeps, number)
        for node in nodes_of(run):
            here, leak = load(free, node), load(graph.leak, node)
            inverse = here / diagonal(run, graph, node)
            for axis in range(dim):
                ahead, behind = neighbours(run, node, axis)
                edge = load(graph.edge, node * dim + axis)
                leak += edge * (1 - load(free, ahead))
                leak += load(graph.edge, behind * dim + axis) * (1 - load(free, behind))
                store(truncated.edge, node * dim + axis, edge * here * load(free, ahead))
            store(truncated.leak, node, here * leak)
            store(truncated.inverse, node, inverse)


@borrowing
def _gather_blocks(run: Run, parents: Array, graph: Graph) -> None:
    """Until a parent is finished, its `inverse` holds the sum of its block's diagonal."""
    edge, leak, inverse = graph
    dim, first = dim_of(run), run[1]
    for parent, node in enumerate(nodes_of(run), parents[first]):
        total = diagonal(run, graph, node)
        store(leak, parent, load(leak, parent) + load(leak, node))
        store(inverse, parent, load(inverse, parent) + total)
    for axis in range(dim):
        ahead, _ = neighbours(run, first, axis)
        if parents[ahead] != parents[first]:
            for parent, node in enumerate(nodes_of(run), parents[first]):
                # A coarse edge is twice as long, so it conducts half as well.
                slot = parent * dim + axis
                store(edge, slot, load(edge, slot) + 0.5 * load(edge, node * dim + axis))


@borrowing
def coarsen(grids: Grids, graph: Graph) -> None:
    """Fill in the coarse grids' operators from the finest one's."""
    edge, leak, inverse = graph
    dim, first_run = dim_of(grids.blank), grids.first_run
    for node in range(grids.starts[1], len(leak)):
        store(leak, node, 0)
        store(inverse, node, 0)
        for axis in range(dim):
            store(edge, node * dim + axis, 0)
    for level in range(len(first_run) - 2):
        for number in range(first_run[level], first_run[level + 1]):
            _gather_blocks(fetch(grids.blank, grids.sweeps, number), grids.parent, graph)
        for number in range(first_run[level + 1], first_run[level + 2]):
            run = fetch(grids.blank, grids.sweeps, number)
            for node in nodes_of(run):
                # A leak to a fixed node is reached through the block: a resistance in series.
                total, conductance = load(leak, node), load(inverse, node)
                series = 1 + RESISTANCE * (1 << dim) * ratio(total, conductance)
                store(leak, node, total / series)
                store(inverse, node, ratio(1, diagonal(run, graph, node)))


@borrowing
def _relax(run: Run, graph: Graph, r: Array, z: Array) -> None:
    for node in nodes_of(run):
        store(z, node, load(graph.inverse, node) * pull(run, graph, z, node, load(r, node)))


@borrowing
def v_cycle(grids: Grids, graph: Graph, r: Array, z: Array) -> None:
    """z, approximately A^-1 r on the finest grid. It ignores r at the nodes that are held fixed.

    The way up mirrors the way down, so it is a symmetric function of r.
    """
    for node in range(grids.starts[1], len(r)):
        store(r, node, 0)
    for number in range(len(grids.cycle)):
        run = fetch(grids.blank, grids.cycle, number)
        if run[0] == RELAX:
            _relax(run, graph, r, z)
        elif run[0] == RESTRICT:
            for parent, node in enumerate(nodes_of(run), grids.parent[run[1]]):
                inverse = load(graph.inverse, node)
                change = inverse * pull(run, graph, z, node, load(r, node)) - load(z, node)
                store(r, parent, load(r, parent) + ratio(change, inverse))
        else:
            share = 1 if run[0] == START else 0
            for node in nodes_of(run):
                store(z, node, share * load(graph.inverse, node) * load(r, node))
    for number in range(len(grids.cycle) - 1, -1, -1):
        run = fetch(grids.blank, grids.cycle, number)
        if run[0] == RESTRICT:
            for parent, node in enumerate(nodes_of(run), grids.parent[run[1]]):
                store(z, node, load(z, node) + load(z, parent))
        elif run[0] != CLEAR:
            _relax(run, graph, r, z)

"""Q1 operators as graphs. With quadrature at the nodes, a node couples only along its edges:

    (A u)_i = leak_i u_i + sum over neighbours j of edge_ij (u_i - u_j)

Differences keep the residual accurate in single precision.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from opbench.values import Array
from opbench_generators.solvers.batched.lanes import Row, empty, load, subroutine


class Grids(NamedTuple):
    """A periodic grid and its coarsenings down to one node, numbered one after another."""

    axes: tuple[int, ...]  # a tuple, so that loops over it unroll
    starts: Array  # each grid's first node, and the total
    ahead: Array  # (nodes, axes): the next node along each axis
    behind: Array
    parent: Array  # the node of the next grid that stands for this one's block of 2^dim
    order: Array  # in which smoothers visit the nodes


class Graph(NamedTuple):
    edge: Array  # (nodes, axes, LANES): towards the node ahead
    leak: Array  # (nodes, LANES)
    inverse: Array  # of the diagonal; 0 at nodes that are held fixed


def empty_graph(nodes: int, dim: int, dtype: DTypeLike) -> Graph:
    return Graph(*(empty(*shape, dtype=dtype) for shape in ((nodes, dim), (nodes,), (nodes,))))


def grids(side: int, dim: int) -> Grids:
    sides = [side]
    while sides[-1] > 1:
        sides.append(-(-sides[-1] // 2))
    starts = np.cumsum([0, *(side**dim for side in sides)])
    tables = []
    for side, start, end in zip(sides, starts, starts[1:], strict=False):
        nodes = np.arange(start, end).reshape((side,) * dim)
        index = np.indices(nodes.shape).reshape(dim, -1)
        ahead, behind = (
            np.column_stack([np.roll(nodes, shift, axis).ravel() for axis in range(dim)])
            for shift in (-1, 1)
        )
        parent = end + np.ravel_multi_index(tuple(index // 2), (-(-side // 2),) * dim)
        # Red-black order, with the black nodes two slices behind: one pass through memory.
        black = index.sum(0) % 2
        slices = index[0] // (1 if dim > 1 else 32)
        order = start + np.lexsort((black, slices + black))
        tables.append((ahead, behind, parent, order))
    joined = (np.concatenate(parts).astype(np.uint32) for parts in zip(*tables, strict=True))
    return Grids(tuple(range(dim)), starts, *joined)


@subroutine
def product(grids: Grids, graph: Graph, u: Array, node: int) -> Row:
    """(A u) at one node."""
    here = load(u, node)
    total = load(graph.leak, node) * here
    dim = len(grids.axes)
    for axis in range(dim):
        ahead, behind = grids.ahead[node, axis], grids.behind[node, axis]
        total += load(graph.edge, node * dim + axis) * (here - load(u, ahead))
        total += load(graph.edge, behind * dim + axis) * (here - load(u, behind))
    return total


@subroutine
def diagonal(grids: Grids, graph: Graph, node: int) -> Row:
    total = load(graph.leak, node)
    dim = len(grids.axes)
    for axis in range(dim):
        total += load(graph.edge, node * dim + axis)
        total += load(graph.edge, grids.behind[node, axis] * dim + axis)
    return total

"""Q1 operators as graphs. With quadrature at the nodes, a node couples only along its edges:

    (A u)_i = leak_i u_i + sum over neighbours j of edge_ij (u_i - u_j)

Differences keep the residual accurate in single precision.
"""

from typing import NamedTuple

from numpy.typing import DTypeLike

from opbench.values import Array
from opbench_generators.solvers.batched.grids import Run, dim_of, neighbours
from opbench_generators.solvers.batched.lanes import Row, borrowing, empty, load


class Graph(NamedTuple):
    edge: Array  # (nodes, axes, LANES): towards the node ahead
    leak: Array  # (nodes, LANES)
    inverse: Array  # of the diagonal; 0 at nodes that are held fixed


def empty_graph(nodes: int, dim: int, dtype: DTypeLike) -> Graph:
    return Graph(*(empty(*shape, dtype=dtype) for shape in ((nodes, dim), (nodes,), (nodes,))))


@borrowing
def product(run: Run, graph: Graph, u: Array, node: int) -> Row:
    """(A u) at one node."""
    here, dim = load(u, node), dim_of(run)
    total = load(graph.leak, node) * here
    for axis in range(dim):
        ahead, behind = neighbours(run, node, axis)
        total += load(graph.edge, node * dim + axis) * (here - load(u, ahead))
        total += load(graph.edge, behind * dim + axis) * (here - load(u, behind))
    return total


@borrowing
def energy(run: Run, graph: Graph, u: Array, node: int) -> Row:
    """One node's share of u . A u, with its edges ahead."""
    here, dim = load(u, node), dim_of(run)
    total = load(graph.leak, node) * here * here
    for axis in range(dim):
        ahead, _ = neighbours(run, node, axis)
        difference = here - load(u, ahead)
        total += load(graph.edge, node * dim + axis) * difference * difference
    return total


@borrowing
def pull(run: Run, graph: Graph, u: Array, node: int, total: Row) -> Row:
    """`total` plus the neighbours' values times their edges."""
    dim = dim_of(run)
    for axis in range(dim):
        ahead, behind = neighbours(run, node, axis)
        total += load(graph.edge, node * dim + axis) * load(u, ahead)
        total += load(graph.edge, behind * dim + axis) * load(u, behind)
    return total


@borrowing
def diagonal(run: Run, graph: Graph, node: int) -> Row:
    total, dim = load(graph.leak, node), dim_of(run)
    for axis in range(dim):
        _, behind = neighbours(run, node, axis)
        total += load(graph.edge, node * dim + axis) + load(graph.edge, behind * dim + axis)
    return total

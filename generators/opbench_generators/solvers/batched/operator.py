"""The finite element operator, applied one axis at a time without a matrix."""

from typing import NamedTuple

import numpy as np

from opbench.elements import Line
from opbench.values import Array
from opbench_generators.solvers.batched.lanes import LANES, load, store, subroutine, zero

Matrix = tuple[tuple[float, ...], ...]  # its size is part of its type, so loops over it unroll


class Operator(NamedTuple):
    """-div(diffusion grad u) + reaction u. The coefficients carry the nodes' weights."""

    diffusion: Array  # (nodes, LANES)
    reaction: Array
    derivative: Matrix  # on one cell
    divergence: Matrix
    side: int


def cell_matrices(line: Line) -> tuple[Matrix, Matrix]:
    """The derivative on one cell, and its transpose times the cell's share of each node."""
    share = line.cell_weights / line.weights[line.cell_dofs[0]]
    derivative, divergence = line.cell_derivative, line.cell_derivative.T * share
    return tuple(map(tuple, derivative.tolist())), tuple(map(tuple, divergence.tolist()))


@subroutine
def apply(operator: Operator, u: Array, out: Array) -> None:
    diffusion, reaction, derivative, divergence, side = operator
    points = len(derivative)
    flux = np.empty((points, LANES))
    for node in range(len(u)):
        store(out, node, load(reaction, node) * load(u, node))
    stride = 1
    while stride < len(u):
        for slab in range(0, len(u), side * stride):
            for cell in range(0, side, points - 1):
                # The last cell's last node is the line's first.
                span = ((cell + points - 1) % side - cell) * stride
                for first in range(slab + cell * stride, slab + (cell + 1) * stride):
                    for q in range(points):
                        slope = derivative[q][points - 1] * load(u, first + span)
                        for j in range(points - 1):
                            slope += derivative[q][j] * load(u, first + j * stride)
                        node = first + (q * stride if q < points - 1 else span)
                        store(flux, q, slope * load(diffusion, node))
                    for i in range(points):
                        total = zero(out)
                        for q in range(points):
                            total += divergence[i][q] * load(flux, q)
                        node = first + (i * stride if i < points - 1 else span)
                        store(out, node, load(out, node) + total)
        stride *= side

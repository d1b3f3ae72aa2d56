"""The preconditioner for smooth coefficients: fast diagonalisation, in single precision.

The constant-coefficient operator is a sum of Kronecker products, so the eigenvectors of one line
diagonalise it. Scaling by diffusion^(-1/2) on both sides removes most of a sample's variation.
"""

from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from opbench.elements import Line
from opbench.values import Array
from opbench_generators.solvers.batched import lanes
from opbench_generators.solvers.batched.lanes import load, ratio, sqrt, store, subroutine, zero
from opbench_generators.solvers.batched.operator import Operator
from opbench_generators.solvers.batched.padding import Padded

TILE = 6  # outputs that a transform keeps in registers


class Diagonalisation(NamedTuple):
    to_modes: Array  # (side, side padded to whole tiles), applied from the right
    to_nodes: Array
    eigenvalues: Array  # of the Laplacian, (nodes,)
    weights: Array  # of the nodes
    scratch: Array  # (5, nodes, LANES): the scaling, the inverse eigenvalues, and room to work


@lru_cache(maxsize=4)
def _eigenbasis(line: Line, side: int) -> tuple[Array, Array, Array]:
    """One line's eigenvalues, and the transforms to and from its eigenvectors."""
    cell = line.cell_derivative.T * line.cell_weights @ line.cell_derivative
    stiffness = np.zeros((line.size, line.size))
    np.add.at(stiffness, (line.cell_dofs[:, :, None], line.cell_dofs[:, None]), cell)
    root = line.weights**-0.5
    free = np.flatnonzero(line.is_free)
    # Nodes that are held at zero are in no eigenvector.
    values, vectors = np.ones(side), np.zeros((side, side), np.float32)
    values[free], inner = np.linalg.eigh((root[:, None] * stiffness * root)[np.ix_(free, free)])
    values[0] *= not line.periodic
    vectors[np.ix_(free, free)] = root[free, None] * inner
    padding = [(0, 0), (0, -side % TILE)]
    to_modes, to_nodes = (np.ascontiguousarray(np.pad(m, padding)) for m in (vectors, vectors.T))
    return values, to_modes, to_nodes


def diagonalisation(mesh: Padded) -> Diagonalisation:
    values, to_modes, to_nodes = _eigenbasis(mesh.line, mesh.side)
    eigenvalues = reduce(np.add.outer, [values] * mesh.dim).ravel()
    scratch = lanes.empty(5, mesh.nodes, dtype=np.float32)
    return Diagonalisation(to_modes, to_nodes, eigenvalues, mesh.weights, scratch)


@subroutine
def _transform_first_axis(matrix: Array, values: Array, out: Array, line: Array) -> None:
    """Multiply the first axis by `matrix`, and make it the last."""
    side = len(matrix)
    rest = len(values) // side
    for start in range(rest):
        for j in range(side):
            store(line, j, load(values, start + j * rest))
        for tile in range(0, side, TILE):
            s0 = s1 = s2 = s3 = s4 = s5 = zero(out)
            for j in range(side):
                value, i = load(line, j), np.uint64(tile)
                s0 += matrix[j, i] * value
                s1 += matrix[j, i + np.uint64(1)] * value
                s2 += matrix[j, i + np.uint64(2)] * value
                s3 += matrix[j, i + np.uint64(3)] * value
                s4 += matrix[j, i + np.uint64(4)] * value
                s5 += matrix[j, i + np.uint64(5)] * value
            sums = s0, s1, s2, s3, s4, s5
            for k in range(TILE):
                if tile + k < side:
                    store(out, start * side + tile + k, sums[k])


@subroutine
def _transform(matrix: Array, values: Array, spare: Array, line: Array) -> tuple[Array, Array]:
    done = 1
    while done < len(values):
        _transform_first_axis(matrix, values, spare, line)
        values, spare = spare, values
        done *= len(matrix)
    return values, spare


@subroutine
def prepare(preconditioner: Diagonalisation, operator: Operator) -> None:
    _, _, eigenvalues, weights, scratch = preconditioner
    scaling, inverse = scratch[0], scratch[1]
    shift = zero(weights)
    for node in range(len(weights)):
        resistance = weights[node] / load(operator.diffusion, node)
        store(scaling, node, sqrt(resistance))
        shift += resistance * load(operator.reaction, node)
    for mode in range(len(weights)):
        store(inverse, mode, ratio(1, eigenvalues[mode] + shift))


@subroutine
def precondition(preconditioner: Diagonalisation, residual: Array) -> Array:
    to_modes, to_nodes, _, _, scratch = preconditioner
    scaling, inverse = scratch[0], scratch[1]
    values, spare, line = scratch[2], scratch[3], scratch[4]
    for node in range(len(residual)):
        store(values, node, load(scaling, node) * load(residual, node))
    values, spare = _transform(to_modes, values, spare, line)
    for mode in range(len(residual)):
        store(values, mode, load(inverse, mode) * load(values, mode))
    values, spare = _transform(to_nodes, values, spare, line)
    for node in range(len(residual)):
        store(values, node, load(scaling, node) * load(values, node))
    return values

"""The preconditioner for smooth coefficients: fast diagonalisation, in single precision.

The constant-coefficient operator is a sum of Kronecker products, so the eigenvectors of one line
diagonalise it. Scaling by diffusion^(-1/2) on both sides removes most of a sample's variation.
Each eigenvector is even or odd about the line's middle, so folding the line halves the work.
"""

from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from opbench.spaces.elements import Line
from opbench.values import Array
from opbench_generators.solvers.batched import lanes
from opbench_generators.solvers.batched.lanes import load, ratio, sqrt, store, subroutine, zero
from opbench_generators.solvers.batched.operator import Operator
from opbench_generators.solvers.batched.padding import Padded

TILE = 6  # outputs that a transform keeps in registers


class Sweep(NamedTuple):
    """A transform along one axis, to or from the eigenvectors."""

    matrix: Array  # (side, side padded to whole tiles), applied from the right
    rows: Array  # (tiles, 2): the range of the rows that are not zero in each tile
    before: Array  # (pairs, 2): nodes that become their sum and difference, before the matrix
    after: Array


class Diagonalisation(NamedTuple):
    to_modes: Sweep
    to_nodes: Sweep
    eigenvalues: Array  # of the Laplacian, (nodes,)
    weights: Array  # of the nodes
    scratch: Array  # (5, nodes, LANES): the scaling, the inverse eigenvalues, and room to work


def _sweep(matrix: Array, before: Array, after: Array) -> Sweep:
    matrix = np.ascontiguousarray(np.pad(matrix, [(0, 0), (0, -len(matrix) % TILE)]), np.float32)
    used = matrix.reshape(len(matrix), -1, TILE).any(2)
    rows = np.column_stack([used.argmax(0), len(used) - used[::-1].argmax(0)])
    return Sweep(matrix, rows.astype(np.uint64), before, after)


@lru_cache(maxsize=4)
def _eigenbasis(line: Line, side: int) -> tuple[Array, Sweep, Sweep]:
    """One line's eigenvalues, and the transforms to and from its eigenvectors."""
    cell = line.cell_derivative.T * line.cell_weights @ line.cell_derivative
    stiffness = np.zeros((line.size, line.size))
    np.add.at(stiffness, (line.cell_dofs[:, :, None], line.cell_dofs[:, None]), cell)
    nodes = np.arange(line.size)
    mirror = (line.cells * line.degree - nodes) % line.size
    fold = np.diag(np.where(nodes > mirror, -1.0, 1)) + (mirror[:, None] == nodes) * (
        mirror != nodes
    )
    root = (line.weights * (fold**2).sum(0)) ** -0.5
    folded = root[:, None] * (fold @ stiffness @ fold) * root
    # Nodes that are held at zero are in no eigenvector.
    values, vectors = np.ones(side), np.zeros((side, side))
    for parity in nodes <= mirror, nodes > mirror:
        free = np.flatnonzero(line.is_free & parity)
        values[free], inner = np.linalg.eigh(folded[np.ix_(free, free)])
        vectors[np.ix_(free, free)] = root[free, None] * inner
    values[0] *= not line.periodic
    pairs = np.column_stack([nodes, mirror])[nodes < mirror].astype(np.uint32)
    return values, _sweep(vectors, pairs, pairs[:0]), _sweep(vectors.T, pairs[:0], pairs)


def diagonalisation(padded: Padded) -> Diagonalisation:
    values, to_modes, to_nodes = _eigenbasis(padded.line, padded.side)
    eigenvalues = reduce(np.add.outer, [values] * padded.dim).ravel()
    scratch = lanes.empty(5, padded.nodes, dtype=np.float32)
    return Diagonalisation(to_modes, to_nodes, eigenvalues, padded.weights, scratch)


@subroutine
def _fold(pairs: Array, values: Array, first: int) -> None:
    for k in range(len(pairs)):
        near, far = first + pairs[k, 0], first + pairs[k, 1]
        a, b = load(values, near), load(values, far)
        store(values, near, a + b)
        store(values, far, a - b)


@subroutine
def _transform_first_axis(sweep: Sweep, values: Array, out: Array, line: Array) -> None:
    """Transform the first axis, and make it the last."""
    matrix, rows, before, after = sweep
    side = len(matrix)
    rest = len(values) // side
    for start in range(rest):
        for j in range(side):
            store(line, j, load(values, start + j * rest))
        _fold(before, line, 0)
        for tile in range(len(rows)):
            s0 = s1 = s2 = s3 = s4 = s5 = zero(out)
            for row in range(rows[tile, 0], rows[tile, 1]):
                value, i = load(line, row), np.uint64(tile * TILE)
                s0 += matrix[row, i] * value
                s1 += matrix[row, i + np.uint64(1)] * value
                s2 += matrix[row, i + np.uint64(2)] * value
                s3 += matrix[row, i + np.uint64(3)] * value
                s4 += matrix[row, i + np.uint64(4)] * value
                s5 += matrix[row, i + np.uint64(5)] * value
            sums = s0, s1, s2, s3, s4, s5
            for k in range(TILE):
                if tile * TILE + k < side:
                    store(out, start * side + tile * TILE + k, sums[k])
        _fold(after, out, start * side)


@subroutine
def _transform(sweep: Sweep, values: Array, spare: Array, line: Array) -> tuple[Array, Array]:
    done = 1
    while done < len(values):
        _transform_first_axis(sweep, values, spare, line)
        values, spare = spare, values
        done *= len(sweep.matrix)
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

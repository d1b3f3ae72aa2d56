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
from opbench_generators.solvers.batched.lanes import (
    Row,
    borrowing,
    like,
    load,
    ratio,
    sqrt,
    store,
    zero,
)
from opbench_generators.solvers.batched.operator import Operator
from opbench_generators.solvers.batched.padding import Padded
from opbench_generators.solvers.batched.unrolled import unrolled

TILE = 8  # outputs that a transform keeps in registers


class Sweep(NamedTuple):
    """A transform along one axis, to or from the eigenvectors."""

    matrix: Array  # (tiles, side, TILE): the columns of each tile, applied from the right
    tiles: Array  # (tiles, 3): the first output of each, and the range of the rows that add to it
    before: Array  # (pairs, 2): nodes that become their sum and difference, before the matrix
    after: Array


class Diagonalisation(NamedTuple):
    to_modes: Sweep
    to_nodes: Sweep
    eigenvalues: Array  # of the Laplacian, (nodes,)
    weights: Array  # of the nodes
    dim: int
    scaling: Array
    inverse: Array  # of each sample's eigenvalues
    residual: Array
    result: Array
    spare: Array
    line: Array


def _sweep(matrix: Array, evens: int, before: Array, after: Array) -> Sweep:
    """The matrix has one block for the first `evens` places, and one for the others."""
    blocks = (0, evens), (evens, len(matrix))
    tiles = [(first, *block) for block in blocks for first in range(*block, TILE)]
    padded = np.pad(matrix, [(0, 0), (0, TILE)])
    columns = np.array([padded[:, first : first + TILE] for first, _, _ in tiles], np.float32)
    return Sweep(columns, np.array(tiles, np.uint64), before, after)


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
    evens, none = int((nodes <= mirror).sum()), pairs[:0]
    return values, _sweep(vectors, evens, pairs, none), _sweep(vectors.T, evens, none, pairs)


def diagonalisation(padded: Padded) -> Diagonalisation:
    values, to_modes, to_nodes = _eigenbasis(padded.line, padded.side)
    eigenvalues = reduce(np.add.outer, [values] * padded.dim).ravel()
    # A line's last tile spills into the next line, or into the room at the end.
    arrays = lanes.empty(6, padded.nodes + TILE, dtype=np.float32)
    return Diagonalisation(to_modes, to_nodes, eigenvalues, padded.weights, padded.dim, *arrays)


@borrowing
def _fold(pairs: Array, values: Array, first: int) -> None:
    for k in range(len(pairs)):
        near, far = first + pairs[k, 0], first + pairs[k, 1]
        a, b = load(values, near), load(values, far)
        store(values, near, a + b)
        store(values, far, a - b)


@borrowing
def _transform_first_axis(sweep: Sweep, values: Array, out: Array, line: Array) -> None:
    """Transform the first axis, and make it the last."""
    matrix, tiles, before, after = sweep
    side = matrix.shape[1]
    rest = (len(values) - TILE) // side
    for start in range(rest):
        for j in range(side):
            store(line, j, load(values, start + j * rest))
        _fold(before, line, 0)
        for tile in range(len(tiles)):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = zero(out)
            for row in range(tiles[tile, 1], tiles[tile, 2]):
                value = load(line, row)
                s0 += matrix[tile, row, 0] * value
                s1 += matrix[tile, row, 1] * value
                s2 += matrix[tile, row, 2] * value
                s3 += matrix[tile, row, 3] * value
                s4 += matrix[tile, row, 4] * value
                s5 += matrix[tile, row, 5] * value
                s6 += matrix[tile, row, 6] * value
                s7 += matrix[tile, row, 7] * value
            _put(out, start * side + np.int64(tiles[tile, 0]), (s0, s1, s2, s3, s4, s5, s6, s7))
        _fold(after, out, start * side)


@unrolled
def _put(out: Array, first: int, rows: list[Row]) -> None:
    for k, row in enumerate(rows):
        out[first + k] = row


def prepare(preconditioner: Diagonalisation, operator: Operator) -> None:
    weights, scaling, inverse = (
        preconditioner.weights,
        preconditioner.scaling,
        preconditioner.inverse,
    )
    shift = zero(operator.reaction)
    for node in range(len(weights)):
        resistance = weights[node] / load(operator.diffusion, node)
        store(scaling, node, sqrt(like(scaling, resistance)))
        if operator.reacts:
            shift += resistance * load(operator.reaction, node)
    for mode in range(len(weights)):
        store(inverse, mode, ratio(1, like(inverse, preconditioner.eigenvalues[mode] + shift)))


def precondition(preconditioner: Diagonalisation) -> None:
    to_modes, to_nodes, _, weights, dim, scaling, inverse, residual, values, spare, line = (
        preconditioner
    )
    for node in range(len(weights)):
        store(values, node, load(scaling, node) * load(residual, node))
    for sweep, factors in ((to_modes, inverse), (to_nodes, scaling)):
        for _ in range(dim):
            _transform_first_axis(sweep, values, spare, line)
            values, spare = spare, values
        for node in range(len(weights)):
            store(values, node, load(factors, node) * load(values, node))

"""The preconditioner for smooth coefficients: fast diagonalisation, in single precision.

The constant-coefficient operator is a sum of Kronecker products, so the eigenvectors of one line
diagonalise it. Scaling by diffusion^(-1/2) on both sides removes most of a sample's variation.
Each eigenvector is even or odd about the line's middle, so folding the line halves the work.
"""

import itertools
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
from opbench_generators.solvers.batched.unrolled import fetch, unrolled

TILE = 6  # outputs of each of two lines, that a transform keeps in registers
ENTRIES = (np.float32(0),) * TILE


class Sweep(NamedTuple):
    """A transform along one axis, to or from the eigenvectors."""

    matrix: Array  # (tiles, side, TILE): the columns of each tile, applied from the right
    rows: Array  # (tiles, 2): the range of the rows that are not zero in each tile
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
    lines: Array


def _sweep(matrix: Array, before: Array, after: Array) -> Sweep:
    padded = np.pad(matrix, [(0, 0), (0, -len(matrix) % TILE)])
    tiles = np.ascontiguousarray(padded.reshape(len(matrix), -1, TILE).swapaxes(0, 1), np.float32)
    used = tiles.any(2)
    rows = np.column_stack([used.argmax(1), len(matrix) - used[:, ::-1].argmax(1)])
    return Sweep(tiles, rows, before, after)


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
    # A line's last tile spills into the next line, or into the room at the end.
    arrays = [*lanes.empty(5, padded.nodes + TILE, dtype=np.float32)]
    arrays.append(lanes.empty(2 * padded.side, dtype=np.float32))
    return Diagonalisation(to_modes, to_nodes, eigenvalues, padded.weights, padded.dim, *arrays)


@borrowing
def _fold(pairs: Array, values: Array, first: int) -> None:
    for k in range(len(pairs)):
        near, far = first + pairs[k, 0], first + pairs[k, 1]
        a, b = load(values, near), load(values, far)
        store(values, near, a + b)
        store(values, far, a - b)


@unrolled
def _plus(sums: list[Row], entries: list[float], values: list[Row]) -> list[Row]:
    """The lines take turns among the sums, so that one entry at a time needs a register."""
    products = itertools.product(entries, values)
    return [total + entry * value for total, (entry, value) in zip(sums, products, strict=True)]


@unrolled
def _put(out: Array, firsts: list[int], sums: list[Row]) -> None:
    """One line after the other, since a tile may be longer than a line."""
    for line, first in enumerate(firsts):
        for k, total in enumerate(sums[line :: len(firsts)]):
            out[first + k] = total


@borrowing
def _transform_first_axis(sweep: Sweep, values: Array, out: Array, lines: Array) -> None:
    """Transform the first axis, and make it the last."""
    matrix, rows, before, after = sweep
    side, none = matrix.shape[1], zero(out)
    rest = (len(values) - TILE) // side
    for one in range(0, rest, 2):
        other = min(one + 1, rest - 1)
        for j in range(side):
            store(lines, j, load(values, one + j * rest))
            store(lines, side + j, load(values, other + j * rest))
        _fold(before, lines, 0)
        _fold(before, lines, side)
        # The last tile goes first, so that what it spills is written over.
        for tile in range(len(rows) - 1, -1, -1):
            sums = none, none, none, none, none, none, none, none, none, none, none, none
            for row in range(rows[tile, 0], rows[tile, 1]):
                entries = fetch(ENTRIES, matrix, tile * side + row)
                sums = _plus(sums, entries, (load(lines, row), load(lines, side + row)))
            _put(out, (one * side + tile * TILE, other * side + tile * TILE), sums)
        for line in range(one, other + 1):
            _fold(after, out, line * side)


def prepare(preconditioner: Diagonalisation, operator: Operator) -> None:
    weights, scaling = preconditioner.weights, preconditioner.scaling
    eigenvalues, inverse = preconditioner.eigenvalues, preconditioner.inverse
    shift = zero(operator.reaction)
    for node in range(len(weights)):
        resistance = weights[node] / load(operator.diffusion, node)
        store(scaling, node, sqrt(like(scaling, resistance)))
        if operator.reacts:
            shift += resistance * load(operator.reaction, node)
    for mode in range(len(weights)):
        store(inverse, mode, ratio(1, like(inverse, eigenvalues[mode] + shift)))


def precondition(preconditioner: Diagonalisation) -> None:
    to_modes, to_nodes, _, weights, dim, scaling, inverse, residual, values, spare, lines = (
        preconditioner
    )
    for node in range(len(weights)):
        store(values, node, load(scaling, node) * load(residual, node))
    for sweep, factors in ((to_modes, inverse), (to_nodes, scaling)):
        for _ in range(dim):
            _transform_first_axis(sweep, values, spare, lines)
            values, spare = spare, values
        for node in range(len(weights)):
            store(values, node, load(factors, node) * load(values, node))

"""The finite element operator, applied to one cell's line of nodes at a time, without a matrix."""

from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from opbench.spaces.elements import Line
from opbench.values import Array
from opbench_generators.solvers.batched.lanes import Row, borrowing, kernel, load, store, zero
from opbench_generators.solvers.batched.unrolled import unrolled

Matrix = tuple[tuple[float, ...], ...]  # its size is part of its type, so loops over it unroll
Place = tuple[int, int, int]  # of a line: its first node, its stride, and the way to its last node


class Cells(NamedTuple):
    derivative: Matrix  # on one cell
    divergence: Matrix  # its transpose, times the cell's share of each node
    dim: int
    # Runs of lines, with the columns axis, first, stop, step, stride, span and reach. They are in
    # the order of one pass through memory, in which no run goes as far as the node `reach`.
    runs: Array


class Operator(NamedTuple):
    """-div(diffusion grad u) + reaction u. The coefficients carry the nodes' weights."""

    diffusion: Array  # (terms, nodes, LANES), in the order of `Coefficients.diffusion`
    reaction: Array
    reacts: bool  # or else the reaction is zero, and need not take up the cache
    cells: Cells
    scratch: Array | None  # (2, nodes, LANES), if the diffusion couples the axes


def _runs(side: int, degree: int, dim: int) -> Array:
    slice_size, runs = side ** (dim - 1), []
    for slab in range(0, side, degree):
        start, end = slab * slice_size, (slab + degree) * slice_size
        reach = min(end + slice_size, side**dim)
        for axis in range(dim):
            stride = side ** (dim - 1 - axis)
            inner, around = degree * stride, (degree - side) * stride
            if axis == 0:
                span = inner if slab + degree < side else around
                runs.append((axis, start, start + stride, 1, stride, span, reach))
            elif stride == 1:
                for row in range(start, end, side):
                    runs.append((axis, row, row + side - degree, degree, stride, inner, reach))
                runs.append((axis, start + side - degree, end, side, stride, around, reach))
            else:
                for first in range(start, end, inner):
                    span = inner if (first + inner) % slice_size else around
                    runs.append((axis, first, first + stride, 1, stride, span, reach))
    return np.array(runs)


def cells(line: Line, side: int, dim: int) -> Cells:
    """On a torus with `side` nodes along each axis."""
    share = np.array([0.5, *[1] * (line.degree - 1), 0.5])
    matrices = line.cell_derivative, line.cell_derivative.T * share
    derivative, divergence = (tuple(map(tuple, matrix.tolist())) for matrix in matrices)
    return Cells(derivative, divergence, dim, _runs(side, line.degree, dim))


def _nodes(matrix: Matrix, place: Place) -> list[int]:
    first, stride, span = place
    return [*(first + k * stride for k in range(len(matrix) - 1)), first + span]


def _times(matrix: Matrix, values: list[Row]) -> list[Row]:
    """For a matrix that changes sign when it is turned around, which halves the work."""
    size, half = len(values), len(values) // 2
    pairs = [(j, size - 1 - j) for j in range(half)]
    sums = [values[j] + values[far] for j, far in pairs]
    differences = [values[j] - values[far] for j, far in pairs]
    results = list(values)
    for i, row in enumerate(matrix[: size - half]):
        even = reduce(add, [(row[j] - row[far]) * 0.5 * differences[j] for j, far in pairs])
        results[i] = even
        if i < half:
            odd = reduce(add, [(row[j] + row[far]) * 0.5 * sums[j] for j, far in pairs])
            if size % 2:
                odd += row[half] * values[half]
            results[i], results[-1 - i] = even + odd, even - odd
    return results


def _slopes(matrix: Matrix, u: Array, nodes: list[int]) -> list[Row]:
    """Of differences, which keeps them accurate in single precision."""
    middle = u[nodes[len(nodes) // 2]]
    return _times(matrix, [u[node] - middle for node in nodes])


def _add(rows: list[Row], nodes: list[int], out: Array) -> None:
    for node, row in zip(nodes, rows, strict=True):
        out[node] += row


@unrolled
def _diffuse(cells: Cells, place: Place, conductance: Array, u: Array, out: Array) -> None:
    derivative, divergence, *_ = cells
    nodes = _nodes(derivative, place)
    slopes = zip(nodes, _slopes(derivative, u, nodes), strict=True)
    _add(_times(divergence, [slope * conductance[node] for node, slope in slopes]), nodes, out)


@unrolled
def _add_divergence(divergence: Matrix, place: Place, flux: Array, out: Array) -> None:
    nodes = _nodes(divergence, place)
    _add(_times(divergence, [flux[node] for node in nodes]), nodes, out)


@unrolled
def _add_slopes(divergence: Matrix, place: Place, u: Array, out: Array) -> None:
    """A node between two cells gets half of each one's."""
    nodes, transposed = _nodes(divergence, place), tuple(zip(*divergence, strict=True))
    _add(_slopes(transposed, u, nodes), nodes, out)


@unrolled
def _pair(derivative: Matrix, place: Place, scale: float, u: Array, z: Array, out: Array) -> None:
    nodes = _nodes(derivative, place)
    shares = [scale * 0.5, *[scale] * (len(nodes) - 2), scale * 0.5]
    terms = zip(shares, _slopes(derivative, u, nodes), _slopes(derivative, z, nodes), strict=True)
    _add([share * of_u * of_z for share, of_u, of_z in terms], nodes, out)


@borrowing
def _mean_slopes(cells: Cells, along: int, u: Array, out: Array) -> None:
    for node in range(len(u)):
        store(out, node, 0)
    for run in cells.runs:
        if run[0] == along:
            for first in range(run[1], run[2], run[3]):
                _add_slopes(cells.divergence, (first, run[4], run[5]), u, out)


@borrowing
def _couple_axes(operator: Operator, scratch: Array | None, u: Array, out: Array) -> None:
    """The tensor's other entries. Summed over a node's cells, they need only its mean slopes."""
    if scratch is None:
        return
    slope, flux, cells = scratch[0], scratch[1], operator.cells
    for k in range(cells.dim):
        _mean_slopes(cells, k, u, slope)
        for m in range(cells.dim):
            if m == k:
                continue
            coupling = operator.diffusion[cells.dim + k + m - 1]
            for node in range(len(u)):
                store(flux, node, load(coupling, node) * load(slope, node))
            for run in cells.runs:
                if run[0] == m:
                    for first in range(run[1], run[2], run[3]):
                        _add_divergence(cells.divergence, (first, run[4], run[5]), flux, out)


@borrowing
def apply(operator: Operator, u: Array, out: Array) -> None:
    diffusion, reaction, reacts, cells, scratch = operator
    begun = 0
    for run in cells.runs:
        axis, start, stop, step, stride, span, reach = run
        for node in range(begun, reach):
            store(out, node, load(reaction, node) * load(u, node) if reacts else zero(out))
        begun, conductance = reach, diffusion[min(axis, len(diffusion) - 1)]
        for first in range(start, stop, step):
            _diffuse(cells, (first, stride, span), conductance, u, out)
    _couple_axes(operator, scratch, u, out)


@kernel
def multiply(operator: Operator, u: Array, out: Array) -> None:
    """`apply`, for a caller in Python."""
    apply(operator, u, out)


@borrowing
def _pair_across_axes(
    cells: Cells, scratch: Array | None, scales: Array, u: Array, z: Array, out: Array
) -> None:
    if scratch is None:
        return
    of_u, of_z = scratch[0], scratch[1]
    for k in range(cells.dim):
        for m in range(cells.dim):
            if m != k:
                _mean_slopes(cells, k, u, of_u)
                _mean_slopes(cells, m, z, of_z)
                for node in range(len(u)):
                    product = scales[cells.dim + k + m - 1] * load(of_u, node) * load(of_z, node)
                    store(out, node, load(out, node) + product)


@kernel
def pair_slopes(operator: Operator, scales: Array, u: Array, z: Array, out: Array) -> None:
    """How z . apply(u) grows when each term of the diffusion grows by its scale, at each node."""
    cells = operator.cells
    for node in range(len(u)):
        store(out, node, 0)
    for run in cells.runs:
        axis, start, stop, step, stride, span, _ = run
        scale = scales[min(axis, len(scales) - 1)]
        for first in range(start, stop, step):
            _pair(cells.derivative, (first, stride, span), scale, u, z, out)
    _pair_across_axes(cells, operator.scratch, scales, u, z, out)

"""The finite element operator, applied one axis at a time without a matrix."""

from typing import NamedTuple

import numpy as np

from opbench.spaces.elements import Line
from opbench.values import Array
from opbench_generators.solvers.batched.lanes import LANES, kernel, load, store, subroutine, zero

Matrix = tuple[tuple[float, ...], ...]  # its size is part of its type, so loops over it unroll


class Operator(NamedTuple):
    """-div(diffusion grad u) + reaction u. The coefficients carry the nodes' weights."""

    diffusion: Array  # (terms, nodes, LANES), in the order of `Coefficients.diffusion`
    reaction: Array
    derivative: Matrix  # on one cell
    divergence: Matrix
    reacts: bool  # or else the reaction is zero, and need not take up the cache
    side: int
    dim: int
    scratch: Array  # (2, nodes, LANES), touched only if the diffusion couples the axes


def cell_matrices(line: Line) -> tuple[Matrix, Matrix]:
    """The derivative on one cell, and its transpose times the cell's share of each node."""
    share = np.array([0.5, *[1] * (line.degree - 1), 0.5])
    derivative, divergence = line.cell_derivative, line.cell_derivative.T * share
    return tuple(map(tuple, derivative.tolist())), tuple(map(tuple, divergence.tolist()))


@subroutine
def _add_along(operator: Operator, axis: int, transposed: bool, values: Array, out: Array) -> None:
    """Add the divergence's cell matrix, or its transpose, applied along one axis."""
    matrix, side = operator.divergence, operator.side
    stride, degree = side ** (operator.dim - 1 - axis), len(matrix) - 1
    for first in range(len(values)):
        cell = first // stride % side
        for i in range(0 if cell % degree else degree + 1):
            total = zero(out)
            for j in range(degree + 1):
                entry = matrix[j][i] if transposed else matrix[i][j]
                total += entry * load(values, first + ((cell + j) % side - cell) * stride)
            node = first + ((cell + i) % side - cell) * stride
            store(out, node, load(out, node) + total)


@subroutine
def _couple_axes(operator: Operator, u: Array, out: Array) -> None:
    """The tensor's other entries. Summed over a node's cells, they need only its mean slopes."""
    slope, flux, dim = operator.scratch[0], operator.scratch[1], operator.dim
    for k in range(dim):
        for node in range(len(u)):
            store(slope, node, 0)
        _add_along(operator, k, True, u, slope)
        for m in range(dim):
            if m != k:
                coupling = operator.diffusion[dim + k + m - 1]
                for node in range(len(u)):
                    store(flux, node, load(coupling, node) * load(slope, node))
                _add_along(operator, m, False, flux, out)


@subroutine
def apply(operator: Operator, u: Array, out: Array) -> None:
    diffusion, reaction, derivative, divergence, reacts, side, dim, _ = operator
    points = len(derivative)
    flux = np.empty((points, LANES))
    for node in range(len(u)):
        store(out, node, load(reaction, node) * load(u, node) if reacts else zero(out))
    if len(diffusion) > dim:
        _couple_axes(operator, u, out)
    for axis in range(dim):
        stride, conductance = side ** (dim - 1 - axis), diffusion[axis % len(diffusion)]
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
                        store(flux, q, slope * load(conductance, node))
                    for i in range(points):
                        total = zero(out)
                        for q in range(points):
                            total += divergence[i][q] * load(flux, q)
                        node = first + (i * stride if i < points - 1 else span)
                        store(out, node, load(out, node) + total)


@kernel
def multiply(operator: Operator, u: Array, out: Array) -> None:
    """`apply`, for a caller in Python."""
    apply(operator, u, out)


@subroutine
def _pair_across_axes(operator: Operator, scales: Array, u: Array, z: Array, out: Array) -> None:
    of_u, of_z, dim = operator.scratch[0], operator.scratch[1], operator.dim
    for k in range(dim):
        for m in range(dim):
            if m != k:
                for node in range(len(u)):
                    store(of_u, node, 0)
                    store(of_z, node, 0)
                _add_along(operator, k, True, u, of_u)
                _add_along(operator, m, True, z, of_z)
                for node in range(len(u)):
                    product = scales[dim + k + m - 1] * load(of_u, node) * load(of_z, node)
                    store(out, node, load(out, node) + product)


@kernel
def pair_slopes(operator: Operator, scales: Array, u: Array, z: Array, out: Array) -> None:
    """How z . apply(u) grows when each term of the diffusion grows by its scale, at each node."""
    derivative, side, dim = operator.derivative, operator.side, operator.dim
    points = len(derivative)
    for node in range(len(u)):
        store(out, node, 0)
    if len(scales) > dim:
        _pair_across_axes(operator, scales, u, z, out)
    for axis in range(dim):
        stride, scale = side ** (dim - 1 - axis), scales[axis % len(scales)]
        for slab in range(0, len(u), side * stride):
            for cell in range(0, side, points - 1):
                span = ((cell + points - 1) % side - cell) * stride
                for first in range(slab + cell * stride, slab + (cell + 1) * stride):
                    for q in range(points):
                        of_u = derivative[q][points - 1] * load(u, first + span)
                        of_z = derivative[q][points - 1] * load(z, first + span)
                        for j in range(points - 1):
                            of_u += derivative[q][j] * load(u, first + j * stride)
                            of_z += derivative[q][j] * load(z, first + j * stride)
                        node = first + (q * stride if q < points - 1 else span)
                        share = scale if 0 < q < points - 1 else scale / 2
                        store(out, node, load(out, node) + share * of_u * of_z)

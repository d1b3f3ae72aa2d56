"""Peer: rough Darcy flow and obstacles, by finite differences on opbench's own mesh.

Linear systems are solved in one of three ways, of which the fastest counts:

transform: conjugate gradients, preconditioned by the constant coefficient's fast transform
amg:       the same with PyAMG's classical multigrid, which is set up for each matrix
direct:    LAPACK's tridiagonal solver, on a line

An obstacle takes a primal-dual active set method, from the solution on the next coarser mesh.
"""

from functools import reduce

import numpy as np
import pyamg
from krylov import Script, conjugate_gradients
from scipy import fft, linalg, sparse

from opbench_generators.operators.finite_element import FiniteElementOperator


def _axes(values):
    return tuple(range(1, values.ndim))


def _product(edges, leak, u):
    """On a torus. edges[k] couples each node to the next along axis k."""
    total = leak * u
    for axis, edge in enumerate(edges, start=1):
        flux = np.roll(u, -1, axis)
        flux -= u
        flux *= edge
        total -= flux
        total += np.roll(flux, 1, axis)
    return total


def _diagonal(edges, leak, shape):
    edges = [np.broadcast_to(edge, shape) for edge in edges]
    return leak + sum(edge + np.roll(edge, 1, axis) for axis, edge in enumerate(edges, start=1))


def by_amg(edges, leak, free, b, tolerance):
    nodes = np.arange(b.size).reshape(b.shape)
    matrix = sparse.diags_array(_diagonal(edges, leak, b.shape).ravel())
    for axis, edge in enumerate(edges, start=1):
        places = nodes.ravel(), np.roll(nodes, -1, axis).ravel()
        ahead = sparse.csr_array((np.broadcast_to(edge, b.shape).ravel(), places))
        matrix = matrix - ahead - ahead.T
    kept, u = np.flatnonzero(np.broadcast_to(free, b.shape)), np.zeros(b.size, b.dtype)
    matrix = sparse.csr_matrix(matrix.tocsr()[kept][:, kept], dtype=b.dtype)
    matrix.indices, matrix.indptr = matrix.indices.astype("i4"), matrix.indptr.astype("i4")
    u[kept] = pyamg.ruge_stuben_solver(matrix).solve(b.ravel()[kept], tol=tolerance, accel="cg")
    return u.reshape(b.shape)


def _on_torus_by_transform(edges, leak, free, b, tolerance):
    side, dim, axes = b.shape[1], b.ndim - 1, _axes(b)
    along = 4 * np.sin(np.pi * np.arange(side) / side) ** 2 * np.mean(edges[0])
    # The held nodes act as a leak.
    symbol = reduce(np.add.outer, [along] * dim)[..., : side // 2 + 1] + leak + along[1] / 2
    inverse = (1 / symbol).astype(b.dtype)

    def precondition(r):
        return free * fft.irfftn(inverse * fft.rfftn(r, axes=axes), b.shape[1:], axes)

    def apply(z, _):
        return free * _product(edges, leak, z)

    return conjugate_gradients(apply, precondition, free * b, tolerance)


def _on_circle_directly(edges, leak, free, b, _):
    """All the samples are one tridiagonal system. The edge that closes a circle has rank one."""
    coupling = -edges[0] * free * np.roll(free, -1, 1)
    closing, loads = coupling[:, -1:].copy(), np.zeros((2, *b.shape), b.dtype)
    diagonal, coupling[:, -1] = _diagonal(edges, leak, b.shape), 0
    diagonal[:, [0, -1]] -= closing
    loads[0], loads[1, :, 0], loads[1, :, -1] = free * b, 1, 1
    (ptsv,) = linalg.get_lapack_funcs(["ptsv"], [b])
    solved = ptsv(diagonal.ravel(), coupling.ravel()[:-1], loads.reshape(2, -1).T)[2]
    u, w = solved.T.reshape(loads.shape)
    ends_of_u, ends_of_w = (closing * (each[:, :1] + each[:, -1:]) for each in (u, w))
    return u - w * ends_of_u / (1 + ends_of_w)


WAYS = {"transform": _on_torus_by_transform, "amg": by_amg, "direct": _on_circle_directly}


def _script(resolved, solve):
    ours = FiniteElementOperator(resolved)
    return Script(
        lambda x: [ours.at_nodes(x).astype("f4")],
        solve,
        lambda u: ours.discretisation.encode(resolved.y.space, u),
    )


def darcy(resolved, way, tolerance):
    """Between walls, with a source of one. The first row and column are the walls of a torus."""
    cells = resolved.mesh.cells
    along = 4 * np.sin(np.pi * np.arange(1, cells) / (2 * cells)) ** 2
    inverse = (1 / np.add.outer(along, along)).astype("f4")
    free = np.pad(np.ones_like(inverse), [(1, 0), (1, 0)])

    def precondition(r):
        z, waves = np.zeros_like(r), fft.dstn(r[:, 1:, 1:], 1, axes=(1, 2))
        z[:, 1:, 1:] = fft.idstn(inverse * waves, 1, axes=(1, 2), overwrite_x=True)
        return z

    def solve(a):
        here = a[:, :-1, :-1]
        edges = (here + a[:, 1:, :-1]) / 2, (here + a[:, :-1, 1:]) / 2
        b = np.full_like(here, 1 / cells**2)
        if way == "amg":
            u = by_amg(edges, 0, free, b, tolerance)
        else:
            u = conjugate_gradients(lambda z, _: _product(edges, 0, z), precondition, b, tolerance)
        return np.pad(u, [(0, 0), (0, 1), (0, 1)])

    return _script(resolved, solve)


def _refined(u):
    for axis in _axes(u):
        shape = [*u.shape[:axis], 2 * u.shape[axis], *u.shape[axis + 1 :]]
        u = np.stack([u, (u + np.roll(u, -1, axis)) / 2], axis + 1).reshape(shape)
    return u


def _conductances(problem, u):
    """Of the edges, with the law frozen at u. A node has a gradient in each of its four cells."""
    side = u.shape[1]
    if not problem["nonlinearity"]:
        return [np.float32(problem["diffusion"] * side**2)] * (u.ndim - 1)
    ahead = [np.square(side * (np.roll(u, -1, axis) - u)) for axis in (1, 2)]
    edges = []
    for axis, own, across in zip((1, 2), ahead, ahead[::-1], strict=True):
        sides = across, np.roll(across, 1, 3 - axis)
        corners = [*sides, *(np.roll(each, -1, axis) for each in sides)]
        mean = sum(1 / (1 + own + corner) for corner in corners) / 4
        edges.append(side**2 * (problem["diffusion"] + problem["nonlinearity"] * mean))
    return edges


def obstacle(resolved, way, tolerance, inner, sweeps):
    problem = resolved.problem
    leak, source = problem["reaction"], float(problem["source"])

    def solve(bound):
        u = bound
        if bound.shape[1] > 8:
            u = np.maximum(bound, _refined(solve(bound[:, *[slice(None, None, 2)] * resolved.dim])))
        for _ in range(200):
            edges = _conductances(problem, u)
            damping = 0.8 / _diagonal(edges, leak, u.shape)
            for _ in range(sweeps):  # of projected Jacobi, which moves the free boundary
                u = np.maximum(bound, u + damping * (source - _product(edges, leak, u)))
            defect = source - _product(edges, leak, u)
            free = ((u > bound) | (defect > 0)).astype(u.dtype)
            step = WAYS[way](edges, leak, free, defect, inner)
            u = np.maximum(bound, u + step)
            if np.linalg.norm(step) <= tolerance * np.linalg.norm(u):
                return u
        raise RuntimeError("The active set did not settle")

    return _script(resolved, solve)

import numpy as np
import pytest
from numba import njit

from opbench_generators.solvers.batched import lanes
from opbench_generators.solvers.batched.graph import Graph, empty_graph
from opbench_generators.solvers.batched.grids import grids
from opbench_generators.solvers.batched.multigrid import coarsen, truncate, v_cycle


@njit
def cycle(tables, whole, free, graph, r, z):
    truncate(tables, whole, free, graph)
    coarsen(tables, graph)
    v_cycle(tables, graph, r, z)


def product(edges, leak, u):
    fluxes = [edge * (u - np.roll(u, -1, axis)) for axis, edge in enumerate(edges)]
    return leak * u + sum(flux - np.roll(flux, 1, axis) for axis, flux in enumerate(fluxes))


@pytest.mark.parametrize("side", [2, 3, 4, 7, 10, 33, 46])
def test_a_cycle_is_a_symmetric_contraction_on_any_grid_with_any_nodes_held(side):
    """An odd side breaks the colours, and a long one is swept in several parts."""
    random, shape, tables = np.random.default_rng(side), (side, side), grids(side, 2)
    edges, leak = random.uniform(1, 3, (2, *shape)), np.full(shape, 1 / side**2)
    free, total = random.random(shape) > 0.05, int(tables.starts[-1])
    packed_edges, packed_leak, packed_free = (
        lanes.pack(each.reshape(1, -1), "f4")
        for each in (np.moveaxis(edges, 0, -1), leak, free * 1.0)
    )
    whole = Graph(packed_edges.reshape(side**2, 2, -1), packed_leak, packed_leak)

    def preconditioned(values):
        r = lanes.pack(np.pad(values.ravel(), (0, total - side**2))[None], "f4")
        z = np.full_like(r, np.nan)  # so that reading a node before it is set shows
        cycle(tables, whole, packed_free, empty_graph(total, 2, "f4"), r, z)
        return z[: side**2, 0].reshape(shape).astype(float)

    a, b = random.normal(size=(2, *shape))
    of_a, of_b = preconditioned(a), preconditioned(b)
    assert not of_a[~free].any()
    assert abs(np.vdot(of_a, b) - np.vdot(a, of_b)) < 1e-5 * np.vdot(a, of_a)
    error = a * free
    for _ in range(5):
        error -= preconditioned(product(edges, leak, error))
    energies = [np.vdot(each, product(edges, leak, each)) for each in (error, a * free)]
    assert energies[0] < 1e-4 * energies[1]

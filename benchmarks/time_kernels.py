"""The kernels beside the machine's limits, in nanoseconds for one node of one sample.

Flops and bytes are counted from the source, for the default recipes. Bytes are those of each pass
over the arrays, with a stencil's neighbours taken to be in cache. A kernel's limit is the longer of
its flops at the measured peak, and its bytes at the bandwidth measured for its working set.
"""

import json
import timeit

import numpy as np
from numba import njit

from opbench.access.describe import describe
from opbench_generators.operators.finite_element import FiniteElementOperator
from opbench_generators.solvers.batched import lanes, preconditioners
from opbench_generators.solvers.batched.active_set import Contact, iterate
from opbench_generators.solvers.batched.lanes import LANES, load, store
from opbench_generators.solvers.batched.multigrid import v_cycle
from opbench_generators.solvers.batched.operator import multiply

CHAINS = 10  # independent sums, enough to hide the latency of a multiply-add


@njit
def multiply_add(rows, count):
    a, b, c, d, e = load(rows, 0), load(rows, 1), load(rows, 2), load(rows, 3), load(rows, 4)
    f, g, h, i, j = load(rows, 5), load(rows, 6), load(rows, 7), load(rows, 8), load(rows, 9)
    x = load(rows, 10)
    for _ in range(count):
        a, b, c, d, e = a * x + x, b * x + x, c * x + x, d * x + x, e * x + x
        f, g, h, i, j = f * x + x, g * x + x, h * x + x, i * x + x, j * x + x
    store(rows, 0, a + b + c + d + e + f + g + h + i + j)


@njit
def add_to(total, values):
    for row in range(len(total)):
        store(total, row, load(total, row) + load(values, row))


def seconds(call):
    call()
    count = max(1, int(0.05 / timeit.timeit(call, number=1)))
    return min(timeit.repeat(call, number=count, repeat=5)) / count


def peak(dtype):
    """Rows in float64 would not fit in the registers, and have half the rate."""
    rows = lanes.pack(np.full((1, CHAINS + 1), 0.5), "f4")
    single = 2 * CHAINS * LANES * 10**5 / seconds(lambda: multiply_add(rows, 10**5))
    return single * 4 / np.dtype(dtype).itemsize


def bandwidth(working_set):
    total, values = (lanes.pack(np.zeros((1, working_set // (8 * LANES))), "f4") for _ in range(2))
    return 3 * total.nbytes / seconds(lambda: add_to(total, values))


def warmed(recipe):
    operator = FiniteElementOperator(describe(recipe).origin.resolved)
    x = operator.resolved.draw(0, "train", np.arange(LANES))
    return operator, operator.at_nodes(x), operator.solve(x)


def darcy():
    solver = warmed("darcy")[0].solver
    mesh, (p, q, *_), points = solver.padded, solver.work, solver.padded.line.degree + 1
    operator = solver.operator(solver.weighted)
    inverted = njit(lambda chosen: preconditioners.precondition(chosen))
    # Two small matrices, each folded in half, and a product, in each cell of each line.
    flops = 2 * (2 * points**2 + 5 * points) / (points - 1)
    yield "Darcy: the operator", lambda: multiply(operator, p, q), mesh.nodes, "f8", flops, 24, 24
    # Four transforms, each a fold and two dense halves, and three scalings.
    call, flops = lambda: inverted(solver.preconditioner), 4 * (mesh.side + 1) + 3
    yield "Darcy: fast diagonalisation", call, mesh.nodes, "f4", flops, 68, 20


def obstacle():
    operator, bounds, solutions = warmed("obstacle")
    level, nodes = operator.solver.iteration.level, operator.discretisation.nodes
    bound, u = (lanes.pack(a.reshape(LANES, -1), "f4") for a in (bounds, solutions))
    r, z = lanes.pack(np.ones((1, len(level.work[0]))), "f4"), level.work[2]
    cycle = njit(lambda grids, graph, r, z: v_cycle(grids, graph, r, z))
    contact = Contact(level.grids, level.graph, level.load, bound, u, level.truncated, level.work)
    # Two sweeps of 9 flops and half a residual on the finest grid, and four sweeps on the others.
    call = lambda: cycle(level.grids, level.truncated, r, z)  # noqa: E731
    yield "obstacle: a multigrid cycle", call, nodes, "f4", 40, 85, 27
    # Two projected sweeps, truncating, coarsening, two cycles within CG, and the line search.
    call = lambda: iterate(contact, 1, 0.0, *np.ones((2, LANES), "f4"))  # noqa: E731
    yield "obstacle: a whole Newton step", call, nodes, "f4", 225, 440, 64


if __name__ == "__main__":
    kernels = {}
    for name, call, nodes, dtype, flops, moved, held in (*darcy(), *obstacle()):
        rates = {"peak": peak(dtype), "bandwidth": bandwidth(held * nodes * LANES)}
        ns = 1e9 * seconds(call) / (nodes * LANES)
        kernels[name] = {"flops": flops, "bytes": moved, "ns": ns} | rates
    print(json.dumps(kernels))

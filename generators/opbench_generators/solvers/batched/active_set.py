"""One step of truncated Newton multigrid for  min (A u / 2 - b) . u  over  u >= bound.

Projected Gauss-Seidel moves the free boundary. Multigrid conjugate gradients then solve on the
nodes that are free. The correction is projected, and damped so that the energy falls.
"""

from opbench.values import Array
from opbench_generators.solvers.batched.graph import Graph, diagonal, product
from opbench_generators.solvers.batched.grids import Grids, nodes_of
from opbench_generators.solvers.batched.lanes import (
    Row,
    any_positive,
    borrowing,
    dot,
    if_greater,
    kernel,
    load,
    maximum,
    ratio,
    store,
    zero,
)
from opbench_generators.solvers.batched.multigrid import coarsen, truncate, v_cycle
from opbench_generators.solvers.batched.unrolled import fetch

SWEEPS = 2
CG_STEPS = 2
KEPT = 6  # the last of the work arrays


@borrowing
def _project_and_relax(grids: Grids, graph: Graph, b: Array, bound: Array, u: Array) -> Row:
    """One sweep. Returns the largest squared change, which is the complementarity residual."""
    largest = zero(u)
    for number in range(grids.first_run[1]):
        run = fetch(grids.blank, grids.sweeps, number)
        for node in nodes_of(run):
            here, defect = load(u, node), load(b, node) - product(run, graph, u, node)
            relaxed = maximum(here + defect / diagonal(run, graph, node), load(bound, node))
            store(u, node, relaxed)
            largest = maximum(largest, (relaxed - here) * (relaxed - here))
    return largest


@borrowing
def _multiply(grids: Grids, graph: Graph, p: Array, q: Array) -> Row:
    """q = A p. Returns p . q."""
    curvature = zero(p)
    for number in range(grids.first_run[1]):
        run = fetch(grids.blank, grids.sweeps, number)
        for node in nodes_of(run):
            image = product(run, graph, p, node)
            curvature += image * load(p, node)
            store(q, node, image)
    return curvature


@borrowing
def _correct(grids: Grids, graph: Graph, work: Array) -> None:
    """Steps of conjugate gradients on work[0], for the residual in work[1]."""
    nodes = grids.starts[1]
    correction, r, z, p, q = work[0], work[1], work[2], work[3], work[4]
    rho = zero(r)
    for iteration in range(CG_STEPS):
        v_cycle(grids, graph, r, z)
        previous, rho = rho, dot(r[:nodes], z)
        keep = ratio(rho, previous)
        for node in range(nodes):
            store(p, node, load(z, node) + keep * load(p, node) if iteration else load(z, node))
        step = ratio(rho, _multiply(grids, graph, p, q))
        for node in range(nodes):
            total = load(correction, node) if iteration else zero(r)
            store(correction, node, total + step * load(p, node))
            store(r, node, load(r, node) - step * load(q, node))


@borrowing
def newton_step(
    grids: Grids, graph: Graph, b: Array, bound: Array, u: Array, truncated: Graph, work: Array
) -> Row:
    """Improve u in place.

    Returns the square of each lane's relative error before the step: the correction's norm or the
    largest residual at a node, whichever is larger.
    """
    largest = zero(u)
    for _ in range(SWEEPS):
        largest = maximum(largest, _project_and_relax(grids, graph, b, bound, u))

    correction, r, free, residual = work[0], work[1], work[2], work[5]
    for number in range(grids.first_run[1]):
        run = fetch(grids.blank, grids.sweeps, number)
        for node in nodes_of(run):
            defect = load(b, node) - product(run, graph, u, node)
            is_free = if_greater(load(u, node), load(bound, node), 1, if_greater(defect, 0, 1, 0))
            store(free, node, is_free)
            store(r, node, is_free * defect)
            store(residual, node, defect)
    truncate(grids, graph, free, truncated)
    coarsen(grids, truncated)
    _correct(grids, truncated, work)

    size = norm = slope = zero(u)
    for node in range(len(u)):
        change = load(correction, node)
        size += change * change
        # A trace of the bound gives a scale to a solution that is zero.
        norm += load(u, node) * load(u, node) + 1e-8 * load(bound, node) * load(bound, node)
        change = maximum(change, load(bound, node) - load(u, node))
        slope += change * load(residual, node)
        store(correction, node, change)
    curvature = _multiply(grids, graph, correction, residual)
    step = maximum(ratio(slope, curvature), zero(u))
    step = if_greater(step, 1, 1, step)
    for node in range(len(u)):
        store(u, node, maximum(load(u, node) + step * load(correction, node), load(bound, node)))
    size = maximum(size, largest * len(u))
    return if_greater(size, 0, size / norm, size)


@kernel
def iterate(
    grids: Grids,
    graph: Graph,
    b: Array,
    bound: Array,
    u: Array,
    truncated: Graph,
    work: Array,
    steps: int,
    goal: float,
    excess: Array,
) -> bool:
    """Take up to so many steps, and say whether every lane has ended.

    `excess` has each lane's squared error less the goal. A lane ends when that is no longer
    positive, and then work[KEPT] keeps its solution, whatever the others need.
    """
    kept = work[KEPT]
    for _ in range(steps):
        before, error = load(excess, 0), newton_step(grids, graph, b, bound, u, truncated, work)
        for node in range(len(u)):
            store(kept, node, if_greater(before, 0, load(u, node), load(kept, node)))
        store(excess, 0, if_greater(before, 0, error - goal, before))
        if not any_positive(excess):
            return True
    return False

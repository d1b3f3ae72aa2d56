"""One step of truncated Newton multigrid for  min (A u / 2 - b) . u  over  u >= bound.

Projected Gauss-Seidel moves the free boundary. Multigrid conjugate gradients then solve on the
nodes that are free. The correction is projected, and damped so that the energy falls.
"""

from typing import NamedTuple

from opbench.values import Array
from opbench_generators.solvers.batched.graph import Graph, diagonal, energy, product
from opbench_generators.solvers.batched.grids import Grids, nodes_of
from opbench_generators.solvers.batched.lanes import (
    Row,
    any_positive,
    borrowing,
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
# A step is taken to leave ten times the share of the error that the last one left, and at least a
# quarter. Both numbers are squared here, as the errors are.
CAUTION, LEAST_LEFT = 100, 1 / 16

# Two residuals, and the cycle's answer to each. All have room for the coarse grids.
Work = tuple[Array, Array, Array, Array]


class Contact(NamedTuple):
    """The problem on one mesh, its current solution, and room to work."""

    grids: Grids
    graph: Graph
    b: Array
    bound: Array
    u: Array
    truncated: Graph
    work: Work


@borrowing
def _project_and_relax(
    grids: Grids, graph: Graph, b: Array, bound: Array, u: Array, is_active: Row
) -> Row:
    """One sweep. Returns the largest squared change, which is the complementarity residual."""
    largest = zero(u)
    for number in range(grids.first_run[1]):
        run = fetch(grids.blank, grids.sweeps, number)
        for node in nodes_of(run):
            here, defect = load(u, node), load(b, node) - product(run, graph, u, node)
            moved = here + is_active * defect / diagonal(run, graph, node)
            relaxed = maximum(moved, load(bound, node))
            store(u, node, relaxed)
            largest = maximum(largest, (relaxed - here) * (relaxed - here))
    return largest


@borrowing
def _slope_and_curvature(grids: Grids, graph: Graph, r: Array, p: Array) -> tuple[Row, Row]:
    """r . p and p . A p, which describe the energy along p."""
    slope = curvature = zero(p)
    for number in range(grids.first_run[1]):
        run = fetch(grids.blank, grids.sweeps, number)
        for node in nodes_of(run):
            slope += load(r, node) * load(p, node)
            curvature += energy(run, graph, p, node)
    return slope, curvature


@borrowing
def _two_steps(grids: Grids, graph: Graph, work: Work) -> tuple[Row, Row]:
    """Of conjugate gradients, as the weights of the cycle's two answers."""
    r, z, next_r, next_z = work
    v_cycle(grids, graph, r, z)
    rho = curvature = zero(r)
    for number in range(grids.first_run[1]):
        run = fetch(grids.blank, grids.sweeps, number)
        for node in nodes_of(run):
            image = product(run, graph, z, node)
            rho += load(r, node) * load(z, node)
            curvature += image * load(z, node)
            store(next_r, node, image)
    step = ratio(rho, curvature)
    for node in range(grids.starts[1]):
        store(next_r, node, load(r, node) - step * load(next_r, node))

    v_cycle(grids, graph, next_r, next_z)
    next_rho, next_curvature = _slope_and_curvature(grids, graph, next_r, next_z)
    keep = ratio(next_rho, rho)
    next_step = ratio(next_rho, next_curvature - keep * keep * curvature)
    return step + keep * next_step, next_step


@borrowing
def _newton_step(contact: Contact, is_active: Row) -> Row:
    """Improve u in place, in the lanes where `is_active` is one and not zero.

    Returns the square of each lane's relative error before the step: the correction's norm or the
    largest residual at a node, whichever is larger.
    """
    grids, graph, b, bound, u, truncated, work = contact
    largest = zero(u)
    for _ in range(SWEEPS):
        largest = maximum(largest, _project_and_relax(grids, graph, b, bound, u, is_active))

    r, z, _, next_z = work
    free = correction = z
    for number in range(grids.first_run[1]):
        run = fetch(grids.blank, grids.sweeps, number)
        for node in nodes_of(run):
            defect = load(b, node) - product(run, graph, u, node)
            is_free = if_greater(load(u, node), load(bound, node), 1, if_greater(defect, 0, 1, 0))
            store(free, node, is_free)
            store(r, node, is_free * defect)
    truncate(grids, graph, free, truncated)
    coarsen(grids, truncated)
    weight, next_weight = _two_steps(grids, truncated, work)

    size = norm = zero(u)
    for node in range(len(u)):
        change = weight * load(z, node) + next_weight * load(next_z, node)
        size += change * change
        # A trace of the bound gives a scale to a solution that is zero.
        norm += load(u, node) * load(u, node) + 1e-8 * load(bound, node) * load(bound, node)
        store(correction, node, maximum(change, load(bound, node) - load(u, node)))
    slope, curvature = _slope_and_curvature(grids, truncated, r, correction)
    step = maximum(ratio(slope, curvature), zero(u))
    step = is_active * if_greater(step, 1, 1, step)
    for node in range(len(u)):
        store(u, node, maximum(load(u, node) + step * load(correction, node), load(bound, node)))
    size = maximum(size, largest * len(u))
    return if_greater(size, 0, size / norm, size)


@kernel
def iterate(contact: Contact, steps: int, goal: float, errors: Array, excess: Array) -> bool:
    """Take up to so many steps, and say whether every lane has ended.

    `errors` has each lane's squared error before its last step, and `excess` what that step left of
    it, less the goal. A lane ends when that is no longer positive, whatever the others need.
    """
    for _ in range(steps):
        before = load(excess, 0)
        is_active = if_greater(before, 0, 1, 0)
        error = _newton_step(contact, is_active)
        share = CAUTION * error / load(errors, 0)
        share = if_greater(1, share, maximum(share, zero(errors) + LEAST_LEFT), 1)
        store(errors, 0, error)
        store(excess, 0, if_greater(before, 0, share * error - goal, before))
        if not any_positive(excess):
            return True
    return False

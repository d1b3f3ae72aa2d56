"""The outer iteration for a law k(|grad u|^2): freeze k at the current u, and take a step."""

from collections.abc import Callable

import numpy as np

from opbench.values import Array
from opbench_generators.solvers.batched.grids import Grids, dim_of, neighbours, nodes_of
from opbench_generators.solvers.batched.lanes import kernel, load, store, zero
from opbench_generators.solvers.batched.unrolled import fetch


def contraction(law: Callable[[Array], Array]) -> tuple[float, float]:
    """The damping of k's updates, and the share of the error that a step is sure to remove.

    Both follow from the range of (k + 2 t k') / k, the true stiffness over the frozen one.
    """
    t = np.geomspace(1e-8, 1e8, 2000)
    stiffness = 1 + 2 * np.gradient(np.log(law(t)), np.log(t))
    damping = min(1, 2 / (stiffness.min() + stiffness.max()))
    return damping, damping * stiffness.min()


@kernel
def squared_gradients(grids: Grids, u: Array, cells: int, out: Array) -> None:
    """|grad u|^2 at each node, in each of its cells. Bit k of the cell says ahead on axis k."""
    dim = dim_of(grids.blank)
    for number in range(grids.first_run[1]):
        run = fetch(grids.blank, grids.sweeps, number)
        for node in nodes_of(run):
            for cell in range(1 << dim):
                total = zero(u)
                for axis in range(dim):
                    ahead, behind = neighbours(run, node, axis)
                    slope = (load(u, ahead if cell >> axis & 1 else behind) - load(u, node)) * cells
                    total += slope * slope
                store(out, (node << dim) + cell, total)


@kernel
def update_edges(
    grids: Grids, k: Array, scale: Array, fixed: Array, damping: float, edge: Array
) -> None:
    """Move each edge towards its fixed part plus `scale` times the mean of k at its two ends."""
    dim = dim_of(grids.blank)
    for number in range(grids.first_run[1]):
        run = fetch(grids.blank, grids.sweeps, number)
        for node in nodes_of(run):
            for axis in range(dim):
                ahead, _ = neighbours(run, node, axis)
                total = zero(edge)
                for cell in range(1 << dim):
                    end = node if cell >> axis & 1 else ahead
                    total += load(k, (end << dim) + cell)
                slot = node * dim + axis
                target = load(fixed, slot) + total * (scale[axis] / (1 << dim))
                store(edge, slot, load(edge, slot) + damping * (target - load(edge, slot)))

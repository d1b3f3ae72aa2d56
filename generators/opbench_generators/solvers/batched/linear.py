"""Linear problems, by preconditioned conjugate gradients."""

from functools import reduce

import numpy as np

from opbench.values import Array
from opbench_generators.solvers.base import Discretisation
from opbench_generators.solvers.batched import lanes
from opbench_generators.solvers.batched.cell_tensor import coefficients
from opbench_generators.solvers.batched.diagonalisation import (
    Diagonalisation,
    eigenbasis,
    precondition,
)
from opbench_generators.solvers.batched.lanes import (
    LANES,
    dot,
    if_greater,
    kernel,
    load,
    ratio,
    store,
    zero,
)
from opbench_generators.solvers.batched.operator import Operator, apply, cell_matrices

MAX_ITERATIONS = 1000


@kernel
def conjugate_gradients(
    operator: Operator, preconditioner: Diagonalisation, work: Array, tolerance: float, left: Array
) -> int:
    """Solve for work[0], given the load in work[1]. Returns the number of iterations.

    A lane stops when its residual, in the preconditioner's norm, has fallen by `tolerance`, so a
    sample's solution does not depend on its neighbours. `left` gets each lane's squared residual
    less its goal, which is positive or NaN for a failure.
    """
    u, r, p, q = work[0], work[1], work[2], work[3]
    z = precondition(preconditioner, r)
    rho = dot(r, z)
    goal = rho * tolerance**2
    for node in range(len(u)):
        store(u, node, zero(u))
        store(p, node, load(z, node))
    for iteration in range(MAX_ITERATIONS):
        store(left, 0, rho - goal)
        if not (left > 0).any():
            return iteration
        apply(operator, p, q)
        step = if_greater(rho, goal, ratio(rho, dot(p, q)), 0)
        for node in range(len(u)):
            store(u, node, load(u, node) + step * load(p, node))
            store(r, node, load(r, node) - step * load(q, node))
        z = precondition(preconditioner, r)
        previous, rho = rho, dot(r, z)
        keep = if_greater(rho, goal, ratio(rho, previous), 0)
        for node in range(len(u)):
            store(p, node, load(z, node) + keep * load(p, node))
    return MAX_ITERATIONS


class LinearSolver:
    threaded = True

    def __init__(self, discretisation: Discretisation) -> None:
        self.mesh = discretisation
        self.form = coefficients(discretisation.problem, discretisation.dim)
        self.cell_matrices = cell_matrices(discretisation.line)
        eigenvalues, *self.transforms = eigenbasis(discretisation.line)
        self.eigenvalues = reduce(np.add.outer, [eigenvalues] * discretisation.dim).ravel()

    def __call__(self, inputs: Array) -> tuple[Array, Array]:
        mesh = self.mesh
        solutions = np.empty((len(inputs), mesh.nodes))
        converged = np.empty(len(inputs), bool)
        work = lanes.empty(4, mesh.nodes, dtype=np.float64)
        scratch = lanes.empty(3, mesh.nodes, dtype=np.float32)
        left = np.empty(LANES)
        for start in range(0, len(inputs), LANES):
            group = slice(start, start + LANES)
            fields = inputs[group].reshape(-1, mesh.nodes)
            diffusion, reaction, source = (term.at(fields, mesh.source) for term in self.form)
            eigenvalues = self.eigenvalues + reaction.mean() / diffusion.mean()
            inverse = np.divide(1, eigenvalues, out=np.zeros(mesh.nodes), where=eigenvalues > 0)
            scaling = 1 / np.sqrt(lanes.pack(diffusion, np.float32))
            operator = Operator(
                lanes.pack(diffusion * mesh.weights, np.float64),
                lanes.pack(reaction * mesh.weights, np.float64),
                *self.cell_matrices,
                mesh.line.size,
            )
            preconditioner = Diagonalisation(
                *self.transforms, inverse.astype(np.float32), scaling, scratch
            )
            work[1] = lanes.pack(source * mesh.weights, np.float64)
            conjugate_gradients(operator, preconditioner, work, mesh.tolerance, left)
            lanes.unpack(work[0], np.arange(len(fields)), solutions[group])
            converged[group] = left[: len(fields)] <= 0
        return solutions.reshape(inputs.shape), converged

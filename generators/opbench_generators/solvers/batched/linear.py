"""Linear problems, by preconditioned conjugate gradients."""

import threading
from functools import reduce

import numpy as np

from opbench.values import Array
from opbench_generators.solvers.base import Discretisation
from opbench_generators.solvers.batched import lanes
from opbench_generators.solvers.batched.cell_tensor import Affine, coefficients
from opbench_generators.solvers.batched.diagonalisation import (
    Diagonalisation,
    eigenbasis,
    precondition,
    prepare,
)
from opbench_generators.solvers.batched.lanes import (
    LANES,
    dot,
    if_greater,
    kernel,
    load,
    ratio,
    store,
)
from opbench_generators.solvers.batched.operator import Operator, apply, cell_matrices

MAX_ITERATIONS = 1000


@kernel
def conjugate_gradients(
    operator: Operator,
    preconditioner: Diagonalisation,
    b: Array,
    work: Array,
    tolerance: float,
    left: Array,
) -> int:
    """Solve for work[0]. Returns the number of iterations.

    A lane stops when its residual, in the preconditioner's norm, has fallen by `tolerance`, so a
    sample's solution does not depend on its neighbours. `left` gets each lane's squared residual
    less its goal, which is positive or NaN for a failure.
    """
    u, r, p, q = work[0], work[1], work[2], work[3]
    prepare(preconditioner, operator)
    z = precondition(preconditioner, b)
    rho = dot(b, z)
    goal = rho * tolerance**2
    for node in range(len(u)):
        store(u, node, 0)
        store(r, node, load(b, node))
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


class LinearSolver(threading.local):
    """Each thread that calls it gets its own work arrays."""

    threaded = True

    def __init__(self, discretisation: Discretisation) -> None:
        self.mesh = mesh = discretisation
        self.form = coefficients(mesh.problem, mesh.dim)
        self.cell_matrices = cell_matrices(mesh.line)
        eigenvalues, self.to_modes, self.to_nodes = eigenbasis(mesh.line)
        self.eigenvalues = reduce(np.add.outer, [eigenvalues] * mesh.dim).ravel()
        self.work = lanes.empty(4, mesh.nodes, dtype=np.float64)
        self.scratch = lanes.empty(5, mesh.nodes, dtype=np.float32)
        zeros = np.zeros((1, mesh.nodes))
        self.fixed = [self._weighted(term, zeros) for term in self.form]

    def _weighted(self, term: Affine, inputs: Array) -> Array:
        return lanes.pack(term.at(inputs, self.mesh.source) * self.mesh.weights, np.float64)

    def __call__(self, inputs: Array) -> tuple[Array, Array]:
        fields = inputs.reshape(len(inputs), -1)
        solutions, converged = np.empty(fields.shape), np.empty(len(fields), bool)
        for start in range(0, len(fields), LANES):
            group = slice(start, start + LANES)
            converged[group] = self._solve(fields[group], solutions[group])
        return solutions.reshape(inputs.shape), converged

    def _solve(self, inputs: Array, solutions: Array) -> Array:
        mesh, pairs = self.mesh, zip(self.form, self.fixed, strict=True)
        diffusion, reaction, right = (
            self._weighted(term, inputs) if term.input else fixed for term, fixed in pairs
        )
        operator = Operator(diffusion, reaction, *self.cell_matrices, mesh.line.size)
        preconditioner = Diagonalisation(
            self.to_modes, self.to_nodes, self.eigenvalues, mesh.weights, self.scratch
        )
        left = np.empty(LANES)
        conjugate_gradients(operator, preconditioner, right, self.work, mesh.tolerance, left)
        lanes.unpack(self.work[0], np.arange(len(inputs)), solutions)
        return left[: len(inputs)] <= 0

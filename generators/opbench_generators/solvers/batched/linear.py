"""Linear problems, by preconditioned conjugate gradients."""

import threading

import numpy as np

from opbench.values import Array
from opbench_generators.solvers.base import Discretisation
from opbench_generators.solvers.batched import lanes
from opbench_generators.solvers.batched.cell_tensor import coefficients
from opbench_generators.solvers.batched.diagonalisation import diagonalisation
from opbench_generators.solvers.batched.lanes import (
    LANES,
    dot,
    if_greater,
    kernel,
    load,
    ratio,
    store,
)
from opbench_generators.solvers.batched.linearised import AffineEquation
from opbench_generators.solvers.batched.low_order import low_order
from opbench_generators.solvers.batched.operator import Operator, apply, cell_matrices
from opbench_generators.solvers.batched.padding import Padded
from opbench_generators.solvers.batched.preconditioners import Preconditioner, precondition, prepare

MAX_ITERATIONS = 1000
MAX_DIAGONALISED = 600


@kernel
def conjugate_gradients(
    operator: Operator,
    preconditioner: Preconditioner,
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
            store(r, node, load(r, node) - step * load(q, node))
        z = precondition(preconditioner, r)
        previous, rho = rho, dot(r, z)
        keep = if_greater(rho, goal, ratio(rho, previous), 0)
        for node in range(len(u)):
            store(u, node, load(u, node) + step * load(p, node))
            store(p, node, load(z, node) + keep * load(p, node))
    return MAX_ITERATIONS


class LinearSolver(threading.local):
    """Each thread that calls it gets its own work arrays."""

    threaded = True

    def __init__(self, discretisation: Discretisation) -> None:
        self.padded = padded = Padded(discretisation)
        self.tolerance = discretisation.tolerance
        self.form = coefficients(discretisation.problem, padded.dim)
        self.cell_matrices = cell_matrices(padded.line)
        # Dense transforms are the cheaper cure for a low contrast, until the lines grow long.
        low_contrast = (
            discretisation.low_contrast
            and len(self.form.diffusion) == 1
            and padded.side <= MAX_DIAGONALISED
        )
        self.preconditioner = (diagonalisation if low_contrast else low_order)(padded)
        self.work = lanes.empty(6, padded.nodes, dtype=np.float64)
        self.weighted = lanes.empty(len(self.form.terms), padded.nodes, dtype=np.float64)
        self._weigh(np.zeros((1, padded.nodes)), every=True)
        self.iterations = 0  # the most that any sample has needed

    def _weigh(self, inputs: Array, every: bool = False) -> None:
        for term, packed in zip(self.form.terms, self.weighted, strict=True):
            if every or term.input:
                lanes.interleave(term.at(inputs, self.padded.source, self.padded.weights), packed)

    def __call__(self, inputs: Array) -> tuple[Array, Array]:
        fields = self.padded.pad(inputs)
        solutions, converged = np.empty(fields.shape), np.empty(len(fields), bool)
        for start in range(0, len(fields), LANES):
            group = slice(start, start + LANES)
            count = len(fields[group])
            solved, is_done = self.solve(*self.system(fields[group]))
            lanes.unpack(solved, np.arange(count), solutions[group])
            converged[group] = is_done[:count]
        return self.padded.crop(solutions), converged

    def system(self, inputs: Array) -> tuple[Operator, Array]:
        """The operator and the load of up to LANES padded inputs, valid until the next call."""
        self._weigh(inputs)
        return self.operator(self.weighted), self.weighted[-1]

    def operator(self, weighted: Array) -> Operator:
        """From the packed coefficients of the form's terms, times the nodes' weights."""
        reacts, side, dim = any(self.form.reaction), self.padded.side, self.padded.dim
        diffusion, reaction = weighted[:-2], weighted[-2]
        return Operator(diffusion, reaction, *self.cell_matrices, reacts, side, dim, self.work[4:])

    def solve(self, operator: Operator, b: Array) -> tuple[Array, Array]:
        """The packed solutions, which are scratch, and which lanes converged."""
        left = np.empty(LANES)
        count = conjugate_gradients(
            operator, self.preconditioner, b, self.work, self.tolerance, left
        )
        self.iterations = max(self.iterations, count)
        return self.work[0], left <= 0

    def linearise(self, inputs: Array, solutions: Array) -> AffineEquation:
        return AffineEquation(self, inputs, solutions)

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
    Row,
    any_positive,
    borrowing,
    if_greater,
    kernel,
    like,
    load,
    maximum,
    ratio,
    store,
    zero,
)
from opbench_generators.solvers.batched.linearised import AffineEquation
from opbench_generators.solvers.batched.low_order import low_order
from opbench_generators.solvers.batched.operator import Operator, apply, cells
from opbench_generators.solvers.batched.padding import Padded
from opbench_generators.solvers.batched.preconditioners import Preconditioner, precondition, prepare

MAX_ITERATIONS = 1000
MAX_DIAGONALISED = 600


@borrowing
def _dot(a: Array, b: Array, wide: Array) -> Row:
    """In the precision of `wide`, where the square of a small residual does not underflow."""
    total = zero(wide)
    for node in range(len(a)):
        total += like(wide, load(a, node)) * load(b, node)
    return total


@kernel
def conjugate_gradients(
    operator: Operator,
    preconditioner: Preconditioner,
    b: Array,
    work: tuple[Array, Array, Array, Array],
    tolerance: float,
    left: Array,
) -> int:
    """Solve for work[0]. Returns the number of iterations.

    A lane stops when its residual, in the preconditioner's norm, has fallen by `tolerance`, so a
    sample's solution does not depend on its neighbours. `left` gets each lane's squared residual
    less its goal, which is positive or NaN for a failure.
    """
    u, r, p, q = work
    rounded, z = preconditioner.residual, preconditioner.result
    prepare(preconditioner, operator)
    for node in range(len(u)):
        store(u, node, 0)
        store(r, node, load(b, node))
        store(rounded, node, load(b, node))
        store(p, node, 0)
    rho = goal = zero(left)
    step = zero(u)
    for iteration in range(MAX_ITERATIONS):
        precondition(preconditioner)
        previous, rho = rho, _dot(r, z, left)
        if iteration == 0:
            goal = rho * (tolerance * tolerance)
        keep = like(u, if_greater(rho, goal, ratio(rho, previous), 0))
        for node in range(len(u)):
            store(u, node, load(u, node) + step * load(p, node))
            store(p, node, load(z, node) + keep * load(p, node))
        store(left, 0, maximum(rho, 0 - rho) - goal)  # a negative one is a breakdown
        if not any_positive(left):
            return iteration
        apply(operator, p, q)
        step = like(u, if_greater(rho, goal, ratio(rho, _dot(p, q, left)), 0))
        for node in range(len(u)):
            residual = load(r, node) - step * load(q, node)
            store(r, node, residual)
            store(rounded, node, residual)
    return MAX_ITERATIONS


class LinearSolver(threading.local):
    """Each thread that calls it gets its own work arrays."""

    threaded = True

    def __init__(self, discretisation: Discretisation) -> None:
        self.padded = padded = Padded(discretisation)
        self.tolerance, self.dtype = discretisation.tolerance, discretisation.dtype
        self.form = coefficients(discretisation.problem, padded.dim)
        self.cells = cells(padded.line, padded.side, padded.dim)
        # Dense transforms are the cheaper cure for a low contrast, until the lines grow long.
        low_contrast = (
            discretisation.low_contrast
            and len(self.form.diffusion) == 1
            and padded.side <= MAX_DIAGONALISED
        )
        self.preconditioner = (diagonalisation if low_contrast else low_order)(padded)
        u, r, p, q = lanes.empty(4, padded.nodes, dtype=self.dtype)
        if self.dtype == np.float32:  # then the preconditioner needs no rounded copy
            r = self.preconditioner.residual[: padded.nodes]
        self.work = u, r, p, q
        couples = len(self.form.diffusion) > padded.dim
        self.scratch = lanes.empty(2, padded.nodes, dtype=self.dtype) if couples else None
        self.weighted = lanes.empty(len(self.form.terms), padded.nodes, dtype=self.dtype)
        self._weights = padded.weights.astype(self.dtype)
        self._weigh(np.zeros((1, padded.nodes), self.dtype), every=True)
        self.iterations = 0  # the most that any sample has needed

    def _weigh(self, inputs: Array, every: bool = False) -> None:
        for term, packed in zip(self.form.terms, self.weighted, strict=True):
            if every or term.input:
                weighted = term.at(inputs, self.padded.source, self._weights)
                lanes.interleave(weighted.astype(self.dtype, copy=False), packed)

    def __call__(self, inputs: Array) -> tuple[Array, Array]:
        solutions, converged = lanes.solve_all(
            lambda rows: self.solve(*self.system(rows)), self.dtype, self.padded.pad(inputs)
        )
        return self.padded.crop(solutions), converged

    def system(self, inputs: Array) -> tuple[Operator, Array]:
        """The operator and the load of up to LANES padded inputs, valid until the next call."""
        self._weigh(inputs)
        return self.operator(self.weighted), self.weighted[-1]

    def operator(self, weighted: Array) -> Operator:
        """From the packed coefficients of the form's terms, times the nodes' weights."""
        diffusion, reaction = weighted[:-2], weighted[-2]
        return Operator(diffusion, reaction, any(self.form.reaction), self.cells, self.scratch)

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

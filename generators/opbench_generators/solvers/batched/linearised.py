"""The derivatives of an equation of the batched class, F(u; a) = A(a) u - b(a).

A is symmetric, so the adjoint equation is the forward one with another load. A and b are affine, so
dF/da in a direction is the same form, with that direction as its only field.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from opbench.values import Array
from opbench_generators.solvers.batched import lanes
from opbench_generators.solvers.batched.low_order import LowOrder
from opbench_generators.solvers.batched.operator import Operator, multiply, pair_slopes

if TYPE_CHECKING:
    from opbench_generators.solvers.batched.linear import LinearSolver

# From the samples that some padded directions belong to, and those directions, to packed results.
Step = Callable[[Array, Array], Array]


class AffineEquation:
    def __init__(self, solver: "LinearSolver", inputs: Array, solutions: Array) -> None:
        self.solver, self.padded, self.form = solver, solver.padded, solver.form
        self.inputs, self.solutions = self.padded.pad(inputs), self.padded.pad(solutions)

    def _in_groups(self, step: Step, directions: Array) -> Array:
        count, each, _ = directions.shape
        rows = self.padded.pad(directions.reshape(count * each, -1))
        owners, results = np.arange(count).repeat(each), np.empty(rows.shape)
        for group in lanes.groups(len(rows)):
            lanes.unpack(step(owners[group], rows[group]), results[group])
        return self.padded.crop(results).reshape(directions.shape)

    def _packed(self, rows: Array) -> Array:
        return lanes.pack(rows, self.solver.dtype)

    def _product(self, operator: Operator, rows: Array) -> Array:
        multiply(operator, self._packed(rows), self.solver.work[0])
        return self.solver.work[0]

    def residual(self) -> Array:
        def step(samples: Array, solutions: Array) -> Array:
            operator, load = self.solver.system(self.inputs[samples])
            return self._product(operator, solutions) - load

        flat = self.padded.crop(self.solutions).reshape(len(self.solutions), 1, -1)
        return self._in_groups(step, flat)[:, 0]

    def by_solution(self, directions: Array, transposed: bool = False) -> Array:
        def step(samples: Array, rows: Array) -> Array:
            operator, _ = self.solver.system(self.inputs[samples])
            return self._product(operator, rows)

        return self._in_groups(step, directions)

    def by_input(self, directions: Array, transposed: bool = False) -> Array:
        return self._in_groups(self._gradient if transposed else self._change, directions)

    def _change(self, samples: Array, changes: Array) -> Array:
        weighted = lanes.empty(len(self.form.terms), self.padded.nodes, dtype=self.solver.dtype)
        shares = [term.input for term in self.form.terms]
        np.multiply.outer(shares, self._packed(changes * self.padded.weights), out=weighted)
        return self._product(self.solver.operator(weighted), self.solutions[samples]) - weighted[-1]

    def _gradient(self, samples: Array, tests: Array) -> Array:
        form, gradient = self.form, self.solver.work[0]
        u, z = self._packed(self.solutions[samples]), self._packed(tests)
        scales = np.array([term.input for term in form.diffusion])
        pair_slopes(self.solver.operator(self.solver.weighted), scales, u, z, gradient)
        if form.reaction.input or form.load.input:
            gradient += (form.reaction.input * u - form.load.input) * z
        gradient *= self.padded.weights[:, None]
        return gradient

    def solve(
        self,
        loads: Array,
        held: Array | None = None,
        transposed: bool = False,
        law: Array | None = None,
    ) -> Array:
        """`law` holds values of a law at the nodes, which then add to the diffusion."""

        def step(samples: Array, rows: Array) -> Array:
            operator, _ = self.solver.system(self.inputs[samples])
            if law is not None:
                shares = [term.law for term in self.form.diffusion]
                added = np.multiply.outer(shares, self._packed(law[samples] * self.padded.weights))
                operator = operator._replace(diffusion=operator.diffusion + added)
            if isinstance(self.solver.preconditioner, LowOrder):
                is_free = self.padded.free[None] * (True if held is None else ~held[samples])
                lanes.interleave(is_free, self.solver.preconditioner.free)
            solved, converged = self.solver.solve(operator, self._packed(rows))
            solved[:, ~converged] = np.nan
            return solved

        return self._in_groups(step, loads)

"""The derivatives of any equation: UFL derives them, and dolfinx assembles them as matrices."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import ufl
from dolfinx import fem
from scipy import sparse
from scipy.sparse.linalg import splu

from opbench.values import Array
from opbench_generators.solvers.base import Discretisation
from opbench_generators.solvers.dolfinx.domain import Domain


class Forms:
    """F and its two derivatives, on a mesh that is whole in this process."""

    def __init__(self, discretisation: Discretisation) -> None:
        self.discretisation = discretisation
        self.domain = domain = Domain(discretisation)
        F = domain.residual()
        self.F = domain.compile(F)
        self.by_solution, self.by_input = (
            self._derivative(F, function) for function in (domain.u, domain.input)
        )
        # It adds each slave's entries to its master's.
        dofs = np.arange(len(domain.node_of))
        self.gather = sparse.csr_array((np.ones(len(dofs)), (domain.node_of, dofs)))

    def _derivative(self, form: Any, function: Any) -> Any:
        derivative = ufl.algorithms.expand_derivatives(ufl.derivative(form, function))
        return None if derivative.empty() else self.domain.compile(derivative)

    def set_state(self, nodal_input: Array, solution: Array) -> None:
        self.domain.put(nodal_input, self.domain.input)
        self.domain.put(solution, self.domain.u)

    def vector(self) -> Array:
        return np.asarray(self.gather @ fem.assemble_vector(self.F).array)

    def matrix(self, form: Any) -> Any:
        if form is None:
            return sparse.csr_array((self.discretisation.nodes,) * 2)
        # The product also drops the zeros that quadrature at the nodes leaves.
        return self.gather @ fem.assemble_matrix(form).to_scipy() @ self.gather.T


class AssembledEquation:
    def __init__(self, forms: Forms, inputs: Array, solutions: Array) -> None:
        self.forms, self.inputs, self.solutions = forms, inputs, solutions
        self.matrix = cache(self._matrix)
        self.factors: dict[tuple[int, bytes], Any] = {}

    def _matrix(self, form: Any, sample: int) -> Any:
        self.forms.set_state(self.inputs[sample], self.solutions[sample])
        return self.forms.matrix(form)

    def residual(self) -> Array:
        rows = []
        for state in zip(self.inputs, self.solutions, strict=True):
            self.forms.set_state(*state)
            rows.append(self.forms.vector())
        return np.array(rows)

    def _products(self, form: Any, directions: Array, transposed: bool) -> Array:
        matrices = (self.matrix(form, sample) for sample in range(len(directions)))
        pairs = zip(matrices, directions, strict=True)
        return np.array([rows @ (matrix if transposed else matrix.T) for matrix, rows in pairs])

    def by_input(self, directions: Array, transposed: bool = False) -> Array:
        return self._products(self.forms.by_input, directions, transposed)

    def by_solution(self, directions: Array, transposed: bool = False) -> Array:
        return self._products(self.forms.by_solution, directions, transposed)

    def solve(self, loads: Array, held: Array | None = None, transposed: bool = False) -> Array:
        discretisation, solved = self.forms.discretisation, np.zeros(loads.shape)
        for sample, rows in enumerate(loads):
            is_free = discretisation.is_free & (True if held is None else ~held[sample])
            is_free[0] &= not discretisation.problem.mean_zero  # which fixes the constant
            if is_free.any():
                inverse = self._inverse(sample, is_free)
                solved[sample][:, is_free] = inverse(rows[:, is_free].T, "NT"[transposed]).T
        return solved

    def _inverse(self, sample: int, is_free: Array) -> Callable[[Array, str], Array]:
        key = sample, is_free.tobytes()
        if key not in self.factors:
            matrix = self.matrix(self.forms.by_solution, sample)[is_free][:, is_free]
            try:
                self.factors[key] = splu(matrix.tocsc(), permc_spec="MMD_AT_PLUS_A").solve
            except RuntimeError:  # it is singular
                self.factors[key] = lambda columns, _: columns * np.nan
        inverse: Callable[[Array, str], Array] = self.factors[key]
        return inverse


class Differentiable:
    """What the dolfinx solvers share."""

    discretisation: Discretisation
    _forms: Forms | None = None

    def linearise(self, inputs: Array, solutions: Array) -> AssembledEquation:
        self._forms = self._forms or Forms(self.discretisation)
        return AssembledEquation(self._forms, inputs, solutions)

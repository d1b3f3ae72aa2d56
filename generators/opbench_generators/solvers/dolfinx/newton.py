"""Bounded and nonlinear problems, by PETSc's reduced-space Newton method."""

import weakref
from functools import partial
from typing import Any

import numpy as np
import ufl
from petsc4py import PETSc

from opbench.base import formulas
from opbench.values import Array
from opbench_generators.solvers import is_definite
from opbench_generators.solvers.base import Discretisation
from opbench_generators.solvers.dolfinx.domain import Domain
from opbench_generators.solvers.dolfinx.linearised import Differentiable
from opbench_generators.solvers.nested import NestedIteration

MAX_STEPS = 200


class Level:
    def __init__(self, discretisation: Discretisation, comm: Any) -> None:
        self.discretisation = discretisation
        self.domain = domain = Domain(discretisation, comm)
        F = domain.residual()
        jacobian = ufl.algorithms.expand_derivatives(ufl.derivative(F, domain.u))
        self.F, self.J = domain.compile(F), domain.compile(jacobian)
        self.jacobian_varies = bool({domain.u, domain.input} & set(jacobian.coefficients()))

        A = domain.matrix(self.J)
        self.x, self.lower, self.upper = (A.createVecRight() for _ in range(3))
        self.upper.set(PETSc.INFINITY)
        self.snes = PETSc.SNES().create(comm)
        self.snes.setType("vinewtonrsls")
        self.image = domain.assemble(self.F)
        own = weakref.proxy(self)  # a cycle through PETSc would never be freed
        self.snes.setFunction(lambda *given: own._residual(*given), A.createVecLeft())
        self.snes.setJacobian(lambda *given: own._jacobian(*given), A)
        ksp = self.snes.getKSP()
        definite = is_definite(discretisation)
        ksp.setType("cg" if definite else "gmres")
        ksp.getPC().setType("bjacobi" if comm.size > 1 else "icc" if definite else "lu")
        ksp.getPC().setFactorShift(
            PETSc.Mat.FactorShiftType.POSITIVE_DEFINITE if definite else "nonzero"
        )
        # Only in this norm is an inexact step sure to lower what the line search measures.
        ksp.setNormType(PETSc.KSP.NormType.UNPRECONDITIONED)
        ksp.setTolerances(rtol=1e-2)

    def _residual(self, _: Any, x: Any, residual: Any) -> None:
        self.domain.set_state(x)
        self.domain.assemble(self.F, self.image).copy(residual)

    def _jacobian(self, _: Any, x: Any, A: Any, __: Any) -> None:
        if self.jacobian_varies:
            self.domain.set_state(x)
            self.domain.matrix(self.J, A)

    def __call__(self, inputs: Array, guesses: Array) -> tuple[Array, Array]:
        solutions, converged = zip(*map(self._solve, inputs, guesses), strict=True)
        return np.array(solutions), np.array(converged)

    def _solve(self, nodal: Array, guess: Array) -> tuple[Array, bool]:
        domain, discretisation = self.domain, self.discretisation
        domain.put(nodal, domain.input)
        nodes = domain.node_of[: domain.owned]
        bounded = discretisation.problem.is_bounded
        bound = nodal.astype(float) if bounded else np.full(discretisation.nodes, PETSc.NINFINITY)
        # dolfinx_mpc knows nothing of bounds, so slaves and walls get none.
        self.lower.array[:] = np.where(domain.is_given, PETSc.NINFINITY, bound[nodes])
        self.x.array[:] = np.where(domain.is_given, 0, guess[nodes])
        # The residual's L2 norm bounds the error's, up to the operator's coercivity. A guess of
        # zero gives no scale, and then the first residual does.
        size = np.sqrt(np.mean(guess**2.0) + 1e-8 * bounded * np.mean(nodal**2.0) + 1e-20)
        goal = discretisation.tolerance * size / np.sqrt(discretisation.nodes)
        share = 0 if bounded else discretisation.tolerance / 10
        self.snes.setVariableBounds(self.lower, self.upper)
        self.snes.setTolerances(atol=goal, rtol=share, stol=0, max_it=MAX_STEPS)
        self.snes.solve(None, self.x)
        return np.maximum(domain.nodal(self.x), bound), self.snes.getConvergedReason() > 0


class BoundedSolver(NestedIteration, Differentiable):
    threaded = False

    def __init__(self, discretisation: Discretisation, comm: Any) -> None:
        super().__init__(discretisation, partial(Level, comm=comm))
        self.discretisation = discretisation


class NonlinearSolver(Differentiable):
    threaded = False

    def __init__(self, discretisation: Discretisation, comm: Any) -> None:
        self.discretisation, self.level = discretisation, Level(discretisation, comm)

    def __call__(self, inputs: Array) -> tuple[Array, Array]:
        rows = inputs.reshape(len(inputs), -1)
        guess = self.discretisation.problem.first_guess
        start = formulas.evaluate(str(guess or 0), self.discretisation.coordinates).ravel()
        solutions, converged = self.level(rows, np.broadcast_to(start, rows.shape))
        if start.any():
            # The goal was set by the guess's size and residual, and those may be far too large.
            solutions, again = self.level(rows, solutions)
            converged &= again
        return solutions.reshape(inputs.shape), converged

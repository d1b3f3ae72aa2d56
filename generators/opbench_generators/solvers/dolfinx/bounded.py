"""Problems with a lower bound, by nested iteration and PETSc's reduced-space Newton method."""

from typing import Any

import dolfinx_mpc
import numpy as np
import ufl
from petsc4py import PETSc

from opbench.values import Array
from opbench_generators.solvers.base import Discretisation
from opbench_generators.solvers.dolfinx.torus import Torus, compile_form
from opbench_generators.solvers.nested import NestedIteration

MAX_STEPS = 200


class Level:
    def __init__(self, mesh: Discretisation) -> None:
        self.mesh = mesh
        self.torus = torus = Torus(mesh)
        a, L = mesh.problem.forms(torus.u, ufl.TestFunction(torus.V), torus.fields, torus.dx)
        jacobian = ufl.algorithms.expand_derivatives(ufl.derivative(a - L, torus.u))
        self.F, self.J = compile_form(a - L), compile_form(jacobian)
        self.jacobian_varies = bool({torus.u, torus.input} & set(jacobian.coefficients()))

        A = dolfinx_mpc.assemble_matrix(self.J, torus.constraint)
        self.x, self.lower, self.upper = (A.createVecRight() for _ in range(3))
        self.upper.set(PETSc.INFINITY)
        self.snes = PETSc.SNES().create(PETSc.COMM_SELF)
        self.snes.setType("vinewtonrsls")
        self.snes.setFunction(self._residual, dolfinx_mpc.assemble_vector(self.F, torus.constraint))
        self.snes.setJacobian(self._jacobian, A)
        ksp = self.snes.getKSP()
        ksp.setType("cg")
        ksp.getPC().setType("icc")
        # Only in this norm is an inexact step sure to lower what the line search measures.
        ksp.setNormType(PETSc.KSP.NormType.UNPRECONDITIONED)
        ksp.setTolerances(rtol=1e-2)

    def _residual(self, _: Any, x: Any, residual: Any) -> None:
        self.torus.set_state(x)
        self.torus.assemble(self.F, residual)

    def _jacobian(self, _: Any, x: Any, A: Any, __: Any) -> None:
        if self.jacobian_varies:
            self.torus.set_state(x)
            dolfinx_mpc.assemble_matrix(self.J, self.torus.constraint, A=A)

    def __call__(self, bounds: Array, guesses: Array) -> tuple[Array, Array]:
        solutions, converged = zip(*map(self._solve, bounds, guesses), strict=True)
        return np.array(solutions), np.array(converged)

    def _solve(self, bound: Array, guess: Array) -> tuple[Array, bool]:
        torus = self.torus
        torus.put(bound, torus.input)
        # dolfinx_mpc knows nothing of bounds, so slaves get none.
        self.lower.array[:] = np.where(torus.is_slave, PETSc.NINFINITY, torus.input.x.array)
        self.x.array[:] = guess[torus.node_of]
        # The residual's L2 norm bounds the error's, up to the operator's coercivity.
        size = np.sqrt(np.mean(guess**2.0) + 1e-8 * np.mean(bound**2.0) + 1e-20)
        goal = self.mesh.tolerance * size / np.sqrt(self.mesh.nodes)
        self.snes.setVariableBounds(self.lower, self.upper)
        self.snes.setTolerances(atol=goal, rtol=0, stol=0, max_it=MAX_STEPS)
        self.snes.solve(None, self.x)
        solution = np.maximum(self.x.array_r[torus.unknown_of], bound)
        return solution, self.snes.getConvergedReason() > 0


class BoundedSolver(NestedIteration):
    threaded = False

    def __init__(self, discretisation: Discretisation) -> None:
        super().__init__(discretisation, Level)

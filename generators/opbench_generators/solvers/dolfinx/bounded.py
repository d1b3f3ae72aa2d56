"""Problems with a lower bound, by nested iteration and PETSc's reduced-space Newton method."""

from functools import partial
from typing import Any

import dolfinx_mpc
import numpy as np
import ufl
from mpi4py import MPI
from petsc4py import PETSc

from opbench.values import Array
from opbench_generators.solvers.base import Discretisation
from opbench_generators.solvers.dolfinx.torus import Torus
from opbench_generators.solvers.nested import NestedIteration

MAX_STEPS = 200


class Level:
    def __init__(self, mesh: Discretisation, comm: Any) -> None:
        self.mesh = mesh
        self.torus = torus = Torus(mesh, comm)
        a, L = mesh.problem.forms(torus.u, ufl.TestFunction(torus.V), torus.fields, torus.dx)
        jacobian = ufl.algorithms.expand_derivatives(ufl.derivative(a - L, torus.u))
        self.F, self.J = torus.compile(a - L), torus.compile(jacobian)
        self.jacobian_varies = bool({torus.u, torus.input} & set(jacobian.coefficients()))

        A = dolfinx_mpc.assemble_matrix(self.J, torus.constraint)
        self.x, self.lower, self.upper = (A.createVecRight() for _ in range(3))
        self.upper.set(PETSc.INFINITY)
        self.snes = PETSc.SNES().create(comm)
        self.snes.setType("vinewtonrsls")
        self.image = torus.assemble(self.F)
        self.snes.setFunction(self._residual, A.createVecLeft())
        self.snes.setJacobian(self._jacobian, A)
        ksp = self.snes.getKSP()
        ksp.setType("cg")
        ksp.getPC().setType("icc" if comm.size == 1 else "bjacobi")
        # Only in this norm is an inexact step sure to lower what the line search measures.
        ksp.setNormType(PETSc.KSP.NormType.UNPRECONDITIONED)
        ksp.setTolerances(rtol=1e-2)

    def _residual(self, _: Any, x: Any, residual: Any) -> None:
        self.torus.set_state(x)
        self.torus.assemble(self.F, self.image).copy(residual)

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
        nodes = torus.node_of[: torus.owned]
        self.lower.array[:] = np.where(torus.is_slave, PETSc.NINFINITY, bound[nodes].astype(float))
        self.x.array[:] = guess[nodes]
        # The residual's L2 norm bounds the error's, up to the operator's coercivity.
        size = np.sqrt(np.mean(guess**2.0) + 1e-8 * np.mean(bound**2.0) + 1e-20)
        goal = self.mesh.tolerance * size / np.sqrt(self.mesh.nodes)
        self.snes.setVariableBounds(self.lower, self.upper)
        self.snes.setTolerances(atol=goal, rtol=0, stol=0, max_it=MAX_STEPS)
        self.snes.solve(None, self.x)
        solution = np.maximum(torus.nodal(self.x), bound)
        return solution, self.snes.getConvergedReason() > 0


class BoundedSolver(NestedIteration):
    threaded = False

    def __init__(self, discretisation: Discretisation, comm: Any = MPI.COMM_SELF) -> None:
        super().__init__(discretisation, partial(Level, comm=comm))

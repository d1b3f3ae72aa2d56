"""Linear problems: conjugate gradients, preconditioned by one frozen operator.

That is factorised in one process, and given to algebraic multigrid on a split mesh.
At high degree, assembling the form's action in every iteration is cheaper than assembling its
matrix once.
"""

from typing import Any

import dolfinx_mpc
import numpy as np
import ufl
from mpi4py import MPI
from petsc4py import PETSc

from opbench.values import Array
from opbench_generators.solvers.base import Discretisation
from opbench_generators.solvers.dolfinx.torus import Torus

MAX_ITERATIONS = 1000


class LinearSolver:
    threaded = False

    def __init__(self, discretisation: Discretisation, comm: Any = MPI.COMM_SELF) -> None:
        self.torus = torus = Torus(discretisation, comm)
        u, v = ufl.TrialFunction(torus.V), ufl.TestFunction(torus.V)
        a, L = discretisation.problem.forms(u, v, torus.fields, torus.dx)
        self.action, self.L = torus.compile(ufl.action(a, torus.u)), torus.compile(L)
        self.load_varies = torus.input in L.coefficients()

        torus.input.x.array[:] = 1
        # The mass term makes the frozen operator definite, whatever the form's null space.
        frozen = dolfinx_mpc.assemble_matrix(torus.compile(a + u * v * torus.dx), torus.constraint)
        self.b = torus.assemble(self.L)
        self.image = self.b.duplicate()  # assembly needs ghost entries, which PETSc's vectors lack
        self.x = frozen.createVecRight()
        operator = PETSc.Mat().createPython(frozen.getSizes(), self, comm=comm)
        self.ksp = PETSc.KSP().create(comm)
        self.ksp.setOperators(operator, _without_zeros(frozen))
        self.ksp.setType("cg")
        if comm.size == 1:
            self.ksp.getPC().setType("cholesky")
            self.ksp.getPC().setFactorOrdering("nd")
        else:
            self.ksp.getPC().setType("hypre")
        self.ksp.setNormType(PETSc.KSP.NormType.NATURAL)
        self.ksp.setTolerances(rtol=discretisation.tolerance, max_it=MAX_ITERATIONS)

    def mult(self, _: Any, x: Any, out: Any) -> None:
        """The operator, as PETSc calls it."""
        self.torus.set_state(x)
        self.torus.assemble(self.action, self.image).copy(out)

    def __call__(self, inputs: Array) -> tuple[Array, Array]:
        solutions, converged = zip(*map(self._solve, inputs), strict=True)
        return np.reshape(solutions, inputs.shape), np.array(converged)

    def _solve(self, nodal: Array) -> tuple[Array, bool]:
        torus = self.torus
        torus.put(nodal, torus.input)
        if self.load_varies:
            torus.assemble(self.L, self.b)
        self.ksp.solve(self.b, self.x)
        return torus.nodal(self.x), self.ksp.getConvergedReason() > 0


def _without_zeros(matrix: Any) -> Any:
    """Quadrature at the nodes leaves most of each cell's entries zero, and they would fill in."""
    starts, columns, values = matrix.getValuesCSR()
    kept = values != 0
    starts = np.concatenate([[0], np.cumsum(kept)])[starts].astype(starts.dtype)
    csr = starts, columns[kept], values[kept]
    return PETSc.Mat().createAIJ(matrix.getSizes(), csr=csr, comm=matrix.comm)

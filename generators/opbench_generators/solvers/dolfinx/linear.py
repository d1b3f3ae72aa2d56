"""Linear problems: a Krylov method, preconditioned by the operator at one fixed input.

That operator is factorised in one process, and given to algebraic multigrid on a split mesh. Where
it is too far from the samples' own, as at high contrast, each sample's is used in its place. At
high degree, assembling the form's action in each iteration is cheaper than its matrix once.
"""

from typing import Any, NamedTuple

import numpy as np
import ufl
from petsc4py import PETSc

from opbench.values import Array
from opbench_generators.solvers import is_definite
from opbench_generators.solvers.base import Discretisation
from opbench_generators.solvers.dolfinx.domain import Domain
from opbench_generators.solvers.dolfinx.linearised import Differentiable

MAX_ITERATIONS = 5000
WORTH_A_FACTORISATION = 40  # iterations


class _Action(NamedTuple):
    """The operator, as PETSc calls it.

    It must not refer to its solver. Python cannot collect a cycle through PETSc, and MPI runs out
    of communicators after some 250 solvers.
    """

    domain: Domain
    form: Any
    image: Any  # assembly needs ghost entries, which PETSc's vectors lack

    def mult(self, _: Any, x: Any, out: Any) -> None:
        self.domain.set_state(x)
        self.domain.assemble(self.form, self.image).copy(out)


class LinearSolver(Differentiable):
    threaded = False

    def __init__(self, discretisation: Discretisation, comm: Any) -> None:
        self.discretisation = discretisation
        self.domain = domain = Domain(discretisation, comm)
        u, v = ufl.TrialFunction(domain.V), ufl.TestFunction(domain.V)
        a, L = discretisation.problem.forms(u, v, domain.fields, domain.dx)
        self.action, self.L = domain.compile(ufl.action(a, domain.u)), domain.compile(L)
        self.load_varies = domain.input in L.coefficients()

        domain.input.x.array[:] = 1
        # The mass term makes the preconditioner regular, whatever the form's null space.
        self.shifted = domain.compile(a + 1e-3 * u * v * domain.dx)
        self.matrix = frozen = domain.matrix(self.shifted)
        self.keeps_frozen = True
        self.b = domain.assemble(self.L)
        self.x = frozen.createVecRight()
        action = _Action(domain, self.action, self.b.duplicate())
        self.operator = PETSc.Mat().createPython(frozen.getSizes(), action, comm=comm)
        self.ksp = ksp = PETSc.KSP().create(comm)
        ksp.setOperators(self.operator, _without_zeros(frozen))
        definite = is_definite(discretisation)
        ksp.setType("cg" if definite else "gmres")
        if definite:
            ksp.setNormType(PETSc.KSP.NormType.NATURAL)
        if comm.size == 1:
            ksp.getPC().setType("cholesky" if definite else "lu")
            if discretisation.dim == 3:  # PETSc's own factorisation would take minutes
                ksp.getPC().setFactorSolverType("mumps")
            else:
                ksp.getPC().setFactorOrdering("nd")
        else:
            ksp.getPC().setType("hypre")
        ksp.setTolerances(rtol=discretisation.tolerance, max_it=MAX_ITERATIONS)

    def __call__(self, inputs: Array) -> tuple[Array, Array]:
        solutions, converged = zip(*map(self._solve, inputs), strict=True)
        return np.reshape(solutions, inputs.shape), np.array(converged)

    def _solve(self, nodal: Array) -> tuple[Array, bool]:
        domain = self.domain
        domain.put(nodal, domain.input)
        if self.load_varies:
            domain.assemble(self.L, self.b)
        if not self.keeps_frozen:
            own = domain.matrix(self.shifted, self.matrix)
            self.ksp.setOperators(self.operator, _without_zeros(own))
        self.ksp.solve(self.b, self.x)
        self.keeps_frozen &= self.ksp.getIterationNumber() <= WORTH_A_FACTORISATION
        return domain.nodal(self.x), self.ksp.getConvergedReason() > 0


def _without_zeros(matrix: Any) -> Any:
    """Quadrature at the nodes leaves most of each cell's entries zero, and they would fill in."""
    starts, columns, values = matrix.getValuesCSR()
    kept = values != 0
    starts = np.concatenate([[0], np.cumsum(kept)])[starts].astype(starts.dtype)
    csr = starts, columns[kept], values[kept]
    return PETSc.Mat().createAIJ(matrix.getSizes(), csr=csr, comm=matrix.comm)

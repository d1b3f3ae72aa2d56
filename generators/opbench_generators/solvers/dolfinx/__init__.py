"""Whole-mesh assembly by dolfinx and dolfinx_mpc, solved by PETSc one sample at a time."""

from typing import Any

from mpi4py import MPI

from opbench_generators.solvers.base import Discretisation, Solver
from opbench_generators.solvers.dolfinx.linear import LinearSolver
from opbench_generators.solvers.dolfinx.newton import BoundedSolver, NonlinearSolver
from opbench_generators.solvers.forms import is_linear


def make(discretisation: Discretisation, comm: Any = MPI.COMM_SELF) -> Solver:
    if discretisation.problem.is_bounded:
        return BoundedSolver(discretisation, comm)
    if is_linear(discretisation.problem, discretisation.dim):
        return LinearSolver(discretisation, comm)
    return NonlinearSolver(discretisation, comm)

"""Whole-mesh assembly by dolfinx and dolfinx_mpc, solved by PETSc one sample at a time."""

from typing import Any

from mpi4py import MPI

from opbench_generators.solvers.base import Discretisation, Solver
from opbench_generators.solvers.dolfinx.linear import LinearSolver
from opbench_generators.solvers.dolfinx.newton import BoundedSolver, NonlinearSolver
from opbench_generators.solvers.forms import is_linear


def make(mesh: Discretisation, comm: Any = MPI.COMM_SELF) -> Solver:
    if mesh.problem.is_bounded:
        return BoundedSolver(mesh, comm)
    return (LinearSolver if is_linear(mesh.problem, mesh.dim) else NonlinearSolver)(mesh, comm)

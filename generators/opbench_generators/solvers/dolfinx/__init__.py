"""Whole-mesh assembly by dolfinx and dolfinx_mpc, solved by PETSc one sample at a time."""

from opbench_generators.solvers.dolfinx.bounded import BoundedSolver
from opbench_generators.solvers.dolfinx.linear import LinearSolver

__all__ = ["BoundedSolver", "LinearSolver"]

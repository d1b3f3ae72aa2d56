"""Matrix-free finite elements in numba, for many samples at once."""

from opbench_generators.solvers.batched.bounded import BoundedSolver
from opbench_generators.solvers.batched.linear import LinearSolver

__all__ = ["BoundedSolver", "LinearSolver"]

"""Matrix-free finite elements in numba, for many samples at once."""

from opbench_generators.solvers.base import Discretisation, Solver
from opbench_generators.solvers.batched.bounded import BoundedSolver
from opbench_generators.solvers.batched.linear import LinearSolver


def make(discretisation: Discretisation) -> Solver:
    return (
        BoundedSolver(discretisation)
        if discretisation.problem.is_bounded
        else LinearSolver(discretisation)
    )

"""The solvers. Each is imported only when it is used."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from opbench.errors import InputError, unknown
from opbench_generators.solvers.base import Discretisation, Solver

# For each solver: the libraries that pip cannot install.
SOLVERS = {"batched": (), "dolfinx": ("dolfinx", "dolfinx_mpc", "petsc4py")}


def missing_library(name: str) -> str | None:
    if name not in SOLVERS:
        raise unknown("solver", name, SOLVERS)
    return next((library for library in SOLVERS[name] if find_spec(library) is None), None)


def load_solver(name: str) -> None:
    """Import a solver. Collective under MPI, since importing PETSc is."""
    if library := missing_library(name):
        raise InputError(
            f"The {name} solver needs {library}, which is not installed; use --solver batched, or "
            "the conda environment of environment.yml."
        )
    import_module(f"{__name__}.{name}")


def make_solver(name: str, discretisation: Discretisation, *options: Any) -> Solver:
    module = import_module(f"{__name__}.{name}")
    bounded = discretisation.problem.contact is not None
    solver: Callable[..., Solver] = module.BoundedSolver if bounded else module.LinearSolver
    return solver(discretisation, *options)

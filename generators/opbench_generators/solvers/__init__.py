"""The solvers. Each is imported only when it is used."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from opbench.errors import InputError, unknown
from opbench_generators.problems import Problem
from opbench_generators.solvers.base import Discretisation, Solver

# For each solver: the libraries that pip cannot install.
SOLVERS = {"batched": (), "dolfinx": ("dolfinx", "dolfinx_mpc", "petsc4py")}


def missing_library(name: str) -> str | None:
    if name not in SOLVERS:
        raise unknown("solver", name, SOLVERS)
    return next((library for library in SOLVERS[name] if find_spec(library) is None), None)


def require_solver(name: str) -> None:
    if library := missing_library(name):
        raise InputError(
            f"The {name} solver needs {library}, which is not installed; use --solver batched, or "
            "the conda environment of environment.yml."
        )


def load_solver(name: str) -> None:
    """Import a solver. Collective under MPI, since importing PETSc is."""
    require_solver(name)
    import_module(f"{__name__}.{name}")


def default_solver(problem: Problem, dim: int) -> tuple[str, str | None]:
    """The batched solver where it applies. Otherwise dolfinx, with the reason."""
    from opbench_generators.solvers.batched.cell_tensor import OutsideClassError, coefficients

    try:
        coefficients(problem, dim)
    except OutsideClassError as error:
        if library := missing_library("dolfinx"):
            raise InputError(
                f"This form needs the dolfinx solver, since {error.reason}, and {library} is not "
                "installed; use the conda environment of environment.yml."
            ) from None
        return "dolfinx", error.reason
    return "batched", None


def other_solver(name: str, problem: Problem, dim: int) -> str | None:
    """Another solver that is installed, and can run this problem."""
    if name == "batched":
        return None if missing_library("dolfinx") else "dolfinx"
    return "batched" if default_solver(problem, dim)[0] == "batched" else None


def is_definite(mesh: Discretisation) -> bool:
    """Whether the form is known to be symmetric and coercive, as the batched class is."""
    return default_solver(mesh.problem, mesh.dim)[0] == "batched"


def make_solver(name: str, discretisation: Discretisation, *options: Any) -> Solver:
    solver: Solver = import_module(f"{__name__}.{name}").make(discretisation, *options)
    return solver

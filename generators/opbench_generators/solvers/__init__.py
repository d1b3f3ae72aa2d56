"""The solvers. Each is imported only when it is used."""

from importlib import import_module
from importlib.util import find_spec

from opbench.errors import InputError, unknown
from opbench_generators.solvers.base import Discretisation, Solver

# For each solver: the libraries that pip cannot install.
SOLVERS = {"batched": (), "dolfinx": ("dolfinx", "dolfinx_mpc", "petsc4py")}


def load_solver(name: str) -> None:
    """Import a solver. Collective under MPI, since importing PETSc is."""
    if name not in SOLVERS:
        raise unknown("solver", name, SOLVERS)
    for library in SOLVERS[name]:
        if find_spec(library) is None:
            raise InputError(
                f"The {name} solver needs {library}, which is not installed; use --solver batched, "
                "or the conda environment of environment.yml."
            )
    import_module(f"{__name__}.{name}")


def make_solver(name: str, discretisation: Discretisation) -> Solver:
    module = import_module(f"{__name__}.{name}")
    bounded = discretisation.problem.contact is not None
    solver: type[Solver] = module.BoundedSolver if bounded else module.LinearSolver
    return solver(discretisation)

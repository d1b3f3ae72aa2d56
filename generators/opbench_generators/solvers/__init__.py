"""The solvers. Each is imported only when it is used, and says why it cannot run a problem."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from opbench.errors import InputError, unknown
from opbench_generators.problems import Problem
from opbench_generators.solvers.base import Discretisation, WholeSolver


class Kind(NamedTuple):
    libraries: tuple[str, ...] = ()  # that pip cannot install
    why_not: Callable[[Problem, int], str | None] = lambda problem, dim: None


def _outside_batched_class(problem: Problem, dim: int) -> str | None:
    from opbench_generators.solvers.batched.cell_tensor import why_not

    return why_not(problem, dim)


# The fastest first. The last runs any form.
SOLVERS = {
    "batched": Kind(why_not=_outside_batched_class),
    "dolfinx": Kind(libraries=("dolfinx", "dolfinx_mpc", "petsc4py")),
}
FASTEST, *_, MOST_GENERAL = SOLVERS


def check_name(name: str) -> None:
    if name not in SOLVERS:
        raise unknown("solver", name, SOLVERS)


def missing_library(name: str) -> str | None:
    check_name(name)
    return next((each for each in SOLVERS[name].libraries if find_spec(each) is None), None)


def require_installed(name: str) -> None:
    if library := missing_library(name):
        raise InputError(
            f"The {name} solver needs {library}, which is not installed; use --solver {FASTEST}, "
            "or the conda environment of environment.yml."
        )


def checking_solver() -> str | None:
    return None if missing_library(MOST_GENERAL) else MOST_GENERAL


def usable(problem: Problem, dim: int) -> list[str]:
    """The installed solvers that can run a problem."""
    installed = (name for name in SOLVERS if not missing_library(name))
    return [name for name in installed if not SOLVERS[name].why_not(problem, dim)]


def choose(problem: Problem, dim: int, asked: str | None) -> tuple[str, str | None]:
    """The solver to use, and why that is not the fastest, unless it was asked for."""
    if asked is not None:
        require_installed(asked)
        if reason := SOLVERS[asked].why_not(problem, dim):
            raise InputError(
                f"The {asked} solver cannot run this form, since {reason}; use --solver "
                f"{MOST_GENERAL}."
            )
        return asked, None
    reason, names = SOLVERS[FASTEST].why_not(problem, dim), usable(problem, dim)
    if not names:
        raise InputError(
            f"This form needs the {MOST_GENERAL} solver, since {reason}, and "
            f"{missing_library(MOST_GENERAL)} is not installed; use the conda environment of "
            "environment.yml."
        )
    return names[0], reason


def is_definite(discretisation: Discretisation) -> bool:
    """Whether the form is known to be symmetric and coercive, as the batched class is."""
    return _outside_batched_class(discretisation.problem, discretisation.dim) is None


def load_solver(name: str) -> Any:
    """Its module. Collective under MPI, since importing PETSc is."""
    return import_module(f"{__name__}.{name}")


def make_solver(name: str, discretisation: Discretisation, *options: Any) -> WholeSolver:
    solver: WholeSolver = load_solver(name).make(discretisation, *options)
    return solver

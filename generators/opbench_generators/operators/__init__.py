"""The solution operators. A new method of solving is a module and an entry in OPERATORS."""

from opbench.base.progress import Progress
from opbench.recipes import Recipe, Resolved
from opbench_generators.operators.base import SolutionOperator
from opbench_generators.operators.closed_form import ClosedFormOperator
from opbench_generators.operators.finite_element import FiniteElementOperator
from opbench_generators.operators.system import SystemOperator
from opbench_generators.problems import PROBLEMS, SYSTEM, method_of, problem_of
from opbench_generators.solvers.base import SharedSolvers

OPERATORS: dict[str, type[SolutionOperator]] = {
    "finite_element": FiniteElementOperator,
    SYSTEM: SystemOperator,
    "closed_form": ClosedFormOperator,
}


def operator_class(given: Recipe | Resolved) -> type[SolutionOperator]:
    return OPERATORS[method_of(given)]


def make_operator(
    resolved: Resolved, solver: str | None = None, shared: SharedSolvers | None = None
) -> SolutionOperator:
    return operator_class(resolved)(resolved, solver, shared)


def choose_solver(recipe: Recipe, asked: str | None, progress: Progress) -> str:
    return operator_class(recipe).choose_solver(problem_of(recipe), recipe.dim, asked, progress)


def form_signature(recipe: Recipe) -> str | None:
    """What tells apart two versions of a problem that is not one of ours."""
    return None if recipe.problem.kind in PROBLEMS else operator_class(recipe).signature(recipe)

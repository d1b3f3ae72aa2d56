"""The solution operators. A new method of solving is a module and an entry in OPERATORS."""

from opbench.base.progress import Progress
from opbench.recipes import Recipe, Resolved
from opbench_generators.operators.base import SolutionOperator
from opbench_generators.operators.closed_form import ClosedFormOperator
from opbench_generators.operators.finite_element import FiniteElementOperator
from opbench_generators.problems import PROBLEMS, make_problem, problem_class
from opbench_generators.solvers.base import SharedSolvers

OPERATORS: dict[str, type[SolutionOperator]] = {
    "finite_element": FiniteElementOperator,
    "closed_form": ClosedFormOperator,
}


def operator_class(kind: str) -> type[SolutionOperator]:
    """That of a kind of problem."""
    return OPERATORS[problem_class(kind).method]


def make_operator(
    resolved: Resolved, solver: str | None = None, shared: SharedSolvers | None = None
) -> SolutionOperator:
    return operator_class(resolved.problem["kind"])(resolved, solver, shared)


def choose_solver(recipe: Recipe, asked: str | None, progress: Progress) -> str:
    problem = make_problem(recipe.problem.model_dump(), recipe.dim)
    return OPERATORS[problem.method].choose_solver(problem, recipe.dim, asked, progress)


def form_signature(recipe: Recipe) -> str | None:
    """What tells apart two versions of a problem that is not one of ours."""
    if recipe.problem.kind in PROBLEMS:
        return None
    problem = make_problem(recipe.problem.model_dump(), recipe.dim)
    return OPERATORS[problem.method].signature(problem, recipe.dim)

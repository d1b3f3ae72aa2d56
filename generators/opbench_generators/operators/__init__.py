"""The solution operators. A new method of solving is a module and an entry in OPERATORS."""

from pkgutil import resolve_name

from opbench.base.progress import Progress
from opbench.recipes import Recipe, Resolved
from opbench_generators.operators.base import SolutionOperator
from opbench_generators.problems import EVOLUTION, PROBLEMS, SYSTEM, method_of, problem_of
from opbench_generators.solvers.base import SharedSolvers

# Each is imported only when it is used, since the solvers take a while to load.
OPERATORS = {
    "finite_element": "finite_element:FiniteElementOperator",
    SYSTEM: "system:SystemOperator",
    EVOLUTION: "evolution:EvolutionOperator",
    "closed_form": "closed_form:ClosedFormOperator",
}


def operator_class(given: Recipe | Resolved) -> type[SolutionOperator]:
    found: type[SolutionOperator] = resolve_name(f"{__name__}.{OPERATORS[method_of(given)]}")
    return found


def make_operator(
    resolved: Resolved, solver: str | None = None, shared: SharedSolvers | None = None
) -> SolutionOperator:
    return operator_class(resolved)(resolved, solver, shared)


def choose_solver(recipe: Recipe, asked: str | None, progress: Progress) -> str:
    return operator_class(recipe).choose_solver(problem_of(recipe), recipe.dim, asked, progress)


def form_signature(recipe: Recipe) -> str | None:
    """What tells apart two versions of a problem that is not one of ours."""
    return None if recipe.problem.kind in PROBLEMS else operator_class(recipe).signature(recipe)

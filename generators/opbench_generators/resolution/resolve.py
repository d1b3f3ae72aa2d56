"""Resolving a recipe, as its problem's method does it."""

from pkgutil import resolve_name

from opbench.base.progress import SILENT, Progress
from opbench.recipes import Recipe, Resolution
from opbench_generators.problems import EVOLUTION, SYSTEM, method_of
from opbench_generators.solvers.base import SharedSolvers

RESOLVERS = {
    "finite_element": "refine:resolve_once",
    SYSTEM: "system:resolve_once",
    EVOLUTION: "evolution:resolve_once",
    "closed_form": "closed_form:resolve",
}


def resolve(
    recipe: Recipe, shared: SharedSolvers | None = None, progress: Progress = SILENT
) -> Resolution:
    resolver = resolve_name(f"{__package__}.{RESOLVERS[method_of(recipe)]}")
    resolution: Resolution = resolver(recipe, shared, progress)
    return resolution

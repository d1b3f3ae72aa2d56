"""Resolving a recipe, as its problem's method does it."""

from collections.abc import Callable

from opbench.base.progress import SILENT, Progress
from opbench.recipes import Recipe, Resolution
from opbench_generators.problems import SYSTEM, method_of
from opbench_generators.resolution import closed_form, refine, system
from opbench_generators.solvers.base import SharedSolvers

RESOLVERS: dict[str, Callable[..., Resolution]] = {
    "finite_element": refine.resolve_once,
    SYSTEM: system.resolve_once,
    "closed_form": closed_form.resolve,
}


def resolve(
    recipe: Recipe, shared: SharedSolvers | None = None, progress: Progress = SILENT
) -> Resolution:
    return RESOLVERS[method_of(recipe)](recipe, shared, progress)

"""What a recipe's dataset will be, without making it."""

from typing import TYPE_CHECKING

from opbench.recipes import Recipe, shipped_resolution
from opbench.store import Metadata
from opbench_generators.progress import Progress

if TYPE_CHECKING:
    from opbench_generators.solvers.base import Split


def plan(name: str, recipe: Recipe, progress: Progress, split: "Split | None" = None) -> Metadata:
    resolution = shipped_resolution(recipe)
    if resolution is None:
        # This loads the solvers, which a built-in recipe's description does not need.
        from opbench_generators.resolve import resolve

        resolution = resolve(recipe, split, progress)
    return Metadata.of_recipe(name, recipe, resolution)

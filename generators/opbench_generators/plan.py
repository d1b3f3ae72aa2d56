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
        # These load the solvers, which a built-in recipe's description does not need.
        from opbench_generators.draft import draft
        from opbench_generators.resolve import resolve

        draft(recipe)  # first, so that bad input is the only thing said
        progress.say("Measuring the label error, to choose the mesh and the modes.")
        resolution = resolve(recipe, split)
    return Metadata.of_recipe(name, recipe, resolution)

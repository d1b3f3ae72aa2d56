"""What a recipe's dataset will be, without making it."""

from typing import TYPE_CHECKING

from opbench.base.progress import Progress
from opbench.recipes import Recipe, shipped_resolution
from opbench.recipes.files import PROBLEM_FILES
from opbench.sampling.noise import Noise
from opbench.spaces import Side
from opbench.store import Metadata, formats
from opbench.store.origin import Generated

if TYPE_CHECKING:
    from opbench_generators.solvers.base import SharedSolvers


def recipe_noise(recipe: Recipe, y: Side, signal: float) -> Noise:
    asked = recipe.noise
    if asked.level is None:
        return Noise.on(y, asked.kind, asked.sigma or 0)
    return Noise.at_level(asked.kind, asked.level, y, signal)


def plan(
    name: str,
    recipe: Recipe,
    progress: Progress,
    shared: "SharedSolvers | None" = None,
    solver: str | None = None,
) -> Metadata:
    resolution = shipped_resolution(recipe)
    if resolution is None:
        # This loads the solvers, which a built-in recipe's description does not need.
        from opbench_generators.resolution.resolve import resolve

        resolution = resolve(recipe, shared, progress)
    resolved, code = resolution.resolved, PROBLEM_FILES.get(recipe.problem.kind)
    origin = Generated(
        recipe=recipe,
        resolved=resolved,
        errors=resolution.errors,
        kappa=resolution.kappa,
        symmetries=resolution.symmetries,
        solver=solver,
        problem_files=code.texts() if code else {},
    )
    return Metadata(
        name=name,
        x=resolved.x,
        y=resolved.y,
        origin=origin,
        dtype=resolved.dtype,
        noise=recipe_noise(recipe, resolved.y, resolution.signal),
        seed=recipe.seed,
        test_seed=recipe.test_seed,
        signal=resolution.signal,
        l2_signal=resolution.l2_signal,
        data_hash=formats.data_hash(resolved),
    ).with_block_length()

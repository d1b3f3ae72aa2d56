"""`opbench.operator`: a recipe's solver as a function."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from opbench.access.load import Location, names_recipe
from opbench.base.progress import Progress
from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.recipes import read_recipe, recipe_name
from opbench.store import Store
from opbench.values import Positive, checked
from opbench_generators.function.operator import Operator
from opbench_generators.function.stored import as_stored, equation_of
from opbench_generators.resolution.plan import plan


def operator(
    dataset: Location | Dataset,
    *,
    set: Mapping[str, Any] | None = None,
    solver: str | None = None,
    solver_tolerance: float | None = None,
) -> Operator:
    """The map from any input to its solution, with exact derivatives.

    Args:
        dataset: A recipe's name or file, a store, or a loaded dataset. The operator takes and gives
            rows as a store holds them. That of a dataset on a grid works on the same grid.
        set: Keys to change in the recipe, as {"tolerance": 1e-4}.
        solver: "batched" or "dolfinx". The default is batched, where it applies.
        solver_tolerance: Solve the discrete equations at least this closely, as for a Taylor test.
    """
    tight = checked(Annotated[Positive, Field(lt=1)] | None, "solver_tolerance", solver_tolerance)
    progress = Progress(shown=True)
    if not isinstance(dataset, Dataset) and names_recipe(dataset):
        metadata = plan(recipe_name(dataset), read_recipe(dataset, set or {}), progress)
    elif set:
        raise InputError("A dataset's recipe is fixed; pass set only with a recipe's name.")
    else:
        metadata = (dataset if isinstance(dataset, Dataset) else Store(dataset)).metadata
    options = as_stored(metadata)._replace(solver=solver, solver_tolerance=tight, progress=progress)
    if isinstance(dataset, Dataset) and dataset.is_on_grid:
        options = options._replace(x_grid=dataset.grid, y_grid=dataset.grid)
    return Operator(equation_of(metadata), options)

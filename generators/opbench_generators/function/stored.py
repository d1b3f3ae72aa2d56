"""The function that a store's rows belong to."""

from opbench.store import Metadata
from opbench.store.origin import Generated
from opbench_generators.function.base import Options


def equation_of(metadata: Metadata) -> Generated:
    return metadata.origin.solved_by("Imported data has no equation; give a recipe or its store.")


def as_stored(metadata: Metadata) -> Options:
    """Inputs that were given on a grid are stored there, with their solutions."""
    grid = metadata.origin.given_grid
    return Options(x_grid=grid, y_grid=grid)

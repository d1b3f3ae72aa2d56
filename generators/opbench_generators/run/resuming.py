"""What is asked of a store that was begun, before a run of drawn or given inputs continues it."""

from collections.abc import Callable

from opbench.base.limits import require_disk
from opbench.errors import InputError
from opbench.recipes import Recipe
from opbench.store import SPLITS, Store
from opbench.store.destination import Destination
from opbench_generators.problems import PROBLEMS

# From a store, a split and a sample's number to its relative difference from one made anew.
Difference = Callable[[Store, str, int], float]


def other_equation(
    recipe: Recipe, destination: Destination, difference: Difference, tolerance: float
) -> str | None:
    """A user's equation may depend on more than its code, so one sample is solved again."""
    if recipe.problem.kind in PROBLEMS:
        return None
    store = Store(destination.working)
    split = next((split for split in SPLITS if store.intact(split, 0)), None)
    if split is None:
        return None
    change = difference(store, split, 0)
    if change <= tolerance:
        return None
    return f"solutions of another equation ({split} sample 0 now differs by {change:.1e})"


def require_replaceable(destination: Destination, other: str) -> None:
    """`other` says what its store holds that does not belong to this run."""
    if not destination.replacing:
        raise InputError(
            f"{destination.shown} holds {other}; choose another --out, or pass --overwrite."
        )


def require_room(destination: Destination, size: int, is_continued: bool) -> None:
    """For a store of this many bytes, less those that it has already."""
    chunks = destination.working.rglob("c.*[0-9]") if is_continued else ()
    require_disk(size - sum(chunk.stat().st_size for chunk in chunks), destination.path)

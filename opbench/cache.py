"""Datasets by name: generated on first use into the user's cache folder, and extended as needed."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from opbench.base.cachefolder import folder as folder
from opbench.base.cachefolder import resolutions
from opbench.base.launcher import launched
from opbench.errors import InputError, unknown
from opbench.recipes import Recipe, built_in, read_recipe, recipe_name, shipped_resolution
from opbench.recipes.resolved import fingerprint
from opbench.store import SPLITS, Sizes, Store, formats
from opbench.store.destination import Destination, is_store


def stores() -> list[Path]:
    """The datasets in the cache. A store that was not put there by name is not among them."""
    return sorted(filter(is_store, folder().glob("*-" + "[0-9a-f]" * 16 + ".zarr")))


def fill(
    recipe: str | os.PathLike[str], *, set: Mapping[str, Any] | None = None, **keys: Any
) -> Path:
    """Generate every split of a recipe into the cache, or repair it. Takes `generate`'s keys."""
    wanted = read_recipe(recipe, {**(set or {}), **keys})
    return provide(recipe_name(recipe), wanted, Sizes(**wanted.sizes), recheck=True)


def clear(name: str | None = None) -> list[Path]:
    """Delete one recipe's cached datasets, or all that the cache holds. Returns their paths."""
    names = {path: path.name.rpartition("-")[0] for path in stores()}
    if name is not None and name not in (*names.values(), *built_in()):
        raise unknown("cached dataset", name, [*names.values(), *built_in()])
    chosen = [path for path in names if name in (None, names[path])]
    for path in chosen:
        destination = Destination(path, overwrite=False)
        with destination.locked():
            shutil.rmtree(path.replace(destination.retired))
    if name is None:
        shutil.rmtree(resolutions(), ignore_errors=True)
    return chosen


def _key(recipe: Recipe) -> str:
    if shipped := shipped_resolution(recipe):
        return fingerprint([recipe.identity(), formats.data_hash(shipped.resolved)])
    from opbench_generators.operators import form_signature

    return fingerprint([recipe.identity(), {"form": form_signature(recipe)}])


def provide(name: str, recipe: Recipe, sizes: Sizes, recheck: bool = False) -> Path:
    """The path of a cached store with at least these sizes. Of several processes, one generates."""
    path = folder() / f"{name}-{_key(recipe)}.zarr"

    def is_ready() -> bool:
        held = Store(path).metadata.sizes if is_store(path) else Sizes()
        return not recheck and all(held[split] >= sizes[split] for split in SPLITS)

    if is_ready():
        return path

    from filelock import FileLock

    from opbench.base.progress import Progress

    try:
        queue = FileLock(path.with_name(f".{path.name}.queue"))
        queue.acquire(timeout=0)
    except TimeoutError:
        Progress(shown=True).say(f"Waiting for another process to generate {name}.")
        queue.acquire()
    except OSError as error:
        raise InputError(
            f"The cache {folder()} lacks these samples of {name}, and cannot be written "
            f"({error.strerror}); have its owner run opbench cache fill, or set OPBENCH_CACHE to a "
            "folder of your own."
        ) from None
    try:
        if not is_ready():
            from opbench_generators.operators import choose_solver
            from opbench_generators.run.generate import Run
            from opbench_generators.run.ranks import Ranks

            progress = Progress(shown=True)
            solver = choose_solver(recipe, None, progress)
            if solver == "dolfinx" and launched()[1] > 1:
                raise InputError(
                    f"{name} needs dolfinx, which would start MPI in this job; run opbench cache "
                    "fill on it first."
                )
            Run(name, recipe, Ranks(), solver, None, progress).write(path, sizes=sizes)
    finally:
        queue.release()
    return path

"""Resolutions of equations are kept in the cache, since making one can take minutes."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import xxhash
from pydantic import ValidationError

import opbench
import opbench_generators
from opbench.base.atomic import replacing
from opbench.base.cachefolder import resolutions
from opbench.recipes import Recipe, Resolution, Resolved
from opbench.recipes.resolved import fingerprint
from opbench_generators.operators import form_signature
from opbench_generators.problems import problem_of


@cache
def _code() -> str:
    """A digest of opbench itself, so that no other version's resolution is taken."""
    folders = (Path(str(package.__file__)).parent for package in (opbench, opbench_generators))
    files = sorted(path for folder in folders for path in folder.rglob("*.py"))
    return xxhash.xxh3_64_hexdigest(b"".join(map(Path.read_bytes, files)))


def _behaviour(recipe: Recipe, first: Resolved) -> list[object]:
    """What a user's class comes out as, whichever files or packages went into it."""
    if (signature := form_signature(recipe)) is None:
        return []
    return [signature, problem_of(recipe).traits(), first.model_dump(mode="json")]


def remembered(recipe: Recipe, first: Resolved, resolve: Callable[[], Resolution]) -> Resolution:
    """`first` is the recipe with its defaults, before anything was measured."""
    key = fingerprint([recipe.physics(), _behaviour(recipe, first), _code()])
    path = resolutions() / f"{key}.json"
    with suppress(OSError, ValidationError):
        return Resolution.model_validate_json(path.read_bytes())
    resolution = resolve()
    with suppress(OSError), replacing(path) as unfinished:  # a cache may be read-only
        unfinished.write_text(resolution.model_dump_json(), encoding="utf-8")
    return resolution

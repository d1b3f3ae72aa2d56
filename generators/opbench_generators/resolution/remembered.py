"""Resolutions of equations are kept in the cache, since making one can take minutes."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import xxhash
from pydantic import ValidationError

import opbench
import opbench_generators
from opbench.base.atomic import replacing
from opbench.base.cachefolder import resolutions
from opbench.recipes import Recipe, Resolution
from opbench.recipes.resolved import fingerprint
from opbench_generators.operators import form_signature
from opbench_generators.problems import Problem, make_problem
from opbench_generators.resolution.defaults import with_defaults


@cache
def _code() -> str:
    """A digest of opbench itself, so that no other version's resolution is taken."""
    folders = (Path(str(package.__file__)).parent for package in (opbench, opbench_generators))
    files = sorted(path for folder in folders for path in folder.rglob("*.py"))
    return xxhash.xxh3_64_hexdigest(b"".join(map(Path.read_bytes, files)))


def _behaviour(recipe: Recipe) -> list[object]:
    """What a user's class comes out as, whichever files or packages went into it."""
    if (signature := form_signature(recipe)) is None:
        return []
    problem: Problem = make_problem(recipe.problem.model_dump(), recipe.dim)
    law = problem.law and np.asarray(problem.law(np.geomspace(1e-4, 1e4, 33))).tolist()
    traits = problem.mean_zero, problem.is_isotropic(), problem.is_odd()
    return [signature, law, traits, with_defaults(recipe).model_dump(mode="json")]


def remembered(recipe: Recipe, resolve: Callable[[], Resolution]) -> Resolution:
    path = resolutions() / f"{fingerprint([recipe.physics(), _behaviour(recipe), _code()])}.json"
    with suppress(OSError, ValidationError):
        return Resolution.model_validate_json(path.read_bytes())
    resolution = resolve()
    with suppress(OSError), replacing(path) as unfinished:  # a cache may be read-only
        unfinished.write_text(resolution.model_dump_json(), encoding="utf-8")
    return resolution

"""The equations. A new one is a module and an entry in PROBLEMS, a plugin, or a user's file."""

import inspect
from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from typing import Any

from opbench.errors import InputError, unknown
from opbench.recipes.files import PROBLEM_FILES
from opbench.userfiles import import_file
from opbench.values import from_table
from opbench_generators.maps import MAPS
from opbench_generators.problems.base import Problem
from opbench_generators.problems.darcy import Darcy
from opbench_generators.problems.obstacle import Obstacle

PROBLEMS: dict[str, type[Problem]] = {"darcy": Darcy, "obstacle": Obstacle}


def is_known(kind: str) -> bool:
    return kind in PROBLEMS | MAPS or kind in PROBLEM_FILES or kind in _plugins().names


def _plugins() -> EntryPoints:
    return entry_points(group="opbench.problems")


@cache
def _problem_class(kind: str) -> type[Problem]:
    if kind in PROBLEMS:
        return PROBLEMS[kind]
    if not is_known(kind):
        if "@" in kind:
            raise InputError("This problem is defined in a file; give its recipe, not the store.")
        raise unknown("problem", kind, [*PROBLEMS, *MAPS, *_plugins().names])
    path, name = PROBLEM_FILES.get(kind, (None, kind))
    try:
        found = getattr(import_file(path), name) if path else _plugins()[kind].load()
    except Exception as error:
        raise InputError(
            f"Loading {name} from {path or 'its package'} failed: {error!r}."
        ) from error
    if not (isinstance(found, type) and issubclass(found, Problem)) or inspect.isabstract(found):
        raise InputError(
            f"{name} is not a problem; derive it from opbench.Problem, and give it forms."
        )
    return found


def make_problem(table: Mapping[str, Any], dim: int) -> Problem:
    """The problem that a recipe's [problem] table describes."""
    keys = dict(table)
    problem = _problem_class(keys.pop("kind"))
    return from_table(problem, "problem", {"source": problem.defaults(dim).source} | keys)

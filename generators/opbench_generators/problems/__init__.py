"""The equations. A new one is a module and an entry in PROBLEMS."""

from collections.abc import Mapping
from typing import Any

from opbench.errors import unknown
from opbench.values import explained
from opbench_generators.problems.base import Problem
from opbench_generators.problems.darcy import Darcy
from opbench_generators.problems.obstacle import Obstacle

PROBLEMS: dict[str, type[Problem]] = {"darcy": Darcy, "obstacle": Obstacle}


def make_problem(table: Mapping[str, Any], dim: int) -> Problem:
    """The problem that a recipe's [problem] table describes."""
    keys = dict(table)
    kind = keys.pop("kind")
    if kind not in PROBLEMS:
        raise unknown("problem", kind, PROBLEMS)
    problem = PROBLEMS[kind]
    for key in sorted(keys.keys() - problem.model_fields.keys()):
        raise unknown("key", f"problem.{key}", [f"problem.{key}" for key in problem.model_fields])
    with explained("problem"):
        return problem.model_validate({"source": problem.defaults(dim).source} | keys)

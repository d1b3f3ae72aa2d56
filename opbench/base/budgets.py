"""Named budgets for training. They count steps, so that a result does not depend on the machine."""

import math
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from opbench.errors import unknown
from opbench.values import Count, checked

# Each is a multiple of a model's standard steps. docs/baselines.md has their measured times.
BUDGETS = {"quick": 1 / 50, "standard": 1, "long": 10}
STANDARD = "standard"


def _known(name: str) -> str:
    if name not in BUDGETS:
        raise unknown("budget", name, BUDGETS)
    return name


Budget = Annotated[str, AfterValidator(_known)]


class Allowance(NamedTuple):
    """The steps of one fit, and the name of their budget unless they were given as a number."""

    steps: int
    name: str | None

    @classmethod
    def of(cls, standard_steps: float, budget: str, steps: int | None) -> "Allowance":
        budget, steps = checked(Budget, "budget", budget), checked(Count | None, "steps", steps)
        if steps:
            return cls(steps, None)
        return cls(math.ceil(BUDGETS[budget] * standard_steps), budget)

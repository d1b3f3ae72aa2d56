"""Named budgets for training. They count steps, so that a result does not depend on the machine."""

from typing import Annotated

from pydantic import AfterValidator

from opbench.errors import unknown

# Each is a multiple of a model's standard steps, which take at most about five core-minutes.
BUDGETS = {"quick": 1 / 50, "standard": 1, "long": 10}
STANDARD = "standard"


def _known(name: str) -> str:
    if name not in BUDGETS:
        raise unknown("budget", name, BUDGETS)
    return name


Budget = Annotated[str, AfterValidator(_known)]

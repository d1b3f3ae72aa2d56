"""What an equation in time tells opbench: the rate at which its unknowns change, on the torus."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar

from pydantic import Field

from opbench.base.formulas import Formula
from opbench.base.limits import MAX_FRAMES
from opbench.values import Count, NonNegative, Positive
from opbench_generators.problems.base import Definition

EVOLUTION = "evolution"


class Evolution(Definition):
    """Follow du/dt = rate(u) from a random start. The fields are its recipe keys."""

    horizon: Positive = 1  # the time of the last frame
    frames: Annotated[Count, Field(le=MAX_FRAMES)] = 10  # equally spaced, after t = 0
    forcing: Formula = "0"  # what `fields.forcing` is, unless [inputs] names it
    warm_up: NonNegative = 0  # the input is the state that a drawn one reaches after this time

    unknowns: ClassVar[tuple[str, ...]] = ("u",)
    dims: ClassVar[tuple[int, ...]] = (1, 2)  # that it has a meaning in
    method = EVOLUTION
    users_methods = ("rate",)

    @abstractmethod
    def rate(self, u: Any, fields: Any) -> Any:
        """du/dt. With several unknowns, u and the result are tuples.

        `fields` has the time `t`, the `forcing`, and each other input of the recipe by its name.
        """

    @property
    def times(self) -> tuple[float, ...]:
        return tuple(self.horizon * number / self.frames for number in range(1, self.frames + 1))

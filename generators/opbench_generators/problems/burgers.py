"""The viscous Burgers equation on a circle.

u_t + u u_x = viscosity u_xx + forcing
"""

from typing import Any

from opbench.values import Positive
from opbench_generators.problems.evolution import Evolution
from opbench_generators.problems.in_words import FORCING, InWords
from opbench_generators.problems.terms import Term


class Burgers(Evolution):
    viscosity: Positive

    dims = (1,)

    in_words = InWords(
        "the Burgers equation", (r"u_t + u u_x = \nu u_{xx} + f",), FORCING | {"viscosity": r"\nu"}
    )

    def rate(self, u: Term, fields: Any) -> Any:
        return self.viscosity * u.laplace() - (u * u / 2).dx() + fields.forcing

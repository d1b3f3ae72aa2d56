"""Two phases, u = 1 and u = -1, which separate and then coarsen.

u_t = width^2 laplace u + u - u^3 + forcing
"""

from typing import Any

from opbench.values import Positive
from opbench_generators.problems.evolution import Evolution
from opbench_generators.problems.in_words import FORCING, InWords
from opbench_generators.problems.terms import Term


class AllenCahn(Evolution):
    width: Positive  # a flat interface is tanh(x / (sqrt(2) width))

    in_words = InWords(
        "the Allen-Cahn equation",
        (r"u_t = \epsilon^2 \Delta u + u - u^3 + f",),
        FORCING | {"width": r"\epsilon"},
    )

    def rate(self, u: Term, fields: Any) -> Any:
        return self.width**2 * u.laplace() + u - u**3 + fields.forcing

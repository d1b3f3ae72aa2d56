"""The Kuramoto-Sivashinsky equation on a circle of circumference `length`, where s = length x.

u_t + u u_s + u_ss + u_ssss = forcing
"""

from typing import Any

from opbench.values import Positive
from opbench_generators.problems.evolution import Evolution
from opbench_generators.problems.in_words import FORCING, InWords
from opbench_generators.problems.terms import Term


class KuramotoSivashinsky(Evolution):
    length: Positive

    dims = (1,)

    in_words = InWords(
        "the Kuramoto-Sivashinsky equation",
        ("u_t + u u_s + u_{ss} + u_{ssss} = f", "s = L x"),
        FORCING | {"length": "L"},
    )

    def rate(self, u: Term, fields: Any) -> Any:
        u_ss = u.laplace() / self.length**2
        u_ssss = u_ss.laplace() / self.length**2
        return fields.forcing - (u * u / 2).dx() / self.length - u_ss - u_ssss

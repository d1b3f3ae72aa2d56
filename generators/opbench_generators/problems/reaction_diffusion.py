"""Diffusion with a cubic sink: -div(a grad u) + u^3 = f. The operator is monotone."""

from typing import Any

from ufl import grad, inner

from opbench.values import Positive
from opbench_generators.problems.base import Expression, Problem
from opbench_generators.problems.in_words import SOURCE, InWords


class ReactionDiffusion(Problem):
    a_min: Positive = 0.1

    in_words = InWords(
        "the reaction-diffusion equation", (r"-\mathrm{div}(a \nabla u) + u^3 = f",), SOURCE
    )

    def forms(
        self, u: Expression, v: Expression, fields: Any, dx: Expression
    ) -> tuple[Expression, Expression]:
        return (fields.input * inner(grad(u), grad(v)) + u**3 * v) * dx, fields.source * v * dx

    @property
    def input_floor(self) -> float:
        return self.a_min

"""Diffusion with a cubic sink: -div(a grad u) + u^3 = f. The operator is monotone."""

from typing import Any

from ufl import grad, inner

from opbench.values import Positive
from opbench_generators.problems.base import Expression, Problem


class ReactionDiffusion(Problem):
    a_min: Positive = 0.1

    def forms(
        self, u: Expression, v: Expression, fields: Any, dx: Expression
    ) -> tuple[Expression, Expression]:
        return (fields.input * inner(grad(u), grad(v)) + u**3 * v) * dx, fields.source * v * dx

    @property
    def input_floor(self) -> float:
        return self.a_min

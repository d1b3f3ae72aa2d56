"""Waves of one frequency, in a medium whose speed of sound is c.

    -laplace u - (omega / c)^2 u = f,   and du/dn = i (omega / c) u on the boundary

The boundary lets a wave out without an echo if it arrives head on.
"""

from typing import Any, ClassVar, Literal

from ufl import grad, inner

from opbench.values import Positive
from opbench_generators.problems.base import Expression, Problem, Unknown


class Helmholtz(Problem):
    omega: Positive
    boundary: Literal["natural"] = "natural"

    unknowns: ClassVar = {"u": Unknown(complex=True)}

    def forms(
        self, u: Expression, v: Expression, fields: Any, dx: Expression
    ) -> tuple[Expression, Expression]:
        k = self.omega / fields.c
        inside = (inner(grad(u), grad(v)) - k**2 * inner(u, v)) * dx
        return inside - 1j * k * inner(u, v) * fields.ds(), inner(fields.source, v) * dx

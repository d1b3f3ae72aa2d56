"""Waves of one frequency, in a medium whose speed of sound is c.

    -laplace u - (omega / c)^2 u = f,   and du/dn = i (omega / c) u on the boundary

The boundary lets a wave out without an echo if it arrives head on.
"""

from typing import Any, ClassVar, Literal

from ufl import grad, inner

from opbench.base.prose import Prose
from opbench.values import Positive
from opbench_generators.problems.base import Expression, Problem, Unknown
from opbench_generators.problems.in_words import SOURCE, InWords


class Helmholtz(Problem):
    omega: Positive
    boundary: Literal["natural"] = "natural"

    unknowns: ClassVar = {"u": Unknown(complex=True)}

    in_words = InWords(
        "the Helmholtz equation",
        (r"-\Delta u - (\omega / c)^2 u = f",),
        SOURCE | {"omega": r"\omega", "c": "c"},
        natural=Prose("∂u/∂n = i (ω/c) u", r"$\partial u / \partial n = i (\omega / c) u$"),
    )

    def forms(
        self, u: Expression, v: Expression, fields: Any, dx: Expression
    ) -> tuple[Expression, Expression]:
        k = self.omega / fields.c
        inside = (inner(grad(u), grad(v)) - k**2 * inner(u, v)) * dx
        return inside - 1j * k * inner(u, v) * fields.ds(), inner(fields.source, v) * dx

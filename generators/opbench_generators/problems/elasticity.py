"""A thin plate in plane stress, with no body force. One part of its boundary is pulled outwards."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field
from ufl import Identity, dot, grad, inner, sqrt, sym, tr

from opbench.values import Positive, Real
from opbench_generators.problems.base import Expression, Problem, Unknown
from opbench_generators.problems.in_words import InWords


class Elasticity(Problem):
    young: Positive = 1.0
    poisson: Annotated[Real, Field(gt=-1, le=0.5)] = 0.3
    tension: Real = 1.0
    pulled: str = "top"
    boundary: Literal["natural"] = "natural"

    unknowns: ClassVar = {"displacement": Unknown(vector=True)}

    in_words = InWords(
        "linear elasticity in plane stress",
        (r"\mathrm{div} \, \sigma(u) = 0",),
        {
            "young": r"\textrm{Young's modulus } E",
            "poisson": r"\textrm{Poisson's ratio } \nu",
            "tension": r"\textrm{the outward traction } p",
            "pulled": r"\textrm{the pulled part}",
        },
        natural="there is no traction but on the pulled part",
    )

    def stress(self, u: Expression) -> Expression:
        strain, nu = sym(grad(u)), self.poisson
        return self.young / (1 - nu**2) * ((1 - nu) * strain + nu * tr(strain) * Identity(2))

    def forms(
        self, u: Expression, v: Expression, fields: Any, dx: Expression
    ) -> tuple[Expression, Expression]:
        pull = self.tension * dot(fields.normal, v) * fields.ds(self.pulled)
        return inner(self.stress(u), grad(v)) * dx, pull

    def outputs(self, u: Expression, fields: Any) -> dict[str, Expression]:
        stress = self.stress(u)
        xx, yy, xy = stress[0, 0], stress[1, 1], stress[0, 1]
        von_mises = sqrt(((xx - yy) ** 2 + xx**2 + yy**2) / 2 + 3 * xy**2)
        return {"displacement": u, "von_mises": von_mises}

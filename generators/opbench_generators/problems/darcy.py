"""Darcy flow (Reinhardt, Wang and Zech, section 4.2).

    -div(a grad u) = f on the unit torus,   u and f of mean zero

or on any domain with walls. The input is the permeability a.
"""

from typing import Any

from ufl import grad, inner

from opbench.base.formulas import are_smooth
from opbench.sampling.measures import Measure
from opbench.spaces import Fourier
from opbench.values import Positive
from opbench_generators.problems.base import Bases, Expression, Fields, Problem
from opbench_generators.problems.in_words import SOURCE, InWords


class Darcy(Problem):
    a_min: Positive = 0.1

    in_words = InWords(
        "Darcy flow",
        (r"-\mathrm{div}(a \nabla u) = f",),
        SOURCE,
        periodic=", and the source and the solution have mean zero",
    )

    def forms(
        self, u: Expression, v: Expression, fields: Fields, dx: Expression
    ) -> tuple[Expression, Expression]:
        a, f = fields.input, fields.source
        return a * inner(grad(u), grad(v)) * dx, f * v * dx

    @property
    def mean_zero(self) -> bool:
        return self.periodic

    @property
    def input_floor(self) -> float:
        return self.a_min

    def is_isotropic(self) -> bool:
        return type(self).forms is Darcy.forms

    def is_odd(self) -> bool:
        return not self.is_bounded

    def input_sobolev(self, dim: int, measure: Measure, output_sobolev: float) -> float:
        return _theorem(dim, measure, output_sobolev)[0]

    def kappa(self, spaces: Bases, measure: Measure) -> float | None:
        x, y = spaces.x, spaces.y.span
        if spaces.link != "identity" or measure.law == "normal":
            return None
        if not (isinstance(x, Fourier) and isinstance(y, Fourier)):
            return None
        if not are_smooth(self.source, spaces.offset, dim=x.dim):
            return None
        return _theorem(x.dim, measure, y.sobolev)[1] or None


class DarcyWithFlux(Darcy):
    in_words = Darcy.in_words._replace(
        formulas=(*Darcy.in_words.formulas, r"\mathrm{flux} = -a \nabla u")
    )

    def outputs(self, u: Expression, fields: Any) -> dict[str, Expression]:
        return {"u": u, "flux": -fields.input * grad(u)}


def _theorem(d: int, measure: Measure, t0: float) -> tuple[float, float]:
    """r0 and kappa: (4.6) and (4.8) for a cube, Remark 4.3 for a ball, and zeros outside them."""
    s = measure.smoothness
    if d < 2 or s <= 3 * d / 2 or t0 > 1:
        return 0.0, 0.0
    least = d / 2 + min(0.05, (s - 3 * d / 2) / 2)
    if measure.law == "ball":
        if s <= 3 * d / 2 + 1 - t0:
            return least, 2 * s / d - 3
        return (s + t0 - d / 2 - 1) / 2, (s + 1 - t0) / d - 3 / 2
    if s <= 2 * d + 1 - t0:
        return least, 2 * min(s / d - 1, (1 - t0) / d)
    return (s + t0 - 1) / 2, (s + 1 - t0) / d - 1

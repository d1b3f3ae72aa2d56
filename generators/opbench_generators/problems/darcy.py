"""Darcy flow (Reinhardt, Wang and Zech, section 4.2).

    -div(a grad u) = f on the unit torus,   u and f of mean zero

or on the unit cube with u = 0 on its boundary. The input is the permeability a.
"""

from ufl import grad, inner

from opbench.measures import Measure
from opbench.recipes.resolved import Bases
from opbench.spaces import Fourier
from opbench.values import Positive
from opbench_generators.problems.base import Expression, Fields, Problem


class Darcy(Problem):
    a_min: Positive = 0.1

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

    def input_sobolev(self, dim: int, smoothness: float, output_sobolev: float) -> float:
        """r0 of the paper's (4.6), and 0 outside Theorem 4.2."""
        d, s, t0 = dim, smoothness, output_sobolev
        if not _within_theorem(d, s, t0):
            return 0.0
        if s <= 2 * d + 1 - t0:
            return d / 2 + min(0.05, (s - 3 * d / 2) / 2)
        return (s + t0 - 1) / 2

    def kappa(self, spaces: Bases, measure: Measure) -> float | None:
        """The paper's (4.8)."""
        setting = spaces.x.kind, measure.law, spaces.link
        if setting != ("fourier", "uniform", "identity") or not isinstance(spaces.y, Fourier):
            return None
        d, s, t0 = spaces.x.dim, measure.smoothness, spaces.y.sobolev
        if not _within_theorem(d, s, t0):
            return None
        if s <= 2 * d + 1 - t0:
            return 2 * min(s / d - 1, (1 - t0) / d) or None
        return (s + 1 - t0) / d - 1


def _within_theorem(d: int, s: float, t0: float) -> bool:
    return d >= 2 and s > 3 * d / 2 and t0 <= 1

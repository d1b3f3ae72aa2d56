"""Periodic Darcy flow (Reinhardt, Wang and Zech, section 4.2).

    -div(a grad u) = f on the unit torus,   u and f of mean zero

The input is the permeability a.
"""

from ufl import grad, inner

from opbench.measures import Measure
from opbench.recipes import Mesh
from opbench.recipes.resolved import Bases
from opbench.values import Positive
from opbench_generators.problems.base import Defaults, Expression, Fields, Problem

SOURCES = {
    1: "4*pi**2 * (cos(2*pi*x) + sin(4*pi*x))",
    2: "4*pi**2 * (2*sin(2*pi*x)*cos(2*pi*y) + cos(2*pi*x) + sin(4*pi*y))",
    3: "4*pi**2 * (2*sin(2*pi*x)*cos(2*pi*y) + cos(2*pi*x) + sin(4*pi*y) + sin(2*pi*z))",
}


class Darcy(Problem):
    a_min: Positive = 0.1

    mean_zero = True

    def forms(
        self, u: Expression, v: Expression, fields: Fields, dx: Expression
    ) -> tuple[Expression, Expression]:
        a, f = fields.input, fields.source
        return a * inner(grad(u), grad(v)) * dx, f * v * dx

    @classmethod
    def defaults(cls, dim: int) -> Defaults:
        side = 33 if dim < 3 else 17
        return Defaults(
            basis="fourier",
            input_side=side,
            output_side=side,
            smoothness=4,
            offset="1",
            source=SOURCES[dim],
            mesh=Mesh(degree=6, cells=7 if dim < 3 else 5),
            tolerance=1e-6,
        )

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
        d, s, t0 = spaces.x.dim, measure.smoothness, spaces.y.sobolev
        setting = (spaces.x.kind, spaces.y.kind, measure.law, spaces.link)
        if setting != ("fourier", "fourier", "uniform", "identity") or not _within_theorem(
            d, s, t0
        ):
            return None
        if s <= 2 * d + 1 - t0:
            return 2 * min(s / d - 1, (1 - t0) / d) or None
        return (s + 1 - t0) / d - 1


def _within_theorem(d: int, s: float, t0: float) -> bool:
    return d >= 2 and s > 3 * d / 2 and t0 <= 1

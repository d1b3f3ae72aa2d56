"""The obstacle problem (Schwab, Stein and Zech, section 7.1).

    u >= phi,   A u >= f,   (u - phi) (A u - f) = 0   on the unit torus

    A u = -div(k(|grad u|^2) grad u) + reaction u,   k(t) = diffusion + nonlinearity / (1 + t)

The input is the obstacle phi. A is strongly monotone and Lipschitz when the reaction is positive
and k + 2 t k' lies between two positive bounds.
"""

from collections.abc import Callable
from typing import Any, Self

from pydantic import model_validator
from ufl import grad, inner

from opbench.recipes import Mesh
from opbench.sampling.measures import Measure
from opbench.values import Real
from opbench_generators.problems.base import Defaults, Expression, Fields, Problem
from opbench_generators.problems.in_words import SOURCE, InWords


class Obstacle(Problem):
    diffusion: Real = 1.0
    nonlinearity: Real = 0.0
    reaction: Real = 1.0

    contact = 1e-4

    in_words = InWords(
        "the obstacle problem",
        (
            r"u \geq \varphi",
            r"A u \geq f",
            r"(u - \varphi)(A u - f) = 0",
            r"A u = -\mathrm{div}((k + m / (1 + |\nabla u|^2)) \nabla u) + r u",
        ),
        SOURCE | {"diffusion": "k", "nonlinearity": "m", "reaction": "r"},
        input=r"\varphi",
        paper="schwab2023deep",
    )

    def forms(
        self, u: Expression, v: Expression, fields: Fields, dx: Expression
    ) -> tuple[Expression, Expression]:
        k = fields.law if self.law else self.diffusion
        return (k * inner(grad(u), grad(v)) + self.reaction * u * v) * dx, fields.source * v * dx

    @property
    def law(self) -> Callable[[Any], Any] | None:
        if not self.nonlinearity:
            return None
        return lambda t: self.diffusion + self.nonlinearity / (1 + t)

    @classmethod
    def defaults(cls, dim: int) -> Defaults:
        input_side, output_side, cells = {1: (64, 256, 512), 2: (16, 64, 128), 3: (4, 16, 32)}[dim]
        return Defaults(
            basis="wavelet",
            input_side=input_side,
            output_side=output_side,
            smoothness=1 + dim,
            offset="0",
            source="-4",
            mesh=Mesh(degree=1, cells=cells),
            tolerance=1e-3,
        )

    def is_isotropic(self) -> bool:
        return type(self).forms is Obstacle.forms

    def input_sobolev(self, dim: int, measure: Measure, output_sobolev: float) -> float:
        return 1.0

    @model_validator(mode="after")
    def _is_strongly_monotone(self) -> Self:
        if self.reaction < 0 or (self.periodic and not self.reaction):
            raise ValueError(
                "the operator is not strongly monotone, since it does not control constants on "
                "the torus; make problem.reaction positive"
            )
        # k + 2 t k' = diffusion + nonlinearity (1 - t) / (1 + t)^2, a fraction in [-1/8, 1].
        least = self.diffusion + min(self.nonlinearity, -self.nonlinearity / 8)
        if least <= 0:
            raise ValueError(
                f"the operator is not strongly monotone, since k + 2 t k' falls to {least:g}; keep "
                "problem.diffusion positive, and problem.nonlinearity between -1 and 8 times it"
            )
        return self

"""Incompressible flow in the plane, by its vorticity w.

    w_t + (u, v) . grad w = viscosity laplace w + forcing,
    -laplace psi = w,   (u, v) = (psi_y, -psi_x)

The advection is written as derivatives of u v and v^2 - u^2 (Basdevant), which takes four
transforms where the plain form takes five.
"""

from typing import Any

from opbench.values import Positive
from opbench_generators.problems.evolution import Evolution
from opbench_generators.problems.in_words import FORCING, InWords
from opbench_generators.problems.terms import Term


class NavierStokes(Evolution):
    viscosity: Positive

    unknowns = ("w",)
    dims = (2,)

    in_words = InWords(
        "the Navier-Stokes equations in vorticity form",
        (
            r"w_t + u \cdot \nabla w = \nu \Delta w + f",
            r"-\Delta \psi = w",
            r"u = (\psi_y, -\psi_x)",
        ),
        FORCING | {"viscosity": r"\nu"},
    )

    def rate(self, w: Term, fields: Any) -> Any:
        psi = -w.inverse_laplace()
        u, v = psi.dy(), -psi.dx()
        shear, stretch = u * v, v * v - u * u
        advection = shear.dx().dx() - shear.dy().dy() + stretch.dx().dy()
        return self.viscosity * w.laplace() - advection + fields.forcing

"""Stokes flow with Taylor-Hood elements, in a fluid of random viscosity."""

from typing import ClassVar

from ufl import div, grad, inner, sym

import opbench


class Stokes(opbench.Problem):
    unknowns: ClassVar = {
        "velocity": opbench.Unknown(vector=True),
        "pressure": opbench.Unknown(lower_degree=True, mean_zero=True),
    }

    def forms(self, u, v, fields, dx):
        (velocity, pressure), (w, q) = u, v
        friction = 2 * fields.viscosity * inner(sym(grad(velocity)), grad(w))
        return (friction - pressure * div(w) - q * div(velocity)) * dx, 0

"""Kolmogorov flow: a fluid on the torus, driven by a shear of one wavenumber and slowed by drag."""

import opbench


class Kolmogorov(opbench.Evolution):
    viscosity: float
    drag: float = 0.1

    unknowns = ("w",)

    def rate(self, w, fields):
        psi = -w.inverse_laplace()
        advection = psi.dy() * w.dx() - psi.dx() * w.dy()
        return self.viscosity * w.laplace() - self.drag * w - advection + fields.forcing

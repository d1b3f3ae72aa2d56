"""Steady heat flow in a part that is heated through a bore, and cooled on its fins."""

from ufl import grad, inner

import opbench


class HeatSink(opbench.Problem):
    def forms(self, u, v, fields, dx):
        conduction = fields.k * inner(grad(u), grad(v)) * dx
        cooling = fields.h * u * v * fields.ds("fins")  # a Robin condition
        heating = fields.q * v * fields.ds("bore")  # a Neumann condition
        return conduction + cooling, heating

    def outputs(self, u, fields):
        return {"temperature": u, "flux": -fields.k * grad(u)}

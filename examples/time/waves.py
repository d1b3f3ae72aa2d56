"""The wave equation u_tt = c^2 laplace u, as two equations of first order."""

import opbench


class Wave(opbench.Evolution):
    unknowns = ("u", "v")

    def rate(self, state, fields):
        u, v = state
        return v, fields.c**2 * u.laplace()

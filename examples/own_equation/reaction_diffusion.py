"""-laplace u + strength c u = f on the torus. The input is the reaction rate c."""

from ufl import grad, inner

import opbench


class ReactionDiffusion(opbench.Problem):
    strength: float = 50  # becomes the recipe's key problem.strength

    def forms(self, u, v, fields, dx):
        c, f = fields.input, fields.source
        return (inner(grad(u), grad(v)) + self.strength * c * u * v) * dx, f * v * dx

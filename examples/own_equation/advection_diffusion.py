"""-div(a grad u) + b . grad u + u = f on the torus, with a fixed wind b. The input is a."""

from ufl import as_vector, dot, grad, inner

import opbench


class AdvectionDiffusion(opbench.Problem):
    def forms(self, u, v, fields, dx):
        a, f, b = fields.input, fields.source, as_vector([8.0, 3.0])
        return (a * inner(grad(u), grad(v)) + dot(b, grad(u)) * v + u * v) * dx, f * v * dx

"""Equations with known solutions, and a way to solve a recipe on a chosen mesh."""

from pathlib import Path
from typing import ClassVar

import numpy as np
import ufl
from ufl import div, dot, grad, inner, sym

import opbench
from opbench.recipes import Mesh, read_recipe
from opbench_generators.problems.elasticity import Elasticity
from opbench_generators.resolution.system_defaults import with_defaults
from opbench_generators.systems.domains import equation_of
from opbench_generators.systems.stage import Stage


def recipe(kind, text="", name="recipe.toml"):
    """A file for a built-in problem, or for one of the classes here."""
    kind = f"{__file__}:{kind}" if kind[0].isupper() else kind
    Path(name).write_text(f'problem.kind = "{kind}"\n{text}')
    return name


def stage_of(file, keys=None, degree=None, cells=None, solver="batched"):
    resolved = with_defaults(read_recipe(file, keys or {}))
    mesh = Mesh(degree=degree or resolved.mesh.degree, cells=cells or resolved.mesh.cells)
    return resolved, Stage(resolved, equation_of(resolved), mesh, 1e-11, solver)


def nodal(file, x, **options):
    """The nodes, and one input's solution at them."""
    _, stage = stage_of(file, **options)
    return stage.elements.nodes.T, stage.solve(np.array([x], float), np.arange(1)).u[0]


def wave(x, lib=np):
    return lib.exp(x[0]) * lib.sin(2 * sum(x[k] * k for k in range(len(x))) + 1)


WAVE = {1: "exp(x) * sin(1)", 2: "exp(x) * sin(2 * y + 1)", 3: "exp(x) * sin(2 * y + 4 * z + 1)"}


class Manufactured(opbench.Problem):
    """`wave` solves it for any a. It has advection, a cube, and Neumann and Robin conditions."""

    cube: float = 0
    robin: str = "right"

    def forms(self, u, v, fields, dx):
        exact, a, ds = wave(fields.x, ufl), fields.a, fields.ds

        def rest(w):
            return w.dx(0) + self.cube * w**3

        source = -div(grad(exact)) * a + rest(exact)
        flux = a * dot(grad(exact), fields.normal)
        left = (a * inner(grad(u), grad(v)) + rest(u) * v) * dx + u * v * ds(self.robin)
        return left, source * v * dx + flux * v * ds() + exact * v * ds(self.robin)


def swirl(x, lib=np):
    """A velocity without divergence, and a pressure of mean zero on the unit square."""
    velocity = lib.sin(x[0]) * lib.cos(x[1]), -lib.cos(x[0]) * lib.sin(x[1])
    return velocity, lib.cos(np.pi * x[0]) * lib.exp(x[1])


class Swirl(opbench.Problem):
    unknowns: ClassVar = {
        "velocity": opbench.Unknown(vector=True),
        "pressure": opbench.Unknown(lower_degree=True, mean_zero=True),
    }

    def forms(self, u, v, fields, dx):
        (velocity, pressure), (w, q) = u, v
        exact, p = swirl(fields.x, ufl)
        force = grad(p) - 2 * fields.a * div(sym(grad(ufl.as_vector(exact))))
        friction = 2 * fields.a * inner(sym(grad(velocity)), grad(w))
        return (friction - pressure * div(w) - q * div(velocity)) * dx, dot(force, w) * dx


def kirsch(x, radius):
    """The stresses xx, yy and xy around a hole in an infinite plate that is pulled along y."""
    across, along = x[0] - 0.5, x[1] - 0.5
    square = across**2 + along**2
    ratio, cos2, sin2 = (
        radius**2 / square,
        (along**2 - across**2) / square,
        2 * across * along / square,
    )
    cos4, sin4 = cos2**2 - sin2**2, 2 * sin2 * cos2
    yy = 1 - ratio * (1.5 * cos2 + cos4) + 1.5 * ratio**2 * cos4
    xx = -ratio * (0.5 * cos2 - cos4) - 1.5 * ratio**2 * cos4
    return xx, yy, -ratio * (0.5 * sin2 + sin4) + 1.5 * ratio**2 * sin4


class Kirsch(Elasticity):
    """The plate, loaded all round as if it were infinite. A weak spring keeps it in place."""

    radius: float

    def forms(self, u, v, fields, dx):
        xx, yy, xy = kirsch(fields.x, self.radius)
        traction = ufl.as_matrix([[xx, xy], [xy, yy]]) * fields.normal
        outside = fields.ds("left", "right", "bottom", "top")
        return (inner(self.stress(u), grad(v)) + 1e-5 * dot(u, v)) * dx, dot(traction, v) * outside


class Resonant(opbench.Problem):
    """-u'' - k^2 u = 1 between walls. It resonates at k = pi."""

    def forms(self, u, v, fields, dx):
        return (inner(grad(u), grad(v)) - fields.k**2 * u * v) * dx, v * dx


class Saturating(opbench.Problem):
    """Complex, nonlinear, and not holomorphic."""

    unknowns: ClassVar = {"u": opbench.Unknown(complex=True)}

    def forms(self, u, v, fields, dx):
        potential = (1 + 2j) * fields.a + abs(u) ** 2
        return (inner(grad(u), grad(v)) + potential * inner(u, v)) * dx, inner(5 + 3j, v) * dx


class AllenCahn(opbench.Problem):
    def forms(self, u, v, fields, dx):
        return (0.02 * inner(grad(u), grad(v)) + (u**3 - u) * v) * dx, 0.01 * fields.f * v * dx


class Flawed(opbench.Problem):
    """Its load has the term that `term` spells."""

    term: str

    def forms(self, u, v, fields, dx):
        names = vars(ufl) | {"u": u, "v": v, "fields": fields, "dx": dx}
        return fields.input * inner(grad(u), grad(v)) * dx, eval(self.term, names)


class Conducting(opbench.Problem):
    """Its conductivity is what `conductivity` spells."""

    conductivity: str = "fields.k"

    def forms(self, u, v, fields, dx):
        k = eval(self.conductivity, {"fields": fields})
        return k * inner(grad(u), grad(v)) * dx, inner(fields.k, v) * dx


class Lossy(Conducting):
    unknowns: ClassVar = {"u": opbench.Unknown(complex=True)}


class Difference(opbench.Problem):
    def forms(self, u, v, fields, dx):
        return (fields.input * inner(grad(u), grad(v)) - v) * dx


class Trace(opbench.Problem):
    """A temperature, and a gas of the size `unit` that takes no notice of it."""

    unit: float
    unknowns: ClassVar = {"T": opbench.Unknown(), "c": opbench.Unknown()}

    def forms(self, u, v, fields, dx):
        (T, c), (s, w) = u, v
        diffusion = inner(grad(T), grad(s)) + inner(grad(c), grad(w))
        return (diffusion + 6 * fields.k * c**2 / self.unit * w + (T - 300) ** 3 * s) * dx, 0

    def outputs(self, u, fields):
        return {"warming": u[0] - 300, "c": u[1] / self.unit}


class Rounded(opbench.Problem):
    """Its output loses all but a few digits, on any mesh."""

    def forms(self, u, v, fields, dx):
        return fields.a * inner(grad(u), grad(v)) * dx, v * dx

    def outputs(self, u, fields):
        return {"w": u + 1e-3 * ufl.sin(1e17 * u)}

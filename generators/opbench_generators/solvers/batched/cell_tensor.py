"""From a problem's UFL form to the pointwise coefficients that the kernels apply.

With quadrature at the nodes, a form of the batched class has the cell tensors

    a = sum over nodes q of  w_q (diffusion(q) grad u . grad v + reaction(q) u v),
    L = sum over nodes q of  w_q load(q) v,

whose three coefficients are affine in the fields. They do not depend on the mesh or the degree, so
they are read off FFCx's kernel on one Q1 cell. That kernel runs as plain Python, and needs neither
a compiler nor dolfinx.
"""

from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import basix.ufl
import ffcx.compiler
import ffcx.options
import numpy as np
import ufl

from opbench.errors import InputError
from opbench.values import Array
from opbench_generators.problems.base import Fields, Problem
from opbench_generators.solvers.base import CELLS, lobatto_rule


class Affine(NamedTuple):
    """constant + input * (the input field) + source * (the source) + law * (the law's value)."""

    constant: float
    input: float
    source: float
    law: float

    def at(self, inputs: Array, source: Array) -> Array:
        """The part that does not depend on u: a row for each sample, or one for them all."""
        shared = (self.constant + self.source * source)[None]
        return shared + self.input * inputs if self.input else shared


class Coefficients(NamedTuple):
    diffusion: Affine
    reaction: Affine
    load: Affine


def tabulator(form: Any, fields: Fields, corners: Array) -> Callable[[Array], Array]:
    """FFCx's kernel for a form on one cell, as a function of the fields' values at its corners."""
    options = ffcx.options.get_options({"language": "numba"})
    code = ffcx.compiler.compile_ufl_objects([form], options=options)[0][0]
    module: dict[str, Any] = {}
    exec(code, module)
    module["numba"] = SimpleNamespace(carray=lambda array, size: array)
    compiled = module["form__0"]
    used = [fields.index(field) for field in form.coefficients()]
    geometry = np.pad(corners, [(0, 0), (0, 3 - corners.shape[1])]).ravel()

    def tabulate(values: Array) -> Array:
        tensor = np.zeros(len(corners) ** compiled.rank)
        for integral in compiled.form_integrals:
            integral.tabulate_tensor(tensor, values[used].ravel(), [], geometry, [], [], None)
        return tensor

    return tabulate


@cache
def coefficients(problem: Problem, dim: int) -> Coefficients:
    mesh = ufl.Mesh(basix.ufl.element("Lagrange", CELLS[dim], 1, shape=(dim,)))
    V = ufl.FunctionSpace(mesh, basix.ufl.element("Lagrange", CELLS[dim], 1))
    fields = Fields(*(ufl.Coefficient(V) for _ in Fields._fields))
    dx = ufl.dx(mesh, metadata=lobatto_rule(1))
    a, L = problem.forms(ufl.TrialFunction(V), ufl.TestFunction(V), fields, dx)

    corners = basix.geometry(basix.CellType[CELLS[dim]])
    identity = np.eye(len(corners))
    # At a corner, the gradient is made of the differences along its edges.
    is_edge = np.abs(corners[:, None] - corners).sum(2) == 1
    slopes = is_edge[..., None] * (identity[:, None] - identity)
    stiffness = np.einsum("qki,qkj->qij", slopes, slopes)
    mass = np.einsum("qi,qj->qij", identity, identity)

    diffusion, reaction = _fit(tabulator(a, fields, corners), [stiffness, mass])
    (load,) = _fit(tabulator(L, fields, corners), [identity])
    return Coefficients(diffusion, reaction, load)


def _fit(tabulate: Callable[[Array], Array], terms: list[Array]) -> list[Affine]:
    """The affine coefficient of each term, given each term's share of the tensor at each corner."""
    corners = len(terms[0])
    shares = np.array(terms).reshape(len(terms), corners, -1) / corners
    trials = np.random.default_rng(0).uniform(1, 2, (8, len(Fields._fields), corners))
    with_constant = np.pad(trials, [(0, 0), (1, 0), (0, 0)], constant_values=1)
    model = np.einsum("sfq,tqe->setf", with_constant, shares).reshape(-1, 4 * len(terms))
    tensors = np.concatenate([tabulate(values) for values in trials])
    fitted = np.linalg.lstsq(model, tensors)[0]
    noise = 1e-13 * np.abs(tensors).max()
    if np.abs(model @ fitted - tensors).max() > noise:
        raise InputError(
            "The batched solver needs a diffusion-reaction form that is affine in its fields; "
            "use --solver dolfinx."
        )
    fitted[np.abs(fitted) < noise] = 0
    return [Affine(*map(float, row)) for row in fitted.reshape(len(terms), -1)]

"""From a problem's UFL form to the pointwise coefficients that the kernels apply.

With quadrature at the nodes, a form of the batched class has the cell tensors

    a = sum over nodes q of  w_q (grad u . diffusion(q) grad v + reaction(q) u v),
    L = sum over nodes q of  w_q load(q) v,

whose coefficients are affine in the fields. They do not depend on the mesh or the degree, so
they are read off FFCx's kernel on one Q1 cell. That kernel runs as plain Python, and needs neither
a compiler nor dolfinx.
"""

import itertools
from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import basix
import ffcx.compiler
import ffcx.options
import numpy as np
from ufl.algorithms import expand_derivatives, extract_type
from ufl.classes import (
    Abs,
    Atan2,
    BesselFunction,
    Conditional,
    GeometricQuantity,
    Grad,
    MathFunction,
    MaxValue,
    MinValue,
    Power,
)

from opbench.errors import InputError
from opbench.values import Array
from opbench_generators.problems.base import Fields, Problem
from opbench_generators.solvers.base import CELLS, lobatto_rule
from opbench_generators.solvers.forms import Forms, abstract_forms, is_linear

NOT_AFFINE = Abs, Atan2, BesselFunction, Conditional, MathFunction, MaxValue, MinValue, Power


class Affine(NamedTuple):
    """constant + input * (the input field) + source * (the source) + law * (the law's value)."""

    constant: float
    input: float
    source: float
    law: float

    def at(self, inputs: Array, source: Array, weights: Array | float = 1) -> Array:
        """The part that does not depend on u: a row for each sample, or one for them all."""
        if self.input and not (self.constant or self.source):
            return inputs * (self.input * weights)
        shared = ((self.constant + self.source * source) * weights)[None]
        return shared + inputs * (self.input * weights) if self.input else shared


class Coefficients(NamedTuple):
    # One term if it is isotropic. Else the tensor's diagonal, and any entries above that by rows.
    diffusion: tuple[Affine, ...]
    reaction: Affine
    load: Affine

    @property
    def terms(self) -> tuple[Affine, ...]:
        return *self.diffusion, self.reaction, self.load


class OutsideClassError(InputError):
    """Its text is the reason."""


def why_not(problem: Problem, dim: int) -> str | None:
    """Why a problem's form is outside the batched class, if it is."""
    try:
        coefficients(problem, dim)
    except OutsideClassError as error:
        return str(error)
    return None


def tabulator(form: Any, fields: Fields, corners: Array) -> Callable[[Array], Array]:
    """FFCx's kernel for a form on one cell, as a function of the fields' values at its corners."""
    options = ffcx.options.get_options({"language": "numba"})
    code = ffcx.compiler.compile_ufl_objects([form], options=options)[0][0]
    module: dict[str, Any] = {}
    exec(code, module)
    module["numba"] = SimpleNamespace(carray=lambda array, size: array)
    compiled = module["form__0"]
    used = [fields.index(field) for field in expand_derivatives(form).coefficients()]
    geometry = np.pad(corners, [(0, 0), (0, 3 - corners.shape[1])]).ravel()

    def tabulate(values: Array) -> Array:
        tensor = np.zeros(len(corners) ** compiled.rank)
        for integral in compiled.form_integrals:
            integral.tabulate_tensor(tensor, values[used].ravel(), [], geometry, [], [], None)
        return tensor

    return tabulate


def _check_structure(problem: Problem, dim: int, forms: Forms) -> None:
    """What a cell tensor cannot show."""
    whole = expand_derivatives(forms.a - forms.L)
    reasons = {
        "it is nonlinear in u": not is_linear(problem, dim, frozen_law=problem.is_bounded),
        "it has a quadrature rule of its own": any(
            integral.metadata() != lobatto_rule(1) for integral in whole.integrals()
        ),
        "it depends on position other than through its fields": extract_type(
            whole, GeometricQuantity
        ),
        # Trial values could miss a kink.
        "it applies a function or a condition to its fields": any(
            extract_type(whole, kind) for kind in NOT_AFFINE
        ),
        "it has second derivatives": any(
            isinstance(gradient.ufl_operands[0], Grad) for gradient in extract_type(whole, Grad)
        ),
    }
    if found := [reason for reason, holds in reasons.items() if holds]:
        raise OutsideClassError(found[0])


@cache
def coefficients(problem: Problem, dim: int) -> Coefficients:
    forms = abstract_forms(problem, dim)
    _check_structure(problem, dim, forms)
    a, L, fields = forms.jacobian, forms.L, forms.fields

    corners = basix.geometry(basix.CellType[CELLS[dim]])
    identity = np.eye(len(corners))
    # At a corner, the gradient is made of the differences along its edges.
    along = [(np.abs(corners[:, None] - corners) == step).all(2) for step in np.eye(dim)]
    slopes = [(1 - 2 * corners[:, [k]]) * (along[k] - identity) for k in range(dim)]
    pairs = [
        *((slope, slope) for slope in slopes),
        *itertools.combinations(slopes, 2),
        (identity, identity),
    ]
    products = [np.einsum("qi,qj->qij", left, right) for left, right in pairs]
    terms = [
        p if left is right else p + p.swapaxes(1, 2)
        for p, (left, right) in zip(products, pairs, strict=True)
    ]

    *diffusion, reaction = _fit(tabulator(a, fields, corners), terms)
    (load,) = _fit(tabulator(L, fields, corners), [identity])
    if reaction.law or load.law:
        raise OutsideClassError("its law is in a term that is no diffusion")
    can_diffuse = all(max(term) > 0 for term in diffusion[:dim])
    has_negative_reaction = min(reaction) < 0 and max(reaction) <= 0
    if has_negative_reaction or not can_diffuse:
        raise OutsideClassError(
            "its diffusion or reaction is not positive, so it may not be coercive"
        )
    if problem.periodic and not (any(reaction) or problem.mean_zero):
        raise InputError(
            "On the torus this form fixes u only up to a constant; give the problem a property "
            "mean_zero that is true, a reaction term, or a Dirichlet boundary."
        )
    if not np.any(diffusion[dim:]):
        diffusion = diffusion[: 1 if np.allclose(diffusion[:dim], diffusion[0], 1e-12, 0) else dim]
    elif problem.is_bounded:
        raise OutsideClassError("it has a bound, and its diffusion couples the axes")
    return Coefficients(tuple(diffusion), reaction, load)


def _fit(tabulate: Callable[[Array], Array], terms: list[Array]) -> list[Affine]:
    """The affine coefficient of each term, given each term's share of the tensor at each corner."""
    corners = len(terms[0])
    shares = np.array(terms).reshape(len(terms), corners, -1) / corners
    trials = np.random.default_rng(0).uniform(1, 2, (8, len(Fields._fields), corners))
    with_constant = np.pad(trials, [(0, 0), (1, 0), (0, 0)], constant_values=1)
    model = np.einsum("sfq,tqe->setf", with_constant, shares).reshape(
        -1, len(Affine._fields) * len(terms)
    )
    tensors = np.concatenate([tabulate(values) for values in trials])
    fitted = np.linalg.lstsq(model, tensors)[0]
    noise = 1e-13 * np.abs(tensors).max()
    if np.abs(model @ fitted - tensors).max() > noise:
        raise OutsideClassError(
            "it is not a symmetric sum of diffusion and reaction that is affine in its fields"
        )
    fitted[np.abs(fitted) < noise] = 0
    return [Affine(*map(float, row)) for row in fitted.reshape(len(terms), -1)]

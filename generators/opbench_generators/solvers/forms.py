"""A problem's forms on one abstract Q1 cell, where their structure can be read."""

from typing import Any, NamedTuple

import basix.ufl
import ufl
from ufl.algorithms import compute_form_data, expand_derivatives, extract_type
from ufl.algorithms.check_arities import ArityMismatch
from ufl.classes import ComplexValue, Imag

from opbench.errors import InputError
from opbench_generators.problems.base import Expression, Fields, Problem
from opbench_generators.problems.failures import NOT_A_PAIR, as_pair, failure
from opbench_generators.solvers.base import CELLS, lobatto_rule

FOR_WALLS = 'set problem.dirichlet, or problem.boundary to "natural"'


class Forms(NamedTuple):
    a: Expression  # with u as a coefficient, so that it may be nonlinear in it
    L: Expression
    u: Expression
    fields: Fields

    @property
    def jacobian(self) -> Expression:
        return expand_derivatives(ufl.derivative(self.a - self.L, self.u))


def abstract_forms(problem: Problem, dim: int) -> Forms:
    """The forms, if the solvers can give every term of them its meaning."""
    name = f"{type(problem).__name__}.forms"
    mesh = ufl.Mesh(basix.ufl.element("Lagrange", CELLS[dim], 1, shape=(dim,)))
    V = ufl.FunctionSpace(mesh, basix.ufl.element("Lagrange", CELLS[dim], 1))
    u, fields = ufl.Coefficient(V), Fields(*(ufl.Coefficient(V) for _ in Fields._fields))
    try:
        dx = ufl.dx(mesh, metadata=lobatto_rule(1))
        a, L = as_pair(problem.forms(u, ufl.TestFunction(V), fields, dx))
        valid: Any = len(a.arguments()) == len(L.arguments()) == 1 and u in a.coefficients()
        flaw = _flaw(a - L, problem, fields) if valid else NOT_A_PAIR
        if flaw is None:  # what a form compiler would stumble over
            compute_form_data(a - L, do_apply_geometry_lowering=True)
    except InputError as error:
        flaw = str(error).rstrip(".")
    except (Exception, ArityMismatch) as error:
        if isinstance(error, AttributeError) and isinstance(error.obj, Fields):
            is_of_walls = error.name in ("ds", "normal")
            remedy = FOR_WALLS if is_of_walls else f"give the recipe inputs.{error.name}"
            raise InputError(f"{name} uses fields.{error.name}; {remedy}.") from None
        remedy = "u and v are real scalars, and each term must be linear in v"
        raise failure(name, error, remedy) from error
    if flaw:
        raise InputError(f"{name} {flaw}.")
    return Forms(a, L, u, fields)


def _flaw(residual: Expression, problem: Problem, fields: Fields) -> str | None:
    kinds = {integral.integral_type() for integral in residual.integrals()}
    if "exterior_facet" in kinds:
        reason = "the torus has no boundary" if problem.periodic else "v = 0 on the walls"
        return f"has a term in ds, but {reason}; remove it, or {FOR_WALLS}"
    if kinds != {"cell"}:
        return "has a term on facets or at points, which no solver assembles; use dx alone"
    if any(integral.subdomain_id() != "everywhere" for integral in residual.integrals()):
        return "names a subdomain, and the mesh has none; use dx, times a conditional of position"
    if extract_type(residual, ComplexValue) or extract_type(residual, Imag):
        return "is complex; declare unknowns = {'u': opbench.Unknown(complex=True)}"
    if residual.constants():
        return "has a ufl.Constant, which has no value; use a number, or a key of the problem"
    if fields.law in residual.coefficients() and not problem.law:
        return "uses fields.law; give the problem a property law"
    return None


def is_linear(problem: Problem, dim: int, frozen_law: bool = False) -> bool:
    """Whether a is linear in u, and L free of it."""
    forms = abstract_forms(problem, dim)
    without_u = expand_derivatives(ufl.replace(forms.a, {forms.u: ufl.zero()}))
    in_place = without_u.empty() and forms.u not in forms.L.coefficients()
    return (
        in_place
        and forms.u not in forms.jacobian.coefficients()
        and (frozen_law or not problem.law)
    )

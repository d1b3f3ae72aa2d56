"""A problem's forms on one abstract Q1 cell, where their structure can be read."""

from typing import Any, NamedTuple

import basix.ufl
import ufl
from ufl.algorithms import expand_derivatives

from opbench.errors import InputError
from opbench_generators.problems.base import Expression, Fields, Problem
from opbench_generators.solvers.base import CELLS, lobatto_rule


class Forms(NamedTuple):
    a: Expression  # with u as a coefficient, so that it may be nonlinear in it
    L: Expression
    u: Expression
    fields: Fields

    @property
    def jacobian(self) -> Expression:
        return expand_derivatives(ufl.derivative(self.a - self.L, self.u))


def abstract_forms(problem: Problem, dim: int) -> Forms:
    mesh = ufl.Mesh(basix.ufl.element("Lagrange", CELLS[dim], 1, shape=(dim,)))
    V = ufl.FunctionSpace(mesh, basix.ufl.element("Lagrange", CELLS[dim], 1))
    u, fields = ufl.Coefficient(V), Fields(*(ufl.Coefficient(V) for _ in Fields._fields))
    try:
        a, L = problem.forms(u, ufl.TestFunction(V), fields, ufl.dx(mesh, metadata=lobatto_rule(1)))
        valid: Any = len(a.arguments()) == len(L.arguments()) == 1 and u in a.coefficients()
    except Exception as error:
        raise InputError(f"{type(problem).__name__}.forms failed: {error!r}.") from error
    if not valid:
        raise InputError(
            f"{type(problem).__name__}.forms must return a(u, v) and L(v), each times dx."
        )
    return Forms(a, L, u, fields)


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

"""The derivatives are those of the discrete map, by Taylor remainders and the adjoint identity."""

import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import opbench
from support import PROJECT, order, relative_errors, run

COARSE = {"cells": 4, "degree": 3, "input.modes": 21, "output.modes": 21}
SMALL_OBSTACLE = {"cells": 16, "input.modes": 16, "output.modes": 64}
FORMS = {
    "tensor": "dot(as_matrix([[a + 1, a/4], [a/4, 2 * a]]) * grad(u), grad(v)) * dx, f * v * dx",
    "reaction": "(inner(grad(u), grad(v)) + 9 * a * u * v) * dx, (f + 5 * a) * v * dx",
    "wind": "(a * inner(grad(u), grad(v)) + (8 * a * u.dx(0) + u) * v) * dx, f * v * dx",
    "cubic": "(a**2 * inner(grad(u), grad(v)) + (u + u**3) * v) * dx, f * v * dx",
}
CASES = {
    "darcy": ("darcy", COARSE, None),
    "dolfinx": ("darcy", COARSE, "dolfinx"),
    "walls": ("darcy-dirichlet", COARSE, None),
    "1d": ("darcy", COARSE | {"dim": 1}, None),
    "3d": ("darcy", COARSE | {"dim": 3, "cells": 2, "smoothness": 5}, None),
    "exp": ("darcy-lognormal", COARSE, None),
    "pyramid": ("darcy", COARSE | {"output.kind": "pyramid"}, None),
    "spline": ("darcy", COARSE | {"output.kind": "biorthogonal", "output.modes": 64}, None),
    "obstacle": ("obstacle", SMALL_OBSTACLE, None),
    "obstacle on dolfinx": ("obstacle", SMALL_OBSTACLE, "dolfinx"),
    "law": ("obstacle-nonlinear", SMALL_OBSTACLE | {"problem.nonlinearity": 5}, None),
    "regression": ("regression", {}, None),
    "wide matrices": ("singular-values", {"problem.rows": 3, "problem.columns": 5}, None),
    "tall": (
        "singular-values",
        {"problem.rows": 5, "problem.columns": 3, "problem.function": "tanh(3 * x)"},
        None,
    ),
    **{name: (name, COARSE, None) for name in FORMS},
}
pytestmark = pytest.mark.usefixtures("few_probes")


def own_equation(name):
    Path(f"{name}.py").write_text(
        "import opbench\nfrom ufl import *\nclass Mine(opbench.Problem):\n"
        "    def forms(self, u, v, fields, dx):\n"
        f"        a, f = fields.input, fields.source\n        return {FORMS[name]}\n"
    )
    walls = 'problem.boundary = "dirichlet"' if name == "tensor" else ""
    Path(f"{name}.toml").write_text(
        f'problem.kind = "{name}.py:Mine"\nmeasure.radius = 0.1\n{walls}'
    )
    return f"{name}.toml"


@cache
def case(name):
    """An operator that solves closely, and two of its recipe's inputs."""
    recipe, keys, solver = CASES[name]
    data = opbench.load(own_equation(recipe) if recipe in FORMS else recipe, n=2, set=keys)
    options = {"solver": solver, "solver_tolerance": 1e-12} if "cells" in keys else {}
    return opbench.operator(data, **options), data


def assert_exact(op, x, dx, steps):
    y, tangent = op(x), op.jvp(x, dx)
    remainders = [np.linalg.norm(op(x + h * dx) - y - h * tangent) for h in steps]
    assert remainders[-1] < 2e-2 * steps[-1] * np.linalg.norm(tangent)
    if remainders[0] > 1e-10 * np.linalg.norm(y):  # a linear obstacle problem is piecewise linear
        assert order(1 / steps, remainders) == pytest.approx(2, abs=0.1)
    dy = np.random.default_rng(1).normal(size=y.shape)
    scale = np.linalg.norm(dy) * np.linalg.norm(tangent)
    assert abs(np.vdot(dy, tangent) - np.vdot(op.vjp(x, dy), dx)) < 1e-9 * scale


def steps_for(name):
    """With an obstacle, a step must not move the contact set."""
    return np.array([4, 2, 1]) * (1e-4 if CASES[name][0].startswith(("obs", "reg")) else 1e-3)


@pytest.mark.parametrize("name", CASES)
def test_taylor_remainders_have_order_two_and_vjp_is_the_transpose(name):
    op, data = case(name)
    x = data.x.astype(float)
    assert_exact(op, x, x[::-1] * np.random.default_rng(0).normal(size=x.shape), steps_for(name))


@pytest.mark.parametrize("name", ["darcy", "walls", "exp", "obstacle", "wind"])
@pytest.mark.parametrize("placement", [{}, {"centred": True}, {"endpoint": True}])
def test_the_same_holds_on_grids(name, placement):
    op, data = case(name)
    a = data.astype("float64").on_grid(16, **placement).x
    da = a * np.log(a[::-1]) if name == "exp" else a[::-1] - a.mean()
    assert_exact(op.on_grid(16, **placement), a, da, steps_for(name))


def test_a_hoelder_output_has_derivatives_away_from_its_cusp():
    data = opbench.load("darcy", n=2, set=COARSE | {"output.hoelder": 0.5})
    x = data.x.astype(float)
    assert_exact(
        opbench.operator(data, solver_tolerance=1e-13), x, x[::-1], np.array([4e-4, 2e-4, 1e-4])
    )


def test_a_constant_factor_in_the_permeability_divides_the_solution():
    op, data = opbench.operator("darcy").on_grid(48), opbench.load("darcy", n=3).on_grid(48)
    assert relative_errors(op.jvp(data.x, data.x), -data.y).max() < 3e-6


@pytest.mark.parametrize("pair", [("darcy", "dolfinx"), ("obstacle", "obstacle on dolfinx")])
def test_both_solvers_give_one_jacobian(pair):
    ours, theirs = (op.jacobian(data.x.astype(float)) for op, data in map(case, pair))
    assert relative_errors(ours, theirs).max() < 1e-9


def test_dolfinx_gives_the_jacobian_of_a_law_too():
    op, data = case("law")
    other, x = (
        opbench.operator(data, solver="dolfinx", solver_tolerance=1e-12),
        data.x.astype(float),
    )
    assert relative_errors(op.jacobian(x), other.jacobian(x)).max() < 1e-8


@given(st.integers(1, 21), st.integers(1, 21), st.integers(1, 40))
def test_a_jacobian_is_a_corner_of_the_whole_and_directions_come_in_any_number(columns, rows, k):
    op, data = case("darcy")
    x, directions = data.x.astype(float), np.random.default_rng(k).normal(size=(2, k, 21))
    whole = op.jacobian(x)
    np.testing.assert_allclose(op.jacobian(x, columns, rows), whole[:, :rows, :columns], atol=1e-10)
    np.testing.assert_allclose(op.jvp(x, directions), directions @ whole.mT, atol=1e-9)
    np.testing.assert_allclose(op.vjp(x[1], directions[0]), directions[0] @ whole[1], atol=1e-9)


def test_an_edited_input_is_solved_again_before_it_is_differentiated():
    op, data = case("darcy")
    x, dy = data.x.astype(float), np.ones((2, 21))
    expected = op.vjp(x[::-1].copy(), dy)
    op(x)
    x[:] = x[::-1].copy()
    np.testing.assert_allclose(op.vjp(x, dy), expected, atol=1e-10)


def test_two_levels_have_a_derivative_by_their_values_and_not_by_their_series():
    keys = {"input.link": "threshold", "input.levels": [3, 12], "cells": 32, "degree": 1}
    data = opbench.load("darcy-lognormal", n=1, set=keys | {"input.modes": 21, "output.modes": 21})
    op = opbench.operator(data, solver_tolerance=1e-12)
    with pytest.raises(opbench.InputError, match="differentiate by its values, with on_grid"):
        op.jvp(data.x, data.x)
    a = data.astype("float64").on_grid(8).x
    assert_exact(op.on_grid(8), a, a**2 / 12, np.array([4e-3, 2e-3, 1e-3]))


def assert_passes_gradcheck(op, x, y, fast):
    x, y = (torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in (x, y))
    assert torch.autograd.gradcheck(opbench.nn.Solve(op), x, fast_mode=fast, check_forward_ad=True)
    assert torch.autograd.gradcheck(opbench.nn.Residual(op), (x, y), fast_mode=fast)


@pytest.mark.parametrize("name", ["darcy", "tensor", "cubic", "law", "tall"])
def test_the_torch_modules_pass_gradcheck(name):
    op, data = case(name)
    assert_passes_gradcheck(op, data.x[:1], 0.9 * data.y[:1] + 0.01, fast=name == "cubic")


@pytest.mark.parametrize("recipe", ["darcy", "darcy-lognormal", "obstacle"])
def test_they_pass_it_with_no_option_set(recipe):
    torch.manual_seed(0)
    data = opbench.load(recipe, n=2)
    assert_passes_gradcheck(opbench.operator(recipe), data.x, 0.9 * data.y, fast=True)
    fields = data.on_grid(64)
    assert_passes_gradcheck(opbench.operator(fields), fields.x, 0.9 * fields.y, fast=True)


def test_they_pass_it_entry_by_entry_on_a_line():
    data = opbench.load("darcy", n=3, set={"dim": 1})
    assert_passes_gradcheck(opbench.operator(data), data.x, 0.9 * data.y, fast=False)


def test_the_residual_of_a_foreign_input_or_a_hoelder_output_passes_it():
    op, data = case("exp")
    assert_passes_gradcheck(op, 2.5 * data.x, data.y, fast=True)
    data = opbench.load("darcy", n=2, set=COARSE | {"output.hoelder": 0.5})
    assert_passes_gradcheck(opbench.operator(data), data.x, 0.9 * data.y, fast=True)


def test_the_constant_mode_has_no_derivative_at_a_high_contrast():
    x = opbench.load("darcy-lognormal", n=2).x
    jacobians = opbench.operator("darcy-lognormal").jacobian(x, 4, 4)
    assert np.abs(jacobians[:, 0]).max() < 1e-12 < 1e-3 < np.abs(jacobians[:, 1]).max()


def test_every_way_to_a_first_derivative_agrees_and_a_second_is_refused():
    op, data = case("darcy")
    solve, x = opbench.nn.Solve(op), torch.tensor(data.x[0], dtype=torch.float64)
    jacobian = op.jacobian(x)
    for transform in (torch.func.jacrev, torch.func.jacfwd):
        np.testing.assert_allclose(transform(solve)(x), jacobian, atol=1e-10)
    pushed = torch.autograd.functional.jvp(solve, x, x)[1]
    np.testing.assert_allclose(pushed, jacobian @ x.numpy(), atol=1e-10)

    def residual(x):
        return opbench.nn.Residual(op)(x, torch.tensor(data.y[1], dtype=torch.float64))

    expected = op.residual_and_gradients(x, data.y[1])[1]
    np.testing.assert_allclose(torch.vmap(torch.func.grad(residual))(x[None])[0], expected)
    for function in (lambda x: solve(x)[1], residual):
        with pytest.raises(opbench.InputError, match="first derivatives only"):
            torch.autograd.functional.hessian(function, x)


def test_the_jax_example_has_the_gradient_of_finite_differences():
    *_, ours, differences = run(sys.executable, PROJECT / "examples/jax_operator.py").stdout.split()
    assert float(ours) == pytest.approx(float(differences), rel=1e-4)

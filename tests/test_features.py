"""A stated label error holds whatever the formulas, or the recipe is refused."""

import ast
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opbench
from opbench.base import formulas
from opbench.recipes import read_recipe
from opbench_generators.resolution.defaults import with_defaults
from opbench_generators.resolution.features import seeing_side
from opbench_generators.resolution.intervals import Interval
from support import SMALL, cli, relative_errors, rms

POINTS = 2**16
X = (np.arange(POINTS) + 0.5) / POINTS


def by_quadrature(a, f, walls):
    """-(a u')' = f on a line, integrated twice."""

    def integral(values):
        return (np.cumsum(values, -1) - values / 2) / POINTS

    F = integral(f)
    u = integral(((F / a).mean(1, keepdims=True) / (1 / a).mean(1, keepdims=True) - F) / a)
    return u if walls else u - u.mean(1, keepdims=True)


@pytest.mark.parametrize(
    ("source", "offset", "keys"),
    [
        ("1 + 1000 * exp(-((x - 0.4) / 0.003)**2)", "1", {"tolerance": 1e-3}),
        ("1 + 1000 * exp(-((x - 0.4) / 0.001)**2)", "1", {"cells": 7}),
        ("1 + 100 * (1 - sign(abs(x - 0.4) - 0.002))", "1", {"cells": 20}),
        ("1 + 6.1 * (1 - sign(abs(x - 0.735) - 0.00058))", "1", {"cells": 336, "degree": 2}),
        ("1 + 1e6 * exp(-x / 0.0005)", "1", {"cells": 7}),
        ("1", "1 + 50 * exp(-((x - 0.3) / 0.002)**2)", {"cells": 7}),
        ("1 + x", "3 + 2 * sign(x - 0.372)", {"tolerance": 1e-2, "degree": 1}),
        (
            "sin(2*pi*x) + 1000 * sin(2*pi*64*x)",
            "1",
            {"tolerance": 1e-3, "problem.boundary": "periodic"},
        ),
    ],
)
def test_the_stated_error_is_that_of_an_independent_solution(source, offset, keys, few_probes):
    formulas_ = {"problem.source": source, "input.offset": offset, "measure.radius": 0.1}
    keys = {"dim": 1, "problem.boundary": "dirichlet", "tolerance": None} | formulas_ | keys
    train = opbench.load(opbench.generate("darcy", n=16, set=keys, **SMALL))
    coarse = np.linspace(0, 1, 2049)
    random_part = [np.interp(X, coarse, v) for v in train.x_space.evaluate(train.x, coarse)]
    a, f = random_part + formulas.evaluate(offset, [X]), formulas.evaluate(source, [X])
    truth = by_quadrature(a, f, not train.y_space.is_periodic)[:, ::32]
    real = rms(relative_errors(train.at_points(X[::32]).y[:, 0], truth))
    stated = np.hypot(train.metadata.label_error, train.metadata.truncation_error)
    assert 0.5 < real / stated < 2


@pytest.mark.parametrize(
    ("key", "formula", "dim"),
    [
        ("problem.source", "1 + 1e9 * exp(-((x - 0.4) / 1e-7)**2)", 1),
        ("problem.source", "sin(2*pi*x) + 1e-3 * exp(-((x - 0.5) / 1e-5)**2)", 1),
        ("problem.source", "exp(sin(2*pi*x) + 0.2 * exp(-((x - 0.3712) / 2e-5)**2))", 1),
        ("input.offset", "1 / (1 + 0.9 * sin(2*pi*x) + 3000 * exp(-((x - 0.3) / 2e-5)**2))", 1),
        ("problem.source", "1 + sign(x - 0.4) - sign(x - 0.40001)", 1),
        ("problem.source", "1 + exp(-((x - y) / 1e-4)**2)", 2),
        ("input.offset", "1 + y * (1 + exp(-((x - 0.5)**2 + (y - 0.25)**2) / 1e-8))", 2),
        ("input.offset", "1 + max(0, 1 - 1e6 * ((x - 0.3)**2 + (y - 0.3)**2 + (z - 0.6)**2))", 3),
    ],
)
def test_a_feature_that_no_mesh_would_see_is_refused(key, formula, dim):
    with pytest.raises(opbench.InputError, match=f"{key} has a feature too narrow"):
        opbench.generate("darcy", dim=dim, set={key: formula, "problem.boundary": "dirichlet"})


@pytest.mark.parametrize(
    "formula",
    [
        "sin(x)**2 + cos(x)**2",
        "exp(-(x*x - 0.8*x + 0.16) / 0.01)",
        "1 / (1 + exp(1000 * (x - 0.4)))",
        "min(1 / sqrt((x - 0.5)**2 + (y - 0.5)**2), 5)",
        "abs(x - 0.4) / (x - 0.4)",
        "sign(0.1 - (x - 0.5)**2 - (y - 0.5)**2)",
        "1 + exp(-((x - 1.5) / 0.02)**2)",
        "sqrt(x * y)",
        "exp(-1 / (x * (1 - x)))",
        "((x - 0.5)**2 + (y - 0.5)**2) * log((x - 0.5)**2 + (y - 0.5)**2)",
    ],
)
def test_a_formula_that_only_looks_narrow_is_not_refused(formula):
    assert seeing_side(formula, 2, 128, 1e-6)


@pytest.mark.parametrize(
    "bump",
    [
        "exp(-dot(x - c, x - c) / WIDTH**2)",
        "conditional(And(gt(x[0], 0.4), lt(x[0], 0.4 + WIDTH)), 1, 0)",
    ],
)
def test_a_function_of_position_in_a_form_is_checked_too(bump):
    def drafted(width):
        Path("eq.py").write_text(
            "import opbench\nfrom ufl import *\n"
            f"WIDTH = {width}\n"
            "class E(opbench.Problem):\n"
            "    def forms(self, u, v, fields, dx):\n"
            "        x, c = SpatialCoordinate(dx.ufl_domain()), as_vector([0.4, 0.7])\n"
            f"        return (dot(grad(u), grad(v)) + u * v) * dx, (1 + {bump}) * v * dx\n"
        )
        return with_defaults(read_recipe("darcy", {"problem": "eq.py:E"}))

    assert drafted(0.05).mesh
    with pytest.raises(opbench.InputError, match="function in the form has a feature too narrow"):
        drafted(1e-5)


EXPRESSIONS = st.recursive(
    st.sampled_from(["x", "0.3", "2", "(x - 0.4)", "(7 * x)"]),
    lambda parts: st.one_of(
        st.builds("{}({})".format, st.sampled_from(list(formulas.FUNCTIONS)), parts),
        st.builds("({} {} {})".format, parts, st.sampled_from("+-*/"), parts),
        st.builds("({})**{}".format, parts, st.sampled_from([2, 3, 0.5, -2])),
        st.builds("{}({}, -{})".format, st.sampled_from(list(formulas.EXTREMES)), parts, parts),
    ),
    max_leaves=5,
)


@given(EXPRESSIONS, st.floats(0.01, 1), st.floats(0, 1))
def test_an_interval_holds_every_value_of_its_formula(text, start, width):
    node = ast.parse(f"x + {text}", mode="eval").body
    bounds = formulas.value_of(node, [Interval(np.array(start), np.array(start + width))])
    values = formulas.value_of(node, [np.linspace(start, start + width, 50)])
    values = values[np.isfinite(values)]
    slack = 1e-9 * (1 + np.abs(values))
    assert not ((values < bounds.low - slack) | (values > bounds.high + slack)).any()


def test_the_worst_probe_stands_beside_the_root_mean_square(darcy, capsys):
    stated = opbench.info(darcy)
    assert stated["label_error"] < stated["worst_label_error"] < 3e-6
    assert f"and {stated['worst_label_error']:.1e} at worst" in cli(capsys, "info", darcy)[1]

"""The operators in closed form, their baselines, and the Hoelder map of a solution."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, optimize, stats

import opbench
import spectral
from opbench.baselines.sobolev_ball import within_ball
from opbench.spaces import Euclidean, Fourier
from opbench_generators.problems import make_problem
from support import order, relative_errors, rms, side_of

# With their Lipschitz constants.
FUNCTIONS = {"min(x, 0.1)": 1, "max(x - 0.3, 0)": 1, "sin(5*x)": 5, "abs(x - 1) - 1": 1}
cases = (
    st.sampled_from(sorted(FUNCTIONS)),
    st.integers(2, 7),
    st.integers(2, 7),
    st.integers(0, 999),
)


def on_matrices(function, rows, columns):
    table = {"kind": "singular-values", "function": function, "rows": rows, "columns": columns}
    operator = make_problem(table, 2).mapping(None)
    return lambda matrices: operator(matrices.reshape(len(matrices), -1)).reshape(matrices.shape)


@given(*cases)
def test_the_singular_value_map_has_the_lipschitz_constant_of_its_function(f, rows, columns, seed):
    random, apply = np.random.default_rng(seed), on_matrices(f, rows, columns)
    a = random.normal(size=(200, rows, columns)) * 10 ** random.uniform(-2, 0, (200, 1, 1))
    step = random.normal(size=a.shape) * 10 ** random.uniform(-4, 0, (200, 1, 1))
    ratios = np.linalg.norm(apply(a + step) - apply(a), axis=(1, 2)) / np.linalg.norm(
        step, axis=(1, 2)
    )
    assert 0.7 < ratios.max() / FUNCTIONS[f] <= 1 + 1e-9


@given(*cases)
def test_the_singular_value_map_commutes_with_orthogonal_changes_of_basis(f, rows, columns, seed):
    apply = on_matrices(f, rows, columns)
    left, right = (stats.ortho_group.rvs(n, random_state=seed + n) for n in (rows, columns))
    a = np.random.default_rng(seed).normal(size=(5, rows, columns))
    np.testing.assert_allclose(apply(left @ a @ right), left @ apply(a) @ right, atol=1e-11)


def test_stored_matrices_match_formulas_that_need_no_decomposition():
    keys = {"problem.rows": 5, "problem.columns": 3, "tolerance": 1e-12}
    for function, formula in {
        "x^3": lambda a: a @ a.T @ a,
        "x^2": lambda a: a @ linalg.sqrtm(a.T @ a),
    }.items():
        train = opbench.load("singular-values", n=9, set=keys | {"problem.function": function})
        expected = [formula(a).ravel() for a in train.x.reshape(-1, *train.x_space.shape)]
        np.testing.assert_allclose(train.y, expected, atol=1e-12)
    np.testing.assert_allclose(
        train.metadata.x_scale, 1 / np.outer([1, 2, 3, 4, 5], [1, 2, 3]).ravel()
    )


@pytest.mark.parametrize(("function", "error"), [("min(x, 0.1)", 2e-4), ("tanh(4*x)", 1e-3)])
def test_svd_net_learns_the_function_from_a_few_matrices(function, error):
    train, val = opbench.load("singular-values", n=150, set={"problem.function": function}).split(
        0.7
    )
    opbench.baselines.get("svd-net")(train).save("model.npz")
    predictions = opbench.baselines.load("model.npz")(val)
    assert opbench.score(predictions.reshape(-1, 16, 16), val).relative_l2 < error
    assert opbench.score(opbench.baselines.get("ridge")(train)(val), val).relative_l2 > 0.1


@pytest.mark.parametrize(("d", "s", "grid"), [(1, 0.75, 2048), (1, 3, 2048), (2, 2, 256)])
def test_the_regression_function_has_exactly_its_smoothness(d, s, grid):
    problem = make_problem({"kind": "regression", "smoothness": s}, d)
    points = 2 * np.indices((grid,) * d).reshape(d, -1).T / grid - 1
    values = problem.mapping(side_of(Euclidean.on((d,))))(points).reshape((grid,) * d)
    assert values.min() > 0
    energy = np.abs(np.fft.fftn(values, norm="forward")) ** 2
    along = np.maximum(0, 2 * np.abs(np.fft.fftfreq(grid, 1 / grid)) - 0.5)  # 2k - 1, or 2k
    j = np.sqrt(sum(index**2 for index in np.ix_(*[along] * d)))
    edges = grid / 2 ** np.arange(4.5, 1, -1)
    octaves = np.array([energy[(edge < j) & (j <= 2 * edge)].sum() for edge in edges])
    assert order(edges, octaves * (1 + np.log(1.4 * edges)) ** 2) == pytest.approx(2 * s, abs=0.1)
    basis = Fourier(dim=d, modes=Fourier.modes_within(d, grid - 1), sobolev=s)
    assert 9.5 < np.linalg.norm(basis.encode(values)) <= 10


def test_the_regression_label_error_is_the_rest_of_the_series():
    stated = opbench.load("regression", n=1, set={"dim": 1, "smoothness": 1}).metadata
    _, terms, _ = make_problem(stated.origin.resolved.problem, 1).series(1)
    j = np.arange(2047, 10**6)
    rest = abs(terms[1]) * np.linalg.norm(j**-1.5 / (1 + np.log(j)))
    assert stated.label_error == pytest.approx(rest / stated.signal, rel=0.1)
    assert stated.origin.kappa / (stated.origin.kappa + 1) == 2 / 3


@pytest.mark.parametrize("radius", [0.5, 100])
def test_least_squares_over_a_ball_matches_a_general_optimiser(radius):
    random = np.random.default_rng(0)
    features, y = random.normal(size=(30, 6)) / np.arange(1, 7), random.normal(size=30)
    best = optimize.minimize(
        lambda w: np.square(features @ w - y).sum(),
        np.zeros(6),
        constraints={"type": "ineq", "fun": lambda w: radius**2 - w @ w},
        tol=1e-13,
    )
    np.testing.assert_allclose(within_ball(features, y, radius), best.x, atol=1e-5)


@pytest.mark.parametrize(
    ("recipe", "keys", "cause"),
    [
        ("singular-values", {"problem.function": "x + 1"}, "subtract that"),
        ("singular-values", {"problem.function": "min(x)"}, r"min\(a, b\)"),
        ("singular-values", {"problem.function": "0"}, "Every output is zero"),
        ("singular-values", {"problem.rows": 1000}, "256"),
        ("singular-values", {"problem.row": 4}, "did you mean problem.rows"),
        ("singular-values", {"cells": 4}, "mesh.cells does not apply"),
        ("singular-values", {"dim": 3}, "two axes"),
        ("regression", {"smoothness": 1}, "above 1"),
        ("regression", {"measure.law": "normal"}, "uniform"),
        ("regression", {"tolerance": 1e-9}, "out of reach"),
        ("darcy", {"output.hoelder": 2}, "less than 1"),
        ("darcy", {"output.hoelder": 0.5}, "out of reach"),
        ("darcy", {"output.hoelder": 0.5, "output.sobolev": 1}, "no finite H.1 norm"),
    ],
)
def test_a_bad_key_is_refused_with_its_cause(recipe, keys, cause):
    with pytest.raises(opbench.InputError, match=cause):
        opbench.generate(recipe, set=keys)


def test_matrices_have_no_grid_but_have_labelled_arrays():
    train = opbench.load("singular-values", n=2)
    for view in (train.on_grid, lambda: train.on_grid(8), lambda: train.at_points([[0, 0]])):
        with pytest.raises(opbench.InputError, match="not functions"):
            view()
    assert train.to_xarray().y_index.values[17].tolist() == [1, 1]


def test_a_hoelder_output_is_the_projection_of_the_mapped_spectral_solution():
    train = opbench.load("darcy", n=8, set={"output.hoelder": 0.5, "tolerance": 3e-2})
    fields = train.on_grid(33)
    source, waves = (
        spectral.default_source(*fields.coordinates.astype(float)),
        Fourier(dim=2, modes=835),
    )
    u = waves.decode(
        waves.encode([spectral.solve(a[0].astype(float), source) for a in fields.x]), 512
    )
    mapped = np.sign(u) * np.sqrt(np.abs(u))
    error = rms(relative_errors(train.y, train.y_space.encode(mapped)))
    assert 0.5 < train.metadata.label_error / error < 2
    assert rms(relative_errors(train.on_grid(512).y[:, 0], mapped)) < 3e-2


def test_a_hoelder_map_of_an_obstacles_solution_has_no_contact_set():
    train = opbench.load("obstacle-1d", n=8, set={"output.hoelder": 0.5, "tolerance": 1e-2})
    u = opbench.load("obstacle-1d", n=8).on_grid(512).y
    assert rms(relative_errors(train.on_grid(512).y, np.sign(u) * np.sqrt(np.abs(u)))) < 1e-2
    assert train.metadata.y.fields[0].bound is None

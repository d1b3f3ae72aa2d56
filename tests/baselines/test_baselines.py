import itertools
import runpy

import numpy as np
import pytest

import opbench
from opbench import baselines
from opbench.access.describe import describe
from opbench.baselines import polynomial_chaos
from opbench.baselines.least_squares import KernelRidge, Ridge
from opbench.loader.blinded import Context, blind
from support import PROJECT, python

random = np.random.default_rng(0)
STEPS = {
    "framenet-relu-sparse": 200,
    "framenet-repu-sparse": 300,
    "fno": 40,
    "unet": 80,
    "transolver": 40,
}
BOUNDS = {
    "mean": 0.16,
    "ridge": 0.03,
    "kernel-ridge": 2e-3,
    "polynomial-chaos": 1e-3,
    "pca-net": 0.01,
    "deeponet": 0.07,
    "fno": 0.1,
    "unet": 0.03,
    "transolver": 0.1,
}


def fit(name, train):
    steps = STEPS.get(name, 150)
    return baselines.get(name)(train, **{"steps": steps} if baselines.BASELINES[name].needs else {})


@pytest.mark.parametrize("name", baselines.suited_to(describe("darcy")))
def test_a_baseline_learns_is_seeded_and_survives_saving(darcy, name):
    train, val = blind(opbench.load(darcy, n=200), context=Context(3)), opbench.load(darcy, "val")
    model = fit(name, train)
    predictions = model(blind(val, labels=False))
    assert opbench.score(predictions, val).relative_l2 < BOUNDS.get(name, 4e-3)
    model.save("model.npz")
    for again in (baselines.load("model.npz"), fit(name, train)):
        np.testing.assert_allclose(again(val), predictions, atol=1e-6)


@pytest.mark.parametrize(
    "name",
    [
        "mean",
        "ridge",
        "kernel-ridge",
        "polynomial-chaos",
        "framenet-repu-sparse",
        "pca-net",
        "deeponet",
        "fno",
        "unet",
        "transolver",
    ],
)
def test_a_baseline_fits_imported_fields_and_two_samples(darcy, name):
    store = opbench.import_fields(opbench.export(darcy, "a.npz", grid=12, n=100), "in.zarr")
    val = opbench.load(store, "val")
    model = fit(name, opbench.load(store, sigma=1e-3))
    assert opbench.score(model(val), val).relative_l2 < (
        0.16 if name in ("mean", "deeponet", "transolver") else 0.11
    )
    val = opbench.load(darcy, "val")
    assert opbench.score(fit(name, opbench.load(darcy, n=2))(val), val).relative_l2 < 1


def test_the_numpy_baselines_need_no_torch(darcy):
    code = f"""
import sys, opbench
for name in ("mean", "ridge", "kernel-ridge", "polynomial-chaos"):
    opbench.baselines.get(name)(opbench.load({str(darcy)!r}, n=20))
print("torch" in sys.modules)
"""
    assert python(code).stdout == "False\n"


@pytest.mark.parametrize("features", [10, 300])
def test_ridge_solves_its_normal_equations_and_drops_what_is_only_noise(features):
    x = random.normal(size=(200, features)) / np.arange(1, features + 1)
    y = np.column_stack([x @ np.ones(features) + 5, np.zeros((200, 40))]) + 0.1 * random.normal(
        size=(200, 41)
    )
    fitted, centred = Ridge(x).fit(y, np.full(41, 0.01)), x - x.mean(0)
    system = centred.T @ centred + fitted.penalty[0] * np.eye(features)
    np.testing.assert_allclose(
        fitted.weights[:, 0], np.linalg.solve(system, centred.T @ y[:, 0]), atol=1e-8
    )
    assert fitted.weights[:, 1:].any(0).mean() < 0.15
    dual = KernelRidge(x @ x.T).fit(y, np.full(41, 0.01))
    np.testing.assert_allclose(x.T @ dual.weights, fitted.weights, atol=1e-7)
    np.testing.assert_array_equal(KernelRidge(x @ x.T).risk(y, np.full(41, 0.01)), dual.risk)


@pytest.mark.parametrize("normal", [False, True])
def test_the_chaos_polynomials_are_orthonormal_for_their_law(normal):
    nodes, weights = (
        np.polynomial.hermite_e.hermegauss if normal else np.polynomial.legendre.leggauss
    )(14)
    points = np.array(list(itertools.product(nodes, repeat=2)))
    values = polynomial_chaos.polynomials(
        points, polynomial_chaos.index_set(np.array([0.3, 0.2]), 30)[0], normal
    )
    gram = values.T * np.outer(weights, weights).ravel() / weights.sum() ** 2 @ values
    np.testing.assert_allclose(gram, np.eye(30), atol=1e-10)


@pytest.fixture(scope="module")
def other_measures():
    """Each lies inside Darcy's own cube. Their spaces differ from its in every way but the kind."""
    changes = [{"measure.radius": 0.1}, {"smoothness": 6, "measure.radius": 0.18}]
    changes += [
        {"input.modes": 30, "output.modes": 1200, "output.sobolev": 1, "measure.radius": 0.1}
    ]
    return [opbench.load("darcy", "test", 20, set=keys | {"cells": 6}) for keys in changes]


def example(train):
    return runpy.run_path(PROJECT / "examples/my_model.py")["fit"](train)


@pytest.mark.parametrize(
    "name", [*baselines.suited_to(describe("darcy")), "lipschitz-relu", "example"]
)
def test_a_model_is_a_function_of_the_physical_input(darcy, other_measures, name):
    train, val = opbench.load(darcy, n=100), opbench.load(darcy, "val", 20)
    model = example(train) if name == "example" else fit(name, train)
    usual = opbench.score(model(val), val).relative_l2
    for test in other_measures:
        assert opbench.score(model(test), test).relative_l2 < 1.2 * usual


def test_a_model_of_grids_answers_on_the_grid_of_its_test_set(darcy):
    def on(**placement):
        (file,) = opbench.export(darcy, "a.npz", grid=32, n=100, overwrite=True, **placement)
        return opbench.import_fields(file, f"{'-'.join(placement)}.zarr")

    model, shifted = fit("kernel-ridge", opbench.load(on(endpoint=False))), on(centred=True)
    for test in (opbench.load(shifted, "val"), opbench.load(darcy, "val")):
        assert opbench.score(model(test), test).relative_l2 < 0.02


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"input.offset": 2}, "input.offset is 2"), ({"input.kind": "wavelet"}, "do not carry over")],
)
def test_coefficients_that_mean_other_inputs_are_refused(darcy, keys, cause, few_probes):
    test = opbench.load("darcy", "test", 2, set=keys | {"cells": 2})
    with pytest.raises(opbench.InputError, match=cause):
        fit("ridge", opbench.load(darcy, n=20))(test)

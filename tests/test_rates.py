import json
from pathlib import Path

import numpy as np
import pytest

import opbench
from opbench.convergence.report import Rates
from opbench.convergence.series import Bound, Series
from opbench.recipes import read_recipe
from opbench.recipes.files import BUILT_IN
from opbench.recipes.theory import theory_of
from opbench_generators.resolution.defaults import with_defaults
from support import cli


def series(x, errors, proven=0.5, **keywords):
    return Series("samples", "", x, errors, Bound(proven, proven, ""), **keywords)


def test_the_interval_covers_a_known_exponent_as_often_as_it_says():
    random, x = np.random.default_rng(0), np.geomspace(100, 10_000, 5)
    errors = x[:, None] ** -0.7 * np.exp(0.3 * random.normal(size=(1000, 5, 3)))
    found = np.array([series(x, each).measured for each in errors])
    assert found[:, 0].mean() == pytest.approx(0.7, abs=0.005)
    assert np.mean((found[:, 1] < 0.7) & (found[:, 2] > 0.7)) == pytest.approx(0.95, abs=0.02)
    exact = x[:, None] ** -0.7
    verdicts = [series(x, exact, r).verdict for r in (0.5, 0.9, 0)]
    assert verdicts == ["faster", "slower", "-"]


def test_a_slope_through_a_bend_a_floor_or_a_cut_fit_gets_no_verdict():
    x = np.geomspace(100, 10_000, 5)
    exact = x[:, None] ** -0.9
    bent = series(x, np.vstack([exact[:4], exact[3] * 10**-0.15]))
    assert (bent.verdict, bent.last_slope) == ("withheld: bend", pytest.approx(0.3))
    assert bent.measured.low > bent.proven
    assert series(x, exact, floor=exact.min() / 2).verdict == "withheld: floor"
    assert series(x, exact, cut=True).verdict == "withheld: cut"
    rates = Rates("", [series(x, exact), bent, bent], Path())
    assert "Slopes: 1 faster than is proven, 2 with no rate." in str(rates)


@pytest.mark.parametrize("law", ["uniform", "ball"])
@pytest.mark.parametrize(
    ("d", "s", "t0"),
    [(2, 4, 0), (2, 3.2, 0), (2, 6, 1), (2, 4, 1), (3, 5, 0), (3, 9, 0.5), (2, 2.9, 0)],
)
def test_the_best_exponents_are_the_largest_that_any_input_space_gives(law, d, s, t0):
    keys = {"dim": d, "smoothness": s, "output.sobolev": t0, "measure.law": law, "input.modes": 9}
    best = theory_of(with_defaults(read_recipe("darcy", keys)), 0).best
    r0 = np.linspace(d / 2, s - d / 2, 100_001)[1:-1]
    r, t = (s - r0) / d, (1 + r0 - d / 2 - t0) / d
    kappa = 2 * np.minimum(r - (1 if law == "ball" else 1 / 2), t)[r > 1].max(initial=0)
    assert (best.kappa, best.outputs, best.inputs) == pytest.approx(
        (kappa, t.max(), r.max() - 1 / 2), abs=1e-4
    )


def test_least_squares_over_a_sobolev_ball_meets_the_minimax_rate(capsys):
    store = opbench.generate("regression", n=3000, dim=1, smoothness=1, progress=False)
    status, out, _ = cli(capsys, "rates", store, "--repeats", 2, "--json")
    (found,) = json.loads(out)["series"]
    assert (status, found["x"], found["proven"]) == (0, [100, 300, 1000, 3000], 2 / 3)
    assert 0.6 < found["measured"]["value"] < 0.95
    names = {f"rates.{suffix}" for suffix in ("json", "md", "tex", "png", "pdf")}
    assert names <= {path.name for path in Path("regression-rates").iterdir()}


def test_truncation_errors_are_those_of_the_test_set_and_of_recipes_with_fewer_modes():
    rates = opbench.rates("obstacle-1d", studies=["outputs", "inputs"], repeats=1, progress=False)
    (outputs, inputs), y = rates.series, opbench.load("obstacle-1d", "test", 256).y
    tails = [np.linalg.norm(y[:, N:], axis=1).max() for N in outputs.x]
    np.testing.assert_allclose(outputs.errors[:, 0], tails, rtol=1e-4)
    keys = {"input.modes": 4, "cells": 512, "output.modes": 256}
    few = opbench.load("obstacle-1d", "test", 256, set=keys).y
    assert inputs.errors[1, 0] == pytest.approx(np.linalg.norm(few - y, axis=1).max(), rel=1e-3)
    assert [(each.proven, each.verdict) for each in rates.series] == [
        (1, "faster"),
        (0.5, "faster"),
    ]


def test_fitting_again_gives_the_shipped_slopes_and_resumes():
    options = {"studies": "samples", "sizes": [100, 300, 1000], "repeats": 1, "progress": False}
    assert (BUILT_IN / "regression/rates.jsonl").exists()
    (shipped,) = opbench.rates("regression", **options).series
    journal = Path("regression-rates/runs.jsonl")
    assert not journal.read_text()
    for _ in range(2):
        (again,) = opbench.rates("regression", refit=True, resume=True, **options).series
        assert len(journal.read_text().split("model")) == 1 + 3
    np.testing.assert_allclose(again.errors, shipped.errors, rtol=1e-3)


@pytest.mark.parametrize(("recipe", "best", "stated"), [("darcy", 1.5, 1), ("darcy-smooth", 2, 2)])
def test_both_regimes_have_their_exponents_for_each_estimator_and_noise(recipe, best, stated):
    rates = opbench.rates(recipe, studies=["samples", "parameters"], progress=False)
    for kappa, key in ((best, "proven"), (stated, "stated")):
        expected = [kappa / (kappa + 1), kappa / (kappa + 2)] * 3 + [kappa]
        assert [getattr(each, key) for each in rates.series] == pytest.approx(expected)
    assert str(rates).count("framenet-erm") == 2
    assert all(series.measured for series in rates.series)
    assert str(rates).count("subgaussian") == 2


def test_framenet_grows_and_improves_with_its_size(darcy):
    train, val = opbench.load(darcy, n=300), opbench.load(darcy, "val")
    fit = opbench.baselines.get("framenet-relu-sparse")
    small, large = (fit(train, steps=300, N=N) for N in (1, 8))
    assert small.parameters <= 1500 < large.parameters <= 8 * 1500
    assert opbench.score(large(val), val).mse < opbench.score(small(val), val).mse / 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("darcy --studies sample", "did you mean samples"),
        ("darcy --noise-level 0", "greater than 0"),
        ("darcy --repeats 0", "repeats"),
        ("darcy-lognormal --studies samples", "No study of samples applies"),
    ],
)
def test_a_bad_request_is_refused_and_leaves_nothing(capsys, arguments, cause):
    status, _, error = cli(capsys, "rates", *arguments.split())
    assert (status, cause in error, list(Path().iterdir())) == (2, True, [])


@pytest.mark.parametrize(
    ("recipe", "keys", "proven"),
    [
        ("singular-values", {}, [0.5]),
        ("singular-values", {"problem.function": "x^0.9"}, [None]),
        ("darcy", {"output.hoelder": 0.5, "tolerance": 0.1}, [0.25, 0.5]),
        ("darcy", {"dim": 1}, [None, None]),
        ("darcy", {"problem.source": "sign(sin(2*pi*x))", "cells": 4}, [None, None]),
    ],
)
def test_a_truncation_rate_is_claimed_only_where_it_is_proven(recipe, keys, proven):
    store = opbench.generate(recipe, n=2, n_val=0, n_test=0, set=keys, progress=False)
    rates = opbench.rates(store, studies=["outputs", "inputs"], repeats=1, progress=False)
    assert [series.proven for series in rates.series] == pytest.approx(proven)


def test_a_study_without_points_says_so_and_keeps_the_others():
    store = opbench.generate("darcy", n=2, n_test=0, dim=1, set={"output.modes": 7}, progress=False)
    outputs, inputs = opbench.rates(store, repeats=1, progress=False).series
    assert len(outputs.x) == 0 < len(inputs.x)
    assert "too few points" in Path("darcy-rates/rates.md").read_text()

"""One fit on other laws, and the inverse problem."""

import csv
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.special import erf, erfinv

import opbench
import ship_results as ship
from opbench import baselines
from opbench.ranking import shifts, suite
from opbench.ranking.results import SHIPPED_TASKS
from support import cli

QUIET = {"sizes": 20, "progress": False, "baselines": "none"}
SMALL = {"n": 60, "n_val": 0, "n_test": 12, "progress": False}


def solver(train):
    """It is right only if it is asked, and is read, in the spaces of its training set."""
    op, scale = opbench.operator(train), train.metadata.x_scale
    return lambda inputs: op(inputs.x_unit * scale.astype(np.float32))


def test_one_fit_is_scored_on_other_laws_in_its_own_units(darcy):
    fits = []
    other = {"n_test": 9, "smoothness": 3, "input.modes": 100, "tolerance": 1e-5}
    weighted = opbench.generate("darcy", **SMALL, set={"output.sobolev": 1, "tolerance": 1e-4})
    tests = ["darcy:" + ",".join(f"{key}={value}" for key, value in other.items()), weighted]
    board = opbench.leaderboard(
        darcy, {"solver": lambda train: fits.append(1) or solver(train)}, test_on=tests, **QUIET
    )
    assert len(fits) == 1
    assert [r.setting.test_on for r in board.results] == [None, tests[0], "darcy.zarr"]
    assert [r.setting.n_test for r in board.results] == [50, 9, 12]
    assert max(result.score.relative_l2 for result in board.results) < 1e-5
    assert f"tested on {tests[0]}" in str(board)
    rows = csv.DictReader((board.folder / "leaderboard.csv").read_text().splitlines())
    assert [row["test_on"] for row in rows] == ["", tests[0], "darcy.zarr"]


def test_a_baseline_scores_as_it_does_by_hand():
    keys = {"measure.radius": 0.1, "n_test": 20}
    board = opbench.leaderboard("darcy", test_on=keys, **QUIET | {"baselines": "ridge"})
    model, test = (
        baselines.get("ridge")(opbench.load("darcy", n=20)),
        opbench.load("darcy", "test", set=keys),
    )
    assert board.results[1].score.mse == pytest.approx(
        opbench.score(model(test), test).mse, rel=1e-4
    )


def test_a_law_that_the_coefficients_cannot_hold_needs_a_grid(darcy):
    def on_values(train):
        op = opbench.operator("darcy-lognormal").on_grid(64)
        return lambda inputs: op(inputs.x)

    other = "darcy-lognormal:n_test=4"
    with pytest.raises(opbench.InputError, match="rank on values, with --train-grid"):
        opbench.leaderboard(darcy, on_values, test_on=other, **QUIET)
    board = opbench.leaderboard(darcy, on_values, test_on=other, train_grid=64, **QUIET)
    assert max(result.score.relative_l2 for result in board.results) < 2e-3
    for asked, message in [
        ("darcy-dirichlet:n_test=2", "has another domain"),
        ("harder", "ships no harder shift"),
        ("smoothness=3", "is a store, whose recipe is fixed"),
        ("darcy:smothness=3", "did you mean"),
    ]:
        with pytest.raises(opbench.InputError, match=message):
            opbench.leaderboard(darcy, on_values, test_on=asked, **QUIET)


def test_keys_are_parted_at_commas_but_not_within_a_value():
    shift = shifts.read_shift("input.levels=[2,20], problem.source=max(x,y)", "darcy-fno")
    assert shift.keys == {"input.levels": [2, 20], "problem.source": "max(x,y)"}


def test_each_core_dataset_ships_two_shifts_with_its_baselines_results(capsys, monkeypatch):
    for name in suite.DATASETS:
        assert tuple(shifts.named_shifts(name)) == shifts.NAMES
        results = ship.shipped_board(name, SHIPPED_TASKS).results
        models = ("mean", "ridge", "framenet-relu", "framenet-repu", "unet", "fno")
        wanted = {(model, label) for model in models for label in shifts.NAMES}
        assert wanted <= {(result.model, result.setting.test_on) for result in results}
    monkeypatch.setattr(suite, "DATASETS", ("darcy",))
    status, out, error = cli(
        capsys, "leaderboard", "core", "--test-on", "milder", "--test-on", "harder"
    )
    assert status == 0
    assert "relative L2 error" not in error  # nothing was fitted
    assert out.count("\nunet ") == 3
    assert Path("core-leaderboard/core.md").read_text().count("tested on") == 2


def test_readings_are_the_solution_at_the_sensors_with_the_stated_noise(darcy):
    data = opbench.load(darcy, noisy=True)
    inverse = data.as_inverse(4, sigma=0.02)
    assert inverse.sensors[1].tolist() == [0.125, 0.375]
    assert (inverse.y == data.x).all()
    noise = inverse.x - data.at_points(inverse.sensors).y_clean[:, 0]
    assert noise.std() == pytest.approx(inverse.sensor_sigma, rel=0.02)
    assert abs(np.corrcoef(noise.T) - np.eye(16)).max() < 0.15
    assert data.subset([700]).as_inverse(4, sigma=0.02).x == pytest.approx(
        inverse.x[700:701], abs=1e-6
    )
    test = opbench.load(darcy, "test")
    assert (test.as_inverse(4).x - test.as_inverse(4, sigma=0).x).std() == pytest.approx(
        0.009, rel=0.1
    )


@pytest.mark.parametrize("recipe", ["darcy", "darcy-lognormal"])
def test_gauss_newton_finds_the_mode_that_scipy_finds_by_differences(recipe, few_probes):
    keys = {"input.modes": 13, "cells": 4, "output.modes": 200}
    data = opbench.load(recipe, "test", 2, set=keys)
    inverse, op, scale = data.as_inverse(4), opbench.operator(data), data.metadata.x_scale
    found = baselines.get("gauss-newton")(inverse)(inverse) / scale
    to_unit = (lambda w: erf(w / 2**0.5)) if recipe == "darcy" else (lambda w: w)
    modes = 2**0.5 * erfinv(found) if recipe == "darcy" else found
    for readings, mode in zip(inverse.x, modes, strict=True):

        def terms(w, readings=readings):
            values = data.y_space.evaluate(op(scale * to_unit(w)), inverse.sensors)
            return np.append((values - readings) / inverse.sensor_sigma, w)

        best = least_squares(terms, np.zeros(13), diff_step=1e-5, x_scale=1, jac="3-point")
        assert np.square(terms(mode)).sum() < 2 * best.cost + 0.3
        assert np.linalg.norm(mode - best.x) < 0.1 * np.linalg.norm(best.x)


def test_the_inverse_task_hides_the_inputs_and_the_solver_beats_learning(darcy, capsys):
    Path("peek.py").write_text(
        "def fit(train):\n"
        "    assert train.x.shape == (300, 36) and train.sensors.shape == (36, 2)\n"
        "    return lambda inputs: inputs.y\n"
    )
    flags = "--task", "inverse", "--sensors", 6, "--sizes", 300, "--model", "peek.py"
    status, out, _ = cli(capsys, "leaderboard", darcy, *flags, "--out", "board")
    assert status == 1
    assert "A model under test does not get y" in out
    assert (
        "from 6 sensors along each axis; noise pointwise, sigma = 0.00903 (1% of the signal)" in out
    )
    rows = list(csv.DictReader(Path("board/leaderboard.csv").read_text().splitlines()))
    errors = {row["model"]: float(row["relative_l2"] or "nan") for row in rows}
    assert rows[0]["model"] == "gauss-newton"
    assert errors["gauss-newton"] < 0.08
    assert errors["mean"] == pytest.approx(1, abs=0.05)


def test_an_inverse_model_is_tested_on_another_law_too(obstacle):
    options = QUIET | {
        "baselines": "ridge",
        "sizes": 80,
        "test_on": "obstacle:smoothness=3.5,n_test=8",
    }
    board = opbench.leaderboard(obstacle, task="inverse", **options)
    assert all(result.score.relative_l2 < 0.9 for result in board.results)
    for keywords, message in [
        ({"task": "backward"}, "Unknown task"),
        ({"task": "inverse", "test_on": "darcy-lognormal:n_test=4"}, "a law that shares them"),
        ({"sensors": 4}, "give --task inverse too"),
        ({"task": "inverse", "train_grid": 32}, "leave out --train-grid"),
        ({"task": "inverse", "sensors": 100}, "sensors cannot be 100"),
    ]:
        with pytest.raises(opbench.InputError, match=message):
            opbench.leaderboard(obstacle, **options | keywords)

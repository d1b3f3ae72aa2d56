import contextlib
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
import zarr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import opbench
import spectral
from opbench.spaces.grid import Grid
from support import cli, memory_capped

random = np.random.default_rng(0)


@pytest.fixture
def test(darcy):
    return opbench.load(darcy, "test")


def test_an_error_in_one_mode_scores_as_worked_out_by_hand(test):
    mode = (test.y_space.index == [3, 4]).all(1)
    sizes = np.linspace(0.01, 0.02, 50)
    score = opbench.score(test.y + np.outer(sizes, mode), test)
    assert score.mse == pytest.approx(np.mean(sizes**2))
    assert score.relative_l2 == pytest.approx(np.mean(sizes / np.linalg.norm(test.y, axis=1)))
    h1 = np.linalg.norm(test.y * np.maximum(1, np.hypot(*test.y_space.index.T)), axis=1)
    assert score.relative_h1 == pytest.approx(np.mean(5 * sizes / h1))
    half_width = 1.96 * np.std(sizes**2) / np.sqrt(50)
    assert score.mse_interval == pytest.approx(
        (score.mse - half_width, score.mse + half_width), rel=0.02
    )
    assert score.mse_floor == 0


def test_the_y_norm_is_that_of_the_output_space():
    test = opbench.load("darcy", "test", 5, set={"dim": 1, "output.sobolev": 1})
    fields = test.on_grid(512)
    for index in (6, 300):  # inside the stored modes, and beyond them
        wave = 0.01 * np.sqrt(2) * np.cos(np.pi * index * np.arange(512) / 512)
        assert opbench.score(fields.y + wave, test).mse == pytest.approx(
            (0.01 * index) ** 2, rel=1e-4
        )


def test_the_exact_solution_on_a_grid_scores_below_the_label_tolerance(test):
    fields = test.on_grid(65)
    source = spectral.default_source(*np.indices((65, 65)) / 65)
    exact = np.array([spectral.solve(a[0].astype(float), source) for a in fields.x])
    waves = np.exp(2j * np.pi * np.outer(np.arange(64) / 64, np.fft.fftfreq(65, 1 / 65))) / 65
    assert opbench.score((waves @ np.fft.fft2(exact) @ waves.T).real, test).relative_l2 < 1e-6


def test_a_coarse_grid_or_a_low_precision_shows_in_the_floor(test):
    values = torch.tensor(test.on_grid(64).y)
    for predictions, least, most in (
        (values.half(), 1.5e-4, 2.5e-4),
        (values.bfloat16(), 1.4e-3, 2e-3),
        (values[..., ::8, ::8], 3e-4, 1e-2),
    ):
        score = opbench.score(predictions, test)
        assert score.relative_l2 == pytest.approx(score.relative_l2_floor, rel=0.01)
        assert least < score.relative_l2 < most


@pytest.mark.parametrize(("size", "agreement"), [(64, 0.05), (8, 1e-6)])
def test_only_a_floor_of_rounding_is_estimated_from_the_first_samples(size, agreement):
    test = opbench.load("darcy", "test", 200)
    score = opbench.score(test.on_grid(size).y, test, residual=False)
    assert score.mse_floor == pytest.approx(score.mse, rel=agreement)
    assert score.relative_l2_floor == pytest.approx(score.relative_l2, rel=agreement)


def test_every_ordinary_container_gives_the_same_score(darcy, test, capsys):
    values = test.on_grid(20).y + np.float32(0.01)
    np.save("a.npy", values[:, 0])
    np.savez("a.npz", inputs=values * 0, predictions=values)
    torch.save(torch.tensor(values, requires_grad=True), "a.pt")
    zarr.save_array("a.zarr", values)
    with h5py.File("a.h5", "w") as file:
        file["group/u"] = values
    containers = [values[:, 0, ..., None], torch.tensor(values, requires_grad=True), list(values)]
    for given_as in (*containers, *Path().glob("a.*")):
        assert opbench.score(given_as, darcy).mse == pytest.approx(1e-4, rel=1e-4)
    assert json.loads(cli(capsys, "score", darcy, "a.npy", "--json")[1])["mse"] == pytest.approx(
        1e-4, rel=1e-4
    )
    assert "floor" in cli(capsys, "score", darcy, "a.npy")[1]


def test_a_prefix_of_the_modes_is_scored_against_all_of_them(test):
    tail = (test.y[:, 20:].astype(float) ** 2).sum(1).mean()
    for score in (
        opbench.score(test.y[:, :20], test.truncate(y_modes=20)),
        opbench.score(test.y[:, :20], test, form="coefficients"),
    ):
        assert (score.mse, score.mse_floor) == pytest.approx((tail, tail))


@pytest.mark.parametrize(
    ("predictions", "cause"),
    [
        (np.zeros((49, 835)), "49 predictions for 50"),
        (np.zeros((50, 834)), r"shape \(834,\)"),
        (np.zeros((50, 2, 8, 8)), r"shape \(2, 8, 8\)"),
        (np.zeros(50), r"shape \(\)"),
        (np.where(np.arange(50)[:, None] == 7, np.nan, np.zeros(835)), "Prediction 7 holds NaN"),
        (np.full((50, 4, 4), np.inf, np.float16), "Prediction 0 holds infinity"),
        (np.full((50, 4, 4), 1e200), "exceed"),
        (np.zeros((50, 835), complex), "real numbers"),
        ({"y": 1}, "real numbers"),
        ("absent.npy", "no file"),
    ],
)
def test_bad_predictions_are_refused_by_name(test, predictions, cause):
    with pytest.raises(opbench.InputError, match=cause):
        opbench.score(predictions, test)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["a.npy", "a.npz", "a.pt"]),
    st.integers(0, 400),
    st.binary(min_size=1, max_size=4),
    st.booleans(),
)
@memory_capped()
def test_any_damaged_file_gives_a_score_or_one_of_our_errors(test, name, at, junk, cut):
    values = np.zeros((3, 4, 4), "f4")
    {"a.npy": np.save, "a.npz": np.savez, "a.pt": lambda f, v: torch.save(torch.tensor(v), f)}[
        name
    ](name, values)
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[:at] + junk + (b"" if cut else content[at + len(junk) :]))
    with contextlib.suppress(opbench.InputError):
        assert opbench.score(name, test.subset(slice(3))).mse > 0


def bilinear(values, size):
    """Periodic interpolation to the midpoints of a fine grid."""
    points = (np.arange(size) + 0.5) / size
    for axis in (-1, -2):
        nodes = np.arange(values.shape[axis]) / values.shape[axis]
        values = np.apply_along_axis(
            lambda v, x=nodes: np.interp(points, x, v, period=1), axis, values
        )
    return values


@pytest.mark.parametrize("size", [128, 48, 200])
def test_obstacle_grids_are_scored_as_multilinear_functions(obstacle, size):
    test = opbench.load(obstacle, "test", 2)
    guess = test.on_grid(size).y + 0.01 * random.normal(size=(2, 1, size, size))
    difference = bilinear(guess, 2000) - bilinear(test.on_grid(128).y, 2000)
    assert opbench.score(guess, test).mse == pytest.approx(np.mean(difference**2), rel=0.01)


def test_obstacle_coefficients_are_scored_against_the_field(obstacle):
    test = opbench.load(obstacle, "test")
    score = opbench.score(test.y, test)
    first = test.subset([0])
    difference = test.y_space.decode(first.y, 3000) - first.on_grid(3000).y[:, 0]
    assert opbench.score(first.y, first).mse == pytest.approx(np.mean(difference**2), rel=0.02)
    assert score.mse == pytest.approx(score.mse_floor)
    assert score.violation == pytest.approx(1e-3, rel=0.7)
    assert 0.85 < score.contact_overlap < 0.99


def test_the_obstacle_scores_are_as_worked_out_by_hand(obstacle):
    fields = opbench.load(obstacle, "test").on_grid()
    exact, lowered = (opbench.score(fields.y.astype(float) - drop, fields) for drop in (0, 0.01))
    assert (exact.mse, exact.violation, exact.contact_overlap, exact.relative_h1) == (0, 0, 1, 0)
    assert (lowered.mse, lowered.violation) == pytest.approx((1e-4, 0.01), rel=1e-4)
    assert lowered.relative_l2_centred < 1e-6
    touching = (fields.y - fields.x <= 0.0101).sum((1, 2, 3))
    assert lowered.contact_overlap == pytest.approx(
        np.mean(fields.contact.sum((1, 2, 3)) / touching), rel=1e-3
    )


@pytest.mark.parametrize(
    ("recipe", "keys"),
    [
        ("darcy", {"output.kind": "wavelet", "tolerance": 1e-4}),
        ("obstacle", {"output.kind": "fourier", "cells": 64}),
        ("obstacle-1d", {}),
    ],
)
def test_a_function_scores_alike_as_coefficients_and_on_a_fine_grid(recipe, keys):
    test = opbench.load(recipe, "test", 4, set=keys)
    guess = test.y * np.float32(0.9)
    on_grid = test.on_grid(512).decode(guess)
    assert opbench.score(on_grid, test).mse == pytest.approx(
        opbench.score(guess, test).mse, rel=0.01
    )


def test_on_a_line_values_are_not_taken_for_something_else():
    test = opbench.load("obstacle-1d", "test", 4)
    values, scattered = test.on_grid(256).y, test.at_points(random.uniform(size=50))
    assert opbench.score(values, test).relative_l2 < 1e-2
    assert opbench.score(0 * test.y, test).relative_l2 == pytest.approx(1)
    with pytest.raises(opbench.InputError, match=r"\(n, 1, 256\)"):
        opbench.score(values[:, 0], test)
    with pytest.raises(opbench.InputError, match="scattered"):
        opbench.score(scattered.y, scattered)


@pytest.mark.parametrize(("name", "angle"), [("darcy", 2 * np.pi), ("darcy-dirichlet", np.pi)])
def test_the_usual_h1_error_is_that_of_differences_on_a_fine_grid(name, angle):
    test = opbench.load(name, "test", 2)
    fields = test.on_grid(401, endpoint=True)
    x, y = fields.coordinates.astype(float)
    error, truth = 0.01 * np.sin(2 * angle * x) * np.sin(angle * y), fields.decode(test.y)

    def squared_norm(values):
        parts = values, *np.gradient(values, 1 / 400, axis=(-2, -1), edge_order=2)
        return np.trapezoid(np.trapezoid(sum(part**2 for part in parts)))

    expected = np.sqrt(squared_norm(error) / squared_norm(truth)).mean()
    for predictions in (truth + error, fields.encode(truth + error)):
        assert opbench.score(predictions, fields).relative_h1_usual == pytest.approx(
            expected, rel=1e-3
        )


def test_a_score_has_each_samples_error(test):
    shares = np.linspace(0, 0.1, 50)
    score = opbench.score(test.y * (1 + shares[:, None]), test)
    np.testing.assert_allclose(score.relative_errors, shares, atol=1e-9)
    assert np.mean(score.squared_errors) == pytest.approx(score.mse)
    assert "errors" not in score.model_dump_json()


@pytest.mark.parametrize("placement", ["left", "vertex", "centre"])
def test_cosines_may_take_any_value_on_a_wall(placement):
    inverse = opbench.load("darcy-dirichlet", "test", 3).as_inverse()
    guess = inverse.y + 0.01 * (np.arange(inverse.y_space.modes) == 20)
    values = inverse.y_space.decode(guess, Grid((65, 65), placement))
    flags = {"centred": placement == "centre", "endpoint": placement == "vertex"}
    score = opbench.score(values, inverse, **flags)
    unseen = 1e-3 if placement == "left" else 1e-6  # the far walls have no points
    assert score.mse == pytest.approx(1e-4, unseen)
    assert score.relative_l2 == pytest.approx(opbench.score(guess, inverse).relative_l2, unseen)


@pytest.mark.parametrize("side", [33, 64])
def test_noise_on_cosines_scores_its_own_size_where_the_far_walls_have_no_points(side):
    fields = opbench.load("darcy-dirichlet", "test", 8).as_inverse()
    exact = fields.y_space.decode(fields.y, Grid((side, side), "left"))
    noisy = exact + 0.01 * np.random.default_rng(0).normal(size=exact.shape)
    errors = [opbench.score(each, fields, endpoint=False).relative_l2 for each in (exact, noisy)]
    sizes = np.linalg.norm(fields.y * fields.y_space.weight, axis=1)
    assert errors[0] < 1e-6
    assert errors[1] == pytest.approx(np.mean(0.01 / sizes), 0.05)


@pytest.mark.parametrize("shape", [(8, 8), (12, 64), (128, 64)])
@pytest.mark.parametrize("flags", [{}, {"centred": True}])
def test_fast_transforms_give_the_score_that_matrices_do(test, shape, flags, monkeypatch):
    fields, scores = test.subset(slice(3)).on_grid(shape, **flags), []
    guess = fields.y + 0.01 * random.normal(size=fields.shape("y"))
    for side in (1, 1000):
        monkeypatch.setattr("opbench.scoring.distances.FAST_SIDE", side)
        score = opbench.score(guess, fields, residual=False)
        scores.append([score.mse, score.relative_h1, score.relative_h1_usual])
    assert scores[0] == pytest.approx(scores[1], rel=1e-10)

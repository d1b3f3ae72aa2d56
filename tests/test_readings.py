"""Scores count every value of a prediction, where it really lies."""

import itertools
import json

import numpy as np
import pytest

import opbench
from support import cli

random = np.random.default_rng(0)
PLACEMENTS = {"--no-endpoint": {"endpoint": False}, "--endpoint": {"endpoint": True}}
PLACEMENTS |= {"--centred": {"centred": True}}


@pytest.fixture
def test(darcy):
    return opbench.load(darcy, "test")


@pytest.fixture
def imported(darcy):
    """Darcy's test set on 16 x 16 nodes."""
    return opbench.import_fields(opbench.export(darcy, "a.npz", grid=16, n=30), "in.zarr")


@pytest.mark.parametrize("name", ["darcy", "darcy-dirichlet", "obstacle", "obstacle-1d"])
def test_a_grid_with_both_ends_is_that_of_linspace_and_scores_as_the_one_without(name):
    test = opbench.load(name, "test", 3)
    closed, open_ = test.on_grid(65, endpoint=True), test.on_grid(64)
    axes = np.meshgrid(*[np.linspace(0, 1, 65)] * test.y_space.dim, indexing="ij")
    np.testing.assert_allclose(closed.coordinates, axes)
    at_points = test.at_points(np.reshape(axes, (len(axes), -1)).T)
    np.testing.assert_allclose(closed.y.reshape(3, 1, -1), at_points.y, atol=1e-6)
    np.testing.assert_allclose(closed.encode(closed.y), open_.encode(open_.y), atol=1e-6)
    expected = opbench.score(0.99 * open_.y, test)
    for score in (
        opbench.score(0.99 * closed.y, closed),
        opbench.score(0.99 * closed.y, test, endpoint=True),
    ):
        assert score.mse == pytest.approx(expected.mse, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "endpoint", "row", "weight"),
    [
        ("darcy-dirichlet", False, 0, 1 / 32),
        ("darcy-dirichlet", True, 0, 1 / 62),
        ("darcy-dirichlet", True, -1, 1 / 62),
        ("darcy", True, -1, 1 / 62),
        ("obstacle", True, -1, 1 / 62),
    ],
)
def test_values_on_a_wall_count_by_their_quadrature_weight(name, endpoint, row, weight):
    fields = opbench.load(name, "test", 3).on_grid(32, endpoint=endpoint)
    values = fields.y.copy()
    values[:, :, row] += 1000
    assert 0.8 < opbench.score(values, fields).mse / (1000**2 * weight) < 1.01


def test_values_that_interpolation_would_average_away_count(imported):
    test = opbench.load(imported, "test")
    values = test.on_grid(16, centred=True).y + 1000 * (-1) ** np.arange(16)
    assert opbench.score(values, test, centred=True).mse == pytest.approx(1000**2)


def test_data_on_a_grid_is_never_interpolated_into_a_truth(imported, capsys):
    test = opbench.load(imported, "test")
    assert "interpolated" in repr(test.on_grid(32))
    assert "interpolated" not in repr(test.on_grid(8))
    with pytest.raises(opbench.InputError, match="interpolated"):
        opbench.score(test.on_grid(32).y, test)
    for command, status in {
        "export in.zarr b.npz --grid 64": 2,
        "export in.zarr b.npz --grid 12": 2,
        "export in.zarr b.h5 --format pdebench": 2,
        "leaderboard in.zarr --baselines mean --train-grid 16 --test-grids 64": 2,
        "export in.zarr b.npz --grid 8": 0,
        "export in.zarr b.h5 --format pdebench --no-endpoint": 0,
        "leaderboard in.zarr --baselines mean --train-grid 8 --test-grids 16": 0,
    }.items():
        code, _, error = cli(capsys, *command.split())
        assert (code, "interpolated" in error) == (status, bool(status)), command


@pytest.mark.parametrize("store", ["darcy", "obstacle"])
@pytest.mark.parametrize(("flag", "transposed"), list(itertools.product(PLACEMENTS, [False, True])))
def test_a_misread_file_is_refused_with_the_flags_that_read_it(
    request, store, flag, transposed, capsys
):
    store = request.getfixturevalue(store)
    fields = opbench.load(store, "test").on_grid((48, 40), **PLACEMENTS[flag])
    values = 1.001 * fields.y
    np.save("p.npy", values.mT if transposed else values)
    flags = [flag] * (flag != "--no-endpoint") + ["--transposed"] * transposed
    status, _, error = cli(capsys, "score", store, "p.npy")
    assert status == (2 if flags else 0)
    assert all(f"{flag} " in error.partition("or insist")[0] for flag in flags)
    score = json.loads(cli(capsys, "score", store, "p.npy", "--json", *flags)[1])
    assert score["mse"] == pytest.approx(opbench.score(values, fields).mse)


def test_a_reading_that_the_user_insists_on_is_scored_with_a_warning(test):
    values = test.on_grid((40, 48), centred=True).y
    assert opbench.score(values, test, centred=True).relative_l2 < 1e-7
    with pytest.warns(UserWarning, match="--centred"):
        assert opbench.score(values, test, endpoint=False).relative_l2 > 0.03
    with pytest.raises(opbench.InputError, match="not both"):
        opbench.score(values, test, centred=True, endpoint=True)


@pytest.mark.filterwarnings("error")
def test_poor_noisy_or_blurred_predictions_are_not_taken_for_misread(test, darcy):
    values = test.on_grid(32).y
    blurred = (values + np.roll(values, 1, -1) + np.roll(values, -1, -1)) / 3
    noisy = values + 0.1 * random.normal(size=values.shape)
    for guess in (0 * values, -values, values[::-1], blurred, noisy, noisy - values):
        assert opbench.score(guess, test).relative_l2 > 1e-3

    # Measured labels are rough, and any interpolation between them is nearer to a smooth guess.
    smooth = test.on_grid(256).y[:8]
    np.savez("rough_test.npz", x=smooth, y=smooth + 0.1 * random.normal(size=smooth.shape))
    store = opbench.import_fields("rough_test.npz", "in.zarr", placement="left", periodic=True)
    assert opbench.score(smooth, store).mse == pytest.approx(0.01, rel=0.02)


def test_the_leaderboard_scores_a_model_on_the_grid_that_it_asked_for(darcy):
    def linear(transposed=False, **placement):
        def fit(train):
            def features(data):
                return np.c_[np.ones(len(data)), data.x_unit[:, :20]]

            labels = train.on_grid(33, **placement).y.reshape(len(train), -1)
            weights = np.linalg.lstsq(features(train), labels)[0]
            order = (0, 2, 1) if transposed else (0, 1, 2)
            return lambda inputs: (features(inputs) @ weights).reshape(-1, 33, 33).transpose(order)

        return fit

    models = {flag: linear(**placement) for flag, placement in PLACEMENTS.items()}
    models["image"] = linear(transposed=True)
    board = opbench.leaderboard(darcy, models, baselines="none", sizes=200, progress=False)
    *placed, image = board.results
    assert [r.score.mse for r in placed] == pytest.approx([placed[0].score.mse] * 3, rel=1e-3)
    assert "fit far better at k/N, transposed" in image.failure


def test_saved_predictions_say_where_they_lie_by_the_same_flags(darcy, test, capsys):
    np.save("p.npy", test.on_grid(40, endpoint=True).y)
    command = "leaderboard", darcy, "--predictions", "a=p.npy", "--baselines", "none", "--sizes", 9
    status, out, _ = cli(capsys, *command)
    assert (status, "--endpoint" in out) == (1, True)
    (row,) = json.loads(cli(capsys, *command, "--endpoint", "--json")[1])["standings"]
    assert row["relative_l2"] < 1e-6


def test_streams_and_exports_take_the_same_placements(darcy, test):
    values = next(opbench.stream("darcy", 2, grid=9, endpoint=True))["y"]
    np.testing.assert_allclose(values[..., :-1, :-1], next(opbench.stream("darcy", 2, grid=8))["y"])
    (file,) = opbench.export(darcy, "a.npz", grid=9, endpoint=True)
    back = opbench.load(opbench.import_fields(file, "in.zarr"), "test").on_grid()
    assert back.grid == test.on_grid(9, endpoint=True).grid
    np.testing.assert_array_equal(back.y, test.on_grid(9, endpoint=True).y)


def test_flat_rows_of_a_grids_nodes_are_read_as_that_grid(imported):
    test = opbench.load(imported, "test")
    rows = test.on_grid().y.mT.reshape(50, -1)
    with pytest.raises(opbench.InputError, match="--transposed"):
        opbench.score(rows, test)
    assert opbench.score(rows, test, transposed=True).mse == 0

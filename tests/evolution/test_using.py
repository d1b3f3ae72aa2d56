"""Windows, scores, rollouts, figures and exports of trajectories."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from PIL import Image
from scipy.io import loadmat

import opbench
from opbench import baselines
from opbench.errors import InputError
from support import cli, in_time

SHORT = {"problem.horizon": 6, "problem.frames": 6, "input.modes": 60, "tolerance": 1e-3}


@pytest.fixture(scope="module")
def flow(tmp_path_factory):
    out = tmp_path_factory.mktemp("flow") / "flow.zarr"
    return opbench.generate(
        "navier-stokes", set=SHORT, n=24, n_val=2, n_test=5, out=out, progress=False
    )


@pytest.fixture
def string():
    recipe = in_time("StandingWaves", "frames = 6\nhorizon = 0.3", "[input]\nmodes = 5")
    return opbench.generate(recipe, n=8, n_val=0, n_test=3, progress=False)


@pytest.mark.parametrize("noise", [{}, {"noisy": True}, {"noise_level": 0.2}])
def test_windows_are_every_run_of_frames_with_the_trajectorys_noise(flow, noise):
    data = opbench.load(flow, **noise).subset([7, 2]).on_grid(32)
    windows = data.windows(inputs=3, outputs=2)
    assert (windows.shape("x"), windows.times.tolist()) == ((4, 1, 3, 32, 32), [4, 5])
    for number, (sample, start) in enumerate([(0, 0), (0, 1), (1, 0), (1, 1)]):
        frames = np.concatenate([windows.x[number], windows.y[number]], 1)
        assert frames == pytest.approx(data.y[sample, :, start : start + 5], abs=2e-6)
        assert np.array_equal(
            windows.y_clean[number], data.y_clean[sample, :, start + 3 : start + 5]
        )


def test_windows_that_do_not_fit_in_memory_are_read_as_needed(flow, monkeypatch):
    whole = opbench.load(flow).windows(2, 1)
    monkeypatch.setattr("opbench.loader.selection.HELD_BYTES", 1000)
    lazy = opbench.load(flow).windows(2, 1)
    assert np.array_equal(lazy[[50, 3]]["x"], whole.x[[50, 3]])
    assert np.array_equal(next(lazy.batches(8))["y"], next(whole.batches(8))["y"])
    assert not lazy._selection.held


def test_impossible_windows_are_refused(flow, darcy):
    with pytest.raises(InputError, match="which has 6"):
        opbench.load(flow).windows()
    with pytest.raises(InputError, match="no frames"):
        opbench.load(darcy).windows()
    with pytest.raises(InputError, match="windows already"):
        opbench.load(flow).windows(3, 3).windows(1, 1)


def test_scores_in_time_are_those_of_the_fno_paper_and_the_well(flow):
    test = opbench.load(flow, "test").on_grid(32)
    truth, (x, _) = test.y.astype(float), test.coordinates
    error = 1e-3 * np.arange(1, 7)[:, None, None] * np.cos(2 * np.pi * 5 * x)
    score = opbench.score(truth + error, test)
    squares, norms = (error**2).mean((1, 2)), (truth**2).mean((3, 4))[:, 0]
    assert score.relative_l2 == pytest.approx(
        np.sqrt(squares.sum() / norms.sum(1)).mean(), rel=1e-3
    )
    assert score.frame_errors == pytest.approx(np.sqrt(squares / norms).mean(0), rel=1e-3)
    variances = truth.var((3, 4), ddof=1)
    assert score.vrmse == pytest.approx(np.sqrt(squares / (variances + 1e-7)).mean(), rel=1e-4)

    k = np.hypot(*np.meshgrid(*[np.fft.fftfreq(32, 1 / 32)] * 2))
    band = (np.abs(np.fft.fft2(truth, norm="forward")) ** 2 * ((k >= 4) & (k < 12))).sum(
        (1, 2, 3, 4)
    )
    assert score.band_errors["4 to 12"] == pytest.approx(np.sqrt(squares.sum() / band).mean(), 1e-3)
    assert score.band_errors["0 to 4"] < 1e-6
    in_modes = opbench.score(test.encode(truth + error), test)
    assert in_modes.band_errors["4 to 12"] == pytest.approx(score.band_errors["4 to 12"], rel=1e-3)
    assert "VRMSE" in str(score)


def rollout(store, models, **options):
    options = {"baselines": "none", "sizes": 8, "progress": False} | options
    board = opbench.leaderboard(store, models, task="rollout", **options)
    return {result.model: result for result in board.results}


def extrapolated(frames):
    return 2 * frames[:, :, -1] - frames[:, :, -2]


@pytest.mark.parametrize("store", ["flow", "string"])
def test_a_step_that_is_iterated_scores_as_the_whole_rollout_does(store, request):
    def in_modes(inputs):
        x = inputs.x.reshape(len(inputs), len(inputs.channels["x"]), 3, -1)
        return extrapolated(x).reshape(len(x), -1)

    def frames(inputs, count):
        x = inputs.on_grid(32).x
        for _ in range(count):
            x = np.concatenate([x, extrapolated(x)[:, :, None]], 2)
        return x[:, :, 3:]

    predictors = {
        "whole": lambda inputs: frames(inputs, 3),
        "pairs": lambda inputs: frames(inputs, 2),
        "step": lambda inputs: extrapolated(inputs.on_grid(32).x),
        "modes": in_modes,
    }
    models = {name: lambda train, own=own: own for name, own in predictors.items()}
    results = rollout(request.getfixturevalue(store), models, baselines="persistence")
    whole = results["whole"].score
    assert len(whole.frame_errors) == results["whole"].setting.given == 3
    for name in predictors:
        assert results[name].score.frame_errors == pytest.approx(whole.frame_errors, rel=1e-3)
    assert 0 < whole.frame_errors[0] < results["persistence"].score.frame_errors[0]
    assert next(Path().glob("*-leaderboard/error_vs_time.png")).stat().st_size > 10_000


def test_a_rollout_shows_the_given_frames_and_nothing_later(flow):
    seen = {}

    def fit(train):
        seen["pairs"] = train.windows(2, 1).on_grid(32)

        def predict(inputs):
            seen["inputs"] = inputs
            return inputs.on_grid(32).x[:, :, -1:].repeat(4, 2)

        return predict

    score = rollout(flow, fit, given=2)["fit"].score
    inputs, test = seen["inputs"], opbench.load(flow, "test").on_grid(32).y
    assert inputs.on_grid(32).x == pytest.approx(test[:, :, :2], abs=1e-6)
    for leak in (lambda: inputs.y, lambda: inputs.y_clean, inputs.windows):
        with pytest.raises(AttributeError):
            leak()
    with pytest.raises(InputError):
        opbench.operator(inputs)
    errors = np.linalg.norm((test[:, :, 2:] - test[:, :, 1:2]).reshape(5, -1), axis=1)
    norms = np.linalg.norm(test[:, :, 2:].reshape(5, -1), axis=1)
    assert score.relative_l2 == pytest.approx(np.mean(errors / norms), rel=1e-4)
    train = opbench.load(flow, n=8).windows(2, 1).on_grid(32)
    assert seen["pairs"].y == pytest.approx(train.y, abs=1e-6)


def test_an_answer_that_holds_the_given_frames_or_diverges_is_a_failed_row(flow):
    models = {
        "all": lambda train: lambda inputs: np.zeros((len(inputs), 1, 6, 32, 32)),
        "wild": lambda train: lambda inputs: np.full((len(inputs), 1, 32, 32), np.inf),
    }
    results = rollout(flow, models)
    assert "for all 3 frames or for the next one" in results["all"].failure
    assert "not finite in frame 1" in results["wild"].failure


def test_a_rollout_needs_frames(flow):
    with pytest.raises(InputError, match="two frames or more"):
        opbench.leaderboard("burgers", task="rollout")
    with pytest.raises(InputError, match="give --task rollout"):
        opbench.leaderboard(flow, given=2)
    with pytest.raises(InputError, match="given cannot be 6"):
        opbench.leaderboard(flow, task="rollout", given=6)


@pytest.mark.parametrize("name", ["unet", "fno"])
def test_a_network_learns_a_step_and_beats_persistence(flow, name):
    def fit(train):
        baselines.get(name)(train, steps=120).save("model.npz")
        return baselines.load("model.npz")

    results = rollout(flow, fit, baselines=["persistence", "ridge"], sizes=24)
    assert results["fit"].score.relative_l2 < results["persistence"].score.relative_l2 / 2
    assert results["ridge"].failure is None


@pytest.mark.parametrize("store", ["flow", "string"])
def test_an_animation_has_every_frame(store, request, capsys):
    assert (
        cli(capsys, "plot", request.getfixturevalue(store), "--out", "a.gif", "--samples", 1)[0]
        == 0
    )
    with Image.open("a.gif") as animation:
        assert animation.n_frames == 7
    assert "Only data in time" in cli(capsys, "plot", "regression", "--out", "b.gif")[2]


def test_the_wells_own_loader_reads_an_export(flow):
    from the_well.data import WellDataset
    from the_well.data.normalization import ZScoreNormalization

    opbench.export(flow, "well", "well", grid=16)
    data = opbench.load(flow, "val").on_grid(16)
    frames = np.concatenate([data.x[:, :, None], data.y], 2)[:, 0, ..., None]
    theirs = WellDataset(path="well", well_split_name="valid", n_steps_input=4)
    assert (len(theirs), theirs.metadata.boundary_condition_types) == (2 * 3, ["PERIODIC"])
    sample = theirs[4]
    assert np.array_equal(sample["input_fields"], frames[1, 1:5])
    assert np.array_equal(sample["output_fields"], frames[1, 5:6])
    assert np.array_equal(sample["space_grid"], np.moveaxis(data.coordinates, 0, -1))
    assert (sample["boundary_conditions"] == 2).all()
    assert "viscosity" in theirs.metadata.constant_scalar_names

    options = {"use_normalization": True, "normalization_type": ZScoreNormalization}
    whole = WellDataset(path="well", well_split_name="train", n_steps_input=6, **options)
    values = np.array(
        [
            np.vstack([own["input_fields"], own["output_fields"]])
            for own in (whole[k] for k in range(24))
        ]
    )
    assert (values.mean(), values.std()) == pytest.approx((0, 1), abs=1e-4)


def test_pdebench_and_fno_exports_have_their_axes(flow, string):
    data = opbench.load(flow).on_grid(16)
    opbench.export(flow, "flow.h5", "pdebench", grid=16, endpoint=False)
    with h5py.File("flow.h5") as file:
        assert np.array_equal(file["tensor"], np.concatenate([data.x, data.y[:, 0]], 1))
        assert file["t-coordinate"][:].tolist() == list(range(7))
    opbench.export(string, "string.h5", "pdebench", grid=8)
    with h5py.File("string.h5") as file:
        two = opbench.load(string).on_grid(8, centred=True)
        assert np.array_equal(file["0005/data"][1:], np.moveaxis(two.y[5], 0, -1))
        assert np.array_equal(file["0005/grid/x"], two.coordinates[0])

    opbench.export(flow, "flow.mat", grid=16)
    arrays = loadmat("flow.mat")
    assert np.array_equal(arrays["a"], data.x[:, 0])
    assert np.array_equal(arrays["u"], data.y[:, 0].transpose(0, 2, 3, 1))
    opbench.export("burgers", "burgers.mat", grid=128, n=4)
    assert loadmat("burgers.mat")["u"].shape == (4, 128)
    with pytest.raises(InputError, match="one channel"):
        opbench.export(string, "string.mat")


def test_stationary_data_goes_to_fnos_layout_and_not_to_the_wells(darcy):
    opbench.export(darcy, "darcy.mat", grid=16, n=3)
    assert np.array_equal(loadmat("darcy.mat")["sol"], opbench.load(darcy, n=3).on_grid(16).y[:, 0])
    with pytest.raises(InputError, match="trajectories"):
        opbench.export(darcy, "well", "well")


def test_torch_keeps_the_axis_of_a_single_time(flow):
    pairs = opbench.load(flow, n=2).windows(1, 1)
    fields = pairs.on_grid()
    for key, rows in ("x", pairs.x), ("y", pairs.y):
        decoded = opbench.nn.Decoder(fields, key)(torch.tensor(rows))
        assert decoded.shape == fields.shape(key)
    np.testing.assert_allclose(opbench.nn.Encoder(fields)(decoded), pairs.y, atol=1e-5)


def test_no_trajectories_are_decoded_and_encoded_as_none(flow):
    data = opbench.load(flow, n=2)
    fields = data.on_grid(8)
    assert fields.decode(data.x[:0], "x").shape == fields.x[:0].shape
    assert fields.encode(fields.decode(data.y[:0])).shape == data.y[:0].shape

"""`generate --inputs` labels a file, and fitted baselines take plain arrays."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

import opbench
from opbench import baselines
from support import OPBENCH, assert_same_data, cli, relative_errors, run


def labelled(recipe, inputs, **options):
    np.save("in.npy", inputs)
    return opbench.generate(recipe, inputs="in.npy", progress=False, **options)


@pytest.mark.parametrize("recipe", ["darcy", "obstacle", "singular-values"])
def test_coefficients_get_the_labels_that_drawn_ones_have(recipe):
    drawn = opbench.load(recipe, n=20)
    store = labelled(recipe, drawn.x, n_val=2, n_test=3)
    assert store == Path(f"{recipe}-in.zarr")
    for split, rows in (("train", np.s_[:15]), ("val", np.s_[15:17]), ("test", np.s_[17:])):
        data = opbench.load(store, split)
        assert (data.x == drawn.x[rows]).all()
        np.testing.assert_allclose(data.y, drawn.y[rows], atol=1e-7)
    if recipe == "obstacle":
        assert data.on_grid().contact.any()
        assert (data.on_grid().y == drawn.on_grid().y[17:]).all()
    assert opbench.verify(store, samples=1, progress=False)


def test_foreign_coefficients_state_the_truncation_that_they_have():
    drawn = opbench.load("darcy", n=4)
    x = (drawn.x * drawn.x_space.frequency**1.5 / 2).astype(np.float32)
    data = opbench.load(labelled("darcy", x))
    truth = opbench.operator("darcy").on_grid(96)(data.astype("float64").on_grid(96).x)
    measured = np.sqrt(np.mean(relative_errors(data.on_grid(96).y, truth) ** 2))
    assert data.metadata.truncation_error == pytest.approx(measured, rel=0.2)
    assert data.metadata.truncation_error > 10 * drawn.metadata.truncation_error


def test_values_on_a_grid_make_a_store_that_works_like_any_other(capsys):
    fields = opbench.load("darcy", n=60).on_grid(40, centred=True)
    with h5py.File("mine.h5", "w") as file:
        file["coeff"], file["x"] = np.moveaxis(fields.x, 1, -1), fields.grid.axes[0]
    status, out, _ = cli(
        capsys, "generate", "darcy", "--inputs", "mine.h5", "--centred", "--n-test", 10
    )
    assert status == 0
    assert "at most 1.0e-06" in out
    assert (
        "mine.h5, as values at 40 x 40 points at (k + 1/2)/N"
        in opbench.access.describe.info_text("darcy-mine.zarr")
    )
    data = opbench.load("darcy-mine.zarr").on_grid()
    assert relative_errors(data.y, fields.y[:50]).max() < 1e-6
    assert (opbench.operator("darcy-mine.zarr")(data.x) == data.y).all()
    rows = data.as_coefficients()
    assert (opbench.operator(rows)(rows.x) == rows.y).all()
    with pytest.raises(opbench.IncompleteError, match="label its file again"):
        opbench.load("darcy-mine.zarr", "val")
    assert opbench.load("darcy-mine.zarr", noisy=True).noise.sigma == 1e-3
    test = opbench.load("darcy-mine.zarr", "test").on_grid()
    assert opbench.score(0.9 * test.y, test).residual == pytest.approx(0.1, rel=0.2)
    board = opbench.leaderboard("darcy-mine.zarr", baselines=["ridge", "mean"], progress=False)
    assert board.results[0].score.mse < board.results[1].score.mse / 4
    assert json.dumps(opbench.info("darcy-mine.zarr"))
    opbench.export("darcy-mine.zarr", "out.npz")
    opbench.plot("darcy-mine.zarr", "out.png")


def test_a_run_is_repaired_shared_between_ranks_and_never_replaces_other_data():
    x = opbench.load("darcy", n=1100).x
    store = labelled("darcy", x)
    run(*OPBENCH, "generate", "darcy", "--inputs", "in.npy", "--out", "ranks.zarr", ranks=2)
    (store / "train/y_clean/c.1.0").unlink()
    assert not opbench.verify(store, samples=0)
    assert_same_data(labelled("darcy", x), "ranks.zarr", tolerance=1e-9)
    with pytest.raises(opbench.InputError, match="holds other data"):
        labelled("darcy", x[:5])
    with pytest.raises(opbench.InputError, match="not drawn from a recipe"):
        opbench.generate("darcy", out=store)
    assert len(opbench.load(labelled("darcy", x[:5], overwrite=True))) == 5


def test_a_run_that_is_continued_needs_room_only_for_what_it_lacks(monkeypatch):
    x = opbench.load("darcy", n=5).x
    store = labelled("darcy", x)
    (store / "train/y_clean/c.0.0").unlink()
    usage = shutil.disk_usage(".")._replace(free=(store / "train/x/c.0.0").stat().st_size + 4096)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert opbench.verify(labelled("darcy", x), samples=0)
    with pytest.raises(opbench.InputError, match="is free"):
        labelled("darcy", x, out="other.zarr")


def spoilt(value):
    a = np.ones((80, 12, 12))
    a[77, 3, 4] = value
    return a


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (spoilt(np.nan), {}, "Sample 77 has a NaN"),
        (spoilt(-2), {"n_test": 10}, "Sample 77 falls to"),
        (np.ones((5, 100)), {}, r"give \(n, 835\) for rows"),
        (np.ones((12, 12, 5)), {}, "5 samples along the last axis"),
        (np.ones((0, 835)), {}, "holds no samples"),
        (np.zeros((5, 835)), {"n_test": 6}, "has 5 inputs, and 6 are asked for"),
        (np.zeros((5, 835)), {"centred": True}, "holds no grid"),
    ],
)
def test_a_bad_file_is_refused_before_anything_is_written(inputs, options, message):
    with pytest.raises(opbench.InputError, match=message):
        labelled("darcy", inputs, **options)
    assert [path.name for path in Path().iterdir()] == ["in.npy"]


def test_a_file_of_several_arrays_needs_its_key():
    scipy.io.savemat("two.mat", {"first": np.ones((2, 8, 8)), "second": np.full((2, 8, 8), 2)})
    with pytest.raises(opbench.InputError, match="name the inputs with --x-key"):
        opbench.generate("darcy", inputs="two.mat")
    one, two = (
        opbench.load(opbench.generate("darcy", inputs="two.mat", x_key=key, out=key)).y
        for key in ("first", "second")
    )
    np.testing.assert_allclose(one, 2 * two, atol=1e-6)


@pytest.mark.parametrize(
    ("recipe", "name"),
    [("darcy", "ridge"), ("darcy-lognormal", "framenet-repu"), ("obstacle", "unet")],
)
def test_a_fitted_baseline_answers_a_plain_array_in_its_form(recipe, name):
    train, test = opbench.load(recipe, n=24), opbench.load(recipe, "test", 3)
    model = baselines.get(name)(train, **({} if name == "ridge" else {"steps": 3}))
    expected, fields = model(test), test.on_grid(64)
    expected = test.y_space.encode(expected[:, 0]) if expected.ndim > 2 else expected
    assert relative_errors(model(test.x), expected).max() < 1e-5
    assert model(test.x[0]).shape == test.y[0].shape
    values = model(fields.x)
    assert values.shape == fields.y.shape
    assert relative_errors(values, fields.decode(expected)).max() < (1e-4, 0.05)[name == "unet"]
    with pytest.raises(opbench.InputError, match="for values on a grid"):
        model(test.x[:, :5])

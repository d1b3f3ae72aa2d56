import json
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import torch
from neuralop.data.datasets import DarcyDataset

import opbench
from support import cli

random = np.random.default_rng(0)


@pytest.mark.parametrize("name", ["darcy", "obstacle"])
@pytest.mark.parametrize(
    ("format", "out"),
    [("hdf5", "a.h5"), ("npz", "a.npz"), ("neuraloperator", "a"), ("pdebench", "a.hdf5")],
)
def test_export_then_import_returns_the_same_fields(request, name, format, out):
    store = request.getfixturevalue(name)
    back = opbench.import_fields(opbench.export(store, out, format, grid=(12, 10)), "back.zarr")
    for split in ["train"] if format == "pdebench" else ["train", "val", "test"]:
        ours = opbench.load(store, split).on_grid((12, 10), centred=format == "pdebench")
        theirs = opbench.load(back, split).on_grid()
        for attribute in ("x", "y", "coordinates"):
            np.testing.assert_array_equal(getattr(theirs, attribute), getattr(ours, attribute))
    assert theirs.y_space.periodic
    assert opbench.info(back)["label_error"] is None
    assert "label error unknown" in repr(theirs)


def test_coefficients_are_exported_clean_unless_noise_is_asked_for(darcy, capsys):
    assert cli(capsys, "export", darcy, "clean.npz")[:2] == (0, "clean.npz\n")
    cli(capsys, "export", darcy, "noisy.h5", "--sigma", "0.1", "--n", "30")
    with np.load("clean.npz") as clean, h5py.File("noisy.h5") as noisy:
        np.testing.assert_array_equal(clean["train_y"], opbench.load(darcy).y)
        np.testing.assert_array_equal(noisy["train/y"], opbench.load(darcy, n=30, sigma=0.1).y)
        np.testing.assert_array_equal(noisy["test/y"], clean["test_y"])
        note = json.loads(noisy.attrs["opbench"])
    assert (note["noise"]["sigma"], note["dataset"]["recipe"]["problem"]["kind"]) == (0.1, "darcy")
    back = opbench.load(opbench.import_fields("clean.npz", "back.zarr"))
    np.testing.assert_array_equal(back.on_grid(5).x, opbench.load(darcy).on_grid(5).x)


def test_neuraloperators_own_loader_opens_the_export(darcy):
    opbench.export(darcy, "data", "neuraloperator", grid=16)
    theirs = DarcyDataset("data", 100, [50], 4, [4], 16, [16], download=False)
    for split, samples in (("train", theirs.train_db), ("test", theirs.test_dbs[16])):
        for key, values in opbench.load(darcy, split).on_grid(16)[7].items():
            np.testing.assert_array_equal(samples[7][key], values)


def test_the_pdebench_export_has_that_layout(obstacle):
    opbench.export(obstacle, "a.hdf5", "pdebench")
    with h5py.File("a.hdf5") as file:
        assert (file["nu"].shape, file["tensor"].shape) == ((80, 128, 128), (80, 1, 128, 128))
        assert (file["x-coordinate"][0], file["y-coordinate"][-1], file.attrs["beta"]) == (
            1 / 256,
            255 / 256,
            -4,
        )


def test_an_export_replaces_a_file_only_when_told_to(darcy):
    Path("a.h5").write_text("mine")
    with pytest.raises(opbench.InputError, match="--overwrite"):
        opbench.export(darcy, "a.h5")
    assert Path("a.h5").read_text() == "mine"
    opbench.export(darcy, "a.h5", overwrite=True)
    assert h5py.is_hdf5("a.h5")
    assert os.listdir() == ["a.h5"]


def fields(x, y):
    """Three samples that are not symmetric in the axes. The solutions vanish on the walls."""
    x, y = np.meshgrid(x, y, indexing="ij")
    scale = np.arange(1, 4)[:, None, None]
    return scale * (1 + x + 3 * y), scale * x * (1 - x) * y**2 * (1 - y)


def write_old_matlab(path):
    a, u = fields(*[np.linspace(0, 1, 41)] * 2)
    scipy.io.savemat(path, {"coeff": a, "sol": u, "Kcoeff": 2 * a})


def write_new_matlab(path):
    a, u = fields(*[np.linspace(0, 1, 41)] * 2)
    with h5py.File(path, "w", userblock_size=512) as file:
        file["coeff"], file["sol"] = a.T, u.T
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def write_neuraloperator(path):
    a, u = fields(*[np.arange(40) / 40] * 2)
    torch.save({"x": torch.tensor(a), "y": torch.tensor(u)}, path)


def write_pdebench(path):
    centres = (np.arange(40) + 0.5) / 40
    a, u = fields(centres, centres)
    with h5py.File(path, "w") as file:
        file.update(
            {"nu": a, "tensor": u[:, None], "x-coordinate": centres, "y-coordinate": centres}
        )


def write_npz(path):
    a, u = fields(np.linspace(0, 1, 41), np.linspace(0, 1, 51))
    np.savez_compressed(path, x=a[..., None], y=u)


WRITERS = {
    "old.mat": write_old_matlab,
    "new.MAT": write_new_matlab,
    "darcy_40.pt": write_neuraloperator,
    "bench.hdf5": write_pdebench,
    "plain.npz": write_npz,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_layout_is_imported_on_its_own_grid(name, capsys):
    WRITERS[name](name)
    status, out, _ = cli(capsys, "import", name, "--out", "in.zarr")
    assert (status, "unknown" in out) == (0, True)
    train = opbench.load("in.zarr")
    a, u = fields([0.31], [0.77])
    at_point = train.at_points([[0.31, 0.77]])
    np.testing.assert_allclose(at_point.x, a, rtol=1e-6)
    np.testing.assert_allclose(at_point.y, u, rtol=5e-3)
    norms = np.linalg.norm(train.y_space.to_orthonormal(train.y), axis=1)
    np.testing.assert_allclose(norms, np.arange(1, 4) / np.sqrt(30 * 105), rtol=1e-3)


def test_noise_on_an_import_respects_its_norm_and_its_walls():
    write_old_matlab("old.mat")
    noisy = opbench.load(opbench.import_fields("old.mat", "in.zarr"), sigma=0.1)
    noise = noisy.y_space.to_orthonormal(noisy.y - noisy.y_clean).reshape(3, 41, 41)
    assert not noise[:, [0, -1]].any()
    assert not noise[:, :, [0, -1]].any()
    assert noise[:, 1:-1, 1:-1].std() == pytest.approx(0.1, rel=0.05)
    np.testing.assert_array_equal(noisy.on_grid(21).y, noisy.on_grid().y[..., ::2, ::2])


def test_an_import_is_repaired_by_importing_again_and_never_replaced_by_other_data():
    write_npz("plain.npz")
    write_pdebench("bench.h5")
    expected = opbench.load(opbench.import_fields("plain.npz", "in.zarr")).y
    Path("in.zarr/train/y_clean/c.0.0").unlink()
    with pytest.raises(opbench.InputError, match="--overwrite"):
        opbench.import_fields("bench.h5", "in.zarr")
    np.testing.assert_array_equal(
        opbench.load(opbench.import_fields("plain.npz", "in.zarr")).y, expected
    )


GOOD = random.normal(size=(4, 5, 5))


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        (
            {"x": GOOD, "y": np.where(np.arange(4)[:, None, None] == 2, np.nan, GOOD)},
            "sample 2 of y holds NaN",
        ),
        ({"x": GOOD * 1e300, "y": GOOD}, "sample 0 of x holds NaN or infinity"),
        ({"x": GOOD, "y": GOOD[:3]}, r"x has shape \(4, 5, 5\) and y has \(3, 5, 5\)"),
        ({"x": np.ones((4, 20, 20)), "y": np.ones((4, 20, 12))}, "on one grid"),
        ({"x": GOOD, "y": np.ones((4, 5, 5, 5))}, "not clear what each axis counts"),
        ({"x": GOOD}, "no other side"),
        ({"train_x": GOOD, "train_y": GOOD, "eval_x": GOOD, "eval_y": GOOD}, "eval_x has no"),
        ({"train_x": GOOD, "train_y": GOOD, "test_x": GOOD, "test_Y": GOOD}, "test_x has no"),
        ({"x": GOOD, "y": GOOD, "test_idx": np.arange(2)}, "test_idx has no"),
        ({"x": 1j * GOOD}, "x is complex"),
        ({"p": GOOD, "q": GOOD}, r"p \(4, 5, 5\), q \(4, 5, 5\).*--x-key"),
        ({"x": GOOD, "y": GOOD, "a": GOOD, "u": GOOD}, "not clear which"),
        ({"x": GOOD, "y": np.array([{}])}, "y holds pickled objects"),
    ],
)
def test_bad_arrays_are_refused_by_name(arrays, cause):
    np.savez("bad.npz", **arrays)
    with pytest.raises(opbench.InputError, match=cause):
        opbench.import_fields("bad.npz", "in.zarr", placement="left")
    assert os.listdir() == ["bad.npz"]


def test_a_grid_that_the_file_does_not_describe_is_not_guessed():
    np.savez("plain.npz", p=GOOD > 0, q=GOOD)
    with pytest.raises(opbench.InputError, match="--placement"):
        opbench.import_fields("plain.npz", "in.zarr", x_key="p", y_key="q")
    path = opbench.import_fields(
        "plain.npz", "in.zarr", x_key="p", y_key="q", placement="left", periodic=True
    )
    wrapped = opbench.load(path).at_points([[0.9, 0]]).y[:, 0, 0]
    np.testing.assert_allclose(wrapped, (GOOD[:, 4, 0] + GOOD[:, 0, 0]) / 2, atol=1e-6)


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("executed",)


def test_a_pt_file_is_never_executed():
    torch.save({"x": MakesAFolder()}, "bad.pt")
    with pytest.raises(opbench.InputError, match="more than tensors"):
        opbench.import_fields("bad.pt", "in.zarr")
    assert not Path("executed").exists()


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_gets_a_message(name):
    WRITERS[name](name)
    os.truncate(name, os.path.getsize(name) // 2)
    with pytest.raises(opbench.InputError, match=name):
        opbench.import_fields(name, "in.zarr")

"""An import follows what the names, the coordinates and the values say, or it is refused."""

import contextlib
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

import opbench
from foreign import imported, random, save, smooth
from opbench.importing.axes import arranged
from support import cli

LINE = np.linspace(0, 1, 16)


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("darcy_valid", "val"),
        ("darcy-validation2", "val"),
        ("val/data", "val"),
        ("DarcyTest", "test"),
        ("DARCY_TESTING", "test"),
        ("testset", "test"),
        ("darcy_tst", "test"),
        ("test/data", "test"),
        ("test_data/r85", "test"),
        ("latest", "train"),
        ("interval_values", "train"),
        ("darcy_eval", None),
        ("holdout", None),
        ("darcytest", None),
        ("train_test", None),
        ("train/darcy_test", None),
    ],
)
def test_a_file_goes_to_the_split_that_its_name_gives_or_is_refused(name, split):
    files = ["first.npz", os.path.abspath(f"{name}.npz")]
    save(files[0], 5)
    save(files[1], 2)
    if split is None:
        with pytest.raises(opbench.InputError, match="--train, --val or --test"):
            imported(files, placement="left")
    sizes = imported(files, placement="left", test=() if split else files[1]).metadata.sizes
    assert sizes[split or "test"] == 2 + 5 * (split == "train")


def test_the_summary_shows_each_files_arrays_grid_and_split(capsys):
    save("a_test.npz", 5)
    save("more/b_test.npz", 2)
    command = (
        "import a_test.npz more/b_test.npz --train a_test.npz --placement centre --out in.zarr"
    )
    for out in cli(capsys, *command.split())[1], cli(capsys, "info", "in.zarr")[1]:
        assert "a_test.npz: a -> u; 5 train samples; 16 x 16 points at (k + 1/2)/N" in out
        assert "more/b_test.npz: a -> u; 2 test samples" in out


@pytest.mark.parametrize("pair", [("train", "test"), ("train", "val"), ("val", "test")])
def test_a_held_out_input_that_another_split_has_is_refused(pair):
    seen = save(f"{pair[0]}.npz", 9)
    save(f"{pair[1]}.npz", 4, a=np.concatenate([smooth(3, 16, 16), seen["a"][7:8]]).astype(float))
    with pytest.raises(opbench.InputError, match=r"1 of the 4 .* sample 3 is sample 7 there"):
        imported([f"{split}.npz" for split in pair], placement="left")
    assert not Path("in.zarr").exists()


@pytest.mark.parametrize("axes", [(LINE, LINE), np.meshgrid(LINE, LINE), (LINE[None],) * 2])
def test_coordinates_never_become_the_samples(axes):
    k = smooth(30, 16, 16)
    scipy.io.savemat("a.mat", {"k_train": k, "u_train": k, "x": axes[0], "y": axes[1]})
    for keys in ({}, {"x_key": "x", "y_key": "y"}):
        with pytest.raises(opbench.InputError, match="beside the coordinates x, y"):
            imported("a.mat", placement="vertex", **keys)
    assert imported("a.mat", x_key="k", y_key="u").grid == ((16, 16), "vertex")


@pytest.mark.parametrize(
    ("points", "placement"),
    [
        (LINE, "vertex"),
        (np.arange(16) / 16, "left"),
        ((np.arange(16) + 0.5).astype("f4") / 16, "centre"),
        ((np.arange(16) + 0.5) * np.pi / 8, "centre"),
        (np.arange(16) * np.pi / 8, "left"),
        (2 * LINE - 1, "vertex"),
        ((np.arange(16) + 0.5) / 8 - 1, "centre"),
        (np.linspace(0, 1, 17), "centre"),
    ],
)
def test_a_files_own_coordinates_place_its_grid(points, placement):
    fields = {"nu": smooth(3, 16, 16), "tensor": smooth(3, 16, 16)[:, None]}
    with h5py.File("a.h5", "w") as file:
        file.update(fields | {"x-coordinate": points, "y-coordinate": points})
    save("b.npz", grid=np.stack(np.meshgrid(points, points, indexing="ij"), -1))
    other = "vertex" if placement == "left" else "left"
    for file in ("a.h5", "b.npz"):
        assert imported(file).grid.placement == placement
        with pytest.raises(opbench.InputError, match="own coordinates"):
            imported(file, placement=other)


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (LINE**2, "not evenly spaced"),
        (LINE[::-1], "rising"),
        (LINE[:9], "has 9 points"),
        (np.arange(16) / 16, "lie differently"),
    ],
)
def test_coordinates_that_no_grid_of_ours_has_are_refused(y, cause):
    save("a.npz", x=LINE, y=y)
    with pytest.raises(opbench.InputError, match=cause):
        imported("a.npz", placement="vertex")


@pytest.mark.parametrize("meshed", [False, True])
def test_fields_in_the_order_of_an_image_are_turned_by_their_coordinates(meshed):
    x, y = np.linspace(0, 1, 12), LINE
    X, Y = np.meshgrid(x, y)
    save(
        "a.npz", 2, (16, 12), u=np.array([X + 2 * Y, X]), x=X if meshed else x, y=Y if meshed else y
    )
    assert imported("a.npz").at_points([[0.25, 0.5]]).y[0].item() == pytest.approx(1.25)


@pytest.mark.parametrize(
    ("shape", "n", "axes"),
    [((32, 32), 100, "xyn"), ((32, 32), 32, "xyn"), ((40, 24), 50, "xyn"), ((128,), 60, "xn")],
)
def test_samples_that_come_last_are_refused_until_the_axes_are_named(shape, n, axes):
    u = smooth(n, *shape)
    last = np.moveaxis(u, 0, -1)
    scipy.io.savemat("old.mat", {"a": last, "u": last})
    with h5py.File("new.mat", "w") as file:
        file.update({"a": last.T, "u": last.T})
    for file in ("old.mat", "new.mat"):
        with pytest.raises(opbench.InputError, match=f"--axes {axes} "):
            imported(file, placement="left")
        np.testing.assert_array_equal(imported(file, placement="left", axes=axes).y[:, 0], u)


def test_as_many_samples_as_points_are_not_taken_for_a_side():
    assert len(save("a.npz", 16, (16, 40))["u"]) == len(imported("a.npz", placement="left"))


@given(st.permutations("nxyz"))
def test_any_order_of_the_axes_gives_the_same_fields(order):
    fields = np.arange(120.0).reshape(2, 3, 4, 5)
    stored = fields.transpose(["nxyz".index(letter) for letter in order])
    np.testing.assert_array_equal(arranged("u", stored, "".join(order), None)[1:], fields[1:])


@pytest.mark.parametrize(
    ("shape", "given_as"), [((32, 32), 32), ((24, 40), (24, 40)), ((8,) * 3, 8)]
)
def test_flattened_fields_are_refused_until_their_shape_is_given(shape, given_as):
    u = smooth(20, *shape)
    np.savez("a.npz", a=u.reshape(20, -1), u=u.reshape(20, -1))
    with pytest.raises(opbench.InputError, match="flattened"):
        imported("a.npz", placement="left")
    np.testing.assert_array_equal(imported("a.npz", placement="left", shape=given_as).y[:, 0], u)
    with pytest.raises(opbench.InputError, match="correct --shape"):
        imported("a.npz", placement="left", shape=(7, 9))


def test_fields_on_a_line_of_a_square_number_of_points_are_not_taken_for_flattened():
    save("a.npz", 20, (1024,))
    assert imported("a.npz", placement="left").grid.shape == (1024,)


@pytest.mark.parametrize(
    ("background", "dtype"), [(1, "float32"), (1e7, "float64"), (1e5 * LINE, "float64")]
)
def test_labels_that_float32_would_flatten_are_stored_in_float64(background, dtype):
    variation = smooth(9, 16, 16).astype(float)
    save("a.npz", 9, u=background + variation)
    fields = imported("a.npz", placement="left")
    assert fields.dtype == dtype
    np.testing.assert_allclose(fields.y[:, 0] - background, variation, atol=1e-6)


def test_a_noisy_export_never_becomes_clean_labels(darcy):
    train, val, test = opbench.export(darcy, "a", "neuraloperator", grid=9, n=5, sigma=0.1)
    for files, named in (train, {}), ((), {"test": val}):
        with pytest.raises(opbench.InputError, match="exported with noise"):
            opbench.import_fields(files, "in.zarr", **named)
    assert opbench.info(opbench.import_fields(test, "in.zarr"))["sizes"]["test"] == 50


def test_the_fno_papers_full_files_lie_at_cell_centres_and_a_strided_one_is_not_guessed():
    u = smooth(2, 421, 421)
    scipy.io.savemat("full.mat", {"coeff": u, "sol": u})
    assert imported("full.mat").grid.placement == "centre"
    scipy.io.savemat("strided.mat", {"coeff": u[:, ::5, ::5], "sol": u[:, ::5, ::5]})
    with pytest.raises(opbench.InputError, match="--placement"):
        imported("strided.mat")


def test_a_grid_too_large_to_import_is_still_exported(darcy):
    opbench.export(darcy, "a.h5", grid=4097, split="test", n=1)
    with h5py.File("a.h5") as file:
        assert file["test/y"][0, 0, 0] == pytest.approx(
            opbench.load(darcy, "test").on_grid(1).y[0].item()
        )


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (("Xtrain", "Ytrain", "Xtest", "Ytest"), {}),
        (("a", "u", "a_test", "u_test"), {}),
        (("data/training/a", "data/training/u", "data/testing/a", "data/testing/u"), {}),
        (("trainK", "trainP", "testK", "testP"), {"x_key": "K", "y_key": "P"}),
    ],
)
def test_the_splits_within_a_file_are_found_however_they_are_spelt(names, keys):
    with h5py.File("a.h5", "w") as file:
        file.update({name: smooth(n, 12) for name, n in zip(names, [5, 5, 2, 2], strict=True)})
        file["a_smooth"] = smooth(5, 12)
    sizes = imported("a.h5", placement="left", **keys).metadata.sizes
    assert (sizes.train, sizes.test) == (5, 2)


def listed(*axes):
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))


@pytest.mark.parametrize(
    "coordinates",
    [
        {"x1": LINE, "x2": LINE**2},
        {"xc": LINE**2, "yc": LINE},
        {"r": LINE**2, "z": LINE},
        {"coords": listed(LINE, LINE**2)},
        {"coords": random.random((256, 2))},
    ],
)
def test_uneven_points_are_refused_under_any_name(coordinates):
    save("a.npz", **coordinates)
    with pytest.raises(opbench.InputError, match="not evenly spaced"):
        imported("a.npz", placement="vertex")


def test_flattened_fields_follow_their_list_of_points_or_the_length_of_their_rows():
    u = smooth(9, 33, 16)
    flat = {"a": u.reshape(9, -1), "u": u.reshape(9, -1)}
    np.savez("listed.npz", **flat, coords=listed(np.linspace(0, 1, 33), LINE)[:, ::-1])
    for shape in (None, (33, 16)):
        fields = imported("listed.npz", shape=shape)
        np.testing.assert_array_equal(fields.y[:, 0], u.mT)
        assert fields.grid.placement == "vertex"
    np.savez("plain.npz", **flat)
    with pytest.raises(opbench.InputError, match="--shape 33x16"):
        imported("plain.npz", shape=(16, 33), placement="left")


def test_ends_that_meet_up_to_rounding_are_walls_or_one_point_of_a_torus():
    sine = np.sin(np.pi * LINE)
    save("walls.npz", u=smooth(3, 16, 16) * np.outer(sine, sine))
    assert imported("walls.npz").y_space.zero_boundary
    save("channel.npz", u=smooth(3, 16, 16) * sine)
    assert imported("channel.npz").grid.placement == "vertex"
    save("torus.npz", shape=(16,), u=np.cos(2 * np.pi * LINE + random.normal(size=(3, 1))))
    assert imported("torus.npz", periodic=True).grid.placement == "vertex"
    with pytest.raises(opbench.InputError, match="--placement vertex"):
        imported("torus.npz", periodic=True, placement="left")


def test_one_field_is_not_taken_for_samples_on_a_line():
    np.savez("one.npz", a=smooth(1, 21, 21)[0], u=smooth(1, 21, 21)[0])
    with pytest.raises(opbench.InputError, match="looks like one field"):
        imported("one.npz", placement="left")


@pytest.mark.parametrize(("second", "side"), [("more", 16), ("test", 16), ("test", 32)])
def test_files_whose_domains_differ_in_size_are_refused(second, side):
    x, files = np.arange(side) / side, ["first.npz", f"{second}.npz"]
    save(files[0], x=np.arange(16) / 16, y=np.arange(16) / 16)
    save(files[1], shape=(side, side), x=x.astype("f4") + 3, y=x.round(4))
    assert imported(files, placement="left")
    save(files[1], shape=(side, side), x=x, y=2 * x)
    with pytest.raises(opbench.InputError, match=r"differ in size: y runs .* a store of its own"):
        imported(files, placement="left")


@pytest.mark.parametrize(
    "files",
    [
        {"train": "a u grid", "test": "a u grid"},
        {"a_train": "a grid", "u_train": "u grid", "a_test": "a grid", "u_test": "u grid"},
        {"train": "a u", "test": "a u", "train_grid": "grid", "test_grid": "grid"},
    ],
)
@pytest.mark.parametrize("length", [1, 2])
def test_domains_are_compared_wherever_the_coordinates_are_saved(files, length):
    for name, keys in files.items():
        grid = LINE * (length if "test" in name else 1)
        arrays = {"a": smooth(3, 16), "u": smooth(3, 16), "grid": grid}
        np.savez(name, **{key: arrays[key] for key in keys.split()})
    refusal = pytest.raises(opbench.InputError, match="differ in size")
    with refusal if length > 1 else contextlib.nullcontext():
        imported(os.listdir())

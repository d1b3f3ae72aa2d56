"""Channels, times, meshes and the files of other projects come in with the values that they had."""

import os
from pathlib import Path

import h5py
import meshio
import numpy as np
import pytest
import scipy.io
import torch
import xarray
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.spatial import Delaunay

import opbench
from foreign import imported, random, save, smooth
from opbench.importing.axes import arranged
from support import cli

LEFT = {"placement": "left"}


def layers(n, *shape, grid=(16, 12)):
    return smooth(n * np.prod(shape), *grid).reshape(n, *shape, *grid)


def load(files, split="train", **options):
    return opbench.load(opbench.import_fields(files, "in.zarr", overwrite=True, **options), split)


@given(st.permutations("nctxy"))
def test_any_order_of_channels_times_and_places_gives_the_same_fields(order):
    fields = np.arange(720.0).reshape(2, 3, 4, 5, 6)
    stored = fields.transpose(["nctxy".index(letter) for letter in order])
    assert_array_equal(arranged("u", stored, "".join(order), None).layers(slice(1, 2)), fields[1:])


@pytest.mark.parametrize("channel_axis", [1, -1])
def test_channels_are_found_first_or_last_and_count_alike_in_a_score(channel_axis):
    a, u = layers(9, 3), layers(9, 2) * np.float32([1, 1e6])[:, None, None]
    np.savez("a.npz", a=np.moveaxis(a, 1, channel_axis), u=np.moveaxis(u, 1, channel_axis))
    test = load("a.npz", "test", n_test=4, **LEFT).on_grid()
    assert_array_equal(test.x, a[5:])
    assert_array_equal(test.y, u[5:])
    first_is_wrong = u[5:] * np.float32([0, 1])[:, None, None]
    assert opbench.score(first_is_wrong, "in.zarr").relative_l2 > 0.3


def test_several_arrays_make_a_side_and_a_number_is_a_constant_field():
    k, f, p, q = (smooth(5, 16, 12) for _ in range(4))
    np.savez("a.npz", k=k, f=f, p=p, q=q, nu=np.arange(5.0))
    fields = imported("a.npz", x_key="k,f,nu", y_key=["p", "q"], **LEFT)
    assert fields.channels == {"x": ["k", "f", "nu"], "y": ["p", "q"]}
    assert_array_equal(fields.x, np.stack([k, f, 0 * k + np.arange(5)[:, None, None]], 1))
    assert_array_equal(fields.y, np.stack([p, q], 1))


def test_an_axis_that_could_be_time_or_depth_is_refused_until_it_is_named():
    a, u = smooth(5, 16, 12), layers(5, 20)
    np.savez("a.npz", a=a, u=u)
    with pytest.raises(opbench.InputError, match="--axes, as ntxy"):
        imported("a.npz", **LEFT)
    for axes in ("ntxy", "nxy,ntxy"):
        assert_array_equal(imported("a.npz", axes=axes, **LEFT).y[:, 0], u)


def test_the_fno_papers_trajectories_are_read_with_their_times():
    a, u, t = smooth(5, 16, 16), layers(5, 20, grid=(16, 16)), np.arange(1, 21) / 2
    scipy.io.savemat("ns.mat", {"a": a, "u": np.moveaxis(u, 1, -1), "t": t})
    fields = imported("ns.mat", periodic=True)
    assert_array_equal(fields.y[:, 0], u)
    assert_array_equal(fields.times, t)
    assert_array_equal(fields.windows(10, 10).x[:, 0], u[:, :10])


def test_trajectories_in_one_array_are_split_and_ranked(capsys):
    x, t = np.arange(32) / 32, np.arange(7)[:, None] / 50
    sizes = random.normal(size=(60, 2, 1, 1))
    u = sizes[:, 0] * np.sin(2 * np.pi * (x - t)) + sizes[:, 1] * np.cos(4 * np.pi * (x - t))
    np.save("waves.npy", u)
    command = "import waves.npy --out in.zarr --placement left --periodic --n-test 10 --n-val 5"
    assert "--axes ntx." in cli(capsys, *command.split())[2]
    assert cli(capsys, *command.split(), "--axes", "ntx")[0] == 0
    for split, own in {"train": u[:45], "val": u[45:50], "test": u[50:]}.items():
        fields = opbench.load("in.zarr", split).on_grid()
        assert_array_equal(fields.x[:, 0], own[:, 0].astype("f4"))
        assert_array_equal(fields.y[:, 0], own[:, 1:].astype("f4"))
    for task in ("forward", "rollout"):
        board = opbench.leaderboard("in.zarr", baselines=["ridge", "persistence"], task=task)
        errors = {result.model: result.score.relative_l2 for result in board.results}
        assert errors["ridge"] < 1e-3 < 0.1 < errors["persistence"]


@pytest.fixture(scope="module", params=[1, 2], ids=["one unknown", "two unknowns"])
def trajectories(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trajectories")
    np.savez(folder / "a.npz", u=layers(9, request.param, 4), f=smooth(9, 16, 12), t=np.arange(4))
    options = {"x_key": "u,f", "y_key": "u", "axes": "nctxy", "n_test": 2, "periodic": True}
    return opbench.import_fields(folder / "a.npz", folder / "a.zarr", **options, **LEFT)


@pytest.mark.parametrize(("format", "out"), [("well", "well"), ("pdebench", "a.h5")])
def test_the_layouts_of_the_well_and_pdebench_come_back(trajectories, format, out):
    opbench.export(trajectories, out, format)
    ours, back = opbench.load(trajectories).on_grid(), imported(out)
    assert_array_equal(back.x, ours.x)
    assert_array_equal(back.y, ours.y)
    assert_array_equal(back.times, ours.times)
    assert back.y_space.periodic == (format == "well")
    assert back.metadata.sizes.test == 2 * (format == "well")


def test_the_wells_vectors_shared_fields_and_varying_parameters_are_kept(trajectories):
    velocities, mask = layers(14, 4, 2), smooth(1, 16, 12)[0]
    for number, name in enumerate("ab"):
        opbench.export(trajectories, name, "well", split="train")
        with h5py.File(next(Path(name).rglob("*.hdf5")), "r+") as file:
            own = np.moveaxis(velocities[7 * number :][:7], 2, -1)
            file.create_dataset("t1_fields/v", data=own).attrs["time_varying"] = True
            file.create_dataset("t0_fields/mask", data=mask).attrs["time_varying"] = False
            for key, value in {"Re": 100.0 + number, "Pr": 1.0}.items():
                file.create_dataset(f"scalars/{key}", data=value).attrs["time_varying"] = False
            file["scalars"].attrs["field_names"] = ["Re", "Pr"]
    fields = imported(["a", "b"])
    x, y = fields.channels["x"], fields.channels["y"]
    assert (y[-2:], "Pr" in x) == (["v_x", "v_y"], False)
    assert_array_equal(fields.y[:, -2:], velocities.swapaxes(1, 2)[:, :, 1:])
    assert_array_equal(fields.x[:, x.index("Re"), 3, 4], [100] * 7 + [101] * 7)
    assert_array_equal(fields.x[9, x.index("mask")], mask)


def test_the_wells_tori_of_two_sizes_are_refused(trajectories):
    opbench.export(trajectories, "well", "well")
    with h5py.File(next(Path("well/data/test").iterdir()), "r+") as file:
        file["dimensions/x"][:] *= 2
    with pytest.raises(opbench.InputError, match="differ in size"):
        imported("well")


@pytest.mark.parametrize("engine", ["h5netcdf", "scipy", "zarr"])
def test_named_dimensions_give_the_order_of_the_axes(engine):
    u, depth = layers(5, 4).round(2), smooth(5, 16, 12)
    arrays = {
        "h": (("time", "y", "x", "run"), u.transpose(1, 3, 2, 0)),
        "b": (("run", "x", "y"), depth),
    }
    axes = {"time": [1.0, 1.5, 2, 2.5], "x": np.arange(16) / 8, "y": np.arange(12) / 12}
    data, path = xarray.Dataset(arrays, axes | {"run": np.arange(5)}), "a.nc"
    if engine == "zarr":
        data.to_zarr(path := "a.zarr", consolidated=False)
    else:
        packed = {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -32768}
        data.to_netcdf(path, engine=engine, encoding={"h": packed})
    fields = imported(path)
    order = [fields.channels["x"].index(name) for name in ("u", "b")]
    np.testing.assert_allclose(fields.x[:, order], np.stack([u[:, 0], depth], 1), atol=1e-5)
    np.testing.assert_allclose(fields.y[:, 0], u[:, 1:], atol=1e-5)
    assert_array_equal(fields.times, [0.5, 1, 1.5])


@pytest.mark.parametrize(
    "names",
    [
        ["x_train.npy", "y_train.npy", "x_test.npy", "y_test.npy"],
        ["train/a.npy", "train/u.npy", "test/a.npy", "test/u.npy"],
        [
            f"darcy_{side}_{split}.h5"
            for split in ("train", "test")
            for side in ("inputs", "outputs")
        ],
    ],
)
def test_sides_in_separate_files_are_paired(names):
    arrays = [smooth(n, 16, 12) for n in (5, 5, 3, 3)]
    for name, array in zip(names, arrays, strict=True):
        Path(name).parent.mkdir(exist_ok=True)
        if name.endswith("npy"):
            np.save(name, array)
        else:
            with h5py.File(name, "w") as file:
                file["data"] = array
    test = load(names[::-1], "test", **LEFT).on_grid()
    assert_array_equal(test.x[:, 0], arrays[2])
    assert_array_equal(test.y[:, 0], arrays[3])
    with pytest.raises(opbench.InputError, match="no other side"):
        load(names[:3], **LEFT)


def write_struct(a, u):
    scipy.io.savemat("a.mat", {"data": {"a": a, "u": u, "about": "text"}})


def write_struct_of_each_sample(a, u):
    scipy.io.savemat(
        "a.mat", {"data": np.array([*zip(a, u, strict=True)], [("a", "O"), ("u", "O")])}
    )


def write_nested_tensors(a, u):
    torch.save({"train": {"x": torch.tensor(a), "y": torch.tensor(u)}, "seed": 1}, "a.pt")


def write_group_of_each_sample(a, u):
    with h5py.File("a.h5", "w") as file:
        for number in range(len(a)):
            file.update({f"Sample_{number}/input": a[number], f"Sample_{number}/output": u[number]})


@pytest.mark.parametrize(
    "write",
    [write_struct, write_struct_of_each_sample, write_nested_tensors, write_group_of_each_sample],
)
def test_arrays_within_structs_dicts_and_groups_are_found(write):
    write(a := smooth(11, 16, 12), u := smooth(11, 16, 12))
    fields = imported(os.listdir(), **LEFT)
    assert_array_equal(np.hstack([fields.x, fields.y]), np.stack([a, u], 1))


def test_an_array_that_is_not_needed_is_not_read():
    unused = np.full(999, 0.123)
    u = save("a.npz", extra=unused)["u"]
    content = Path("a.npz").read_bytes()
    Path("a.npz").write_bytes(content.replace(unused[-1:].tobytes() * 400, bytes(3200)))
    assert_array_equal(imported("a.npz", **LEFT).y[:, 0], u)


def plate():
    """The unit square without a disc of radius 1/4, finer near the disc."""
    angles, rings = np.arange(80) * np.pi / 40, np.linspace(0, 1, 9)[:, None] ** 1.5
    outer = 0.5 / np.maximum(abs(np.cos(angles)), abs(np.sin(angles)))
    places = (0.25 + rings * (outer - 0.25)) * np.exp(1j * angles)
    points = np.column_stack([places.real.ravel(), places.imag.ravel()])
    cells = Delaunay(points).simplices
    return points, cells[(cells >= 80).any(1)]


@pytest.mark.parametrize("form", ["cells", "matlab", "vectors", "points", "vtu"])
def test_values_on_a_mesh_keep_their_points_and_its_area(form):
    (points, cells), files = plate(), ["a.npz"]
    a = random.normal(size=(30, 2)) @ points.T
    u = np.stack([2 * a, 1 + 0 * a], -1)
    mesh = {
        "cells": {"nodes": points, "triangles": cells},
        "matlab": {"nodes": points.T, "elements": cells.T + 1.0},
        "vectors": {"x": points[:, 0], "y": points[:, 1]},
        "points": {"coords": points},
    }
    if form == "vtu":
        meshio.write("mesh.vtu", meshio.Mesh(np.pad(points, [(0, 0), (0, 1)]), {"triangle": cells}))
        files.append("mesh.vtu")
    np.savez("a.npz", a=a, u=u, **mesh.get(form, {}))
    train = load(files, n_test=5)
    assert_array_equal(train.on_mesh().y, u[:25].mT.astype("f4"))
    area = train.metadata.y.own_mesh.weights.sum()
    assert area == pytest.approx(1 - np.pi / 16, rel=0.02)
    np.testing.assert_allclose(train.at_points([[0.4, 0.1]]).y[:, 1], 1, rtol=1e-6)


def on_quadrilaterals(points, cells):
    a = random.normal(size=(30, len(points)))
    np.savez("a.npz", a=a, u=2 * a, nodes=np.array(points, float), cells=cells)
    return load("a.npz").metadata.y.own_mesh


@pytest.mark.parametrize("turn", range(4))
@pytest.mark.parametrize("way", [1, -1])
def test_a_dented_quadrilateral_is_cut_inside(turn, way):
    points = [(0, 0), (1, 0), (0.2, 0.2), (0, 1), (-1, 1), (-1, 0)]
    mesh = on_quadrilaterals(points, [np.roll([0, 1, 2, 3], turn)[::way], [0, 3, 4, 5]])
    assert mesh.weights.sum() == pytest.approx(1.2)


def test_convex_quadrilaterals_keep_the_triangles_that_their_data_hash_has():
    points = [(0, 0), (1, -0.1), (2, 0), (1, 1), (-1, 1), (-1, 0)]
    mesh = on_quadrilaterals(points, [[0, 1, 2, 3], [0, 3, 4, 5]])
    assert mesh.cells.tolist() == [[0, 1, 2], [0, 3, 4], [0, 2, 3], [0, 4, 5]]


def test_quadrilaterals_whose_corners_are_listed_row_by_row_are_refused():
    points = [(0, 0), (1, 0), (0, 1), (1, 1), (0.1, 2), (1, 2.5)]
    with pytest.raises(opbench.InputError, match="quadrilateral 0 cross"):
        on_quadrilaterals(points, [[0, 1, 2, 3], [2, 3, 4, 5]])


def test_a_mesh_file_of_triangles_and_quadrilaterals_keeps_them_all():
    points = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (-1, 0.4), (2, 0.5)], float)
    cells = {"triangle": [[0, 3, 4], [1, 5, 2]], "quad": [[0, 1, 2, 3]]}
    meshio.write("mesh.vtu", meshio.Mesh(np.pad(points, [(0, 0), (0, 1)]), cells))
    a = random.normal(size=(30, len(points)))
    np.savez("a.npz", a=a, u=2 * a)
    mesh = load(["a.npz", "mesh.vtu"]).metadata.y.own_mesh
    assert (len(mesh.cells), mesh.weights.sum()) == (4, pytest.approx(2))


def test_faces_in_space_are_never_taken_for_tetrahedra():
    points = np.indices((2, 2, 2), float).reshape(3, -1).T
    points[7] += 0.1
    faces, a = {"quad": [[0, 1, 3, 2], [4, 5, 7, 6]]}, random.normal(size=(30, 8))
    np.savez("a.npz", a=a, u=2 * a)
    meshio.write("faces.vtu", meshio.Mesh(points, faces))
    with pytest.raises(opbench.InputError, match="surface in space"):
        load(["a.npz", "faces.vtu"])
    meshio.write(
        "solid.vtu", meshio.Mesh(points, faces | {"hexahedron": [[0, 1, 3, 2, 4, 5, 7, 6]]})
    )
    assert load(["a.npz", "solid.vtu"]).metadata.y.own_mesh.weights.sum() == pytest.approx(1.1)


def test_points_that_differ_between_samples_are_refused():
    np.savez("a.npz", a=smooth(5, 40), u=smooth(5, 40), coords=random.random((5, 40, 2)))
    with pytest.raises(opbench.InputError, match="points of its own"):
        load("a.npz", **LEFT)


@pytest.mark.parametrize("sensors", [20, 21 * 11])
def test_a_deeponets_branch_and_trunk_become_fields_on_the_trunks_grid(sensors):
    x, t = np.meshgrid(np.linspace(0, 1, 21), np.linspace(0, 2, 11))
    trunk, weights = np.column_stack([x.ravel(), t.ravel()]), random.normal(size=(40, 2))
    branch, y = (weights @ smooth(2, sensors)).astype("f4"), (weights @ trunk.T).astype("f4")
    for split, own in {"train": slice(30), "test": slice(30, 40)}.items():
        arrays = {f"X_{split}0": branch[own], f"X_{split}1": trunk, f"y_{split}": y[own]}
        np.savez(f"{split}.npz", **arrays)
    train = load(["train.npz", "test.npz"])
    assert_array_equal(train.y.reshape(30, 21, 11), y[:30].reshape(30, 11, 21).mT)
    assert_array_equal(np.sort(train.x), np.sort(branch[:30]))
    (result,) = opbench.leaderboard("in.zarr", baselines="ridge").results
    assert result.score.relative_l2 < 1e-3


def test_a_store_that_xarray_has_rechunked_and_cut_comes_back(darcy):
    tree = xarray.open_datatree(darcy, engine="zarr")
    tree["train"] = tree["train"].isel(sample=slice(7))
    for node in tree.subtree:
        for variable in node.variables.values():
            variable.encoding.clear()
    tree.load().to_zarr("copy.zarr", consolidated=False)
    with pytest.raises(opbench.OpbenchError, match="opbench import"):
        opbench.load("copy.zarr").y  # noqa: B018
    assert_array_equal(load("copy.zarr").on_grid(8).y, opbench.load(darcy, n=7).on_grid(8).y)
    tree["train"].to_dataset().to_zarr("train.zarr", consolidated=False)
    with pytest.raises(opbench.InputError, match="whole store"):
        load("train.zarr")


def test_each_file_gives_its_share_of_the_held_out_samples():
    first, second = save("a.npz", 12)["u"], save("b.npz", 6)["u"]
    test = load(["a.npz", "b.npz"], "test", n_test=3, **LEFT).on_grid()
    assert_array_equal(test.y[:, 0], [*first[-2:], second[-1]])
    for options, cause in (({"n_test": 12}, "none would be left"), ({"test": "b.npz"}, "already")):
        with pytest.raises(opbench.InputError, match=cause):
            load("a.npz", **{"n_test": 1} | options, **LEFT)


def test_a_test_set_keeps_its_finer_grid_and_is_ranked_there(darcy):
    train, _, _ = opbench.export(darcy, "coarse", "neuraloperator", grid=16)
    (test,) = opbench.export(darcy, "fine", "neuraloperator", grid=32, split="test")
    fine = load([train, test], "test").on_grid()
    assert_array_equal(fine.y, opbench.load(darcy, "test").on_grid(32).y)
    assert opbench.load("in.zarr").on_grid().y.shape[2:] == (16, 16)
    assert xarray.open_zarr("in.zarr", group="test").y_clean.shape[1] == 32**2
    assert opbench.verify("in.zarr")
    assert opbench.score(fine.y, "in.zarr").relative_l2 == 0
    (result,) = opbench.leaderboard("in.zarr", baselines="ridge", sizes=100).results
    assert (result.setting.train_grid, result.setting.test_grid) == (16, 32)
    assert result.score.relative_l2 < 0.1


def test_a_file_for_each_sample_is_refused_until_the_axes_say_so():
    samples = [
        save(f"runs/{k}.npz", a=smooth(1, 16, 12)[0], u=smooth(1, 16, 12)[0]) for k in range(6)
    ]
    with pytest.raises(opbench.InputError, match="--axes xy"):
        load("runs", **LEFT)
    test = load("runs", "test", axes="xy", n_test=2, **LEFT).on_grid()
    assert_array_equal(test.y[:, 0], [sample["u"] for sample in samples[4:]])
    runs = layers(3, 4)
    for number, run in enumerate(runs):
        np.save(f"run{number}.npy", run)
    assert_array_equal(
        imported(sorted(Path().glob("*.npy")), axes="txy", **LEFT).y[:, 0], runs[:, 1:]
    )


def test_the_summary_shows_the_channels_the_times_and_what_was_left_out(capsys):
    u, times = layers(5, 4), np.tile([2, 2.5, 3, 3.5], (5, 1))
    np.savez("a.npz", u0=u[:, 0], u=u, time=times, mask=u[0, 0])
    out = cli(capsys, "import", "a.npz", "--placement", "left", "--out", "in.zarr")[1]
    assert "u -> u; 3 times, 0.5 to 1.5" in out
    assert "Not used mask" in " ".join(out.split())
    assert_array_equal(opbench.load("in.zarr").on_grid().y[:, 0], u[:, 1:])


def test_a_shared_mask_and_a_vector_of_parameters_are_inputs():
    mask, p = smooth(1, 16, 12)[0], smooth(5, 3)
    save("a.npz", 5, (16, 12), mask=mask, p=p)
    x = imported("a.npz", x_key="mask,p", y_key="u", **LEFT).x
    assert_array_equal(x[3, 0], mask)
    assert_array_equal(x[:, 1:, 7, 2], p)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"branch": smooth(9, 20), "y": smooth(9, 30), "trunk": random.random((30, 1))}, "evenly"),
        ({"branch": smooth(9, 20), "y": smooth(9, 1), "trunk": random.random((9, 1))}, "one point"),
        ({"u": layers(5, 4), "t": random.random((5, 4)).cumsum(1)}, "times in t differ"),
        ({"u": layers(4, 4), "t": np.arange(4)}, "not clear what each axis"),
    ],
)
def test_points_and_times_that_would_be_misread_are_refused(arrays, cause):
    np.savez("a.npz", **arrays)
    with pytest.raises(opbench.InputError, match=cause):
        load("a.npz", **LEFT)


def test_a_short_axis_that_has_coordinates_is_part_of_the_grid():
    save(
        "a.npz",
        5,
        (16, 12, 6),
        **{name: np.arange(n) / n for name, n in {"x": 16, "y": 12, "z": 6}.items()},
    )
    assert imported("a.npz").grid.shape == (16, 12, 6)


def test_trajectories_on_a_mesh_are_rolled_out():
    (points, cells), decay = plate(), 0.5 ** np.arange(4)
    u = (random.normal(size=(30, 2)) @ points.T)[:, None] * decay[:, None]
    np.savez("a.npz", u=u, t=np.arange(4), nodes=points, cells=cells)
    test = load("a.npz", "test", n_test=5).on_mesh()
    assert opbench.score(test.y, test).relative_l2 == 0
    board = opbench.leaderboard("in.zarr", baselines=["ridge", "persistence"], task="rollout")
    errors = {result.model: result.score.relative_l2 for result in board.results}
    assert errors["ridge"] < 1e-3
    assert errors["persistence"] == pytest.approx(np.hypot(2, 3) / np.hypot(2, 1), rel=1e-4)


def write_hdf5(u, arrays=(), **attributes):
    with h5py.File("a.h5", "w") as file:
        file.update(arrays, u=u)
        file.attrs.update(attributes)


def with_dimensions(u, arrays=(), **attributes):
    return xarray.Dataset({"u": (("n", "t", "x", "y"), u), **dict(arrays)}, attrs=attributes)


WITH_A_STEP = {
    "npz": lambda u: np.savez("a.npz", u=u, dt=0.25),
    "npy": lambda u: (np.save("u.npy", u), np.save("dt.npy", 0.25)),
    "matlab": lambda u: scipy.io.savemat("a.mat", {"u": u, "dt": 0.25}),
    "struct": lambda u: scipy.io.savemat("a.mat", {"data": {"u": u, "dt": 0.25}}),
    "torch": lambda u: torch.save({"u": torch.tensor(u), "dt": 0.25}, "a.pt"),
    "hdf5": lambda u: write_hdf5(u, {"dt": 0.25}),
    "attribute": lambda u: write_hdf5(u, delta_t=0.25),
    "netcdf": lambda u: with_dimensions(u, {"dt": 0.25}).to_netcdf("a.nc"),
    "zarr": lambda u: with_dimensions(u, dt=0.25).to_zarr("a.zarr", consolidated=False),
}


@pytest.mark.parametrize("kind", WITH_A_STEP)
def test_a_number_dt_is_the_time_between_frames(kind):
    WITH_A_STEP[kind](layers(3, 4))
    assert_array_equal(imported(os.listdir(), axes="n, t, x, y", **LEFT).times, [0.25, 0.5, 0.75])


def test_dt_gives_way_to_listed_times_and_is_one_positive_number():
    np.savez("a.npz", u=layers(3, 4), dt=1e-3, t=[0, 2, 4, 6])
    assert_array_equal(load("a.npz", **LEFT).times, [2, 4, 6])
    np.savez("a.npz", u=layers(3, 4), dt=0)
    with pytest.raises(opbench.InputError, match="one positive dt"):
        load("a.npz", axes="ntxy", **LEFT)
    for name, dt in {"a": 0.5, "b": 0.5, "c": 0.25}.items():
        np.savez(name, u=layers(1, 4)[0], dt=dt)
    assert_array_equal(load(["a.npz", "b.npz"], axes="txy", **LEFT).times, [0.5, 1, 1.5])
    with pytest.raises(opbench.InputError, match=r"dt is 0\.25 or 0\.5"):
        load(["a.npz", "c.npz"], axes="txy", **LEFT)
    for name, dt in {"a": 1e-3, "b": 2e-3}.items():
        np.savez(name, u=layers(1, 4)[0], dt=dt, t=np.arange(4))
    assert_array_equal(load(["a.npz", "b.npz"], axes="txy", **LEFT).times, [1, 2, 3])


def test_the_summary_names_the_test_arrays_that_a_key_leaves_out(capsys):
    np.savez("a.npz", **{name: smooth(3, 12) for name in ("Xtrain", "Ytrain", "Xtest", "Ytest")})
    command = "import a.npz --x-key Xtrain --y-key Ytrain --placement left --out in.zarr"
    assert "Not used Xtest, Ytest" in " ".join(cli(capsys, *command.split())[1].split())


@pytest.mark.parametrize(
    ("name", "own", "other"), [("dt", 0.5, 0.25), ("t", [0.5, 1, 1.5, 2], [1, 2, 3, 4])]
)
def test_the_files_of_inputs_and_solutions_must_agree_on_their_times(name, own, other):
    np.savez("x.npz", x=layers(3, 4)[:, 0], **{name: own})
    np.savez("y.npz", y=layers(3, 4), **{name: own})
    options = LEFT | {"axes": "nxy,ntxy"}
    assert_array_equal(load(["x.npz", "y.npz"], **options).times, [0.5, 1, 1.5, 2])
    np.savez("x.npz", x=layers(3, 4)[:, 0], **{name: other})
    with pytest.raises(opbench.InputError, match=rf"x\.npz and y\.npz differ in {name};"):
        load(["x.npz", "y.npz"], **options)

import functools
import http.server
import pickle
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
import zarr
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader, DistributedSampler

import opbench
import spectral
from opbench.loader import selection, shuffling
from support import contents, python, relative_errors


@pytest.fixture(params=["held", "lazy"])
def train(request, darcy, monkeypatch):
    monkeypatch.setattr(shuffling, "WINDOW_BYTES", 1)  # one block a window
    if request.param == "lazy":
        monkeypatch.setattr(selection, "HELD_BYTES", 0)
    return opbench.load(darcy, noisy=True)


def test_arrays_and_every_kind_of_index_give_the_stored_values(darcy, train):
    stored = contents(darcy)
    mask = np.arange(1100) % 97 == 0
    for index in (
        0,
        -1,
        np.int64(600),
        slice(5, 900, 7),
        [1030, 3, 3, 600],
        torch.tensor([4]),
        mask,
        [],
    ):
        for key, name in {"x": "train/x", "y": "train/y_noisy"}.items():
            np.testing.assert_array_equal(
                train[index][key],
                stored[name][np.asarray(index, int) if torch.is_tensor(index) else index],
            )
    np.testing.assert_array_equal([sample["y"] for sample in train], stored["train/y_noisy"])
    np.testing.assert_array_equal(train.y_clean, stored["train/y_clean"])
    with pytest.raises(IndexError):
        train[1100]


def test_changing_a_sample_does_not_change_the_dataset(train):
    before = train[0]["x"].copy()
    train[0]["x"][:] = next(iter(train))["x"][:] = 0
    np.testing.assert_array_equal(train[0]["x"], before)


def test_data_is_clean_unless_noise_is_asked_for_and_the_test_split_always(darcy):
    for data in (
        opbench.load(darcy),
        opbench.load(darcy, "test", noisy=True),
        opbench.load(darcy, "test", sigma=1),
    ):
        np.testing.assert_array_equal(data.y, data.y_clean)
        assert "noise none" in repr(data)
    assert "1,100 samples" in repr(opbench.load(darcy))
    assert "subgaussian, sigma = 0.001 (0.11% of" in repr(opbench.load(darcy, noise="subgaussian"))


def test_subsets_keep_their_samples_and_their_noise(darcy):
    train = opbench.load(darcy, sigma=0.3, noise="bounded")
    np.testing.assert_array_equal(
        opbench.load(darcy, n=600, sigma=0.3, noise="bounded").y, train.y[:600]
    )
    first, rest = train.split(0.9)
    assert (len(first), len(rest)) == (990, 110)
    np.testing.assert_allclose(rest.on_grid(8).y, train.on_grid(8).y[990:], atol=1e-6)
    np.testing.assert_array_equal(train.truncate(10, 20).subset([7, 2]).y, train.y[[7, 2], :20])
    np.testing.assert_array_equal(train.truncate(10).x_unit, train.x_unit[:, :10])


def test_statistics_come_from_the_loaded_observations_alone(train):
    part = train.subset(slice(700))
    statistics = part.statistics()
    np.testing.assert_allclose(statistics.y_mean, part.y.mean(0, float), atol=1e-7)
    np.testing.assert_allclose(statistics.y_std, np.sqrt(part.y.var(0, float).mean()), rtol=1e-6)
    fields = part.on_grid(8, coords="periodic")
    mean, deviation = fields.statistics()[:2]
    normalised = (fields.x - mean) / deviation
    np.testing.assert_allclose(
        [normalised.mean((0, 2, 3)), normalised.std((0, 2, 3)) - 1], 0, atol=1e-4
    )


def test_fields_solve_the_equation_that_they_come_with(darcy):
    fields = opbench.load(darcy, n=3).on_grid(65)
    truth = np.array(
        [spectral.solve(a[0].astype(float), fields.source[0].astype(float)) for a in fields.x]
    )
    assert relative_errors(fields.y[:, 0], truth).max() < 1e-6
    np.testing.assert_allclose(
        fields.source[0], spectral.default_source(*fields.coordinates), atol=1e-3
    )


@pytest.mark.parametrize("name", ["darcy", "obstacle"])
@pytest.mark.parametrize("size", [1, 4, 7, (5, 12), (700, 300)])
@pytest.mark.parametrize("centred", [False, True])
def test_any_grid_holds_exact_point_values(request, name, size, centred):
    train = opbench.load(request.getfixturevalue(name), n=2)
    fields = train.on_grid(size, centred=centred)
    assert fields.x.shape == fields.y.shape == (2, 1, *np.broadcast_to(size, 2))
    points = fields.coordinates.reshape(2, -1).T[::101]
    assert points[0] == pytest.approx(centred / 2 / np.broadcast_to(size, 2))
    scattered = train.at_points(points)
    for key in "xy":
        np.testing.assert_allclose(
            scattered[:][key], fields[:][key].reshape(2, 1, -1)[..., ::101], atol=2e-6
        )


def test_the_obstacles_own_grid_is_the_field_as_solved_plus_decoded_noise(obstacle):
    train = opbench.load(obstacle, noisy=True)
    fields = train.on_grid(128)
    np.testing.assert_array_equal(fields.y_clean[:, 0], contents(obstacle)["train/y_field"])
    np.testing.assert_allclose(
        fields.y - fields.y_clean, fields.decode(train.y - train.y_clean), atol=1e-6
    )
    np.testing.assert_allclose(fields.encode(fields.y_clean), train.y_clean, atol=1e-7)
    np.testing.assert_array_equal(train.on_grid(32).y_clean, fields.y_clean[..., ::4, ::4])


def test_periodic_coordinates_are_extra_input_channels(darcy):
    fields = opbench.load(darcy, n=2).on_grid((4, 6), coords="periodic")
    x, y = 2 * np.pi * fields.coordinates
    np.testing.assert_allclose(
        fields.x[1, 1:], [np.sin(x), np.cos(x), np.sin(y), np.cos(y)], atol=1e-6
    )


@pytest.mark.parametrize(
    ("name", "size", "centred"),
    [("darcy", 40, False), ("darcy", 33, True), ("obstacle", 128, True)],
)
def test_torch_transforms_match_numpy_and_pass_gradients(request, name, size, centred):
    train = opbench.load(request.getfixturevalue(name), n=2)
    fields = train.on_grid(size, centred=centred)
    encode, decode = opbench.nn.Encoder(fields), opbench.nn.Decoder(fields)
    np.testing.assert_allclose(
        encode(torch.tensor(fields.y)), train.y, atol=1e-6 if name == "darcy" else 1e-4
    )
    np.testing.assert_allclose(decode(torch.tensor(train.y)), fields.decode(train.y), atol=5e-6)
    start = torch.rand(1, 6, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda y: encode(decode(y) ** 2)[:, :6], start)


def numbers(train, rows):
    """Which samples these inputs are."""
    lookup = {row.tobytes(): number for number, row in enumerate(train.x)}
    return [lookup[np.asarray(row).tobytes()] for row in rows]


@pytest.mark.parametrize(("size", "ranks"), [(64, 1), (366, 3), (100, 7), (5000, 2)])
def test_an_epoch_visits_each_sample_once_in_as_many_batches_on_every_rank(train, size, ranks):
    shares = [
        list(train.batches(size, seed=1, epoch=2, rank=r, world_size=ranks)) for r in range(ranks)
    ]
    batches = [batch for share in shares for batch in share]
    assert len({len(share) for share in shares}) == 1
    assert all(0 < len(batch["x"]) <= size for batch in batches)
    visited = numbers(train, np.concatenate([batch["x"] for batch in batches]))
    assert sorted(visited) == list(range(1100)) != visited
    np.testing.assert_array_equal(
        np.concatenate([batch["y"] for batch in batches]), train.y[visited]
    )


@given(st.lists(st.integers(1, 20), min_size=1, max_size=5), st.integers(1, 9), st.integers(1, 6))
def test_shares_cover_any_epoch_evenly(lengths, size, ranks):
    count = sum(lengths)
    ranks = min(ranks, count)
    windows = np.split(np.arange(count), np.cumsum(lengths)[:-1])
    dealt = [shuffling.deal(windows, size, rank, ranks) for rank in range(ranks)]
    visited = np.concatenate([part for parts, _ in dealt for part in parts])
    assert set(visited) == set(range(count))
    assert len(visited) == count or size == 1
    assert len({len(ends) for _, ends in dealt}) == 1
    assert all(set(np.diff(ends, prepend=0)) <= set(range(1, size + 1)) for _, ends in dealt)


def test_the_order_depends_on_seed_and_epoch_and_not_on_being_in_memory(darcy, train):
    def first(data, **options):
        return next(data.batches(8, **options))["x"].tobytes()

    assert len({first(train), first(train, seed=1), first(train, epoch=1)}) == 3
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(selection, "HELD_BYTES", 10**9)
        assert first(opbench.load(darcy)) == first(train)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_dataloader_takes_it_with_workers_and_a_distributed_sampler(train, start):
    fields, visited = train.on_grid(4), []
    for rank in range(2):
        sampler = DistributedSampler(fields, num_replicas=2, rank=rank)
        workers = {"num_workers": 2 - rank, "multiprocessing_context": start, "timeout": 120}
        for batch in DataLoader(fields, 64, sampler=sampler, **workers):
            visited.extend(batch["x"].numpy())
    assert len(pickle.dumps(train)) < train.x.nbytes / 10
    order = [int(np.abs(fields.x - row).sum((1, 2, 3)).argmin()) for row in visited]
    assert sorted(order) == list(range(1100))


def test_an_epoch_of_a_large_view_takes_little_memory(darcy):
    code = f"""
import resource, opbench
load = opbench.load
before = resource.getrusage(0).ru_maxrss
count = sum(len(batch["x"]) for batch in load({str(darcy)!r}).on_grid(384).batches(8))
print(count, (resource.getrusage(0).ru_maxrss - before) // 1024)
"""
    count, megabytes = map(int, python(code).stdout.split())
    assert count == 1100
    assert megabytes < 150


def test_to_xarray_labels_every_view(darcy, obstacle):
    train = opbench.load(darcy, n=5, noisy=True)
    modes = train.truncate(7, 9).to_xarray()
    assert (modes.y.dims, modes.y_index.shape, modes.attrs["sigma"]) == (
        ("sample", "y_mode"),
        (9, 2),
        1e-3,
    )
    grid = train.on_grid((4, 8)).to_xarray()
    point = train.at_points([[0.25, 0.625]]).to_xarray()
    assert grid.y_clean.sel(grid_x=0.25, grid_y=0.625).values == pytest.approx(
        point.y_clean.values[:, 0]
    )
    assert opbench.load(obstacle, n=2).on_grid(8).to_xarray().contact.dtype == bool


def test_any_store_that_fsspec_can_reach_opens(darcy):
    expected = opbench.load(darcy, "val").y
    archive = shutil.make_archive("data", "zip", darcy.parent)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=darcy.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        served = f"http://127.0.0.1:{server.server_port}/darcy.zarr"
        try:
            for url in (f"zip://darcy.zarr::{archive}", f"file://{darcy}/", served):
                np.testing.assert_array_equal(opbench.load(url, "val").y, expected)
        finally:
            server.shutdown()


def test_bad_requests_name_the_remedy(darcy):
    zarr.create_group("foreign.zarr")
    Path("file.zarr").touch()
    train = opbench.load(darcy, n=4)
    cases = {
        "make one with opbench generate": lambda: opbench.load("absent.zarr"),
        "opbench import": lambda: opbench.load("foreign.zarr"),
        "not an opbench store": lambda: opbench.load("file.zarr"),
        "did you mean darcy": lambda: opbench.load("Darcy"),
        "generate --n 1101, or load n=1100": lambda: opbench.load(darcy, n=1101),
        "did you mean val": lambda: opbench.load(darcy, "valid"),
        "n cannot be 0": lambda: opbench.load(darcy, n=0),
        "sigma cannot be": lambda: opbench.load(darcy, sigma=float("nan")),
        "not both": lambda: opbench.load(darcy, sigma=1, noise_level=1),
        "did you mean subgaussian": lambda: opbench.load(darcy, noise="sub-gaussian"),
        "2-dimensional": lambda: train.on_grid((4, 4, 4)),
        "coarser": lambda: train.on_grid(10**5),
        "grid size cannot be 0": lambda: train.on_grid(0),
        r"give \(P, 2\)": lambda: train.at_points(np.zeros((2, 9))),
        "835": lambda: train.truncate(900),
        "fraction": lambda: train.split(80),
        "rank": lambda: train.batches(2, rank=1),
        "no obstacle": lambda: train.on_grid(4).contact,
    }
    for remedy, call in cases.items():
        with pytest.raises(opbench.InputError, match=remedy):
            call()


def test_inputs_in_the_units_of_a_truncated_set_have_its_modes(train):
    few = train.truncate(x_modes=5)
    np.testing.assert_array_equal(train.on_grid(4).x_unit_of(few), train.x_unit[:, :5])


def test_an_edit_in_place_is_refused_in_every_view(train):
    for view in (train, train.subset([1, 2]), train.on_grid(4), pickle.loads(pickle.dumps(train))):
        for array in (view.x, view.y, view.y_clean, view.x_unit):
            with pytest.raises(ValueError, match="read-only"):
                array *= 2
    train[:3]["x"][:] = 0
    assert train.x[:3].all()


@pytest.mark.parametrize("dtype", ["float32", np.float32, np.dtype("f4"), torch.float32])
def test_a_dtype_holds_in_every_view_and_leaves_the_truth_alone(dtype):
    stored, single = (opbench.load("darcy-smooth", "test", 4, dtype=kind) for kind in (None, dtype))
    fields = single.subset([0, 1]).on_grid(8, coords="periodic")
    arrays = [
        single.x_unit,
        single.truncate(3, 3).y,
        fields.source,
        *next(fields.batches(2)).values(),
    ]
    assert {array.dtype.name for array in arrays} == {"float32"}
    assert stored.y.dtype == single.astype(float).y.dtype == np.float64
    assert "rounding" in repr(single)
    assert opbench.score(stored.y, single).mse == 0
    assert next(opbench.stream("darcy-smooth", dtype=dtype))["y"].dtype == np.float32
    with pytest.raises(opbench.InputError, match="dtype cannot be"):
        opbench.load("darcy-smooth", dtype="float16")


def test_a_server_that_fails_for_a_moment_is_asked_again(darcy, monkeypatch):
    monkeypatch.setattr("opbench.store.remote.FIRST_WAIT", 0.001)
    statuses = []

    class Unsteady(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            return self.send_error(statuses.pop()) if statuses else super().do_GET()

    handler = functools.partial(Unsteady, directory=darcy.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            statuses[:] = [503, 429]
            val = opbench.load(f"http://127.0.0.1:{server.server_port}/darcy.zarr", "val")
            statuses[:] = [503, 500, 502, 503, 504]
            np.testing.assert_array_equal(val.on_grid(4).y, opbench.load(darcy, "val").on_grid(4).y)
            for status, left in (503, 11), (403, 19):
                statuses[:] = [status] * 20
                with pytest.raises(opbench.OpbenchError, match=f"Cannot read http.*{status}"):
                    val.on_grid(5)
                assert len(statuses) == left
        finally:
            server.shutdown()

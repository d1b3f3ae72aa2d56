"""Seconds for one public function, at its first call and warm, and for a plain script's way.

Usage: time_function.py CASE N FOLDER, where FOLDER holds the STORES. With --check in place of CASE,
it only checks every case. Peers are given arrays that are already in memory, and check nothing,
which is in their favour. Each must give our answer.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import opbench
from harness import HERE

sys.path.append(str(HERE / "peers"))

STORES = {"darcy": 10_000, "darcy-smooth": 10_000, "darcy-3d": 2000, "obstacle": 2000}
CASES = {}


class Race(NamedTuple):
    """Two calls. Each returns some arrays, or what its reader turns into them, untimed."""

    ours: Callable
    peer: Callable
    read_ours: Callable = tuple
    read_peer: Callable = tuple
    tolerance: float = 1e-5

    def check(self, ours, theirs):
        for a, b in zip(self.read_ours(ours), self.read_peer(theirs), strict=True):
            a, b = np.ravel(a), np.ravel(b)
            difference = np.linalg.norm(a - b)
            assert difference <= self.tolerance * np.linalg.norm(a), f"they differ by {difference}"


def case(name, n=1000):
    """Register a function from a size to a Race, with its small size."""

    def register(prepare):
        CASES[name] = prepare, n
        return prepare

    return register


def stored(store, n, *names):
    import zarr

    group = zarr.open_group(f"{store}.zarr/train", mode="r")
    return [group[name][:n] for name in names]


def sides(data):
    return data.x, data.y


@case("load")
def load(n):
    return Race(
        lambda: opbench.load("darcy.zarr", n=n), lambda: stored("darcy", n, "x", "y_clean"), sides
    )


@case("load, with other noise")
def load_noisy(n):
    def peer():
        x, y = stored("darcy", n, "x", "y_clean")
        return x, y + 0.01 * np.random.default_rng(0).standard_normal(y.shape, np.float32)

    def with_noise_size(arrays):
        return arrays[0], np.std(arrays[1] - stored("darcy", n, "y_clean")[0])

    def ours():
        return sides(opbench.load("darcy.zarr", n=n, sigma=0.01))

    return Race(ours, peer, with_noise_size, with_noise_size, 0.02)


def on_grid(store, size):
    def prepare(n):
        from transforms import by_fft

        data = opbench.load(f"{store}.zarr", n=n)

        def peer():
            return 1 + by_fft(data.x_space, data.x, size), by_fft(data.y_space, data.y, size)

        return Race(lambda: sides(data.on_grid(size)), peer)

    return prepare


case("on_grid, 64 x 64")(on_grid("darcy", 64))
case("on_grid, 85 x 85")(on_grid("darcy", 85))
case("on_grid, float64")(on_grid("darcy-smooth", 64))
case("on_grid, 24 x 24 x 24", 200)(on_grid("darcy-3d", 24))


@case("on_grid, noisy wavelets", 200)
def wavelets_on_grid(n):
    from transforms import by_cascade

    data = opbench.load("obstacle.zarr", n=n, noisy=True)
    (nodal,), clean, weight = stored("obstacle", n, "y_field"), data.y_clean, data.x_space.weight

    def peer():
        return by_cascade(data.x * weight.astype(np.float32)), nodal + by_cascade(data.y - clean)

    return Race(lambda: sides(data.on_grid(128)), peer)


@case("at_points, 1,000 of them")
def at_points(n):
    data, points = opbench.load("darcy.zarr", n=n), np.random.default_rng(0).random((1000, 2))

    def peer():
        space = data.y_space
        along = [space.factors(0, x)[:, j] for x, j in zip(points.T, space.index.T, strict=True)]
        values = np.prod(along, 0).T
        return 1 + data.x * data.x_space.weight @ values, data.y @ values

    return Race(lambda: sides(data.at_points(points)), peer)


@case("in_frame")
def in_frame(n):
    data = opbench.load("darcy.zarr", n=n)
    dual = data.subset([0]).in_frame("pyramid").y_space.from_span(np.eye(data.y.shape[1]))
    return Race(lambda: [data.in_frame("pyramid").y], lambda: [data.y @ dual])


@case("encode, 85 x 85")
def encode(n):
    import scipy
    from transforms import from_fft

    fields = opbench.load("darcy.zarr", n=n).on_grid(85)
    library = type("WithScipy", (), {"fft": scipy.fft, "asarray": np.asarray})
    return Race(
        lambda: [fields.encode(fields.y)],
        lambda: [from_fft(fields.y_space, fields.y[:, 0], library)],
    )


@case("nn.Encoder, with its gradient")
def torch_encoder(n):
    import torch
    from transforms import from_fft

    fields = opbench.load("darcy.zarr", n=n).on_grid(64)
    batches = [batch.requires_grad_() for batch in torch.tensor(fields.y[:, 0]).split(50)]

    def epoch(encoder):
        return lambda: [torch.autograd.grad(encoder(y).square().sum(), y)[0] for y in batches]

    return Race(
        epoch(opbench.nn.Encoder(fields)), epoch(lambda y: from_fft(fields.y_space, y, torch))
    )


@case("batches")
def batches(n):
    fields = opbench.load("darcy.zarr", n=n).on_grid(64)

    def ours():
        return [sum(batch["y"][:, 0, 1, 1].sum() for batch in fields.batches(50))]

    def peer():
        order = np.array_split(np.random.default_rng(0).permutation(n), n // 50)
        return [sum((fields.x[chosen], fields.y[chosen])[1][:, 0, 1, 1].sum() for chosen in order)]

    return Race(ours, peer)


@case("statistics")
def statistics(n):
    fields = opbench.load("darcy.zarr", n=n).on_grid(64)

    def peer():
        return [figure(a, dtype=float) for a in sides(fields) for figure in (np.mean, np.std)]

    def together(figures):
        return [[np.asarray(figure).item() for figure in figures]]

    return Race(fields.statistics, peer, together, together)


@case("to_xarray")
def to_xarray(n):
    import xarray

    def peer():
        whole = xarray.open_zarr("darcy.zarr", group="train", chunks=None)
        return whole.isel(sample=slice(n)).load()

    return Race(
        lambda: opbench.load("darcy.zarr", n=n, noisy=True).to_xarray(),
        peer,
        lambda data: (data.x, data.y, data.y_clean),
        lambda data: (data.x, data.y_noisy, data.y_clean),
    )


@case("project", 200)
def project(n):
    fields = opbench.load("obstacle.zarr", n=n).on_grid(128)
    guess = 0.9 * fields.y
    return Race(lambda: [opbench.project(guess, fields.x)], lambda: [np.maximum(guess, fields.x)])


def obstacle_figures(guess, fields):
    """The H^1 error, the violation and the overlap, as a script would take them."""

    def h1(values):
        steps = [np.square(np.roll(values, 1, axis) - values).sum((1, 2, 3)) for axis in (2, 3)]
        return np.sqrt(np.square(values).sum((1, 2, 3)) + 128**2 * sum(steps))

    error, obstacle = (guess - fields.y).astype(float), fields.x
    ours, theirs = guess - obstacle <= 1e-4, fields.y - obstacle <= 1e-4
    overlap = (ours & theirs).sum((1, 2, 3)) / (ours | theirs).sum((1, 2, 3))
    violation = np.maximum(0, obstacle - guess).max((1, 2, 3))
    return [np.mean(h1(error) / h1(fields.y)), violation.mean(), overlap.mean()]


def score(store, size):
    def prepare(n):
        from scipy import stats
        from transforms import by_cascade

        test = opbench.load(f"{store}.zarr", n=n)
        truth = (test.on_grid(size) if size else test).y
        guess, fields = 1.1 * truth, test.on_grid() if store == "obstacle" else None

        def ours():
            found = opbench.score(guess, test, residual=False)  # as the peer has none
            figures = [found.relative_h1, found.violation, found.contact_overlap] if fields else []
            return [found.relative_l2, *figures]

        def peer():
            figures = (
                obstacle_figures(guess if size else by_cascade(guess)[:, None], fields)
                if fields
                else []
            )
            errors, norms = (
                np.square(a, dtype=float).reshape(n, -1).sum(1) for a in (guess - truth, truth)
            )
            relative = np.sqrt(errors / norms)
            for values in (errors, relative):
                stats.bootstrap([values], np.mean, n_resamples=1000, method="percentile")
            return [relative.mean(), *figures]

        return Race(ours, peer, tolerance=1e-3)

    return prepare


case("score, coefficients")(score("darcy", None))
case("score, 85 x 85")(score("darcy", 85))
case("score, obstacles on 128 x 128", 200)(score("obstacle", 128))
case("score, obstacles in modes", 200)(score("obstacle", None))


@case("export, HDF5 on 64 x 64")
def export(n):
    import h5py
    from transforms import by_fft

    first = opbench.load("darcy.zarr", n=1)

    def ours():
        return opbench.export("darcy.zarr", "ours.h5", grid=64, split="train", n=n, overwrite=True)

    def peer():
        x, y = stored("darcy", n, "x", "y_clean")
        with h5py.File("peer.h5", "w") as file:
            file["train/x"] = 1 + by_fft(first.x_space, x, 64)
            file["train/y"] = by_fft(first.y_space, y, 64)
        return ["peer.h5"]

    def read(paths):
        with h5py.File(*paths) as file:
            return file["train/x"][:], file["train/y"][:]

    return Race(ours, peer, read, read)


@case("import_fields")
def import_fields(n):
    import h5py
    import zarr

    (path,) = opbench.export("darcy.zarr", "given.h5", grid=64, split="train", n=n, overwrite=True)

    def peer():
        folder = tempfile.mkdtemp(dir=".")
        with h5py.File(path) as file:
            zarr.save_group(folder, x=file["train/x"][:], y=file["train/y"][:])
        return zarr.open_group(folder)

    return Race(
        lambda: opbench.import_fields(path, "imported.zarr", overwrite=True),
        peer,
        lambda store: sides(opbench.load(store)),
        lambda group: (group["x"][:], group["y"][:]),
    )


@case("verify, digests")
def verify(n):
    """Zarr checks each chunk's CRC as it reads it."""
    opbench.generate("darcy", n=n, n_val=0, n_test=0, out=f"{n}.zarr", progress=False)
    return Race(
        lambda: [float(bool(opbench.verify(f"{n}.zarr", samples=0)))],
        lambda: stored(n, n, "x", "y_clean", "y_noisy"),
        read_peer=lambda arrays: [float(np.isfinite(arrays).all())],
    )


@case("stream")
def stream(n):
    """The two draw other samples of one law. check_peers.py compares their solutions."""
    from darcy_problem import draw
    from darcy_spectral import solve

    def ours():
        batches = opbench.stream("darcy", 50)
        return [next(batches)["y"] for _ in range(n // 50)]

    def typical_norm(parts):
        return [np.linalg.norm(parts) / np.sqrt(n)]

    def peer():
        return [solve(draw(50, seed)) for seed in range(n // 50)]

    return Race(ours, peer, typical_norm, typical_norm, 0.05)


def baseline(name, train, peer):
    """Their penalties differ, so the fitted values agree only to the noise, which is 3%."""
    return Race(
        lambda: opbench.baselines.get(name)(train),
        peer,
        lambda model: [model(train)],
        tolerance=0.05,
    )


@case("baseline ridge")
def ridge(n):
    train = opbench.load("darcy.zarr", n=n, noisy=True)
    x, y = np.column_stack([train.x_unit, np.ones(n)]), train.y.astype(float)
    race = baseline("ridge", train, lambda: np.linalg.lstsq(x, y)[0])
    return race._replace(read_peer=lambda weights: [x @ weights])


@case("baseline kernel-ridge", 300)
def kernel_ridge(n):
    train = opbench.load("darcy.zarr", n=n, noisy=True)
    x, y = train.x.astype(float), train.y.astype(float)

    def peer():
        """One kernel, decomposed to choose its penalty."""
        squares = (x**2).sum(1)
        kernel = np.exp(2 * x @ x.T - squares - squares[:, None])
        values, vectors = np.linalg.eigh(kernel)
        return kernel, vectors @ (vectors.T @ y / (values[:, None] + 1e-6))

    race = baseline("kernel-ridge", train, peer)
    return race._replace(read_peer=lambda fitted: [fitted[0] @ fitted[1]])


def timed(call):
    began = time.perf_counter()
    answer = call()
    return time.perf_counter() - began, answer


def main(name, n, folder):
    os.chdir(folder)
    if name == "--check":
        for each, (prepare, _) in CASES.items():
            print(each, flush=True)
            race = prepare(int(n))
            race.check(race.ours(), race.peer())
        return
    race = CASES[name][0](int(n))
    first, answer = timed(race.ours)
    race.check(answer, race.peer())
    del answer
    rounds = [(timed(race.ours)[0], timed(race.peer)[0]) for _ in range(3 if first < 2 else 1)]
    warm, plain = np.median(rounds, 0)
    print(json.dumps({"first": first, "warm": warm, "peer": plain}))


if __name__ == "__main__":
    main(*sys.argv[1:])

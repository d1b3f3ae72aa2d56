"""Seconds for one public function, at its first call and warm, and for a plain script's way.

Usage: time_function.py CASE N FOLDER, where FOLDER holds the STORES. Each case prepares its data,
and returns our call and its peer's. Peers are given arrays that are already in memory, and check
nothing, which is in their favour.
"""

import json
import os
import sys
import tempfile
import time

import numpy as np

import opbench
from harness import HERE

STORES = {"darcy": 10_000, "darcy-smooth": 10_000, "darcy-3d": 2000, "obstacle": 2000}
CASES = {}


def case(name, n=1000):
    """Register a case, with its small size."""
    return lambda prepare: CASES.setdefault(name, (prepare, n)) and prepare


def stored(store, n, *names):
    import zarr

    group = zarr.open_group(f"{store}.zarr/train", mode="r")
    return [group[name][:n] for name in names]


def by_fft(space, coefficients, size):
    """The usual way from waves to a grid: fill a half spectrum, and invert it."""
    from scipy import fft

    shape = len(coefficients), *[size] * (space.dim - 1), size // 2 + 1
    spectrum = np.zeros(shape, np.result_type(coefficients, 1j))
    spectrum[:, *((space.index.T + 1) // 2 % (size // 2))] = coefficients
    return fft.irfftn(spectrum, [size] * space.dim, range(1, space.dim + 1))


def by_cascade(rows):
    """The usual way from wavelets to a grid of 128 x 128."""
    import pywt

    rows = np.pad(rows, [(0, 0), (0, 128**2 - rows.shape[1])])
    details = (rows[:, w**2 : 4 * w**2].reshape(-1, 3, w, w) for w in 2 ** np.arange(7))
    levels = [tuple(np.moveaxis(level, 1, 0)) for level in details]
    return pywt.waverec2([rows[:, :1, None], *levels], "db5", mode="periodization")


@case("load")
def load(n):
    return lambda: opbench.load("darcy.zarr", n=n), lambda: stored("darcy", n, "x", "y_clean")


@case("load, with other noise")
def load_noisy(n):
    def peer():
        x, y = stored("darcy", n, "x", "y_clean")
        return x, y + 0.01 * np.random.default_rng(0).standard_normal(y.shape, np.float32)

    return lambda: opbench.load("darcy.zarr", n=n, sigma=0.01), peer


def on_grid(store, size):
    def prepare(n):
        data = opbench.load(f"{store}.zarr", n=n)

        def ours():
            fields = data.on_grid(size)
            return fields.x, fields.y

        return ours, lambda: (
            by_fft(data.x_space, data.x, size),
            by_fft(data.y_space, data.y, size),
        )

    return prepare


case("on_grid, 64 x 64")(on_grid("darcy", 64))
case("on_grid, 85 x 85")(on_grid("darcy", 85))
case("on_grid, float64")(on_grid("darcy-smooth", 64))
case("on_grid, 24 x 24 x 24", 200)(on_grid("darcy-3d", 24))


@case("on_grid, noisy wavelets", 200)
def wavelets_on_grid(n):
    data = opbench.load("obstacle.zarr", n=n, noisy=True)
    return lambda: data.on_grid(128), lambda: (by_cascade(data.x), by_cascade(data.y))


@case("at_points, 1,000 of them")
def at_points(n):
    data, points = opbench.load("darcy.zarr", n=n), np.random.default_rng(0).random((1000, 2))

    def peer():
        space = data.y_space
        values = np.prod(
            [space.factors(0, x)[:, j] for x, j in zip(points.T, space.index.T, strict=True)], 0
        )
        return data.x @ values.T, data.y @ values.T

    return lambda: data.at_points(points), peer


@case("in_frame")
def in_frame(n):
    data = opbench.load("darcy.zarr", n=n)
    dual = data.subset([0]).in_frame("pyramid").y_space.from_span(np.eye(data.y.shape[1]))
    return lambda: data.in_frame("pyramid"), lambda: data.y @ dual


@case("encode, 85 x 85")
def encode(n):
    from scipy import fft

    fields = opbench.load("darcy.zarr", n=n).on_grid(85)
    y = fields.y
    return lambda: fields.encode(y), lambda: fft.rfft2(y)[..., :17, :17].copy()


@case("nn.Encoder, with its gradient")
def torch_encoder(n):
    import torch

    fields = opbench.load("darcy.zarr", n=n).on_grid(64)
    batches = [batch.requires_grad_() for batch in torch.tensor(fields.y).split(50)]
    module = opbench.nn.Encoder(fields)

    def epoch(encoder):
        return lambda: [encoder(batch).abs().sum().backward() for batch in batches]

    return epoch(module), epoch(lambda y: torch.fft.rfft2(y)[..., :17, :17])


@case("batches")
def batches(n):
    fields = opbench.load("darcy.zarr", n=n).on_grid(64)

    def peer():
        for chosen in np.array_split(np.random.default_rng(0).permutation(n), n // 50):
            fields.x[chosen], fields.y[chosen]

    return lambda: sum(1 for _ in fields.batches(50)), peer


@case("statistics")
def statistics(n):
    fields = opbench.load("darcy.zarr", n=n).on_grid(64)
    return fields.statistics, lambda: [
        (a.mean(dtype=float), a.std(dtype=float)) for a in (fields.x, fields.y)
    ]


@case("to_xarray")
def to_xarray(n):
    import xarray

    def peer():
        return (
            xarray.open_zarr("darcy.zarr", group="train", chunks=None).isel(sample=slice(n)).load()
        )

    return lambda: opbench.load("darcy.zarr", n=n, noisy=True).to_xarray(), peer


@case("project", 200)
def project(n):
    fields = opbench.load("obstacle.zarr", n=n).on_grid(128)
    return lambda: opbench.project(fields.y, fields.x), lambda: np.maximum(fields.y, fields.x)


def obstacle_figures(guess, fields):
    """The H^1 error, the violation and the overlap, as a script would take them."""
    error, obstacle = (guess - fields.y).astype(float), fields.x
    slopes = [np.square(np.roll(error, 1, axis) - error).sum((1, 2, 3)) for axis in (2, 3)]
    ours, theirs = guess - obstacle <= 1e-4, fields.y - obstacle <= 1e-4
    overlap = (ours & theirs).sum((1, 2, 3)) / (ours | theirs).sum((1, 2, 3))
    return slopes, overlap, (obstacle - guess).max((1, 2, 3))


def score(store, size):
    def prepare(n):
        from scipy import stats

        test = opbench.load(f"{store}.zarr", n=n)
        truth = (test.on_grid(size) if size else test).y
        guess, fields = 1.01 * truth, test.on_grid() if store == "obstacle" else None

        def peer():
            if fields:
                obstacle_figures(guess if size else by_cascade(guess)[:, None], fields)
            errors, norms = (
                np.square(a, dtype=float).reshape(n, -1).sum(1) for a in (guess - truth, truth)
            )
            options = {"n_resamples": 1000, "method": "percentile"}
            return [
                stats.bootstrap([e], np.mean, **options) for e in (errors, np.sqrt(errors / norms))
            ]

        return lambda: opbench.score(guess, test), peer

    return prepare


case("score, coefficients")(score("darcy", None))
case("score, 85 x 85")(score("darcy", 85))
case("score, obstacles on 128 x 128", 200)(score("obstacle", 128))
case("score, obstacles in modes", 200)(score("obstacle", None))


@case("export, HDF5 on 64 x 64")
def export(n):
    import h5py

    space = opbench.load("darcy.zarr", n=1).y_space

    def peer():
        with h5py.File("peer.h5", "w") as file:
            file["x"], file["y"] = (
                by_fft(space, a, 64) for a in stored("darcy", n, "x", "y_clean")
            )

    return lambda: opbench.export(
        "darcy.zarr", "ours.h5", grid=64, split="train", n=n, overwrite=True
    ), peer


@case("import_fields")
def import_fields(n):
    import h5py
    import zarr

    (path,) = opbench.export("darcy.zarr", "given.h5", grid=64, split="train", n=n, overwrite=True)

    def peer():
        with h5py.File(path) as file:
            zarr.save_group(tempfile.mkdtemp(dir="."), x=file["train/x"][:], y=file["train/y"][:])

    return lambda: opbench.import_fields(path, "imported.zarr", overwrite=True), peer


@case("verify, digests")
def verify(n):
    opbench.generate("darcy", n=n, n_val=0, n_test=0, out=f"{n}.zarr", progress=False)
    return lambda: opbench.verify(f"{n}.zarr", samples=0), lambda: stored(
        n, n, "x", "y_clean", "y_noisy"
    )


@case("stream")
def stream(n):
    sys.path.append(str(HERE / "peers"))
    from darcy_problem import draw
    from darcy_spectral import solve

    def ours():
        batches = opbench.stream("darcy", 50)
        return [next(batches) for _ in range(n // 50)]

    return ours, lambda: [solve(draw(50, seed)) for seed in range(n // 50)]


@case("baseline ridge")
def ridge(n):
    train = opbench.load("darcy.zarr", n=n, noisy=True)
    x, y = train.x_unit.astype(float), train.y.astype(float)
    return lambda: opbench.baselines.get("ridge")(train), lambda: np.linalg.lstsq(x, y)


@case("baseline kernel-ridge", 300)
def kernel_ridge(n):
    train = opbench.load("darcy.zarr", n=n, noisy=True)
    x, y = train.x.astype(float), train.y.astype(float)

    def peer():
        """One kernel, decomposed to choose its penalty."""
        squares = (x**2).sum(1)
        values, vectors = np.linalg.eigh(np.exp(2 * x @ x.T - squares - squares[:, None]))
        return vectors @ (vectors.T @ y / (values[:, None] + 1e-6))

    return lambda: opbench.baselines.get("kernel-ridge")(train), peer


def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


if __name__ == "__main__":
    name, n, folder = sys.argv[1:]
    os.chdir(folder)
    ours, peer = CASES[name][0](int(n))
    first, _ = seconds(ours), seconds(peer)
    warm, plain = np.median(
        [(seconds(ours), seconds(peer)) for _ in range(3 if first < 2 else 1)], 0
    )
    print(json.dumps({"first": first, "warm": warm, "peer": plain}))

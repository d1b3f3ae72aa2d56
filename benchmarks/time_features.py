"""Systems, equations in time, the operator and the tasks, on settings that nothing was tuned for.

Each feature is timed as a command, start-up included, and in a warm Python process. A command only
parses its words and calls one function, so the warm process calls it through the same parser.
Usage: time_features.py NAME, in a folder that `rows` has filled.
"""

import contextlib
import io
import json
import shutil
import sys
import time
from pathlib import Path

from harness import OPBENCH, result, script, timed

ALONE = "--n-val 0 --n-test 0 --out out/data.zarr"
DISK = "darcy-lshape --set domain.shape=disk"
FLOW = "navier-stokes --tolerance 1e-3 --set problem.viscosity=3e-3 --set problem.horizon=12"
FLOW += " --set problem.frames=12"
BOARD = "--sizes {n} --out out/board"
# With the small size.
COMMANDS = {
    "a channel, to a tolerance of 3e-3": (
        f"generate darcy-channel --tolerance 3e-3 --n {{n}} {ALONE}",
        1000,
    ),
    "Helmholtz at omega = 25": (
        f"generate helmholtz --set problem.omega=25 --n {{n}} {ALONE}",
        200,
    ),
    "Darcy flow on a disk": (f"generate {DISK} --n {{n}} {ALONE}", 1000),
    "Burgers at viscosity 0.03": (
        f"generate burgers --set problem.viscosity=0.03 --n {{n}} {ALONE}",
        10_000,
    ),
    "Navier-Stokes at viscosity 3e-3": (f"generate {FLOW} --n {{n}} {ALONE}", 100),
    "labels for given 48 x 48 inputs": (f"generate darcy --inputs inputs-{{n}}.npy {ALONE}", 1000),
    "export to The Well": ("export flow-{n}.zarr out/well --format well", 100),
    "export to VTK": ("export disk-1000.zarr out/disk.pvd --format vtk --split train --n {n}", 16),
    "import of trajectories": (
        "import frames-{n}.npy --axes n,t,x,y --placement left --periodic --out out/data.zarr",
        100,
    ),
    "a card": ("card flow-{n}.zarr --out out/card", 100),
    "a score of trajectories": ("score flow-{n}.zarr guess-{n}.npy", 100),
    "a rollout, ranked": (
        f"leaderboard flow-{{n}}.zarr --task rollout --baselines persistence {BOARD}",
        100,
    ),
    "ridge on a mesh, ranked": (f"leaderboard disk-{{n}}.zarr --baselines ridge {BOARD}", 100),
    "ridge on an inverse problem, ranked": (
        f"leaderboard darcy --task inverse --sensors 6 --baselines ridge {BOARD}",
        300,
    ),
    "PCA-Net on a mesh, ranked with the quick budget": (
        f"leaderboard disk-{{n}}.zarr --baselines pca-net --budget quick {BOARD}",
        100,
    ),
    "an FNO in 1D, ranked with the quick budget": (
        f"leaderboard burgers --baselines fno --budget quick {BOARD}",
        100,
    ),
}
ARRAYS = """
import numpy, opbench
for n in (100, 1000):
    numpy.save(f"frames-{n}", opbench.load(f"flow-{n}.zarr").on_grid(32).y[:, 0])
    numpy.save(f"guess-{n}", 1.1 * opbench.load(f"flow-{n}.zarr", "test").on_grid(32).y)
    numpy.save(f"inputs-{10 * n}", opbench.load("darcy", n=10 * n).on_grid(48).x)
"""


def gradient_on_a_mesh(opbench, n):
    data = opbench.load("disk-1000.zarr", n=n)
    op = opbench.operator(data)
    op.vjp(data.x, op(data.x))


def values_on_a_mesh(opbench, n):
    opbench.load("disk-1000.zarr", n=n).on_mesh()


def epoch_of_windows(opbench, n):
    for _ in opbench.load(f"flow-{n}.zarr").on_grid(32).windows(4, 1).batches(64):
        pass


FUNCTIONS = {
    "the operator and a gradient, on a mesh": (gradient_on_a_mesh, 100),
    "loading values on a mesh": (values_on_a_mesh, 100),
    "an epoch of windows": (epoch_of_windows, 100),
}


def _cleared(folder):
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "out").mkdir()


def rows(folder):
    where = {"folder": folder, "OPBENCH_CACHE": str(folder / "cache")}
    for name, recipe in {"flow": FLOW, "disk": DISK}.items():
        for n in (100, 1000):
            sizes = f"--n {n} --n-val 20 --n-test {n} --out {name}-{n}.zarr"
            timed(*OPBENCH, "generate", *recipe.split(), *sizes.split(), **where)
    timed("-c", ARRAYS, **where)

    def command(words, n):
        _cleared(folder)
        return timed(*OPBENCH, *words.format(n=n).split(), **where)

    for name, (how, n) in (COMMANDS | FUNCTIONS).items():
        in_python = result(script("time_features.py", name, cores=2, **where))
        whole = ["", "", ""]
        if name in COMMANDS:
            (small, _), (large, megabytes) = command(how, n), command(how, 10 * n)
            whole = [f"{small:.2g}", f"{large:.2g}", f"{megabytes:.0f}"]
        yield name, f"{n:,}", *(f"{seconds:.2g}" for seconds in in_python), *whole


def main(name):
    """The seconds of a first call, a second, and one that is ten times as large."""
    import opbench
    from opbench import cli

    how, n = (COMMANDS | FUNCTIONS)[name]

    def seconds(n):
        _cleared(Path())
        began = time.perf_counter()
        if name in FUNCTIONS:
            how(opbench, n)
        else:
            with contextlib.redirect_stdout(io.StringIO()):
                assert cli.main(how.format(n=n).split()) == 0
        return time.perf_counter() - began

    print(json.dumps([seconds(n), seconds(n), seconds(10 * n)]))


if __name__ == "__main__":
    main(sys.argv[1])

"""Whole commands, start-up included: cold, warm, and ten times as large."""

import shutil

from harness import OPBENCH, timed

TRIVIAL_MODEL = "def fit(train):\n    return lambda inputs: train.y[[0] * len(inputs)]\n"
GUESS = "import numpy, opbench; numpy.save('guess', opbench.load('scored.zarr', 'test').y)"

# With the small size: given.zarr has that many training samples, and scored.zarr test ones.
COMMANDS = {
    "--help": None,
    "list": None,
    "generate darcy --n {n}": 10_000,
    "generate darcy --n {n} --smoothness 2.5": 1000,
    "generate darcy --n {n} --tolerance 1e-8": 1000,
    "generate darcy --n {n} --degree 3": 1000,
    "generate darcy --n {n} --dim 1": 10_000,
    "generate darcy --n {n} --dim 3 --smoothness 5": 200,
    "generate obstacle --n {n}": 1000,
    "generate obstacle --n {n} --cells 101": 1000,
    "generate singular-values --n {n}": 10_000,
    "generate regression --n {n}": 10_000,
    "cache fill darcy --n {n}": 1000,
    "info given.zarr": 1000,
    "verify given.zarr": 1000,
    "plot given.zarr": 1000,
    "export given.zarr out.h5 --grid 85": 1000,
    "import given.h5 --out out.zarr": 1000,
    "score scored.zarr guess.npy": 1000,
    "leaderboard given.zarr --model trivial.py --sizes {n}": 1000,
    "rates given.zarr --studies outputs,inputs": 1000,
}


def _inputs(folder, n):
    """In other processes, or this one's memory would count towards every command's peak."""
    folder.mkdir()
    for command in (
        f"generate darcy --n {n} --out given.zarr",
        f"generate darcy --n 1 --n-test {n} --out scored.zarr",
        "export given.zarr given.h5 --grid 85",
    ):
        timed(*OPBENCH, *command.split(), folder=folder)
    timed("-c", GUESS, folder=folder)
    (folder / "trivial.py").write_text(TRIVIAL_MODEL)
    return set(folder.iterdir())


def rows(scratch):
    kept = _inputs(scratch / "1", 1000) | _inputs(scratch / "10", 10_000)

    def run(command, n, times):
        folder, words = scratch / str(times), command.format(n=times * (n or 0)).split()
        variables = {
            "NUMBA_CACHE_DIR": str(scratch / "compiled"),
            "OPBENCH_CACHE": str(folder / "cache"),
        }
        figures = timed(*OPBENCH, *words, folder=folder, **variables)
        for made in set(folder.iterdir()) - kept:
            shutil.rmtree(made) if made.is_dir() else made.unlink()
        return figures

    for command, n in COMMANDS.items():
        shutil.rmtree(scratch / "compiled", ignore_errors=True)
        (cold, _), (warm, _) = run(command, n, 1), run(command, n, 1)
        large, megabytes = run(command, n, 10) if n else (None, None)
        figures = [f"{seconds:.2g}" if seconds else "" for seconds in (cold, warm, large)]
        name = f"`{command.format(n='N')}`"
        yield name, f"{n:,}" if n else "", *figures, f"{megabytes:.0f}" if n else ""

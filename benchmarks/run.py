"""The figures of docs/performance.md, on two idle cores: `python benchmarks/run.py [PART...]`."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from harness import medians, result, script, table, timed

OPBENCH = ["-m", "opbench"]


def ours(recipe, n, cores=1, ranks=1, **keywords):
    def measure():
        arguments = recipe, n, tempfile.mkdtemp(), json.dumps(keywords)
        return result(script("time_generation.py", *arguments, cores=cores, ranks=ranks))["ms"]

    return measure


def peer(*arguments):
    return lambda: result(script(f"peers/{arguments[0]}", *arguments[1:]))["ms"]


def comparison(title, measurements):
    times = medians(measurements)
    first = next(iter(times.values()))
    rows = [(name, f"{ms:.3g}", f"{first / ms:.3g}") for name, ms in times.items()]
    table(title, ["program", "ms a sample", "speed over the first"], rows)


def darcy(_):
    comparison(
        "Darcy on one core",
        {
            "tuned dolfinx loop": peer("darcy_dolfinx.py", "tuned"),
            "spectral script": peer("darcy_spectral.py"),
            "opbench": ours("darcy", 20_480),
            "opbench, `--solver dolfinx`": ours("darcy", 2048, solver="dolfinx"),
        },
    )


def cores(_):
    n = 51_200

    def apart():
        runs = [
            script("time_generation.py", "darcy", n, tempfile.mkdtemp(), first_core=k)
            for k in (0, 1)
        ]
        return max(result(run)["ms"] for run in runs) / 2

    comparison(
        "Darcy on two cores",
        {
            "one core": ours("darcy", n),
            "two threads": ours("darcy", 2 * n, cores=2),
            "two ranks": ours("darcy", 2 * n, cores=2, ranks=2),
            "two separate runs, the machine's limit": apart,
        },
    )


def obstacle(_):
    comparison(
        "Obstacle on one core",
        {"PETSc": peer("obstacle_petsc.py"), "opbench": ours("obstacle", 2048)},
    )
    comparison(
        "Nonlinear obstacle on one core",
        {
            "opbench, `--solver dolfinx`": ours("obstacle-nonlinear", 48, solver="dolfinx"),
            "opbench": ours("obstacle-nonlinear", 1024),
        },
    )
    sizes = {64: 8192, 128: 2048, 256: 512, 512: 128}
    times = {cells: ours("obstacle", n, cells=cells)() for cells, n in sizes.items()}
    rows = [(str(cells), f"{ms:.3g}", f"{1e6 * ms / cells**2:.0f}") for cells, ms in times.items()]
    table("Obstacle by mesh, on one core", ["cells a side", "ms a sample", "ns a node"], rows)


def commands(scratch):
    cold = {"NUMBA_CACHE_DIR": str(scratch / "compiled")}
    rows = []
    for command, note, variables in [
        ("--help", "", {}),
        ("generate darcy", ", compiling", cold),
        ("generate darcy", "", {}),
        ("generate darcy --n 100000", "", {}),
        ("generate darcy --smoothness 2.5", "", {}),
        ("generate darcy --tolerance 1e-8", "", {}),
        ("generate darcy --dim 1", "", {}),
        ("generate darcy --dim 3 --smoothness 5 --n 1000", "", {}),
        ("generate obstacle", "", {}),
        ("generate obstacle-1d", "", {}),
        ("generate obstacle-nonlinear", "", {}),
    ]:
        out = ["--out", scratch / "out.zarr"] if "generate" in command else []
        seconds, megabytes = timed(*OPBENCH, *command.split(), *out, **variables)
        rows.append((f"`opbench {command}`{note}", f"{seconds:.2g}", f"{megabytes:.0f}"))
        shutil.rmtree(scratch / "out.zarr", ignore_errors=True)
    table("Whole commands on two cores", ["command", "seconds", "peak MB"], rows)


def loading(scratch):
    small, large, exported = scratch / "small.zarr", scratch / "large.zarr", scratch / "fields.h5"
    timed(*OPBENCH, "generate", "darcy", "--out", small)
    timed(*OPBENCH, "generate", "darcy", "--out", large, "--n", 100_000)
    timed(*OPBENCH, "export", small, exported, "--grid", 64)

    def epoch(*arguments):
        return lambda: result(script("time_loading.py", *arguments))["us"] / 1e3

    comparison(
        "Shuffled epochs of 64 x 64 fields, on one core",
        {
            "h5py rows through a DataLoader": epoch("peer", exported),
            "in memory, DataLoader": epoch("dataloader", small),
            "in memory, `batches()`": epoch("batches", small),
            "100,000 samples from disk, `batches()`": epoch("batches", large),
        },
    )
    seconds, _ = timed("-c", f"import opbench; opbench.load({str(small)!r}).y")
    grown = result(script("time_loading.py", "memory", large))["MB"]
    lazily = epoch("dataloader", large)()
    rows = [
        ("`import opbench` and loading 10,000 Darcy samples", f"{seconds:.2f} s"),
        ("memory of an epoch over 100,000 samples, above the imports", f"{grown:.0f} MB"),
        ("100,000 samples from disk through a shuffling DataLoader", f"{lazily:.2g} ms a sample"),
    ]
    table("Loading", ["what", "figure"], rows)


PARTS = {part.__name__: part for part in (darcy, cores, obstacle, commands, loading)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Path(folder))

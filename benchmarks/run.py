"""The figures of docs/performance.md, on two idle cores: `python benchmarks/run.py [PART...]`."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from harness import medians, result, script, table, timed

OPBENCH = ["-m", "opbench"]
TRIVIAL_MODEL = "def fit(train):\n    return lambda inputs: train.y[[0] * len(inputs)]\n"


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
    n = 25_600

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
    sizes = {64: 8192, 128: 2048, 256: 768, 512: 384}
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
        ("generate darcy --smoothness 2.5", "", {}),
        ("generate darcy --tolerance 1e-8", "", {}),
        ("generate darcy --dim 1", "", {}),
        ("generate darcy --dim 3 --smoothness 5 --n 1000", "", {}),
        ("generate obstacle", "", {}),
    ]:
        out = ["--out", scratch / "out.zarr"] if "generate" in command else []
        seconds, megabytes = timed(*OPBENCH, *command.split(), *out, **variables)
        rows.append((f"`opbench {command}`{note}", f"{seconds:.2g}", f"{megabytes:.0f}"))
        shutil.rmtree(scratch / "out.zarr", ignore_errors=True)
    (scratch / "trivial.py").write_text(TRIVIAL_MODEL)
    ranking = [
        "leaderboard",
        "darcy",
        "--model",
        scratch / "trivial.py",
        "--out",
        scratch / "board",
    ]
    _, (seconds, megabytes) = (
        timed(*OPBENCH, *ranking) for _ in range(2)
    )  # the first fills the cache
    rows.append(
        ("`opbench leaderboard darcy`, with a trivial model", f"{seconds:.2g}", f"{megabytes:.0f}")
    )
    table("Whole commands on two cores", ["command", "seconds", "peak MB"], rows)


def million(scratch):
    rows, out = [], scratch / "out.zarr"
    for n in (10**4, 10**5, 10**6):
        seconds, megabytes = timed(*OPBENCH, "generate", "darcy", "--n", n, "--out", out)
        opening, _ = timed("-c", f"import opbench; opbench.load({str(out)!r})[-1]")
        files = sum(path.is_file() for path in out.rglob("*"))
        rows.append(
            (f"{n:,}", f"{seconds:.1f}", f"{megabytes:.0f}", f"{files:,}", f"{opening:.2f}")
        )
        shutil.rmtree(out)
    header = ["n", "seconds", "peak MB", "files", "seconds to import, load and read a sample"]
    table("`opbench generate darcy` by size, on two cores", header, rows)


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
    grown = result(script("time_loading.py", "memory", large))["MB"]
    lazily = epoch("dataloader", large)()
    rows = [
        ("memory of an epoch over 100,000 samples, above the imports", f"{grown:.0f} MB"),
        ("100,000 samples from disk through a shuffling DataLoader", f"{lazily:.2g} ms a sample"),
    ]
    table("Large stores", ["what", "figure"], rows)


PARTS = {part.__name__: part for part in (darcy, cores, obstacle, commands, million, loading)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Path(folder))

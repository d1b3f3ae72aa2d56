"""The figures of docs/performance.md, on two idle cores.

Usage: run.py [--save] [--recipe=NAME...] [PART...]. It checks that the peers give our answers, and
prints the tables. With --save it keeps them in measured.json, from which tools/ writes the pages.
"""

import json
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import commands as command_lines
import cost as cost_against_error
import time_features
from harness import HERE, OPBENCH, generation, medians, result, script, timed

MEASURED = HERE / "measured.json"
RECIPES = [word.partition("=")[2] for word in sys.argv if word.startswith("--recipe=")]
DATASETS = HERE.parent / "datasets/opbench_datasets"

# Settings that no kernel was tuned for, with how many samples to time.
SETTINGS = [
    ("darcy", {"dim": 1}, 32_768),
    ("darcy", {"dim": 3, "degree": 3, "smoothness": 5, "tolerance": 1e-4}, 512),
    ("darcy", {"smoothness": 2.5}, 2048),
    ("darcy", {"degree": 2}, 512),
    ("darcy", {"degree": 10}, 4096),
    ("darcy", {"tolerance": 1e-10}, 1024),
    ("darcy", {"measure.law": "ball"}, 8192),
    ("darcy", {"output.kind": "pyramid"}, 8192),
    ("darcy", {"output.kind": "wavelet", "tolerance": 1e-4}, 4096),
    ("darcy", {"output.hoelder": 0.5, "tolerance": 0.03}, 1024),
    ("obstacle", {"cells": 101}, 1024),
    ("obstacle", {"tolerance": 1e-4}, 128),
    ("obstacle", {"output.kind": "fourier"}, 1024),
    ("obstacle", {"output.kind": "biorthogonal"}, 1024),
]
# With how many samples to time the peer, and opbench.
SYSTEMS = {
    "poisson": (512, 40_000),
    "darcy-channel": (128, 20_000),
    "reaction-diffusion": (64, 8000),
    "helmholtz": (48, 6000),
    "darcy-lshape": (128, 16_000),
    "elasticity": (8, 2000),
}
# With how many samples to time.
IN_TIME = {
    "burgers": 65_536,
    "navier-stokes": 256,
    "navier-stokes-fno": 8,
    "allen-cahn": 128,
    "kuramoto-sivashinsky": 128,
}
SPECIALISTS = {
    "darcy": 20_480,
    "darcy-3d": 1024,
    "darcy-dirichlet": 16_384,
    "darcy-fno": 256,
    "darcy-lognormal": 4096,
    "darcy-rough": 4096,
    "darcy-smooth": 4096,
    "obstacle": 2048,
    "obstacle-1d": 32_768,
    "obstacle-3d": 512,
    "obstacle-nonlinear": 768,
    "poisson": 20_000,
    "darcy-channel": 10_000,
    "reaction-diffusion": 4000,
    "helmholtz": 3000,
    "regression": 65_536,
    "singular-values": 32_768,
}
FIDELITIES = [
    {"cells": 8, "degree": 1, "output.modes": 60},
    {"cells": 2, "output.modes": 200},
    {"cells": 4},
    {},
    {"tolerance": 1e-9},
]


def save(section, entries):
    if "--save" in sys.argv:
        saved = json.loads(MEASURED.read_text())
        saved[section] = saved.get(section, {}) | entries
        MEASURED.write_text(json.dumps(saved, indent=1) + "\n")


def table(name, header, rows):
    rows = [header, *rows]
    print(name, *(" | ".join(row) for row in rows), sep="\n", end="\n\n", flush=True)
    if RECIPES:  # the other recipes keep their rows
        saved = json.loads(MEASURED.read_text())["tables"].get(name, [])
        rows = list({row[0]: row for row in [*saved, *rows]}.values())
    save("tables", {name: rows})


def chosen(by_recipe):
    return [(name, own) for name, own in by_recipe.items() if name in RECIPES or not RECIPES]


def ours(*arguments, **keywords):
    return lambda: generation(*arguments, **keywords)["ms"]


def peer(*arguments):
    return lambda: result(script(f"peers/{arguments[0]}", *arguments[1:]))["ms"]


def comparison(title, measurements):
    times = medians(measurements)
    first = next(iter(times.values()))
    rows = [(name, f"{ms:.3g}", f"{first / ms:.3g}") for name, ms in times.items()]
    table(title, ["program", "ms a sample", "speed over the first"], rows)


def darcy(_):
    comparison(
        "darcy",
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
        "cores",
        {
            "one core": ours("darcy", n),
            "two threads": ours("darcy", 2 * n, cores=2),
            "two ranks": ours("darcy", 2 * n, cores=2, ranks=2),
            "two separate runs, the machine's limit": apart,
        },
    )


def obstacle(_):
    comparison(
        "obstacle",
        {"PETSc": peer("obstacle_petsc.py"), "opbench": ours("obstacle", 2048)},
    )
    comparison(
        "nonlinear",
        {
            "opbench, `--solver dolfinx`": ours("obstacle-nonlinear", 48, solver="dolfinx"),
            "opbench": ours("obstacle-nonlinear", 1024),
        },
    )
    sizes = {64: 8192, 128: 2048, 256: 768, 512: 384}
    times = {cells: ours("obstacle", n, cells=cells)() for cells, n in sizes.items()}
    rows = [(str(cells), f"{ms:.3g}", f"{1e6 * ms / cells**2:.0f}") for cells, ms in times.items()]
    table("meshes", ["cells a side", "ms a sample", "ns a node"], rows)


def operator(_):
    def call(what, *arguments):
        return lambda: result(script("time_operator.py", *arguments))[what]

    comparison(
        "gradient",
        {
            "tuned dolfinx loop, with its adjoint": peer("darcy_dolfinx.py", "adjoint"),
            "`op(x)` and then `op.vjp(x, dy)`": call("gradient", "darcy", 2048),
            "`generate`, with no gradient": ours("darcy", 20_480),
        },
    )
    columns = {
        "value": "`op(x)`",
        "gradient": "with `vjp`",
        "jacobian": "32 x 32 Jacobian",
        "residual": "`residual`",
        "checked": "`error`",
        "alone": "`op(x)` of one sample",
    }
    sizes = {
        "darcy": 2048,
        "darcy-3d": 64,
        "darcy-lognormal": 256,
        "darcy-fno": 16,
        "obstacle": 128,
    }
    rows = []
    for recipe, n in sizes.items():
        times = result(script("time_operator.py", recipe, n)) | {"generate": ours(recipe, 8 * n)()}
        rows.append((recipe, *(f"{times[key]:.3g}" for key in ("generate", *columns))))
    table("operator", ["recipe", "`generate`", *columns.values()], rows)


def systems(_):
    rows = []
    for recipe, (theirs, own) in chosen(SYSTEMS):
        runs = []

        def loop(recipe=recipe, theirs=theirs, runs=runs):
            runs.append(result(script("peers/systems_dolfinx.py", recipe, theirs)))
            return runs[-1]["ms"]

        def solving(recipe=recipe, n=own // 6):
            return result(script("time_system.py", recipe, n))["ms"]

        theirs, *times = medians(
            {"peer": loop, "all": ours(recipe, own), "solving": solving}
        ).values()
        figures = (text for ms in times for text in (f"{ms:.3g}", f"{theirs / ms:.1f}"))
        rows.append((recipe, runs[-1]["way"], f"{theirs:.3g}", *figures))
    own = ["`generate`, ms", "speed-up", "our solving alone, ms", "speed-up"]
    table("systems", ["recipe", "the loop's best way", "its ms", *own], rows)


def specialists(_):
    rows = []
    for recipe, n in chosen(SPECIALISTS):
        runs = []

        def theirs(recipe=recipe, runs=runs):
            runs.append(result(script("peers/specialists.py", recipe)))
            return runs[-1]["ms"]

        peer_ms, ms = medians({"peer": theirs, "ours": ours(recipe, n)}).values()
        errors = (f"{runs[-1][key]:.1e}" for key in ("error", "ours"))
        whole = statistics.median(run["whole"] for run in runs)
        times = [f"{ms:.3g}"]
        for theirs_ms in (peer_ms, whole):
            times += [f"{theirs_ms:.3g}", f"{theirs_ms / ms:.2g}"]
        rows.append((recipe, runs[-1]["method"], *errors, *times))
    header = ["recipe", "the script", "its error", "ours", "`generate`, ms"]
    header += ["its solve, ms", "speed-up", "its whole job, ms", "speed-up"]
    table("specialists", header, rows)


def in_time(_):
    rows = []
    for recipe, count in chosen(IN_TIME):
        theirs = result(script("peers/evolution_exponax.py", recipe, "--error"))
        own = generation(recipe, 1)
        pairs = {"peer": peer("evolution_exponax.py", recipe), "ours": ours(recipe, count)}
        times = list(medians(pairs).values())
        errors = (f"{each:.1e}" for each in (theirs["error"], own["label_error"]))
        rows.append((recipe, *errors, *(f"{ms:.3g}" for ms in times), f"{times[0] / times[1]:.1f}"))
    header = ["recipe", "exponax's error", "ours", "its ms", "`generate`, ms", "speed-up"]
    table("in_time", header, rows)


def transforms(_):
    header, *rows = result(script("time_transforms.py"))
    table("transforms", header, rows)


def torchfem(_):
    """It needs `pip install torch-fem`."""
    theirs = result(script("peers/darcy_torchfem.py", 64))
    keys = json.dumps({"cells": 2})
    own = result(script("time_operator.py", "darcy-dirichlet", 2048, keys))
    runs = {"torch-fem": (theirs, theirs["ms"]), "opbench": (own, own["gradient"])}
    rows = [
        (name, f"{run['label_error']:.0e}", f"{ms:.3g}", f"{theirs['ms'] / ms:.0f}")
        for name, (run, ms) in runs.items()
    ]
    table("torchfem", ["program", "label error", "ms a sample", "speed over the first"], rows)


def fidelities(_):
    import opbench

    fine, rows = opbench.load("darcy", n=1024), []
    for keys in FIDELITIES:
        labels = opbench.load("darcy", n=1024, set=keys)
        assert (labels.x == fine.x).all()
        error = opbench.score(fine.y_space.convert(labels.y, labels.y_space), fine).relative_l2
        stated, ms = labels.metadata.label_error, ours("darcy", 20_480, set=keys)()
        name = f"`{json.dumps(keys)}`" if keys else "none"
        rows.append((name, f"{stated:.1e}", f"{error:.1e}" if keys else "-", f"{ms:.2g}"))
    table(
        "fidelities",
        ["`set`", "stated label error", "mean distance from the default", "ms a sample"],
        rows,
    )


def settings(_):
    rows = []
    for recipe, keys, n in SETTINGS:
        batched = generation(recipe, n, set=keys)
        dolfinx = result(script("time_recipe.py", recipe, json.dumps(keys)))["dolfinx_ms"]
        name = ", ".join([recipe, *(f"{key} = {value}" for key, value in keys.items())])
        times = f"{batched['ms']:.3g}", f"{dolfinx:.3g}", f"{dolfinx / batched['ms']:.0f}"
        rows.append((name, f"{batched['label_error']:.0e}", *times))
    table("settings", ["recipe", "label error", "ms", "dolfinx loop, ms", "speed-up"], rows)


def kernels(_):
    rows = []
    for name, kernel in result(script("time_kernels.py")).items():
        limits = {"flops": kernel["peak"], "bytes": kernel["bandwidth"]}
        least = {key: 1e9 * kernel[key] / rate for key, rate in limits.items()}
        bound = max(least, key=least.get)
        counts = (f"{kernel[key]:.0f} at {rate / 1e9:.0f} G/s" for key, rate in limits.items())
        times = f"{least[bound]:.2g} ({bound})", f"{kernel['ns']:.2g}"
        rows.append((name, *counts, *times, f"{least[bound] / kernel['ns']:.0%}"))
    table("kernels", ["kernel", "flops", "bytes", "limit, ns", "measured, ns", "reached"], rows)


def cost(_):
    panels = cost_against_error.measure()
    print(json.dumps(panels))
    save("cost", panels)


def recipes(_):
    """The figures of the dataset cards: of the recipes that are named, or else of all."""
    known = sorted(path.parent.name for path in DATASETS.glob("*/recipe.toml"))
    for name in RECIPES or known:
        figures = result(script("time_recipe.py", name))
        figures["ms"] = generation(name, figures.pop("samples_to_time"))["ms"]
        rounded = {key: float(f"{value:.3g}") for key, value in figures.items() if value}
        print(name, rounded, flush=True)
        save("recipes", {name: rounded})


def commands(scratch):
    header = ["`opbench …`", "N", "cold, s", "warm, s", "10 N, s", "10 N, peak MB"]
    table("commands", header, command_lines.rows(scratch))


def features(scratch):
    in_python = ["Python, first call, s", "warm, s", "10 N, s"]
    header = ["feature", "N", *in_python, "command, s", "10 N, s", "10 N, peak MB"]
    table("features", header, time_features.rows(scratch))


def functions(scratch):
    from time_function import CASES, STORES

    for recipe, n in STORES.items():
        timed(*OPBENCH, "generate", recipe, "--n", n, "--n-val", 0, "--n-test", 0, folder=scratch)
    rows = []
    for name, (_, n) in CASES.items():
        small, large = (result(script("time_function.py", name, m, scratch)) for m in (n, 10 * n))
        times = (
            f"{1e3 * seconds:,.0f}" for seconds in (small["first"], small["warm"], large["warm"])
        )
        ratios = (f"{run['peer'] / run['warm']:.2g}" for run in (small, large))
        rows.append((name, f"{n:,}", *times, *ratios))
    header = ["function", "N", "first call, ms", "warm, ms", "10 N, ms"]
    table("functions", [*header, "speed over the peer", "at 10 N"], rows)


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
    table("million", header, rows)


def loading(scratch):
    small, large, exported = scratch / "small.zarr", scratch / "large.zarr", scratch / "fields.h5"
    timed(*OPBENCH, "generate", "darcy", "--out", small)
    timed(*OPBENCH, "generate", "darcy", "--out", large, "--n", 100_000)
    timed(*OPBENCH, "export", small, exported, "--grid", 64)

    def epoch(*arguments):
        return lambda: result(script("time_loading.py", *arguments))["us"] / 1e3

    comparison(
        "epochs",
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
    table("large", ["what", "figure"], rows)


# The last imports much, which would count towards the peak memory of later commands.
ALL = (
    darcy,
    cores,
    obstacle,
    systems,
    specialists,
    in_time,
    transforms,
    operator,
    fidelities,
    settings,
    kernels,
    commands,
    features,
    million,
    loading,
    recipes,
    cost,
    functions,
)
PARTS = {part.__name__: part for part in (*ALL, torchfem)}

if __name__ == "__main__":
    print(result(script("check_peers.py")), flush=True)
    for name in [word for word in sys.argv[1:] if not word.startswith("--")] or [
        p.__name__ for p in ALL
    ]:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Path(folder))

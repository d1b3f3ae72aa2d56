"""Run the fits that should ship and do not: `python tools/fit_shipped.py FOLDER [MODEL...]`.

The script resumes, down to the step. It trains on one thread, so start one for each core, with
other models or `--datasets`. `--list` only counts the fits that are left.
`python tools/ship_results.py FOLDER/*` then ships what has ended.
"""

import argparse
import itertools
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import torch

from opbench import baselines
from opbench.access.describe import describe
from opbench.base.progress import Progress
from opbench.loader.blinded import Context
from opbench.loader.inverse import sensor_noise
from opbench.ranking import shifts, suite
from opbench.ranking.folder import Folder
from opbench.ranking.models import Function
from opbench.ranking.protocol import Protocol
from opbench.ranking.results import SHIPPED_TASKS, shipped_results
from opbench.ranking.runner import Runner
from opbench.ranking.tasks import SIZES, TASKS, make_task
from opbench.recipes import built_in
from opbench.sampling.noise import Noise

NUMPY = ["mean", "ridge", "kernel-ridge", "polynomial-chaos"]
FRAMENETS = ["framenet-relu", "framenet-repu"]
OF_VECTORS = [*FRAMENETS, "framenet-relu-sparse", "framenet-repu-sparse", "pca-net"]
LIPSCHITZ = [f"lipschitz-{name}" for name in ("relu", "fourier", "nestnet", "fles")]
INVERSE = ["mean", "ridge", "kernel-ridge", *FRAMENETS, "gauss-newton"]
FORECASTS = ["persistence", "unet", "fno"]
DECADES = 100, 1000, 10_000
OWN = None  # stands for the recipe's own noise, or the sensors' usual one


class Fit(NamedTuple):
    dataset: str
    model: str
    n: int
    sigma: float | None
    repeat: int
    kind: str = "usual"  # or "shifted", which is scored on the named shifts, "inverse" or "rollout"


def every(datasets, models, sizes, sigmas=(0,), repeats=1, kind="usual"):
    runs = itertools.product(range(repeats), sigmas, sizes, datasets, models)
    return [Fit(name, model, n, sigma, repeat, kind) for repeat, sigma, n, name, model in runs]


def plan():
    """Every fit that ships, the most wanted first."""
    core, in_core = suite.DATASETS, [*NUMPY, *FRAMENETS, "unet", "fno"]
    resolved = {name: describe(name).origin.resolved for name in built_in()}
    systems = [name for name in built_in() if resolved[name].domain]
    meshes = [name for name in systems if resolved[name].y.own_mesh]
    in_time = [name for name in built_in() if resolved[name].scheme]
    rollouts = [name for name in in_time if len(resolved[name].y.times) > 1]
    others = [name for name in built_in() if name not in (*core, *systems, *in_time)]
    maps = ["regression", "singular-values"]
    obstacles = [name for name in others if name.startswith("obstacle")]
    return [
        *every(core, in_core, [suite.SIZE], repeats=suite.REPEATS),
        *every(["darcy"], FRAMENETS, [10_000]),
        *every(core, in_core, [suite.SIZE], kind="shifted"),
        *every(["darcy", "darcy-lognormal"], INVERSE, [suite.SIZE], [OWN], kind="inverse"),
        *every(core, in_core, [suite.SIZE], [OWN]),
        *every(["darcy"], FRAMENETS, SIZES[:3], [OWN, 1e-4, 1e-2], suite.REPEATS),  # a tutorial's
        *every([name for name in others if name not in maps], ["unet"], [suite.SIZE]),
        *every(systems, [*NUMPY, *FRAMENETS], [suite.SIZE]),
        *every([name for name in systems if name not in meshes], ["unet"], [suite.SIZE]),
        *every(meshes, ["pca-net", "transolver"], [suite.SIZE]),
        *every(["burgers"], [*NUMPY, *FRAMENETS, *FORECASTS], [suite.SIZE]),
        *every(rollouts, FORECASTS, [suite.SIZE], kind="rollout"),
        *every(in_time, ["mean", "persistence"], [suite.SIZE]),
        *every(others, ["framenet-repu"], [suite.SIZE]),
        *every(others, [*NUMPY, "framenet-relu"], DECADES),
        *every(core, in_core, [100, 10_000]),
        *every(maps, [*NUMPY, "framenet-relu"], SIZES, [0, OWN]),
        *every(["regression"], ["sobolev-ball"], SIZES, [0, OWN]),
        *every(["singular-values"], ["svd-net"], SIZES, [0, OWN]),
        *every(["darcy-fno"], ["transolver"], [suite.SIZE]),
        *every(["darcy-fno"], ["pca-net"], DECADES),
        *every(["darcy"], [*NUMPY, *OF_VECTORS], SIZES, [0, OWN, 1e-4, 1e-2]),
        *every(["darcy"], ["deeponet"], SIZES, [0, OWN]),
        *every(["darcy-rough", "obstacle"], [*NUMPY, *OF_VECTORS, "deeponet"], SIZES, [0, OWN]),
        *every(["obstacle"], LIPSCHITZ, SIZES, [0, OWN]),
        *every(obstacles, LIPSCHITZ, DECADES),
        *every(["darcy"], [*NUMPY, *OF_VECTORS], SIZES[:3], [0, OWN, 1e-4, 1e-2], suite.REPEATS),
    ]


def kind_of(setting):
    kinds = {"inverse": setting.sensors, "rollout": setting.given, "shifted": setting.test_on}
    return next((kind for kind, is_it in kinds.items() if is_it), "usual")


def missing():
    """The fits of the plan that do not ship, each with its noise."""
    metadata = {name: describe(name) for name in built_in()}
    shipped = {
        (r.setting.data_hash, r.model, r.setting.n, r.setting.noise, r.repeat, kind_of(r.setting))
        for r in [*shipped_results(), *shipped_results(SHIPPED_TASKS)]
    }
    left = {}
    for fit in plan():
        own = metadata[fit.dataset]
        usual = sensor_noise(own, None, None) if fit.kind == "inverse" else own.noise
        sigma = usual.sigma if fit.sigma is OWN else fit.sigma
        noise = usual.model_copy(update={"sigma": sigma}) if sigma else Noise()
        if (own.data_hash, fit.model, fit.n, noise, fit.repeat, fit.kind) not in shipped:
            left[fit._replace(sigma=sigma)] = noise
    return left


def run(folder, fit, noise):
    labels = shifts.NAMES if fit.kind == "shifted" else ()
    task = fit.kind if fit.kind in TASKS else "forward"
    flags = f"--sigma {noise.sigma:g}" if task == "forward" else f"--task {task}"
    flags += "".join(f" --test-on {label}" for label in labels)
    command = (
        f"opbench leaderboard {fit.dataset} --baselines {fit.model} --sizes {fit.n} {flags} "
        f"--repeats {fit.repeat + 1} --refit"
    )
    posing = make_task(task, describe(fit.dataset))
    protocol = Protocol(fit.dataset, fit.n, Context(progress=False), posing)
    for label in labels:
        protocol.add_test(shifts.read_shift(label, fit.dataset), [None])
    settings = [protocol.setting(noise, fit.n, None, None, label) for label in labels or [None]]
    out = Folder(folder / f"{fit.dataset}-{fit.model}", "", Progress(shown=True))
    entrant = Function(baselines.get(fit.model))
    Runner(protocol, out, True, command).enter(
        fit.model, "baseline", entrant, {}, settings, fit.repeat
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", default=baselines.names())
    parser.add_argument("--datasets", nargs="+", default=built_in())
    parser.add_argument("--list", action="store_true")
    options = parser.parse_args()
    chosen = {
        fit: noise
        for fit, noise in missing().items()
        if fit.model in options.models and fit.dataset in options.datasets
    }
    print(f"{len(chosen)} fits are left: {dict(Counter(fit.model for fit in chosen))}", flush=True)
    torch.set_num_threads(1)
    if not options.list:
        for fit, noise in chosen.items():
            run(options.folder, fit, noise)

"""Run the core suite's fits that do not ship yet: `python benchmarks/fit_core.py FOLDER MODEL...`.

Each model gets three repeats at n = 1,000 on clean data, and then single runs with the recipe's
noise, at 100 and at 10,000. The script resumes, down to the step. It trains on one thread, so start
one for each core with other models or `--datasets`. `python -m opbench.ranking.ship FOLDER/*` then
ships what has ended.
"""

import argparse
from pathlib import Path

import torch

from opbench import baselines
from opbench.loader.detached import Context
from opbench.noise import Noise
from opbench.ranking import suite
from opbench.ranking.contest import Contest
from opbench.ranking.entrants import Function
from opbench.ranking.folder import Folder
from opbench.ranking.protocol import Protocol
from opbench.ranking.results import shipped_results
from opbench_generators.progress import Progress

# Each is n, whether it is noisy, and the repeat.
RUNS = [(suite.SIZE, False, repeat) for repeat in range(suite.REPEATS)]
RUNS += [(suite.SIZE, True, 0), (100, False, 0), (10_000, False, 0)]


def fit(folder, dataset, model, n, noisy, repeat):
    protocol = Protocol(dataset, n, Context(progress=False))
    noise = protocol.metadata.noise if noisy else Noise()
    command = (
        f"opbench leaderboard {dataset} --baselines {model} --sizes {n} --sigma {noise.sigma:g} "
        f"--repeats {repeat + 1} --refit"
    )
    out = Folder(folder / f"{dataset}-{model}", "", Progress(shown=True))
    contest = Contest(protocol, out, True, command, shipped_results())
    setting = protocol.setting(noise, n, None, None)
    if not contest.shipped(model, {}, setting, repeat):
        contest.enter(model, "baseline", Function(baselines.get(model)), {}, [setting], repeat)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--datasets", nargs="+", default=suite.DATASETS)
    options = parser.parse_args()
    torch.set_num_threads(1)
    for run in RUNS:
        for dataset in options.datasets:
            for model in options.models:
                fit(options.folder, dataset, model, *run)

"""Running the leaderboard on each of several datasets, to give a suite."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from opbench.access.describe import describe
from opbench.access.load import Location, short_name
from opbench.base.progress import Progress
from opbench.errors import InputError
from opbench.ranking import suite
from opbench.ranking.folder import Folder
from opbench.ranking.protocol import training_sizes
from opbench.ranking.standings import Board
from opbench.ranking.tasks import make_task
from opbench.store import Metadata
from opbench.store.destination import is_store
from opbench.values import several


def is_core(dataset: object) -> bool:
    return dataset == suite.CORE and not is_store(Path(suite.CORE))


def run(leaderboard: Callable[..., Any], options: dict[str, Any]) -> suite.Suite:
    """`leaderboard` on each dataset, with these of its arguments."""
    for key in ("sizes", "sigma", "noise_level", "test_grids"):
        if len(several(options[key])) > 1:
            raise InputError(f"Several datasets make one table; give one value for {key}.")
    patterns = options["predictions"] or {}
    for name in patterns:
        if "{dataset}" not in patterns[name]:
            raise InputError(f"The pattern of {name} has no {{dataset}}; add that.")
    asked = several(options["dataset"])
    datasets = _by_name(asked)
    described = {name: describe(dataset) for name, dataset in datasets.items()}
    size = suite.SIZE if options["sizes"] is None else options["sizes"]
    for name, dataset in datasets.items():
        training_sizes(dataset, described[name], size)
    tasks = _tasks(described, options)

    own_name = suite.CORE if all(map(is_core, asked)) else suite.OTHER
    folder = Folder(options["out"], f"{own_name}-leaderboard", Progress(options["progress"]))
    boards: dict[str, Board] = {}
    folder.open()  # marked as ours, so that a run that is stopped can resume
    for name, dataset in datasets.items():
        folder.progress.say(f"{name}:")
        own = {
            "dataset": dataset,
            "out": folder.path / name,
            "sizes": size,
            "predictions": {key: text.replace("{dataset}", name) for key, text in patterns.items()},
        }
        boards[name] = leaderboard(**options | own | tasks[name])
    whole = suite.Suite(boards, folder.path, own_name)
    folder.set_aside_unless_same(whole.files, f"{own_name}.json", whole.as_json())
    whole.write()
    return whole


def _by_name(asked: list[Location]) -> dict[str, Location]:
    datasets = [each for one in asked for each in (suite.DATASETS if is_core(one) else [one])]
    if not datasets:
        raise InputError("There is no dataset; give one or more.")
    names = [short_name(dataset) for dataset in datasets]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two datasets are called {repeated[0]}; leave one out, or rename it.")
    return dict(zip(names, datasets, strict=True))


def _tasks(datasets: dict[str, Metadata], options: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The arguments of each dataset's task. A rollout is for those that have trajectories."""
    asked = {key: options[key] for key in ("task", "sensors", "given")}
    tasks = dict.fromkeys(datasets, asked)
    still = [name for name, metadata in datasets.items() if len(metadata.y.times) < 2]
    if asked["task"] == "rollout" and len(still) < len(datasets):
        tasks |= dict.fromkeys(still, asked | {"task": "forward", "given": None})
    for name, own in tasks.items():  # to refuse before any fit
        make_task(own["task"], datasets[name], sensors=own["sensors"], given=own["given"])
    return tasks

"""Ship baseline results: `python tools/ship_results.py [FOLDER...]`, from the project's root.

The baselines' fits in the leaderboard folders replace those in `datasets/`, and the leaderboard
page of the docs is written again from all that ships.
"""

import sys
from dataclasses import replace
from pathlib import Path

from opbench import baselines
from opbench.access.describe import describe
from opbench.ranking import board_tables, report, shifts, suite
from opbench.ranking.results import (
    JOURNAL,
    SHIPPED,
    SHIPPED_TASKS,
    Result,
    Setting,
    read_results,
    shipped_results,
)
from opbench.ranking.standings import Board
from opbench.recipes import built_in
from opbench.recipes.files import BUILT_IN
from pages import markdown

PAGE = Path("docs/leaderboard.md")
INTRODUCTION = """# Leaderboard

<!-- Written by `python tools/ship_results.py` from datasets/. Do not edit. -->

This page shows how well opbench's own models, the *baselines*, do on each built-in dataset. Their
results ship with opbench, so you can set your model beside them without training any of them:

```sh
opbench leaderboard darcy-fno burgers --model my_network.py:fit
```

Each baseline was trained on n samples, and then scored against its dataset's clean test set. Two
errors appear here, and for both, less is better. The *relative L2 error* is the size of a
prediction's error divided by that of the true solution, so 1.00e-02 is one percent. The *MSE* is
the mean squared error, in the norm of the dataset's output space, which the titles call the Y-norm.

Each dataset's card has its full tables. [Comparing models](comparing.md) explains the protocol and
the columns, and [Baselines](baselines.md) describes the models. Each result's versions and command
are in its dataset's `results.jsonl`.
"""
BEST = """## The best shipped model for each dataset, on clean data

Each row names the baseline with the least relative error after training on 1,000 samples without
noise. It then names the best one at any training size that has results. A row that says "rollout"
is for [predicting later frames from the first ones](#rollouts).
"""
CORE = """## The core suite

The core suite is the five datasets that a paper should report on. The table has a row for each
baseline, with the best on average first, and a column of errors for each dataset. A dash means that
no result ships.
"""
PUBLISHED = """The [card of darcy-fno](datasets/darcy-fno.md) has the errors that papers report on
the original file, whose labels differ from ours.
"""
SHIFTED = """## On other laws

These tables show what happens when the test inputs are unlike the training inputs. Each model is
fitted to its dataset as above, and is then [tested on a shift](comparing.md#another-law), which is
a test set whose inputs follow another law. Each dataset has a milder shift and a harder one, which
change these keys of its recipe.
"""
ROLLOUTS = """## Rollouts

For an equation in time, the models are [given the first frames](time.md#rollouts) of each
trajectory, and predict the rest. Each figure shows how the error of a frame changes with its time.
The shaded band covers the given frames, and `persistence` simply repeats the last of them. Each
dataset's card has the table.
"""
INVERSE = """## The inverse problem

Here the map is reversed: the models [recover the input](comparing.md#the-inverse-problem) from
noisy readings of the solution at a grid of sensors. The errors are those of the recovered input,
and guessing the mean gives a relative error of 1.
"""
FIGURES = """## Figures for each dataset

The sections below plot each dataset's results. A line is one baseline, and a vertical bar is its
95% interval. Both axes are logarithmic, so a straight line is a power law.
"""
CAPTIONS = {
    "n": "The figure shows the MSE against the number of training samples, for each noise.",
    "sigma": "The next one shows the MSE against the noise in the labels, at the largest size.",
    "cost": "The relative error is set against the time of a fit here, so the lower left is best.",
}


def shipped_board(name: str, file: str = SHIPPED) -> Board:
    metadata = describe(name)
    results = [r for r in shipped_results(file) if r.setting.data_hash == metadata.data_hash]
    return Board(metadata, results, BUILT_IN / name)


def shipped_rollouts(name: str) -> Board:
    board = shipped_board(name, SHIPPED_TASKS)
    return replace(board, results=[result for result in board.results if result.setting.given])


def usual_setting(board: Board) -> Board:
    """Its results on clean data at the core suite's size, with the baselines that it lacks."""
    results = [r for r in board.results if r.setting.n == suite.SIZE and not r.setting.noise.sigma]
    return Board(board.metadata, results, board.folder, baselines.suited_to(board.metadata))


def ship(results: list[Result]) -> None:
    hashes = {describe(name).data_hash for name in built_in()}
    for result in results:
        if result.setting.data_hash not in hashes or result.origin != "baseline" or result.failure:
            print(f"Left out, as no baseline's score on a built-in recipe: {result.model}")
    for name in built_in():
        data_hash = describe(name).data_hash
        new = [r.as_shipped() for r in results if r.setting.data_hash == data_hash]
        for file in (SHIPPED, SHIPPED_TASKS):
            path = BUILT_IN / name / file
            own = [r for r in new if (file == SHIPPED_TASKS) == is_task(r.setting)]
            latest = {
                _key(r): r
                for r in [*read_results(path), *own]
                if r.origin == "baseline" and r.score
            }
            if latest:
                path.write_text("".join(latest[key].line for key in sorted(latest)))


def is_task(setting: Setting) -> bool:
    return bool(setting.test_on) or setting.task != "forward"


def _key(result: Result) -> tuple:
    setting = result.setting
    shift = [None, *shifts.NAMES].index(setting.test_on)
    return (
        setting.noise.sigma,
        setting.n,
        shift,
        result.model,
        result.repeat,
        setting.model_dump_json(),
    )


def _least(board: Board) -> tuple[str, str, str]:
    """The model with the least relative error on clean data, its n, and that error."""
    error, model, n = min(
        (estimate.value, entry.first.model, setting.n)
        for setting, entries in board.standings.items()
        for entry in entries
        if not setting.noise.sigma and (estimate := entry.estimate("relative_l2"))
    )
    return model, f"{n:,}", f"{error:.2e}"


def _best(boards: dict[str, Board]) -> str:
    lines = [
        "| dataset | best at n = 1,000 | relative L2 | best at any size | its n | relative L2 |",
        "| --- | --- | --- | --- | --- | --- |",
    ]
    for name, board in boards.items():
        label = f"[{name}](datasets/{name}.md)"
        if (rollouts := shipped_rollouts(name)).results:
            label, board = f"{label}, rollout", rollouts
        model, _, error = _least(usual_setting(board))
        cells = [label, model, error, *_least(board)]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join([BEST, *lines, ""])


def _tasks() -> list[str]:
    boards = {name: shipped_board(name, SHIPPED_TASKS) for name in suite.DATASETS}
    rows = [
        [name, *(", ".join(f"`{k} = {v}`" for k, v in keys.items()) for keys in own.values())]
        for name in suite.DATASETS
        for own in [shifts.named_shifts(name)]
    ]
    sections = [SHIFTED, markdown(["dataset", *shifts.NAMES], rows)]
    sections += [
        suite.Suite(boards, BUILT_IN).table(label).as_markdown(3) for label in shifts.NAMES
    ]
    sections.append(INVERSE)
    for board in boards.values():
        results = [result for result in board.results if result.setting.sensors]
        if results:
            sections.append(board_tables.as_markdown(replace(board, results=results), level=3))
    return sections


def _rollouts(draw: bool) -> list[str]:
    sections = [ROLLOUTS]
    for name in built_in():
        board = shipped_rollouts(name)
        if board.results:
            if draw:
                report.draw(board, PAGE.parent / "images" / f"{name}_rollout", (".png",), ["time"])
            image = f"![Error against time](images/{name}_rollout_vs_time.png)\n"
            sections += [f"### {name}\n", image]
    return sections


def page(draw: bool) -> str:
    boards = {name: board for name in built_in() if (board := shipped_board(name)).results}
    core = suite.Suite({name: usual_setting(boards[name]) for name in suite.DATASETS}, BUILT_IN)
    sections = [INTRODUCTION, _best(boards), CORE, core.table().as_markdown(3), PUBLISHED]
    sections += [*_tasks(), *_rollouts(draw), FIGURES]
    for name, board in boards.items():
        names = report.charts_of(board) if name in suite.DATASETS else ["n", "sigma"]
        if shipped_rollouts(name).results:
            continue
        if len({result.setting.n for result in board.results}) == 1:
            names = ["cost"]
        if draw:
            report.draw(board, PAGE.parent / "images" / name, (".png",), names)
        sections += [
            f"### {name}\n",
            f"[Its card](datasets/{name}.md) has the equation and the tables.\n",
        ]
        for axis in names:
            image = f"![Error against {axis}](images/{name}_vs_{axis}.png)\n"
            sections += [f"{CAPTIONS[axis]}\n", image]
    return "\n".join(sections)


if __name__ == "__main__":
    ship(
        [result for folder in sys.argv[1:] for result in read_results(Path(folder, JOURNAL), print)]
    )
    PAGE.write_text(page(draw=True))

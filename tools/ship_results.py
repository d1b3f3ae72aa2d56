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

These are the baselines' shipped results, against each dataset's clean test set. Each dataset's card
has its full tables. [Comparing models](comparing.md) explains the protocol and the columns, and
[Baselines](baselines.md) the models. Each result's versions and command are in its dataset's
`results.jsonl`.
"""
PUBLISHED = """The [card of darcy-fno](datasets/darcy-fno.md) has the errors that papers report on
the original file, whose labels differ from ours.
"""
SHIFTED = """## On other laws

Each model is fitted to its dataset as above, and [tested on a shift](comparing.md#another-law) that
changes these keys.
"""
ROLLOUTS = """## Rollouts

The models are [given the first frames](time.md#rollouts) of each trajectory, and predict the rest.
Each dataset's card has the table.
"""
INVERSE = """## The inverse problem

The models [recover the input](comparing.md#the-inverse-problem) from noisy readings.
"""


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
    return bool(setting.test_on or setting.sensors or setting.given)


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
    return "\n".join(["## The best shipped model for each dataset, on clean data\n", *lines, ""])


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
    sections = [INTRODUCTION, _best(boards), core.table().as_markdown(), PUBLISHED, *_tasks()]
    sections += _rollouts(draw)
    for name, board in boards.items():
        names = report.charts_of(board) if name in suite.DATASETS else ["n", "sigma"]
        if shipped_rollouts(name).results:
            continue
        if len({result.setting.n for result in board.results}) == 1:
            names = ["cost"]
        if draw:
            report.draw(board, PAGE.parent / "images" / name, (".png",), names)
        images = (f"![Error against {axis}](images/{name}_vs_{axis}.png)\n" for axis in names)
        sections += [f"## {name}\n", *images]
    return "\n".join(sections)


if __name__ == "__main__":
    ship(
        [result for folder in sys.argv[1:] for result in read_results(Path(folder, JOURNAL), print)]
    )
    PAGE.write_text(page(draw=True))

"""Ship baseline results: `python -m opbench.ranking.ship [FOLDER...]`, from the project's root.

The baselines' fits in the leaderboard folders replace those in `datasets/`, and the leaderboard
page of the docs is written again from all that ships.
"""

import sys
from pathlib import Path

from opbench.ranking import report, tables
from opbench.ranking.results import JOURNAL, SHIPPED, Result, read_results, shipped_results
from opbench.ranking.standings import Board
from opbench.recipes import built_in
from opbench.recipes.files import BUILT_IN
from opbench.summary import describe

PAGE = Path("docs/leaderboard.md")
INTRODUCTION = """# Leaderboard

<!-- Written by `python -m opbench.ranking.ship` from datasets/. Do not edit. -->

The baselines' shipped results, against each dataset's clean test set. [Comparing
models](comparing.md) explains the protocol and the columns, and [Baselines](baselines.md) the
models. Each result's versions and command are in its dataset's `results.jsonl`.
"""


def shipped_board(name: str) -> Board:
    metadata = describe(name)
    results = [r for r in shipped_results() if r.setting.data_hash == metadata.data_hash]
    return Board(metadata, results, BUILT_IN / name)


def ship(results: list[Result]) -> None:
    hashes = {describe(name).data_hash for name in built_in()}
    for result in results:
        if result.setting.data_hash not in hashes or result.origin != "baseline" or result.failure:
            print(f"Left out, as no baseline's score on a built-in recipe: {result.model}")
    for name in built_in():
        board = shipped_board(name)
        new = [r for r in results if r.setting.data_hash == board.metadata.data_hash]
        latest = {
            (r.setting.noise.sigma, r.setting.n, r.model, r.repeat, r.setting.model_dump_json()): r
            for r in board.results + new
            if r.origin == "baseline" and r.score
        }
        if latest:
            (board.folder / SHIPPED).write_text("".join(latest[key].line for key in sorted(latest)))


def page(draw: bool) -> str:
    sections = [INTRODUCTION]
    for name in built_in():
        if (board := shipped_board(name)).results:
            if draw:
                report.draw(board, PAGE.parent / "images" / name, (".png",))
            images = (
                f"![Error against {axis}](images/{name}_vs_{axis}.png)\n" for axis in ("n", "sigma")
            )
            sections += [f"## {name}\n", *images, tables.as_markdown(board, level=3)]
    return "\n".join(sections)


if __name__ == "__main__":
    ship(
        [result for folder in sys.argv[1:] for result in read_results(Path(folder, JOURNAL), print)]
    )
    PAGE.write_text(page(draw=True))

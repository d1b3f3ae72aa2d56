"""The files that a leaderboard run leaves in its folder."""

import base64
import csv
import html
import json
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib

from opbench.base.tables import Table, printable
from opbench.display import figures
from opbench.exchange import references
from opbench.ranking import board_tables, charts, examples, methods
from opbench.ranking.results import Setting
from opbench.ranking.standings import Board, Entry

CHARTS = {
    "time": charts.against_time,
    "n": charts.against_size,
    "sigma": charts.against_noise,
    "cost": charts.against_cost,
}
FILES = [f"leaderboard.{suffix}" for suffix in ("json", "csv", "md", "tex", "html")]
FILES += [f"error_vs_{name}.{suffix}" for name in CHARTS for suffix in ("png", "pdf")]
FILES += ["summary.tex", "examples.png", *references.FILES]
PNG_WIDTH = slice(16, 20)  # the bytes of its header that hold it
MOST_EXAMPLES = 4  # of the user's models
PIXELS_PER_INCH = 86  # the widest figure then fits the page
PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{name}: leaderboard</title>
<style>
body {{ font: 15px system-ui, sans-serif; margin: 2rem auto; max-width: 72rem; padding: 0 1rem }}
h2 {{ font-size: 1rem; margin-top: 2rem }} p {{ color: #555; font-size: .85rem }}
table {{ border-collapse: collapse; display: block; font-size: .8rem; overflow-x: auto }}
td, th {{ border-bottom: 1px solid #ddd; padding: .25rem .6rem; text-align: right }}
td {{ font-variant-numeric: tabular-nums; white-space: nowrap }}
td:nth-child(2), th:nth-child(2) {{ text-align: left }}
tr.marked {{ background: #fff3cd; font-weight: 600 }}
img {{ display: block; margin: 2rem 0; max-width: 100% }}
</style>
<h1>{name}: leaderboard</h1>
<p>Data hash {data_hash}. Every model is scored against the same clean test set. Yours are
shaded.</p>
{headline}{images}
<details><summary>Every training size</summary>{everything}</details>
</html>
"""


def _row(setting: Setting, entry: Entry) -> dict[str, Any]:
    row: dict[str, Any] = {"model": entry.first.model, "origin": entry.first.origin}
    row |= setting.model_dump(exclude={"noise"})
    row |= {"noise": setting.noise.kind, "sigma": setting.noise.sigma}
    row |= {"rank": entry.rank, "tied": entry.tied, "runs": len(entry.results)}
    for prefix, of in (("", "score"), ("projected_", "projected")):
        for metric in ("mse", "relative_l2"):
            names = (f"{prefix}{metric}{end}" for end in ("", "_low", "_high"))
            row |= zip(names, entry.estimate(metric, of) or [None] * 3, strict=True)
    row["vrmse"] = entry.mean_score("vrmse")
    for key in ("parameters", "budget", "fit_seconds", "predict_seconds"):
        row[key] = entry.mean(key)
    row |= entry.first.model_dump(include={"budget_name", "device", "uses_symmetries"})
    row |= {"rate": entry.rate, "last_slope": entry.last_slope}
    return row | {
        "converged": entry.converged,
        "failure": entry.failure,
        "steps": entry.mean("steps"),
        "shipped": entry.first.is_shipped,
    }


def rows(board: Board) -> list[dict[str, Any]]:
    """One flat row for each model and setting."""
    return [_row(setting, e) for setting, entries in board.standings.items() for e in entries]


def as_json(board: Board) -> str:
    runs = [result.model_dump(mode="json") for result in board.results]
    return json.dumps(
        {"dataset": board.metadata.name, "standings": rows(board), "runs": runs}, indent=1
    )


def shows_earlier_scores(board: Board) -> bool:
    """Whether every score in the tables that its folder holds is on this board too."""

    def scores(text: str) -> set[str]:
        runs = json.loads(text)["runs"]
        return {
            json.dumps([run["model"], run["setting"], run["score"]]) for run in runs if run["score"]
        }

    try:
        earlier = scores((board.folder / "leaderboard.json").read_text(encoding="utf-8"))
    except (OSError, ValueError, KeyError, TypeError):
        return False
    return earlier <= scores(as_json(board))


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that begins like a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def charts_of(board: Board) -> list[str]:
    """Those whose horizontal axis has more than one value."""
    lengths = {
        "time": len(board.metadata.y.times),
        "n": len({setting.n for setting in board.standings}),
        "sigma": len({setting.noise.sigma for setting in board.standings}),
    }
    return [name for name in CHARTS if name not in lengths or lengths[name] > 1]


def draw(board: Board, stem: Path, suffixes: tuple[str, ...], names: Iterable[str]) -> list[Path]:
    """The named charts in each format. Returns the paths of the first format."""
    paths = []
    with _drawing():
        for name in names:
            figure = CHARTS[name](board)
            paths.append(stem.with_name(f"{stem.name}_vs_{name}{suffixes[0]}"))
            for suffix in suffixes:
                figures.save(figure, paths[-1].with_suffix(suffix))
    return paths


@contextmanager
def _drawing() -> Iterator[None]:
    with matplotlib.rc_context(figures.STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # a name's missing glyphs, or an error of zero
        yield


def _draw_examples(board: Board) -> list[Path]:
    setting, entries = next(iter(board.headline.items()))
    best = [entry.first for entry in entries if entry.is_users][:MOST_EXAMPLES]
    path = board.folder / "examples.png"
    with _drawing():
        figure = examples.draw(board.folder, best, examples.title(board.metadata, setting))
        if figure is None:
            path.unlink(missing_ok=True)
            return []
        figures.save(figure, path)
    return [path]


def _image(path: Path) -> str:
    """At one number of pixels to the inch, so that the type has one size in every figure."""
    content = path.read_bytes()
    inches = int.from_bytes(content[PNG_WIDTH]) / figures.STYLE["savefig.dpi"]
    width = round(inches * PIXELS_PER_INCH)
    png, about = base64.b64encode(content).decode(), path.stem.replace("_", " ")
    return f'<img alt="{about}" width="{width}" src="data:image/png;base64,{png}">'


def write_csv(path: Path, flat: list[dict[str, Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(flat[0]), *(map(_inert, row.values()) for row in flat)])


def write_report(board: Board) -> None:
    folder = board.folder
    write_csv(folder / "leaderboard.csv", rows(board))
    for name in CHARTS.keys() - charts_of(board):  # an earlier run may have drawn it
        for suffix in ("png", "pdf"):
            (folder / f"error_vs_{name}.{suffix}").unlink(missing_ok=True)
    images = draw(board, folder / "error", (".png", ".pdf"), charts_of(board))
    images += _draw_examples(board)
    page = PAGE.format(
        name=html.escape(board.metadata.name),
        data_hash=html.escape(board.metadata.data_hash),
        headline="".join(map(Table.as_html, board_tables.tables(board))),
        images="".join(map(_image, images)),
        everything="".join(map(Table.as_html, board_tables.tables(board, every_size=True))),
    )
    texts = {
        "json": as_json(board),
        "md": board_tables.as_markdown(board),
        "tex": "\n".join(map(Table.as_latex, board_tables.for_paper(board))),
        "html": page,
    }
    summaries = map(Table.as_latex, board_tables.summaries(board))
    (folder / "summary.tex").write_text("\n".join(summaries), encoding="utf-8")
    methods.write(folder, [board])
    for suffix, text in texts.items():
        (folder / f"leaderboard.{suffix}").write_text(text, encoding="utf-8")

"""The core suite: the datasets that a paper should report on, and its one table for them all."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from opbench.base.progress import Progress
from opbench.base.tables import Table
from opbench.errors import InputError
from opbench.ranking import report
from opbench.ranking.folder import Folder
from opbench.ranking.results import Result
from opbench.ranking.standings import Board, Entry
from opbench.values import several

CORE = "core"
DATASETS = ("darcy", "darcy-rough", "darcy-lognormal", "darcy-fno", "obstacle")
SIZE, REPEATS = 1000, 3
FILES = [f"core.{suffix}" for suffix in ("json", "csv", "md", "tex")]
INTERVALS = (
    "Brackets hold half the 95% interval, as a share of the error, and then the number of runs. "
    "The interval is across repeats, or for one run over the test samples alone."
)
COSTS = "Parameters are a range over the datasets, and fit s is the mean time of a fit."


@dataclass(frozen=True)
class Suite:
    """A board for each core dataset, in one setting. `print(suite)` shows its table."""

    boards: dict[str, Board]
    folder: Path

    @property
    def results(self) -> list[Result]:
        return [result for board in self.boards.values() for result in board.results]

    def __str__(self) -> str:
        return "\n\n".join(table.as_text() for table in self.tables())

    def __repr__(self) -> str:
        return f"<opbench.Suite: {len(self.results)} results in {self.folder}>"

    def _repr_html_(self) -> str:
        return "".join(table.as_html() for table in self.tables())

    def tables(self) -> list[Table]:
        """That of the datasets' own test sets, and then one for each other law."""
        return [
            self.table(label) for label in dict.fromkeys(r.setting.test_on for r in self.results)
        ]

    def table(self, test_on: str | None = None) -> Table:
        boards = {
            name: replace(board, results=[r for r in board.results if r.setting.test_on == test_on])
            for name, board in self.boards.items()
        }
        models: dict[str, dict[str, Entry]] = {}
        notes = [INTERVALS, COSTS]
        for name, board in boards.items():
            ((setting, entries),) = board.standings.items()
            for entry in entries:
                models.setdefault(entry.first.model, {})[name] = entry
            if missing := board.missing(setting):
                notes.append(f"On {name}, no result ships for {', '.join(missing)}.")
        order = sorted(models, key=lambda model: _mean_place(models[model], boards))
        rows = [
            [
                model,
                *(_error(models[model].get(name)) for name in self.boards),
                *_costs(models[model]),
            ]
            for model in order
        ]
        marked = (
            k for k, model in enumerate(order) if any(e.is_users for e in models[model].values())
        )
        hashes = (f"{name} {board.metadata.data_hash}" for name, board in self.boards.items())
        of = (
            f" of the input, from {setting.sensors} sensors along each axis,"
            if setting.sensors
            else ""
        )
        return Table(
            f"Core suite: mean relative L2 error{of} at n = {setting.n:,}; {self._noise()}"
            + setting.test_note,
            ["model", *self.boards, "parameters", "fit s", "budget", "symmetries"],
            rows,
            [*notes, f"Data hashes: {'; '.join(hashes)}."],
            frozenset(marked),
        )

    def _noise(self) -> str:
        noises = [next(iter(board.standings)).noise for board in self.boards.values()]
        if not any(noise.sigma for noise in noises):
            return "no noise"
        return f"{noises[0].kind} noise, sigma = {', '.join(f'{z.sigma:.3g}' for z in noises)}"

    def rows(self) -> list[dict[str, Any]]:
        boards = self.boards.items()
        return [{"dataset": name} | row for name, board in boards for row in report.rows(board)]

    def as_json(self) -> str:
        return json.dumps({"dataset": CORE, "standings": self.rows()}, indent=1)

    def write(self) -> None:
        tables = self.tables()
        report.write_csv(self.folder / "core.csv", self.rows())
        texts = {
            "json": self.as_json(),
            "md": "\n".join(map(Table.as_markdown, tables)),
            "tex": "\n".join(map(Table.as_latex, tables)),
        }
        for suffix, text in texts.items():
            (self.folder / f"core.{suffix}").write_text(text, encoding="utf-8")


def _mean_place(entries: Mapping[str, Entry], boards: Mapping[str, Board]) -> float:
    """By relative error, over the datasets on which a model has a result."""
    places = []
    for name, own in entries.items():
        (rivals,) = boards[name].standings.values()
        places.append(sum(_relative(rival) <= _relative(own) for rival in rivals))
    return float(np.mean(places))


def _relative(entry: Entry) -> float:
    estimate = entry.estimate("relative_l2")
    return estimate.value if estimate else np.inf


def _error(entry: Entry | None) -> str:
    estimate = entry.estimate("relative_l2") if entry else None
    if entry is None or estimate is None:
        return "failed" if entry else "-"
    value, low, high = estimate
    half_width = 50 * (high - low) / value if value else 0
    decimals = 1 if half_width < 1 else 0
    return f"{value:.2e} ({half_width:.{decimals}f}%, {len(entry.results)})"


def _costs(by_dataset: Mapping[str, Entry]) -> list[str]:
    entries = by_dataset.values()
    sizes = sorted(filter(None, (entry.mean("parameters") for entry in entries)))
    seconds = [time for entry in entries if (time := entry.mean("fit_seconds")) is not None]
    ends = dict.fromkeys(f"{float(f'{size:.2g}'):,.0f}" for size in sizes[:1] + sizes[-1:])
    budgets = {entry.first.budget_name for entry in entries if entry.first.budget_name}
    return [
        " to ".join(ends) or "-",
        f"{np.mean(seconds):.1f}" if seconds else "-",
        ", ".join(sorted(budgets)) or "-",
        "used" if any(entry.first.uses_symmetries for entry in entries) else "-",
    ]


def run(leaderboard: Callable[..., Any], options: dict[str, Any]) -> Suite:
    """`leaderboard` on each dataset, with these of its arguments."""
    for key in ("sizes", "sigma", "noise_level", "test_grids"):
        if len(several(options[key])) > 1:
            raise InputError(f"The core suite makes one table; give one value for {key}.")
    patterns = options["predictions"] or {}
    for name in patterns:
        if "{dataset}" not in patterns[name]:
            raise InputError(f"The pattern of {name} has no {{dataset}}; add that.")
    folder = Folder(options["out"], f"{CORE}-leaderboard", Progress(options["progress"]))
    boards: dict[str, Board] = {}
    folder.open()  # marked as ours, so that a run that is stopped can resume
    for name in DATASETS:
        folder.progress.say(f"{name}:")
        own = {
            "dataset": name,
            "out": folder.path / name,
            "sizes": SIZE if options["sizes"] is None else options["sizes"],
            "predictions": {key: text.replace("{dataset}", name) for key, text in patterns.items()},
        }
        boards[name] = leaderboard(**options | own)
    suite = Suite(boards, folder.path)
    folder.set_aside_unless_same(FILES, "core.json", suite.as_json())
    suite.write()
    return suite

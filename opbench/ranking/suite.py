"""A suite: several datasets in one setting, and one table for them all."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from opbench.base.prose import listed
from opbench.base.tables import Table
from opbench.exchange import references
from opbench.ranking import board_tables, methods, report
from opbench.ranking.results import Result, Setting
from opbench.ranking.standings import Board, Entry, least, mixes_machines

CORE, OTHER = "core", "suite"  # the names of the core suite and of any other
DATASETS = ("darcy", "darcy-rough", "darcy-lognormal", "darcy-fno", "obstacle")
SIZE, REPEATS = 1000, 3
INTERVALS = (
    "Brackets hold half the 95% interval, as a share of the error, and then the number of runs. "
    "The interval is across repeats, or for one run over the test samples alone."
)
COSTS = "Parameters are a range over the datasets, and fit s is the mean time of a fit."
COST_COLUMNS = ["parameters", "fit s", "budget", "symmetries"]
Row = dict[str, Entry]  # a model's entry on each dataset that it has one on


@dataclass(frozen=True)
class Suite:
    """A board for each of several datasets, in one setting. `print(suite)` shows its table."""

    boards: dict[str, Board]
    folder: Path
    name: str = CORE  # that of its files

    @property
    def results(self) -> list[Result]:
        return [result for board in self.boards.values() for result in board.results]

    def __str__(self) -> str:
        return "\n\n".join(table.as_text() for table in self.tables())

    def __repr__(self) -> str:
        return f"<opbench.Suite: {len(self.results)} results in {self.folder}>"

    def _repr_html_(self) -> str:
        return "".join(table.as_html() for table in self.tables())

    @property
    def _tests(self) -> list[str | None]:
        return list(dict.fromkeys(result.setting.test_on for result in self.results))

    def tables(self) -> list[Table]:
        """That of the datasets' own test sets, and then one for each other law."""
        return [self.table(label) for label in self._tests]

    def table(self, test_on: str | None = None) -> Table:
        return _Comparison(self, test_on).whole()

    def rows(self) -> list[dict[str, Any]]:
        boards = self.boards.items()
        return [{"dataset": name} | row for name, board in boards for row in report.rows(board)]

    def as_json(self) -> str:
        return json.dumps({"dataset": self.name, "standings": self.rows()}, indent=1)

    @property
    def files(self) -> list[str]:
        tables = [f"{self.name}.{suffix}" for suffix in ("json", "csv", "md", "tex")]
        return tables + references.FILES

    def write(self) -> None:
        report.write_csv(self.folder / f"{self.name}.csv", self.rows())
        narrow = [table for test in self._tests for table in _Comparison(self, test).for_paper()]
        texts = {
            "json": self.as_json(),
            "md": "\n".join(map(Table.as_markdown, self.tables())),
            "tex": "\n".join(map(Table.as_latex, narrow)),
        }
        for suffix, text in texts.items():
            (self.folder / f"{self.name}.{suffix}").write_text(text, encoding="utf-8")
        methods.write(self.folder, list(self.boards.values()))


class _Comparison:
    """The models against the datasets, on one test set of each."""

    def __init__(self, suite: Suite, test_on: str | None) -> None:
        self.name, self.test_on = suite.name, test_on
        self.boards = {
            name: replace(board, results=[r for r in board.results if r.setting.test_on == test_on])
            for name, board in suite.boards.items()
        }
        self.settings: dict[str, Setting] = {}
        models: dict[str, Row] = {}
        for name, board in self.boards.items():
            ((self.settings[name], entries),) = board.standings.items()
            for entry in entries:
                models.setdefault(entry.first.model, {})[name] = entry
        self.models = dict(sorted(models.items(), key=lambda pair: self._mean_place(pair[1])))
        self.entries = [entry for row in models.values() for entry in row.values()]

    def _mean_place(self, row: Row) -> float:
        """By relative error, over the datasets on which a model has a result."""
        places = []
        for name, own in row.items():
            rivals = self.boards[name].standings[self.settings[name]]
            error = own.error("relative_l2")
            places.append(sum(rival.error("relative_l2") <= error for rival in rivals))
        return float(np.mean(places))

    def whole(self) -> Table:
        cells = [
            [*self._cells(row, _error_and_spread), *self._costs(row)]
            for row in self.models.values()
        ]
        notes = [INTERVALS, *self._cost_notes(), *self._missing(), self._hashes()]
        return self._table(self._title(), [*self.boards, *COST_COLUMNS], cells, notes)

    def for_paper(self) -> list[Table]:
        """The errors, their intervals and the costs apart, so that each fits a page."""
        rows, datasets = list(self.models.values()), list(self.boards)
        errors, spreads = ([self._cells(row, text) for row in rows] for text in (_error, _spread))
        best = frozenset(
            (k, name)
            for name in datasets
            for k in least([r.get(name) for r in rows], "relative_l2")
        )
        notes = [board_tables.NO_RESULT] * any("-" in row for row in errors) + [self._hashes()]
        costs = list(map(self._costs, rows))
        tables = {
            "errors": self._table(self._title(), datasets, errors, notes)._replace(best=best),
            "intervals": self._table(
                self._title("intervals of the errors"), datasets, spreads, [INTERVALS]
            ),
            "costs": self._table(self._title("costs"), COST_COLUMNS, costs, self._cost_notes()),
        }
        stem = f"{self.name} {self.test_on or ''}"
        return [table._replace(label=f"{stem} {what}") for what, table in tables.items()]

    def _table(
        self, title: str, header: list[str], cells: list[list[str]], notes: list[str]
    ) -> Table:
        firsts = [next(iter(row.values())) for row in self.models.values()]
        rows = [
            [board_tables.name_of(first), *own] for first, own in zip(firsts, cells, strict=True)
        ]
        marked = frozenset(number for number, first in enumerate(firsts) if first.is_users)
        return Table(title, ["model", *header], rows, notes, marked)

    def _cells(self, row: Row, text: Callable[[Entry], str]) -> list[str]:
        entries = (row.get(name) for name in self.boards)
        return [("failed" if own.failure else text(own)) if own else "-" for own in entries]

    def _title(self, about: str = "mean relative L2 error") -> str:
        first, *_ = self.settings.values()
        start = f"Core suite: {about}" if self.name == CORE else about[0].upper() + about[1:]
        tasks: dict[str, list[str]] = {}
        for name, setting in self.settings.items():
            tasks.setdefault(board_tables.task_text(setting), []).append(name)
        parts = [f"{start} at n = {first.n:,}", self._noise()]
        parts += [
            f"{task} on {listed(names).text}" if len(tasks) > 1 else task
            for task, names in tasks.items()
        ]
        return "; ".join(parts) + first.test_note

    def _noise(self) -> str:
        noises = [setting.noise for setting in self.settings.values()]
        if not any(noise.sigma for noise in noises):
            return "no noise"
        return f"{noises[0].kind} noise, sigma = {', '.join(f'{z.sigma:.3g}' for z in noises)}"

    def _hashes(self) -> str:
        hashes = (f"{name} {setting.data_hash}" for name, setting in self.settings.items())
        return f"Data hashes: {'; '.join(hashes)}."

    def _missing(self) -> list[str]:
        notes = []
        for name, board in self.boards.items():
            if missing := board.missing(self.settings[name]):
                said = [f"On {name}, no result ships for {', '.join(missing)}."]
                notes.append(" ".join(said + board.elsewhere(self.settings[name])))
        return notes

    def _cost_notes(self) -> list[str]:
        return [COSTS] + [board_tables.OTHER_MACHINE] * mixes_machines(self.entries)

    def _costs(self, row: Row) -> list[str]:
        entries = row.values()
        sizes = sorted(filter(None, (entry.mean("parameters") for entry in entries)))
        seconds = [time for entry in entries if (time := entry.mean("fit_seconds")) is not None]
        ends = dict.fromkeys(f"{float(f'{size:.2g}'):,.0f}" for size in sizes[:1] + sizes[-1:])
        is_foreign = mixes_machines(self.entries) and any(e.first.is_shipped for e in entries)
        budgets = {_budget(entry.first) for entry in entries} - {""}
        return [
            " to ".join(ends) or "-",
            f"{np.mean(seconds):.1f}{'*' * is_foreign}" if seconds else "-",
            ", ".join(sorted(budgets)) or "-",
            "used" if any(entry.first.uses_symmetries for entry in entries) else "-",
        ]


def _budget(result: Result) -> str:
    return result.budget_name or (f"{result.step_budget:,} steps" if result.step_budget else "")


def _error(entry: Entry) -> str:
    return f"{entry.error('relative_l2'):.2e}"


def _spread(entry: Entry) -> str:
    value, low, high = entry.estimate("relative_l2") or (0, 0, 0)
    half_width = 50 * (high - low) / value if value else 0
    decimals = 1 if half_width < 1 else 0
    return f"({half_width:.{decimals}f}%, {len(entry.results)})"


def _error_and_spread(entry: Entry) -> str:
    return f"{_error(entry)} {_spread(entry)}"

"""A board's ranked tables: one for each setting."""

from collections.abc import Callable

from opbench.base.tables import Table
from opbench.exchange.methods import noise_text
from opbench.ranking.results import Setting
from opbench.ranking.slopes import Estimate
from opbench.ranking.standings import Board, Entry, least, mixes_machines
from opbench.ranking.tasks import TASKS

ONE_RUN = "With one run, the interval covers test sampling only, and ties are not judged."
SEVERAL_RUNS = "With several runs, the interval is across repeats, and = marks a tie."
DEPENDENT = (
    "(dependent): the runs shared training samples, or gave one score. The interval then covers "
    "test sampling and their spread, but not other training sets, and ties are not judged."
)
RATE = (
    "The last slope is r in MSE = C n^-r between the largest sizes. A rate is r over all of them, "
    "and is withheld where the curve bends or meets a floor, or a budget ended a fit."
)
MISSING = "No result ships in this setting for {}. --baselines fits them."
NO_RESULT = "A dash means that the model was not run in that setting."
OTHER_MACHINE = "* This includes times from another machine, so do not compare it with the rest."
METRICS = {"relative L2": "relative_l2", "MSE": "mse"}
# A paper gets these in a table of their own, since all the columns together do not fit its page.
COSTS = (
    *("rate", "last slope", "parameters", "step budget", "symmetries", "device"),
    *("fit s", "predict s"),
)
CUT = "(cut): its budget ended the fit before it had converged."


def task_text(setting: Setting) -> str:
    return TASKS[setting.task].caption(setting)


def title(board: Board, setting: Setting) -> str:
    metadata = board.metadata
    parts = [f"{metadata.name}: mean squared Y-norm error (MSE) at n = {setting.n:,}"]
    parts += [task_text(setting)] if setting.task != "forward" else []
    parts.append(f"noise {metadata.describe_noise(setting.noise)}")
    return "; ".join(parts + _tests(setting))


def _caption(board: Board, setting: Setting, about: str) -> str:
    """A paper's reader cannot be expected to know the default task, so it is always named."""
    metadata = board.metadata
    parts = [f"{metadata.name}: {about} at n = {setting.n:,}", task_text(setting)]
    return "; ".join([*parts, noise_text(metadata, setting.noise), *_tests(setting)])


def _tests(setting: Setting) -> list[str]:
    parts = []
    if setting.train_grid:
        parts.append(f"trained on a grid of {setting.train_grid}, tested on {setting.test_grid}")
    if setting.test_on:
        parts.append(f"tested on {setting.test_on}")
    return parts


def name_of(entry: Entry) -> str:
    return entry.first.model + " (self-reported)" * (entry.first.origin == "self-reported")


def _number(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def _value(estimate: Estimate | None) -> str:
    return _number(estimate.value if estimate else None, ".2e")


def _cells(entry: Entry, mark_shipped: bool) -> dict[str, str]:
    first, mse = entry.first, entry.estimate("mse")
    runs = len(entry.results)
    is_dependent = runs > 1 and not entry.failure and not entry.has_independent_runs
    mark = "*" if mark_shipped and first.is_shipped else ""
    budget = _number(first.step_budget, ",")
    budget += f" ({first.budget_name})" if first.budget_name else ""
    return {
        "rank": "failed" if entry.failure else f"{entry.rank}{'=' * entry.tied}",
        "model": name_of(entry),
        "MSE": _value(mse),
        "95% interval": f"{mse.low:.2e} to {mse.high:.2e}" if mse else "-",
        "runs": f"{runs} (dependent)" if is_dependent else str(runs),
        "relative L2": _value(entry.estimate("relative_l2")),
        "VRMSE": _number(entry.mean_score("vrmse"), ".2e"),
        "projected MSE": _value(entry.estimate("mse", "projected")),
        "rate": _number(entry.rate, ".2f"),
        "last slope": _number(entry.last_slope, ".2f"),
        "parameters": _number(entry.mean("parameters"), ",.0f"),
        "step budget": budget + " (cut)" * (not entry.converged),
        "symmetries": "used" if first.uses_symmetries else "-",
        "device": "-" if first.device == "cpu" else first.device,
        "fit s": _number(entry.mean("fit_seconds"), ".1f") + mark,
        "predict s": _number(entry.mean("predict_seconds"), ".2f") + mark,
    }


def _table(title: str, entries: list[Entry], is_shown: Callable[[str], bool]) -> Table:
    """Of the chosen columns that any row has a value for, with the notes that they need."""
    is_mixed = mixes_machines(entries)
    rows = [_cells(entry, is_mixed) for entry in entries]
    header = [name for name in rows[0] if is_shown(name) and any(row[name] != "-" for row in rows)]
    scored = [entry for entry in entries if not entry.failure and "runs" in header]
    repeated = [entry for entry in scored if len(entry.results) > 1]
    remarks = {
        ONE_RUN: len(repeated) < len(scored),
        SEVERAL_RUNS: any(entry.has_independent_runs for entry in repeated),
        DEPENDENT: not all(entry.has_independent_runs for entry in repeated),
        RATE: "last slope" in header,
        CUT: "step budget" in header and not all(entry.converged for entry in entries),
        OTHER_MACHINE: "fit s" in header and is_mixed,
    }
    return Table(
        title,
        header,
        [[row[name] for name in header] for row in rows],
        [remark for remark, applies in remarks.items() if applies],
        marked=frozenset(number for number, entry in enumerate(entries) if entry.is_users),
        best=frozenset(
            (row, name)
            for name in METRICS
            if name in header
            for row in least(entries, METRICS[name])
        ),
    )


def table(board: Board, setting: Setting) -> Table:
    whole = _table(title(board, setting), board.standings[setting], lambda _: True)
    notes = list(whole.notes)
    if missing := board.missing(setting):
        notes += [MISSING.format(", ".join(missing)), *board.elsewhere(setting)]
    failed = {
        result.model: f"{result.model} failed at n = {result.setting.n:,}: {result.failure}"
        for result in board.results
        if result.failure and result.setting.series == setting.series
    }
    return whole._replace(notes=[*notes, *failed.values()])


def tables(board: Board, every_size: bool = False) -> list[Table]:
    return [table(board, setting) for setting in (board.standings if every_size else board.shown)]


def for_paper(board: Board) -> list[Table]:
    """For each setting, a table of the errors and one of the costs."""
    parts = {
        "errors": lambda name: name not in COSTS,
        "costs": lambda name: name in ("model", *COSTS),
    }
    papers = []
    for setting, entries in board.shown.items():
        for about, is_shown in parts.items():
            own = _table(_caption(board, setting, about), entries, is_shown)
            label = f"{board.metadata.name} {setting.task} n{setting.n} {_column(setting)} {about}"
            if len(own.header) > 1:
                papers.append(own._replace(notes=[*own.notes, _hash(board)], label=label))
    return papers


def _hash(board: Board) -> str:
    return f"The data hash is {board.metadata.data_hash}."


def _column(setting: Setting) -> str:
    return f"sigma = {setting.noise.sigma:g}{setting.test_note}"


def summaries(board: Board) -> list[Table]:
    """The models against the noise: a table for each metric, and each size that is shown."""
    sizes = sorted({setting.n for setting in board.shown}, reverse=True)
    return [_summary(board, n, metric) for n in sizes for metric in METRICS]


def _summary(board: Board, n: int, metric: str) -> Table:
    key, columns = METRICS[metric], {}
    for setting in (own for own in board.shown if own.n == n):
        ranked = sorted(board.standings[setting], key=lambda entry: entry.error(key))
        columns[_column(setting)] = {name_of(entry): entry for entry in ranked}
    models = {model: entry for column in columns.values() for model, entry in column.items()}

    def cell(entry: Entry | None) -> str:
        if entry is None or entry.failure:
            return "failed" if entry else "-"
        return _value(entry.estimate(key)) + " (cut)" * (not entry.converged)

    rows = [[model, *(cell(column.get(model)) for column in columns.values())] for model in models]
    notes = [CUT] * any("(cut)" in text for row in rows for text in row[1:])
    notes += [NO_RESULT] * any("-" in row[1:] for row in rows)
    name, first = board.metadata.name, next(iter(board.shown))
    about = "mean squared Y-norm error" if key == "mse" else f"mean {metric} error"
    return Table(
        f"{name}: {about} at n = {n:,}; {task_text(first)}",
        ["model", *columns],
        rows,
        [*notes, "The noise has the size sigma.", _hash(board)],
        marked=frozenset(row for row, entry in enumerate(models.values()) if entry.is_users),
        best=frozenset(
            (row, heading)
            for heading, column in columns.items()
            for row in least([column.get(model) for model in models], key)
        ),
        label=f"{name} {first.task} n{n} {key}",
    )


def as_text(board: Board) -> str:
    return "\n\n".join(table.as_text() for table in tables(board))


def as_markdown(board: Board, level: int = 2) -> str:
    return "\n".join(table.as_markdown(level) for table in tables(board))

"""A board's ranked tables: one for each setting."""

from opbench.base.tables import Table
from opbench.ranking.results import Setting
from opbench.ranking.slopes import Estimate
from opbench.ranking.standings import Board, Entry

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
CUT = "(cut): its budget ended the fit before it had converged."


def title(board: Board, setting: Setting) -> str:
    metadata = board.metadata
    parts = [f"{metadata.name}: mean squared Y-norm error (MSE) at n = {setting.n:,}"]
    if setting.sensors:
        parts.append(f"the input, from {setting.sensors} sensors along each axis")
    if setting.given:
        parts.append(f"a rollout from the first {setting.given} frames")
    parts.append(f"noise {metadata.describe_noise(setting.noise)}")
    if setting.train_grid:
        parts.append(f"trained on a grid of {setting.train_grid}, tested on {setting.test_grid}")
    if setting.test_on:
        parts.append(f"tested on {setting.test_on}")
    return "; ".join(parts)


def _number(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def _value(estimate: Estimate | None) -> str:
    return _number(estimate.value if estimate else None, ".2e")


def _cells(entry: Entry) -> dict[str, str]:
    first, mse = entry.first, entry.estimate("mse")
    runs = len(entry.results)
    is_dependent = runs > 1 and not entry.failure and not entry.has_independent_runs
    budget = "-" if first.budget is None else f"{first.budget:,}"
    budget += f" ({first.budget_name})" if first.budget_name else ""
    return {
        "rank": "failed" if entry.failure else f"{entry.rank}{'=' * entry.tied}",
        "model": first.model + " (self-reported)" * (first.origin == "self-reported"),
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
        "fit s": _number(entry.mean("fit_seconds"), ".1f"),
        "predict s": _number(entry.mean("predict_seconds"), ".2f"),
    }


def table(board: Board, setting: Setting, entries: list[Entry]) -> Table:
    rows = [_cells(entry) for entry in entries]
    header = [name for name in rows[0] if any(row[name] != "-" for row in rows)]
    scored = [entry for entry in entries if not entry.failure]
    repeated = [entry for entry in scored if len(entry.results) > 1]
    remarks = {
        ONE_RUN: len(repeated) < len(scored),
        SEVERAL_RUNS: any(entry.has_independent_runs for entry in repeated),
        DEPENDENT: not all(entry.has_independent_runs for entry in repeated),
        RATE: "last slope" in header,
        CUT: not all(entry.converged for entry in entries),
    }
    notes = [remark for remark, applies in remarks.items() if applies]
    failed = {
        result.model: f"{result.model} failed at n = {result.setting.n:,}: {result.failure}"
        for result in board.results
        if result.failure and result.setting.series == setting.series
    }
    cells = [[row[name] for name in header] for row in rows]
    if missing := board.missing(setting):
        notes.append(MISSING.format(", ".join(missing)))
    marked = frozenset(number for number, entry in enumerate(entries) if entry.is_users)
    return Table(title(board, setting), header, cells, [*notes, *failed.values()], marked)


def tables(board: Board, every_size: bool = False) -> list[Table]:
    standings = board.standings if every_size else board.headline
    return [table(board, setting, entries) for setting, entries in standings.items()]


def summary(board: Board) -> Table:
    """The models against the noise, at the largest training size."""
    columns = {}
    for setting, entries in board.headline.items():
        name = f"sigma = {setting.noise.sigma:g}{setting.test_note}"
        columns[name] = {_cells(entry)["model"]: entry for entry in entries}
    models = dict.fromkeys(model for column in columns.values() for model in column)

    def cell(entry: Entry | None) -> str:
        if entry is None or entry.failure:
            return "failed" if entry else "-"
        return _value(entry.estimate("mse")) + " (cut)" * (not entry.converged)

    rows = [[model, *(cell(column.get(model)) for column in columns.values())] for model in models]
    n = max(setting.n for setting in board.headline)
    notes = [CUT] * any("(cut)" in text for row in rows for text in row[1:])
    about = f"{board.metadata.name}: mean squared Y-norm error at n = {n:,}"
    return Table(about, ["model", *columns], rows, notes)


def as_text(board: Board) -> str:
    return "\n\n".join(table.as_text() for table in tables(board))


def as_markdown(board: Board, level: int = 2) -> str:
    return "\n".join(table.as_markdown(level) for table in tables(board))

"""The table and the figure of measured and proven rates."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from opbench import figures
from opbench.convergence.series import AXES, Series
from opbench.tables import Table, printable

FILES = [f"rates.{suffix}" for suffix in ("json", "md", "tex", "png", "pdf")]
COLOURS = figures.BLUE, figures.ORANGE, figures.GREEN, figures.PURPLE
NOTES = [
    "Each exponent is r in C x^-r, of the squared error for fits and of the norm for truncations.",
    "A theorem bounds the error from above as x grows, up to an arbitrarily small loss in r.",
    "RWZ is Reinhardt, Wang and Zech; SSZ is Schwab, Stein and Zech.",
]
CUT = "(k cut): a step budget ended k of the fits."
FEW = (
    "A slope needs three points. For fits, give three --sizes. For truncations, keep more modes, "
    "or tighten the tolerance: errors near the labels' own are left out."
)


@dataclass(frozen=True)
class Rates:
    """What `opbench.rates` measured. `print(rates)` shows its table."""

    name: str
    series: list[Series]
    folder: Path

    def __str__(self) -> str:
        return self.table().as_text()

    def table(self) -> Table:
        header = ["against", "what", "range", "measured", "95% interval", "proven", "by", "verdict"]
        rows = [_row(series) for series in self.series]
        notes = NOTES + [CUT] * any(series.cut for series in self.series)
        notes += [FEW] * any(series.measured is None for series in self.series)
        return Table(f"{self.name}: measured and proven exponents", header, rows, notes)

    def as_json(self) -> str:
        return json.dumps({"dataset": self.name, "series": [*map(_plain, self.series)]}, indent=1)

    def draw(self, *paths: str | os.PathLike[str]) -> None:
        """Save the figure, as .png, .pdf or .svg."""
        studies = list(dict.fromkeys(series.study for series in self.series))
        columns = 2 if len(studies) == 4 else len(studies)
        rows = -(-len(studies) // columns)
        with matplotlib.rc_context(figures.STYLE):
            figure = Figure(
                ((4.6 if columns < 3 else 3.6) * columns, 3.5 * rows + 0.2), layout="constrained"
            )
            for number, study in enumerate(studies, start=1):
                axes = figure.add_subplot(rows, columns, number)
                _panel(axes, study, [series for series in self.series if series.study == study])
            figure.suptitle(figures.literal(printable(self.name)))
            for path in map(figures.check_image_path, paths):
                figures.save(figure, path)

    def is_written(self) -> bool:
        """Whether its folder holds these very measurements."""
        path = self.folder / "rates.json"
        return path.exists() and path.read_bytes() == self.as_json().encode()

    def write(self) -> None:
        self.draw(self.folder / "rates.png", self.folder / "rates.pdf")
        table = self.table()
        texts = {"json": self.as_json(), "md": table.as_markdown(), "tex": table.as_latex()}
        for suffix, text in texts.items():
            (self.folder / f"rates.{suffix}").write_text(text, encoding="utf-8")


def _row(series: Series) -> list[str]:
    measured = series.measured
    return [
        series.study,
        series.label + f" ({series.cut} cut)" * bool(series.cut),
        f"{series.x.min():,.0f} to {series.x.max():,.0f}" if len(series.x) else "-",
        f"{measured.value:.2f}" if measured else "too few points",
        f"{measured.low:.2f} to {measured.high:.2f}" if measured else "-",
        "none" if series.proven is None else f"{series.proven:.2f}",
        series.theorem,
        series.verdict,
    ]


def _plain(series: Series) -> dict[str, Any]:
    measured = series.measured
    arrays = {"x": series.x.tolist(), "errors": series.errors.tolist()}
    return vars(series) | arrays | {"measured": measured._asdict() if measured else None}


def _panel(axes: Any, study: str, shown: list[Series]) -> None:
    title, across, up = AXES[study]
    if not any(len(series.x) for series in shown):
        axes.set(title=f"{title}: no points", xticks=[], yticks=[])
        return
    for series, colour in zip(shown, COLOURS, strict=False):
        measured, x = series.measured, series.x
        label = f"{series.label}: {measured.value:.2f}" if measured else series.label
        axes.plot(x, series.typical, "o-", color=colour, markersize=3.5, linewidth=1.2, label=label)
        axes.plot(x, series.errors, ".", color=colour, markersize=2, alpha=0.6)
        if series.proven is not None and len(x):
            bound = series.typical[0] * (x / x[0]) ** -series.proven
            axes.plot(x, bound, "--", color=colour, linewidth=0.9)
    if any(series.proven is not None for series in shown):
        axes.plot([], [], "--", color="grey", linewidth=0.9, label="proven slope")
    axes.set(xscale="log", yscale="log", title=title, xlabel=across, ylabel=up)
    if study in ("outputs", "inputs"):
        ticks = x[:: 1 + len(x) // 9]
        axes.set_xticks(ticks, [f"{count:g}" for count in ticks])
        axes.set_xticks([], minor=True)
    if len(shown) > 1:  # room for the legend
        axes.set_ylim(bottom=axes.get_ylim()[0] / 3)
    axes.grid(alpha=0.25, linewidth=0.5)
    axes.legend(loc="lower left", fontsize=7)

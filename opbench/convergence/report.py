"""The table and the figure of measured and proven rates."""

import json
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from opbench.base.tables import Table
from opbench.convergence.series import AXES, Series
from opbench.display import figures

FILES = [f"rates.{suffix}" for suffix in ("json", "md", "tex", "png", "pdf")]
COLOURS = figures.RED, figures.PURPLE, figures.BLUE, figures.SKY, figures.GREEN, figures.ORANGE
LEGEND_ROW = 0.085  # the room below the curves for each row of the legend, over their height
NOTES = [
    "Each exponent is r in C x^-r, of the squared error for fits and of the norm for truncations.",
    "A theorem bounds the error from above as x grows, up to an arbitrarily small loss in r. "
    "Proven is the best r that its proof gives, and stated the one in the paper.",
    "RWZ is Reinhardt, Wang and Zech; SSZ is Schwab, Stein and Zech.",
]
WITHHELD = (
    "A slope is no rate, and its verdict is withheld, if the curve has a bend, meets the floor of "
    "the labels' error, or is cut: its last fit is clearly worse with half of the steps."
)
SUMS = {
    "faster": "faster than is proven",
    "within the interval": "as is proven, within the interval",
    "slower": "slower than is proven",
    "withheld": "with no rate",
    "-": "not judged",
}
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

    def __repr__(self) -> str:
        return f"<opbench.Rates {self.name}: {len(self.series)} series in {self.folder}>"

    def _repr_html_(self) -> str:
        return self.table().as_html()

    def headline(self) -> str:
        """What the verdicts add up to."""
        verdicts = Counter(series.verdict.partition(":")[0] for series in self.series)
        counts = [
            f"{verdicts[verdict]} {text}" for verdict, text in SUMS.items() if verdicts[verdict]
        ]
        return f"Slopes: {', '.join(counts)}."

    def table(self) -> Table:
        header = ["against", "what", "range", "measured", "95% interval", "last slope"]
        header += ["proven", "stated", "by", "verdict"]
        rows = [_row(series) for series in self.series]
        notes = [self.headline(), *NOTES]
        if any(series.verdict.startswith("withheld") for series in self.series):
            notes.append(WITHHELD)
        if any(series.measured is None for series in self.series):
            notes.append(FEW)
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
            figure.suptitle(figures.literal(self.name))
            for path in map(figures.check_image_path, paths):
                figures.save(figure, path)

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
        series.label,
        f"{series.x.min():,.0f} to {series.x.max():,.0f}" if len(series.x) else "-",
        f"{measured.value:.2f}" if measured else "too few points",
        f"{measured.low:.2f} to {measured.high:.2f}" if measured else "-",
        "-" if series.last_slope is None else f"{series.last_slope:.2f}",
        *("none" if r is None else f"{r:.2f}" for r in (series.proven, series.stated)),
        series.theorem,
        series.verdict,
    ]


def _plain(series: Series) -> dict[str, Any]:
    keys = "study", "label", "proven", "stated", "theorem", "cut", "last_slope", "verdict"
    plain = {key: getattr(series, key) for key in keys}
    plain |= {"x": series.x.tolist(), "errors": series.errors.tolist()}
    return plain | {"measured": series.measured._asdict() if series.measured else None}


def _panel(axes: Any, study: str, shown: list[Series]) -> None:
    title, across, up = AXES[study]
    if not any(len(series.x) for series in shown):
        axes.set(title=f"{title}: no points", xticks=[], yticks=[])
        return
    for series, colour in zip(shown, COLOURS, strict=False):
        last, x = series.last_slope, series.x
        label = series.label if last is None else f"{series.label}: ends at {last:.2f}"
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
    elif study == "parameters":
        axes.set_xticks(x[::2], [f"{count:,.0f}" for count in x[::2]])
        axes.set_xticks([], minor=True)
    low, high = axes.get_ylim()
    axes.set_ylim(bottom=low * (low / high) ** (LEGEND_ROW * (len(shown) + 1)))
    axes.grid(alpha=0.25, linewidth=0.5)
    axes.legend(loc="lower left", fontsize=7)

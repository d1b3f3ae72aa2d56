"""Put the saved measurements into docs/performance.md: `python tools/performance.py`."""

import matplotlib
from matplotlib.figure import Figure

from opbench.display import figures
from pages import DOCS, fill, measured

ELSEWHERE = {"fidelities": "operator.md"}


def draw(panels):
    colours = figures.BLUE, figures.SKY, figures.RED, figures.ORANGE
    with matplotlib.rc_context(figures.STYLE):
        figure = Figure((9, 3.6), layout="constrained")
        for axes, (title, curves) in zip(figure.subplots(1, 2), panels.items(), strict=True):
            for (label, runs), colour in zip(curves.items(), colours, strict=False):
                points = ([run[key] for run in runs] for key in ("ms", "label_error"))
                axes.loglog(*points, "o-", color=colour, markersize=3.5, label=label)
            axes.set(title=title, xlabel="ms a sample, on one core", ylabel="label error")
            axes.grid(alpha=0.25, linewidth=0.5)
            axes.legend()
        figures.save(figure, DOCS / "images/cost.png")


if __name__ == "__main__":
    saved = measured()
    for name, (header, *rows) in saved.get("tables", {}).items():
        fill(ELSEWHERE.get(name, "performance.md"), name, header, rows)
    if "cost" in saved:
        draw(saved["cost"])

"""A board's figures: the error against the training size, the noise, the cost and time."""

import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from opbench.baselines import BASELINES
from opbench.display import figures
from opbench.ranking.results import Setting
from opbench.ranking.standings import Board, Entry, mixes_machines

# A colour for each module of baselines, so that a family of models reads as one.
COLOURS = ["#777777", "#B8A000", figures.ORANGE, figures.GREEN, figures.BLUE, figures.PURPLE]
COLOURS += ["#8C564B", figures.SKY, "#C51B7D", "#80CDC1", "#2F4F4F", "#7B3294", "#1B7837"]
COLOURS += ["#3F007D", "#B2182B", "#A6D854"]
MARKERS = "osD^vP*X"
INCHES_PER_LABEL = 0.18
TITLE_WIDTH = 44  # letters that fit above a panel
IN_VIEW = 1e-2  # a line this far below every curve would only squeeze them


def _style(model: str, entrants: Sequence[str]) -> dict[str, Any]:
    if model not in BASELINES:
        number = entrants.index(model)
        colour = ("black", figures.RED)[number % 2]
        marker = MARKERS[number % len(MARKERS)]
        return {"color": colour, "marker": marker, "linewidth": 2, "zorder": 5}
    modules = list(dict.fromkeys(baseline.module for baseline in BASELINES.values()))
    module = BASELINES[model].module
    family = [name for name, baseline in BASELINES.items() if baseline.module == module]
    variant = family.index(model)
    dashes = ("-", "--", "-.", ":")[variant % 4]
    colour = COLOURS[modules.index(module) % len(COLOURS)]
    return {"color": colour, "marker": MARKERS[variant], "linestyle": dashes, "linewidth": 1}


def _label(entry: Entry) -> str:
    """With a leading space, since matplotlib hides labels that begin with an underscore."""
    return " " + figures.literal(entry.first.model)


def _noise_text(board: Board, setting: Setting) -> str:
    return board.metadata.describe_noise(setting.noise).replace("sigma", r"$\sigma$")


def _entrants(board: Board) -> list[str]:
    return list(dict.fromkeys(r.model for r in board.results if r.model not in BASELINES))


def _chart(
    board: Board, panels: dict[str, list[Setting]], position: Callable[[Setting], float], label: str
) -> tuple[Figure, list[Any]]:
    columns = 2 if len(panels) == 4 else min(3, len(panels))
    rows = -(-len(panels) // columns)
    figure = Figure((3.7 * columns + 2, 3.3 * rows + 0.3), layout="constrained")
    grid = list(figure.subplots(rows, columns, sharey=True, squeeze=False).flat)
    entrants = _entrants(board)
    for axes, (title, settings) in zip(grid, panels.items(), strict=False):
        entries = [
            entry for setting in settings for entry in board.standings[setting] if not entry.failure
        ]
        for model in (*entrants, *BASELINES):
            own = [entry for entry in entries if entry.first.model == model]
            _curve(
                axes,
                own,
                lambda entry: position(entry.first.setting),
                "mse",
                _style(model, entrants),
            )
        _floors(axes, board, entries)
        axes.set(xscale="log", yscale="log", title=title, xlabel=label)
        axes.grid(alpha=0.25, linewidth=0.5)
    for axes in grid[len(panels) :]:
        axes.remove()
    for axes in grid[::columns]:
        axes.set_ylabel("mean squared $Y$-norm error")
    figure.suptitle(figures.literal(board.metadata.name))
    return figure, grid[: len(panels)]


def _curve(
    axes: Any,
    entries: list[Entry],
    position: Callable[[Entry], float],
    metric: str,
    style: dict[str, Any],
    mark: str = "",
) -> None:
    if not entries:
        return
    x = np.array([position(entry) for entry in entries])
    value, low, high = np.array([entry.estimate(metric) for entry in entries]).T
    axes.plot(x, value, markersize=3.5, label=_label(entries[0]) + mark, **style)
    axes.vlines(x, low, high, color=style["color"], linewidth=0.7, alpha=0.7)
    cut = [not entry.converged for entry in entries]
    hollow = {"linestyle": "", "markersize": 3.5, "markerfacecolor": "white", "zorder": 6}
    axes.plot(x[cut], value[cut], **style | hollow)
    if any(cut):
        axes.plot([], [], marker="o", color="grey", label="budget cut the fit", **hollow)


def _floors(axes: Any, board: Board, entries: list[Entry]) -> None:
    labels, line = board.metadata.label_mse, {"color": "black", "linewidth": 0.7}
    lowest = IN_VIEW * min((entry.mse for entry in entries), default=0)
    if labels > lowest:
        axes.axhline(labels, linestyle=":", label="error of the labels", **line)
    floor = max((entry.mse_floor for entry in entries), default=0)
    # Below the labels' own error, a floor tells nothing more.
    if floor > max(labels, lowest):
        axes.axhline(
            floor, dashes=(12, 4), label="the truth, in the coarsest\nform of output", **line
        )


def _with_legend(figure: Figure) -> Figure:
    pairs = [
        pair for axes in figure.axes for pair in zip(*axes.get_legend_handles_labels(), strict=True)
    ]
    # Models come first: their labels begin with a space.
    handles = {label: handle for handle, label in sorted(pairs, key=lambda pair: pair[1][0] != " ")}
    figure.set_figheight(max(figure.get_figheight(), INCHES_PER_LABEL * (len(handles) + 2)))
    figure.legend(
        list(handles.values()), list(handles), loc="outside right center", handlelength=2.8
    )
    return figure


def _test_note(setting: Setting) -> str:
    note = figures.literal(setting.test_note)
    return textwrap.fill(note, TITLE_WIDTH).replace(", tested", ",\ntested")


def against_size(board: Board) -> Figure:
    panels: dict[str, list[Setting]] = {}
    for setting in board.standings:
        level = board.metadata.noise_level(setting.noise)
        noise = (
            rf"$\sigma$ = {setting.noise.sigma:.3g} ({100 * level:.3g}%)" if level else "no noise"
        )
        panels.setdefault(noise + _test_note(setting), []).append(setting)
    figure, grid = _chart(board, panels, lambda setting: setting.n, "training samples $n$")
    for axes, settings in zip(grid, panels.values(), strict=True):
        errors = [entry.mse for entry in board.standings[settings[0]] if not entry.failure]
        is_proven = not (settings[0].test_on or settings[0].sensors)
        kappa = board.metadata.origin.theory.best.kappa if is_proven else 0
        if kappa and errors and len(settings) > 1:
            n, rate = np.array([settings[0].n, settings[-1].n]), kappa / (kappa + 1)
            guide = np.median(errors) * (n / n[0]) ** -rate
            is_number = not board.metadata.y.has_values
            model = "sobolev-ball" if is_number else "sparse ReLU FrameNet"
            label = f"$n^{{-{rate:.2g}}}$, proven for\n{model}"
            axes.plot(n, guide, color="grey", linewidth=4, alpha=0.3, zorder=0, label=label)
    return _with_legend(figure)


def against_cost(board: Board) -> Figure:
    """Each model's fits at every size, in the first setting of the headline."""
    first = next(iter(board.headline))
    settings = [setting for setting in board.standings if setting.series == first.series]
    entries = [entry for setting in settings for entry in board.standings[setting]]
    timed = [entry for entry in entries if not entry.failure and entry.mean("fit_seconds")]
    figure = Figure((6.4, 3.6), layout="constrained")
    axes, entrants, is_mixed = figure.subplots(), _entrants(board), mixes_machines(timed)
    for model in (*entrants, *BASELINES):
        own = [entry for entry in timed if entry.first.model == model]
        _curve(
            axes,
            own,
            lambda entry: entry.mean("fit_seconds") or 0,
            "relative_l2",
            _style(model, entrants),
            "*" if is_mixed and any(entry.first.is_shipped for entry in own) else "",
        )
    noise = _noise_text(board, first)
    axes.set(xscale="log", yscale="log", title=f"a point for each $n$; noise {noise}")
    note = "\n* timed on another machine" if is_mixed else ""
    axes.set(xlabel=f"seconds to fit{note}", ylabel="mean relative $L^2$ error")
    axes.grid(alpha=0.25, linewidth=0.5)
    figure.suptitle(figures.literal(board.metadata.name))
    return _with_legend(figure)


def against_time(board: Board) -> Figure:
    """Each model's error in each frame, in the first setting of the headline."""
    setting, entries = next(iter(board.headline.items()))
    figure = Figure((6.4, 3.6), layout="constrained")
    axes, entrants, times = figure.subplots(), _entrants(board), board.metadata.y.times
    for entry in entries:
        if (errors := entry.mean_score("frame_errors")) is not None:
            style = _style(entry.first.model, entrants)
            axes.plot(times[-len(errors) :], errors, markersize=3.5, label=_label(entry), **style)
    if setting.given:
        axes.axvspan(0, times[setting.given - 1], color="grey", alpha=0.15, label="given frames")
    noise = _noise_text(board, setting)
    axes.set(yscale="log", title=f"$n$ = {setting.n:,}; noise {noise}", xlim=(0, None))
    axes.set(xlabel="time $t$", ylabel="mean relative $L^2$ error of the frame")
    axes.grid(alpha=0.25, linewidth=0.5)
    figure.suptitle(figures.literal(board.metadata.name))
    return _with_legend(figure)


def against_noise(board: Board) -> Figure:
    panels: dict[str, list[Setting]] = {}
    for setting in board.headline:
        panels.setdefault(f"$n$ = {setting.n:,}{_test_note(setting)}", []).append(setting)
    sigmas = sorted({setting.noise.sigma for setting in board.headline})
    # No noise has no place on a logarithmic axis, so it goes a decade to the left of the least.
    clean = min((sigma for sigma in sigmas if sigma), default=10) / 10
    figure, grid = _chart(
        board, panels, lambda setting: setting.noise.sigma or clean, r"noise $\sigma$"
    )
    ticks = {}
    for noise in (setting.noise for setting in board.headline):
        level = board.metadata.noise_level(noise)
        ticks[noise.sigma or clean] = f"{noise.sigma:.3g}\n{100 * level:.3g}%"
    for axes in grid:
        axes.set_xticks(list(ticks), list(ticks.values()))
        axes.set_xticks([], minor=True)
    return _with_legend(figure)

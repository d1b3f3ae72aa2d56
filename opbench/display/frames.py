"""Trajectories: some of their frames with their spectra, or an animation of them all."""

from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.animation import FuncAnimation, PillowWriter
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from opbench.display import figures
from opbench.loader import Dataset, trajectories
from opbench.values import Array

SHOWN_FRAMES, SMOOTH_GRID = 5, {1: 256, 2: 96, 3: 32}
PANEL = 1.45  # inches
SECONDS, MOST_FRAMES, DOTS_PER_INCH = 6, 150, 80  # of an animation
IMAGE = figures.UNIT_SQUARE | {"cmap": "RdBu_r"}


def _series(data: Dataset, samples: int) -> tuple[Dataset, Array, list[str]]:
    """The view, each channel of each sample with shape (rows, times, *grid), and their labels."""
    y = data.metadata.y
    fields = data.subset(slice(samples)).on_grid(None if y.own_grid else SMOOTH_GRID[y.box.dim])
    frames = np.concatenate([part for _, _, part in trajectories.in_parts(fields)])
    # An input that is in no frame, such as a forcing, is drawn as one that never changes.
    constants = trajectories.constant_channels(fields) if not fields.metadata.x.times else {}
    if constants:
        unchanging = fields.x[:, [*constants.values()], None].repeat(frames.shape[2], 2)
        frames = np.concatenate([unchanging, frames], 1)
    names = [*constants, *y.channels]
    frames = frames[..., frames.shape[-1] // 2] if y.box.dim == 3 else frames
    labels = [f"{name}, sample {number}" for number in range(len(fields)) for name in names]
    return fields, frames.reshape(-1, *frames.shape[2:]), labels


def _spread(count: int, most: int) -> Array:
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))


def stills(data: Dataset, samples: int) -> Figure:
    """A row for each channel of each sample, beside a spectrum for each output channel."""
    fields, rows, labels = _series(data, samples)
    times, widths = trajectories.times_of(fields), (1.25 * SHOWN_FRAMES, 2.4)
    figure = Figure((PANEL * sum(widths), max(3, PANEL * len(rows) + 0.7)), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=widths, squeeze=False)[0]
    if len(fields.grid.shape) == 1:
        _every_frame(left, rows, labels, times, *fields.grid.axes)
    else:
        _some_frames(left, rows, labels, times)
    _spectra(right, data.on_grid())
    return figure


def _every_frame(part: Any, rows: Array, labels: list[str], times: Array, x: Array) -> None:
    panels = part.subplots(len(rows), sharex=True, squeeze=False)[:, 0]
    for axes, row, label in zip(panels, rows, labels, strict=True):
        mesh = axes.pcolormesh(times, x, row.T, cmap="RdBu_r", rasterized=True)
        part.colorbar(mesh, ax=axes, pad=0.01)
        axes.set(ylabel=f"{label}\n$x$", yticks=[0, 0.5])
    panels[-1].set_xlabel("time $t$")


def _some_frames(part: Any, rows: Array, labels: list[str], times: Array) -> None:
    shown = _spread(len(times), SHOWN_FRAMES)
    grid = part.subplots(len(rows), len(shown), sharex=True, squeeze=False)
    for panels, row, label in zip(grid, rows, labels, strict=True):
        for axes, frame in zip(panels, shown, strict=True):
            figures.colour_bar(part, axes, axes.imshow(row[frame].T, **IMAGE))
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set(visible=True, linewidth=0.5)
        panels[0].set_ylabel(label)
    for axes, frame in zip(grid[0], shown, strict=True):
        axes.set_title(f"$t$ = {times[frame]:g}")


def _energies(fields: Dataset, frames: Array) -> Array:
    """Each wave's mean over the samples, with shape (channels, frames, waves)."""
    space_axes = range(-len(fields.grid.shape), 0)
    spectra = (
        np.fft.fftn(part[:, :, frames], axes=space_axes, norm="forward")
        for part in fields.parts("y_clean")
    )
    total: Any = sum(np.square(np.abs(each), dtype=float).sum(0) for each in spectra)
    return total.reshape(*total.shape[:2], -1) / len(fields)


def _spectra(part: Any, fields: Dataset) -> None:
    shape, noise = fields.grid.shape, fields.noise
    shown = _spread(len(fields.times), SHOWN_FRAMES)
    colours = matplotlib.colormaps["viridis"](np.linspace(0, 0.85, len(shown)))
    numbers = np.ix_(*(np.fft.fftfreq(side, 1 / side) for side in shape))
    shells = np.sqrt(sum(k**2 for k in numbers)).round().astype(int).ravel()
    channels = [(name, field) for field in fields.metadata.y.fields for name in field.channels]
    panels = part.subplots(len(channels), sharex=True, squeeze=False)[:, 0]
    for axes, (name, field), energies in zip(
        panels, channels, _energies(fields, shown), strict=True
    ):
        space: Any = field.space
        side = min(shape) if space.own_grid else space.side
        wavenumbers = np.arange(1, (side + 1) // 2)
        for energy, time, colour in zip(energies, fields.times[shown], colours, strict=True):
            sizes = np.sqrt(np.bincount(shells, energy))[wavenumbers]
            axes.loglog(wavenumbers, sizes, color=colour, label=f"$t$ = {time:g}")
        if noise.sigma and noise.kind == "white":
            sizes = noise.sigma * field.unit * np.sqrt(np.bincount(shells))[wavenumbers]
            axes.loglog(wavenumbers, sizes, "--", color="black", linewidth=1, label="noise")
        axes.set_title(f"Spectrum of {name}")
        axes.grid(alpha=0.25, linewidth=0.5)
    # A small grid spans less than a decade, where the usual labels would run into each other.
    panels[-1].xaxis.set(
        major_locator=LogLocator(base=2, numticks=9),
        major_formatter="{x:g}",
        minor_locator=NullLocator(),
        label_text="wavenumber",
    )
    panels[0].legend(loc="lower left")
    part.supylabel("root mean square norm", fontsize="medium")


def animate(data: Dataset, samples: int, path: Path) -> Figure:
    """A panel for each channel of each sample, with one scale for all its frames."""
    fields, rows, labels = _series(data, samples)
    times, columns = trajectories.times_of(fields), len(fields)
    channels = len(rows) // columns
    figure = Figure((2.9 * columns, 2.5 * channels + 0.4), layout="constrained")
    updates = []
    grid = figure.subplots(channels, columns, squeeze=False)
    for axes, row, label in zip(grid.T.flat, rows, labels, strict=True):
        reach = float(np.abs(row).max()) or 1
        axes.set_title(label)
        if row.ndim == 2:
            (curve,) = axes.plot(*fields.grid.axes, row[0], color=figures.BLUE)
            axes.set(xlim=(0, 1), ylim=(-1.05 * reach, 1.05 * reach), xlabel="$x$")
            updates.append(curve.set_ydata)
        else:
            image = axes.imshow(row[0].T, vmin=-reach, vmax=reach, **IMAGE)
            axes.set(xticks=[0, 1], yticks=[0, 1])
            figures.colour_bar(figure, axes, image)
            updates.append(image.set_data)
    name = figures.literal(data.metadata.name)

    def show(frame: int) -> list[Any]:
        for update, row in zip(updates, rows, strict=True):
            update(row[frame].T)
        return [figure.suptitle(f"{name} at $t$ = {times[frame]:g}")]

    show(0)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # or the panels would move as the title changes
    shown = _spread(len(times), MOST_FRAMES)
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = PillowWriter(fps=max(1, round(len(shown) / SECONDS)))
    FuncAnimation(figure, show, shown).save(path, writer, dpi=DOTS_PER_INCH)
    return figure

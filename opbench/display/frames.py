"""Trajectories: some of their frames with their spectra, or an animation of them all."""

from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.animation import FuncAnimation, PillowWriter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from opbench.display import figures
from opbench.loader import Dataset, trajectories
from opbench.values import Array

SHOWN_FRAMES, SMOOTH_GRID = 5, {1: 256, 2: 96, 3: 32}
PANEL = 1.45  # inches
SECONDS, MOST_FRAMES, DOTS_PER_INCH = 6, 150, 80  # of an animation
UNIT_SQUARE = {"origin": "lower", "extent": (0, 1, 0, 1), "cmap": "RdBu_r"}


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


def _colour_bar(part: Any, axes: Any, image: Any) -> None:
    bar = part.colorbar(image, cax=axes.inset_axes((1.04, 0, 0.05, 1)), ticks=MaxNLocator(4))
    bar.ax.tick_params(labelsize=7)


def stills(data: Dataset, samples: int) -> Figure:
    """A row for each channel of each sample. On a line it shows all times, and else a few."""
    fields, rows, labels = _series(data, samples)
    times = trajectories.times_of(fields)
    shown = _spread(len(times), SHOWN_FRAMES)
    widths = 1.25 * SHOWN_FRAMES, 2.4
    figure = Figure((PANEL * sum(widths), max(3, PANEL * len(rows) + 0.7)), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=widths, squeeze=False)[0]
    is_line = rows.ndim == 3
    grid = left.subplots(len(rows), 1 if is_line else len(shown), sharex=True, squeeze=False)
    for panels, row, label in zip(grid, rows, labels, strict=True):
        if is_line:
            mesh = panels[0].pcolormesh(times, *fields.grid.axes, row.T, cmap="RdBu_r")
            mesh.set_rasterized(True)
            left.colorbar(mesh, ax=panels[0], pad=0.01)
            panels[0].set(ylabel=f"{label}\n$x$", yticks=[0, 0.5])
            continue
        for axes, frame in zip(panels, shown, strict=True):
            _colour_bar(left, axes, axes.imshow(row[frame].T, **UNIT_SQUARE))
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set(visible=True, linewidth=0.5)
        panels[0].set_ylabel(label)
    if is_line:
        grid[-1, 0].set_xlabel("time $t$")
    for axes, frame in zip(grid[0], () if is_line else shown, strict=False):
        axes.set_title(f"$t$ = {times[frame]:g}")
    _spectra(right.subplots(), data)
    return figure


def _spectra(axes: Any, data: Dataset) -> None:
    """Of the first channel, over all the samples."""
    fields = data.on_grid()
    shown = _spread(len(fields.times), SHOWN_FRAMES)
    numbers = np.ix_(*(np.fft.fftfreq(side, 1 / side) for side in fields.grid.shape))
    shells = np.sqrt(sum(k**2 for k in numbers)).round().astype(int).ravel()
    space_axes, energies = range(-len(numbers), 0), np.zeros((len(shown), len(shells)))
    for part in fields.parts("y_clean"):
        spectra = np.fft.fftn(part[:, 0, shown], axes=space_axes, norm="forward")
        energies += np.square(np.abs(spectra)).sum(0).reshape(len(shown), -1) / len(data)
    space: Any = data.metadata.y.fields[0].space
    wavenumbers = np.arange(
        1, ((min(fields.grid.shape) if space.own_grid else space.side) + 1) // 2
    )
    colours = matplotlib.colormaps["viridis"](np.linspace(0, 0.85, len(shown)))
    for energy, frame, colour in zip(energies, shown, colours, strict=True):
        sizes = np.sqrt(np.bincount(shells, energy))[wavenumbers]
        axes.loglog(wavenumbers, sizes, color=colour, label=f"$t$ = {fields.times[frame]:g}")
    if data.noise.sigma and data.noise.kind == "white":
        level = data.noise.sigma * data.metadata.y.fields[0].unit
        noise = level * np.sqrt(np.bincount(shells))[wavenumbers]
        axes.loglog(wavenumbers, noise, "--", color="black", linewidth=1, label="noise")
    axes.set(title=f"Spectrum of {fields.channels['y'][0]}", xlabel="wavenumber")
    axes.set_ylabel("root mean square norm")
    axes.grid(alpha=0.25, linewidth=0.5)
    axes.legend(loc="lower left")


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
            image = axes.imshow(row[0].T, vmin=-reach, vmax=reach, **UNIT_SQUARE)
            axes.set(xticks=[0, 1], yticks=[0, 1])
            _colour_bar(figure, axes, image)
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

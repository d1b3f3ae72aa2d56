"""`opbench.plot`: a few samples of a dataset, and how its coefficients decay against the noise."""

import os
from typing import Annotated, Any

import matplotlib
import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from pydantic import Field

from opbench import figures
from opbench.loader import Dataset
from opbench.loading import Location, load, splits_of
from opbench.spaces import Basis, Euclidean, Nodal
from opbench.summary import describe
from opbench.values import Array, Count, checked

DECAY_SAMPLES = 256
SMOOTH_GRID = {1: 512, 2: 128, 3: 48}
PANEL = 2.0  # inches
UNIT_SQUARE = {"origin": "lower", "extent": (0, 1, 0, 1)}


def plot(
    dataset: Location | Dataset,
    out: str | os.PathLike[str] | None = None,
    *,
    samples: int = 3,
    **noise: Any,
) -> Figure:
    """Draw a dataset's first samples, a row each, and return the figure. 3D fields show a slice.

    Args:
        dataset: A store, a recipe's name or file, or what `load` returned.
        out: Also save it here, as .png, .pdf or .svg.
        samples: How many rows.
        **noise: `load`'s sigma, noise_level and noise. The default is the recipe's own noise.
    """
    path = None if out is None else figures.check_image_path(out)
    samples = checked(Annotated[Count, Field(le=12)], "samples", samples)
    if not isinstance(dataset, Dataset):
        split, size = next(iter(splits_of(dataset).items()), ("train", 1))
        noise = noise or {"noisy": bool(describe(dataset).noise.sigma)}
        dataset = load(dataset, split, min(size, DECAY_SAMPLES), **noise)
    data = dataset.subset(slice(DECAY_SAMPLES)).as_coefficients().in_frame("orthonormal")
    with matplotlib.rc_context(figures.STYLE):
        if not isinstance(data.y_space, Euclidean):
            figure = _functions(data, samples)
        else:
            figure = _matrices(data, samples) if data.y_space.dim == 2 else _scatter(data)
        described = data.metadata.describe_noise(data.noise).replace("sigma", "\u03c3")
        figure.suptitle(f"{figures.literal(data.metadata.name)}; noise: {described}")
        if path:
            figures.save(figure, path)
    return figure


def _layout(rows: int, columns: int, beside: bool) -> tuple[Figure, Any]:
    """A figure, with a part for the rows of samples and perhaps one for a chart beside them."""
    widths = [columns, 1.6] if beside else [columns]
    inches = PANEL * sum(widths), max(2.8, 0.74 * PANEL * rows + 0.6)
    figure = Figure(inches, layout="constrained")
    return figure, figure.subfigures(1, len(widths), width_ratios=widths, squeeze=False)[0]


def _columns(data: Dataset) -> dict[str, Array]:
    columns = {"Input": data.x, "Solution": data.y_clean}
    return columns | {"Observation": data.y} if data.noise.sigma else columns


def _functions(data: Dataset, samples: int) -> Figure:
    dim, is_nodal = data.y_space.dim, isinstance(data.y_space, Nodal)
    has_grid = is_nodal or data.metadata.field_space is not None
    fields = data.subset(slice(samples)).on_grid(None if has_grid else SMOOTH_GRID[dim])
    columns = _columns(fields)
    contact = None if data.metadata.contact is None else fields.contact
    if contact is not None and dim > 1:
        columns["Contact set"] = contact
    figure, parts = _layout(len(fields), len(columns), beside=not is_nodal)
    if dim == 1:
        _curves(parts[0], fields, columns, contact)
    else:
        planes = {title: _planes(values[:, 0]) for title, values in columns.items()}
        _images(parts[0], planes, data.metadata.spaces.link == "exp", UNIT_SQUARE)
    if dim == 3:
        parts[0].supxlabel("the slice $z = 1/2$", fontsize=9)
    if not is_nodal:
        _decay(parts[1].subplots(), data)
    return figure


def _matrices(data: Dataset, samples: int) -> Figure:
    assert isinstance(data.y_space, Euclidean)
    matrices = {
        title: rows.reshape(-1, *data.y_space.shape) for title, rows in _columns(data).items()
    }
    figure, parts = _layout(min(samples, len(data)), len(matrices), beside=True)
    _images(parts[0], {title: each[:samples] for title, each in matrices.items()}, False, {})
    axes, colours = parts[1].subplots(), (figures.ORANGE, figures.BLUE, figures.SKY)
    for (title, each), colour in zip(matrices.items(), colours, strict=False):
        sizes = np.sqrt((np.linalg.svdvals(each) ** 2).mean(0))
        axes.loglog(np.arange(len(sizes)) + 1, sizes, ".-", color=colour, label=title.lower())
    axes.set(title="Singular values", xlabel="number", ylabel="root mean square")
    axes.legend(loc="lower left")
    return figure


def _scatter(data: Dataset) -> Figure:
    """Numbers against the points that they belong to."""
    x, figure = data.x, Figure((3.6 * PANEL, 1.6 * PANEL), layout="constrained")
    outputs = {title: y[:, 0] for title, y in _columns(data).items() if title != "Input"}
    grid = figure.subplots(1, len(outputs), sharey=True, squeeze=False)[0]
    for axes, (title, y) in zip(grid, outputs.items(), strict=True):
        if x.shape[1] == 1:
            axes.scatter(x, y, 8, figures.BLUE)
        else:
            figure.colorbar(axes.scatter(*x.T[:2], 24, y))
        axes.set(title=title, xlabel="$x_1$", ylabel="$x_2$" if x.shape[1] > 1 else "$y$")
    return figure


def _curves(part: Any, fields: Dataset, columns: dict[str, Array], contact: Array | None) -> None:
    (x,) = fields.coordinates
    grid = part.subplots(len(fields), len(columns), sharex=True, squeeze=False)
    for sample, row in enumerate(grid):
        colours = figures.ORANGE, figures.BLUE, figures.SKY
        for axes, (title, values), colour in zip(row, columns.items(), colours, strict=False):
            axes.plot(x, values[sample, 0], color=colour, linewidth=1.2)
            axes.set(title="" if sample else title, xlim=(0, 1))
        if contact is not None:
            obstacle = columns["Input"][sample, 0]
            row[1].plot(x, obstacle, color=figures.ORANGE, linewidth=0.8, zorder=1)
            touching = np.where(contact[sample, 0], obstacle, np.nan)
            row[1].plot(x, touching, color="black", linewidth=2.5, label="contact")
    if contact is not None:
        grid[0, 1].legend()


def _images(part: Any, columns: dict[str, Array], is_exp: bool, placing: dict[str, Any]) -> None:
    rows = len(columns["Input"])
    grid = part.subplots(rows, len(columns), sharex=True, sharey=True, squeeze=False)
    for sample, row in enumerate(grid):
        for axes, (title, planes) in zip(row, columns.items(), strict=True):
            # The observation is shown on the solution's scale.
            scale = columns["Solution" if title == "Observation" else title][sample]
            low, high = (0, 1) if title == "Contact set" else (scale.min(), scale.max())
            if not placing:  # a matrix's entries lie about zero
                low, high = -max(-low, high), max(-low, high)
            # A permeability of high contrast needs a logarithmic scale.
            steep = title == "Input" and is_exp and high > 30 * low > 0
            colours = {"Input": "viridis", "Contact set": "Greys"}.get(title, "RdBu_r")
            norm = (LogNorm if steep else Normalize)(low, high)
            image = axes.imshow(planes[sample], colours, norm, **placing)
            ticks = [0, 1] if placing else []
            axes.set(title="" if sample else title, xticks=ticks, yticks=ticks)
            axes.spines[:].set(visible=True, linewidth=0.5)
            if title != "Contact set":
                beside = axes.inset_axes((1.04, 0, 0.05, 1))
                bar = part.colorbar(image, cax=beside, ticks=None if steep else MaxNLocator(4))
                bar.ax.tick_params(labelsize=7)
                bar.outline.set_linewidth(0.5)


def _planes(fields: Array) -> Array:
    """As images, whose rows run along y."""
    return (fields if fields.ndim == 3 else fields[..., fields.shape[-1] // 2]).mT


def _decay(axes: Any, data: Dataset) -> None:
    x_space, y_space = data.x_space, data.y_space
    curves = {"solution, in $Y$": (data.y_clean, figures.BLUE)}
    if isinstance(x_space, Basis):
        curves = {"input, in $L^2$": (data.x * x_space.weight, figures.ORANGE)} | curves
    for label, (coefficients, colour) in curves.items():
        size = np.sqrt(np.mean(np.square(coefficients, dtype=float), axis=0))
        modes = np.flatnonzero(size) + 1
        axes.loglog(
            modes, size[modes - 1], ".", color=colour, markersize=2.5, label=label, rasterized=True
        )
    if data.noise.sigma and data.noise.in_modes:
        level = np.sqrt(data.noise.variances(y_space.modes))
        axes.loglog(
            np.arange(1, y_space.modes + 1), level, "--", color="black", linewidth=1, label="noise"
        )
    axes.set(title="Coefficients", xlabel="mode", ylabel="root mean square")
    axes.grid(alpha=0.25, linewidth=0.5)
    axes.legend(loc="lower left", markerscale=3)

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
from opbench.spaces import Basis, Nodal
from opbench.summary import describe
from opbench.values import Array, Count, checked

DECAY_SAMPLES = 256
SMOOTH_GRID = {1: 512, 2: 128, 3: 48}
PANEL = 2.0  # inches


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
    data = dataset.subset(slice(DECAY_SAMPLES)).as_coefficients()
    is_nodal = isinstance(data.y_space, Nodal)
    has_grid = is_nodal or data.metadata.field_space is not None
    fields = data.subset(slice(samples)).on_grid(
        None if has_grid else SMOOTH_GRID[data.y_space.dim]
    )

    columns = {"Input": fields.x, "Solution": fields.y_clean}
    if data.noise.sigma:
        columns["Observation"] = fields.y
    contact = None if data.metadata.contact is None else fields.contact
    with matplotlib.rc_context(figures.STYLE):
        widths = [len(columns) + (contact is not None and data.y_space.dim > 1)] + [1.6] * (
            not is_nodal
        )
        inches = PANEL * sum(widths), max(2.8, 0.74 * PANEL * len(fields) + 0.6)
        figure = Figure(inches, layout="constrained")
        parts = figure.subfigures(1, len(widths), width_ratios=widths, squeeze=False)[0]
        (_curves if data.y_space.dim == 1 else _images)(parts[0], fields, columns, contact)
        if not is_nodal:
            _decay(parts[1].subplots(), data)
        described = data.metadata.describe_noise(data.noise).replace("sigma", "\u03c3")
        figure.suptitle(f"{figures.literal(data.metadata.name)}; noise: {described}")
        if path:
            figures.save(figure, path)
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


def _images(part: Any, fields: Dataset, columns: dict[str, Array], contact: Array | None) -> None:
    panels = columns if contact is None else columns | {"Contact set": contact}
    grid = part.subplots(len(fields), len(panels), sharex=True, sharey=True, squeeze=False)
    for sample, row in enumerate(grid):
        planes = {title: _plane(values[sample, 0]) for title, values in panels.items()}
        for axes, (title, plane) in zip(row, planes.items(), strict=True):
            # The observation is shown on the solution's scale.
            scale = planes["Solution" if title == "Observation" else title]
            colours = {"Input": "viridis", "Contact set": "Greys"}.get(title, "RdBu_r")
            limits = (0, 1) if title == "Contact set" else (scale.min(), scale.max())
            # A permeability of high contrast needs a logarithmic scale.
            steep = (
                title == "Input"
                and limits[1] > 30 * limits[0] > 0
                and fields.metadata.spaces.link == "exp"
            )
            image = axes.imshow(
                plane.T,
                colours,
                origin="lower",
                extent=(0, 1, 0, 1),
                norm=(LogNorm if steep else Normalize)(*limits),
            )
            axes.set(title="" if sample else title, xticks=[0, 1], yticks=[0, 1])
            axes.spines[:].set(visible=True, linewidth=0.5)
            if title != "Contact set":
                bar = part.colorbar(
                    image,
                    cax=axes.inset_axes((1.04, 0, 0.05, 1)),
                    ticks=None if steep else MaxNLocator(4),
                )
                bar.ax.tick_params(labelsize=7)
                bar.outline.set_linewidth(0.5)
    if fields.y_space.dim == 3:
        part.supxlabel("the slice $z = 1/2$", fontsize=9)


def _plane(field: Array) -> Array:
    return field if field.ndim == 2 else field[..., field.shape[-1] // 2]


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

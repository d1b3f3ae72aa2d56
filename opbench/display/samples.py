"""`opbench.plot`: a few samples of a dataset, and how its coefficients decay against the noise."""

import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from pydantic import Field

from opbench.access.describe import describe
from opbench.access.load import Location, load, splits_of
from opbench.display import figures, frames, meshes
from opbench.errors import InputError
from opbench.loader import Dataset, obstacle, outputs
from opbench.spaces.fields import INPUT, OUTPUT
from opbench.spaces.links import Exp
from opbench.store import Metadata
from opbench.values import Array, Count, checked

DECAY_SAMPLES, TRAJECTORIES = 256, 8
SMOOTH_GRID = {1: 512, 2: 128, 3: 48}
PANEL, TITLE_WIDTH = 2.0, 4.6  # inches
INPUT_COLOURS, OUTPUT_COLOURS = (
    [figures.ORANGE, figures.RED],
    [figures.BLUE, figures.GREEN, figures.PURPLE],
)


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
        out: Also save it here, as .png, .pdf or .svg. For data in time, .gif gives an animation.
        samples: How many rows.
        **noise: `load`'s sigma, noise_level and noise. The default is the recipe's own noise.
    """
    is_animation = Path(out or "").suffix.lower() == ".gif"
    path = None if out is None else Path(out).expanduser()
    if path and not is_animation:
        figures.check_image_path(path)
    samples = checked(Annotated[Count, Field(le=12)], "samples", samples)
    if not isinstance(dataset, Dataset):
        split, size = next(iter(splits_of(dataset).items()), ("train", 1))
        noise = noise or {"noisy": bool(describe(dataset).noise.sigma)}
        dataset = load(dataset, split, min(size, _enough(describe(dataset), samples)), **noise)
    data = dataset.subset(slice(DECAY_SAMPLES)).as_coefficients().in_frame("orthonormal")
    if data.metadata.y.has_values and not data.metadata.x.has_values:
        data = outputs.alone(data)
    with matplotlib.rc_context(figures.STYLE):
        if path and is_animation:
            if not (len(data.times) and data.metadata.y.has_grids):
                raise InputError("Only data in time can be animated; end the name in .png or .pdf.")
            return frames.animate(data, samples, path)
        if data.metadata.y.own_mesh:
            figure = _on_mesh(data, samples)
        elif len(data.times) > 1 and data.metadata.y.has_grids:
            figure = frames.stills(data, samples)
        elif data.metadata.y.has_values:
            figure = _functions(data, samples)
        else:
            figure = _matrices(data, samples) if data.y_space.dim == 2 else _scatter(data)
        described = data.metadata.describe_noise(data.noise).replace("sigma", "\u03c3")
        figure.suptitle(f"{figures.literal(data.metadata.name)}; noise: {described}")
        if path:
            figures.save(figure, path)
    return figure


def _enough(metadata: Metadata, shown: int) -> int:
    """Samples, for the spectra. A trajectory can take a second to make."""
    return max(shown, TRAJECTORIES) if len(metadata.y.times) > 1 else DECAY_SAMPLES


def _layout(rows: int, columns: int, beside: bool) -> tuple[Figure, Any]:
    """A figure, with a part for the rows of samples and perhaps one for a chart beside them."""
    widths = [columns, 1.6] if beside else [columns]
    inches = max(TITLE_WIDTH, PANEL * sum(widths)), max(2.8, 0.74 * PANEL * rows + 0.6)
    figure = Figure(inches, layout="constrained")
    return figure, figure.subfigures(1, len(widths), width_ratios=widths, squeeze=False)[0]


class _Column(NamedTuple):
    title: str
    role: str  # a key of STYLES
    values: Array  # a row for each sample
    scale: Array  # what its colours span: an observation has the scale of its solution
    is_logarithmic: bool = False  # where its contrast is high


SIGNED, ONE_SIDED = "RdBu_r", 0.05
# The colour of a curve, and the colours of an image.
STYLES = {
    "input": (figures.ORANGE, "viridis"),
    "solution": (figures.BLUE, SIGNED),
    "observation": (figures.SKY, SIGNED),
    "set": ("black", "Greys"),
}


def _entries(data: Dataset) -> list[_Column]:
    columns = [] if outputs.are_alone(data) else [_Column("Input", "input", data.x, data.x)]
    columns.append(_Column("Solution", "solution", data.y_clean, data.y_clean))
    if data.noise.sigma:
        columns.append(_Column("Observation", "observation", data.y, data.y_clean))
    return columns


def _channels(fields: Dataset) -> list[_Column]:
    """A column for each channel. A side that has times is shown at its last."""
    columns = []
    for whole in _entries(fields):
        side = fields.metadata.x if whole.role == "input" else fields.metadata.y
        values, scale = (
            each[:, :, -1] if side.times else each for each in (whole.values, whole.scale)
        )
        owners = [field for field in side.fields for _ in field.channels]
        for number, (name, field) in enumerate(zip(side.channels, owners, strict=True)):
            if field.along:  # the places show it
                continue
            is_unnamed = side.channels in ([INPUT], [OUTPUT])
            title = whole.title if is_unnamed else f"{whole.title}\n{name}"
            title += f"\nat $t$ = {side.times[-1]:g}" if side.times else ""
            columns.append(
                _Column(title, whole.role, values[:, number], scale[:, number], field.link == Exp())
            )
    return columns


def _functions(data: Dataset, samples: int) -> Figure:
    y = data.metadata.y
    dim, has_grid = y.box.dim, y.box.own_grid or y.nodal
    fields = data.subset(slice(samples)).on_grid(None if has_grid else SMOOTH_GRID[dim])
    masks = obstacle.masks(data.metadata, fields.x, fields.y_clean)
    columns, has_decay = _channels(fields), y.order is not None
    if dim > 1:
        ends = np.tile(np.eye(2), (len(fields), 1, 1))
        columns += [
            _Column(f"{name.title()} set", "set", mask[:, 0], ends) for name, mask in masks.items()
        ]
    figure, parts = _layout(len(fields), len(columns), beside=has_decay)
    if dim == 1:
        _curves(parts[0], fields.coordinates[0], columns, masks)
    else:
        planes = [
            own._replace(values=_planes(own.values), scale=_planes(own.scale)) for own in columns
        ]
        _images(parts[0], planes, figures.UNIT_SQUARE)
    if dim == 3:
        parts[0].supxlabel("the slice $z = 1/2$", fontsize=9)
    if has_decay:
        _decay(parts[1].subplots(), data)
    return figure


def _on_mesh(data: Dataset, samples: int) -> Figure:
    view, mesh = data.subset(slice(samples)).on_mesh(), data.metadata.y.own_mesh
    assert mesh
    columns = _channels(view)
    cells, (places, *values) = meshes.flattened(
        mesh, view.positions, *(own.values for own in columns)
    )
    figure, (part,) = _layout(len(view), len(columns), beside=False)

    def draw(axes: Any, sample: int, column: int, **style: Any) -> Any:
        return meshes.draw_on_cells(
            axes, places[sample, :2], cells, values[column][sample], **style
        )

    _panels(part, columns, draw)
    if mesh.dim == 3:
        part.supxlabel("the middle slice across $z$", fontsize=9)
    return figure


def _matrices(data: Dataset, samples: int) -> Figure:
    shape = -1, *data.y_space.shape
    columns = [each._replace(values=each.values.reshape(shape)) for each in _entries(data)]
    figure, parts = _layout(min(samples, len(data)), len(columns), beside=True)
    _images(parts[0], [each._replace(values=each.values[:samples]) for each in columns], {})
    axes = parts[1].subplots()
    for column in columns:
        sizes = np.sqrt((np.linalg.svdvals(column.values) ** 2).mean(0))
        colour, numbers = STYLES[column.role][0], np.arange(len(sizes)) + 1
        axes.loglog(numbers, sizes, ".-", color=colour, label=column.role)
    axes.set(title="Singular values", xlabel="number", ylabel="root mean square")
    axes.legend(loc="lower left")
    return figure


def _scatter(data: Dataset) -> Figure:
    """Numbers against the points that they belong to."""
    x, figure = data.x, Figure((3.6 * PANEL, 1.6 * PANEL), layout="constrained")
    _, *columns = _entries(data)
    grid = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
    for axes, column in zip(grid, columns, strict=True):
        if x.shape[1] == 1:
            axes.scatter(x, column.values[:, 0], 8, figures.BLUE)
        else:
            figure.colorbar(axes.scatter(*x.T[:2], 24, column.values[:, 0]))
        axes.set(title=column.title, xlabel="$x_1$", ylabel="$x_2$" if x.shape[1] > 1 else "$y$")
    return figure


def _curves(part: Any, x: Array, columns: list[_Column], masks: dict[str, Array]) -> None:
    """The sets are marked on the first input, which is drawn again beside the first solution."""
    grid = part.subplots(len(columns[0].values), len(columns), sharex=True, squeeze=False)
    solution = [column.role for column in columns].index("solution")
    for sample, row in enumerate(grid):
        for axes, column in zip(row, columns, strict=True):
            axes.plot(x, column.values[sample], color=STYLES[column.role][0], linewidth=1.2)
            axes.set(title="" if sample else column.title, xlim=(0, 1))
        for name, mask in masks.items():
            first = columns[0].values[sample]
            row[solution].plot(x, first, color=figures.ORANGE, linewidth=0.8, zorder=1)
            inside = np.where(mask[sample, 0], first, np.nan)
            row[solution].plot(x, inside, color=STYLES["set"][0], linewidth=2.5, label=name)
    if masks:
        grid[0, solution].legend()


def _images(part: Any, columns: list[_Column], placing: dict[str, Any]) -> None:
    def draw(axes: Any, sample: int, column: int, **style: Any) -> Any:
        ticks = [0, 1] if placing else []
        image = axes.imshow(columns[column].values[sample], **style, **placing)
        axes.set(xticks=ticks, yticks=ticks)
        return image

    _panels(part, columns, draw, is_centred=not placing)  # a matrix's entries lie about zero


def _panels(
    part: Any, columns: list[_Column], draw: Callable[..., Any], is_centred: bool = False
) -> None:
    rows = len(columns[0].values)
    grid = part.subplots(rows, len(columns), sharex=True, sharey=True, squeeze=False)
    for sample, row in enumerate(grid):
        for number, (axes, column) in enumerate(zip(row, columns, strict=True)):
            low, high = column.scale[sample].min(), column.scale[sample].max()
            colours, reach = STYLES[column.role][1], max(-low, high)
            # White is zero, unless the values keep to one side of it.
            if colours == SIGNED and min(-low, high) < ONE_SIDED * reach:
                colours = "Reds" if high > -low else "Blues_r"
            elif is_centred or colours == SIGNED:
                low, high = -reach, reach
            steep = column.is_logarithmic and high > 30 * low > 0
            norm = (LogNorm if steep else Normalize)(low, high)
            image = draw(axes, sample, number, cmap=colours, norm=norm)
            axes.set_title("" if sample else column.title)
            axes.spines[:].set(visible=True, linewidth=0.5)
            if column.role != "set":
                figures.colour_bar(part, axes, image)


def _planes(fields: Array) -> Array:
    """As images, whose rows run along y. In 3D they are the middle slice."""
    return (fields[..., fields.shape[-1] // 2] if fields.ndim == 4 else fields).mT


def _decay(axes: Any, data: Dataset) -> None:
    x, y = data.metadata.x, data.metadata.y
    curves = {}
    for field, rows in zip(x.fields, x.split(data.x), strict=True):
        if field.space.order is not None:
            curves[f"{field.name}, in $L^2$"] = rows * field.space.weight
    colours = INPUT_COLOURS[: len(curves)] + OUTPUT_COLOURS
    for field, rows in zip(y.fields, y.split(data.y_clean), strict=True):
        curves[f"{'solution' if len(y.fields) == 1 else field.name}, in $Y$"] = rows / field.unit
    for (label, coefficients), colour in zip(curves.items(), itertools.cycle(colours)):
        size = np.sqrt(np.mean(np.square(coefficients, dtype=float), axis=0))
        modes = np.flatnonzero(size) + 1
        axes.loglog(
            modes, size[modes - 1], ".", color=colour, markersize=2.5, label=label, rasterized=True
        )
    if data.noise.sigma and data.noise.in_modes:
        level = np.sqrt(data.noise.variances(max(field.space.modes for field in y.fields)))
        axes.loglog(
            np.arange(len(level)) + 1, level, "--", color="black", linewidth=1, label="noise"
        )
    axes.set(title="Coefficients", xlabel="mode", ylabel="root mean square")
    axes.grid(alpha=0.25, linewidth=0.5)
    axes.legend(loc="lower left", markerscale=3)

"""The dataset that users hold: a map-style sequence of {"x": ..., "y": ...}."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from opbench.base import formulas
from opbench.base.tables import facts_as_html
from opbench.errors import InputError, unknown
from opbench.loader import labelled, obstacle, shuffling
from opbench.loader.derived import one_field, reframed
from opbench.loader.inverse import SENSORS, inverted, sensing, sensor_noise
from opbench.loader.observations import KEYS
from opbench.loader.rows import Coding
from opbench.loader.selection import Batch, Selection, precision_of, read_only
from opbench.loader.statistics import Statistics, mean_and_deviation
from opbench.loader.views import AtPoints, Coefficients, OnGrid, OnMesh, View
from opbench.loader.windows import windowed
from opbench.sampling.noise import Noise
from opbench.sampling.symmetries import Symmetries
from opbench.spaces import Side
from opbench.spaces.grid import Grid, GridSize
from opbench.spaces.simplices import Simplices
from opbench.spaces.transform import Transform
from opbench.store import Metadata
from opbench.values import Array, Count, Natural, Real, checked


class Dataset:
    """Samples of one split, with one noise, in one view. `opbench.load` makes it.

    Indexing and `batches` never hold more than a few hundred megabytes. `x`, `y` and `y_clean` are
    whole, read-only NumPy arrays, which a large dataset reads when they are first used.
    """

    def __init__(self, selection: Selection) -> None:
        self._selection, self._view = selection, selection.view
        self._observations = selection.view.observations
        if selection.is_small and self._view.shows_noise:
            # Read now: damage is reported at once, and forked workers share the arrays.
            for key in selection.keys:
                selection.whole(key)

    def _label_error(self) -> str:
        metadata = self.metadata
        error = "unknown" if metadata.label_error is None else f"{metadata.label_error:.1e}"
        if (metadata.dtype, self.dtype) == ("float64", "float32"):
            error += ", before rounding to float32 adds 2.5e-08"
        return error

    def __repr__(self) -> str:
        return (
            f"<opbench.Dataset {self.metadata.name}, {self._observations.split}: {len(self):,} "
            f"samples, {self._view.describe()}; label error {self._label_error()}; "
            f"noise {self.metadata.describe_noise(self.noise)}>"
        )

    def _repr_html_(self) -> str:
        facts = {"view": self._view.describe()}
        facts |= {key: f"{self.shape(key)}: {', '.join(self.channels[key])}" for key in KEYS}
        facts |= {
            "label error": self._label_error(),
            "noise": self.metadata.describe_noise(self.noise),
        }
        return facts_as_html(
            f"opbench.Dataset {self.metadata.name}, {self._observations.split}", facts
        )

    def __len__(self) -> int:
        return len(self._selection.samples)

    def __getitem__(self, index: int | slice | ArrayLike) -> Batch:
        """A copy of one sample, or of a batch for a slice, an index array or a mask."""
        positions = self._selection.positions(index)
        batch = self._selection.take(positions.reshape(-1))
        return {
            key: array.reshape(positions.shape + array.shape[1:]) for key, array in batch.items()
        }

    def __getitems__(self, indices: Sequence[int]) -> list[Batch]:
        """A DataLoader's way to ask for the samples of a batch together."""
        return _unbatched(self[indices])

    def __iter__(self) -> Iterator[Batch]:
        for batch in self._selection.in_order(self._selection.keys):
            yield from _unbatched(batch)

    @property
    def x(self) -> Array:
        """The inputs: coefficients, or in a view of values the physical input."""
        return self._selection.whole("x")

    @property
    def y(self) -> Array:
        """The observations: the solutions, with the noise that was asked for."""
        return self._selection.whole("y")

    @property
    def y_clean(self) -> Array:
        return self._selection.whole("y_clean")

    @cached_property
    def x_unit(self) -> Array:
        """The input coefficients over `x_scale`, in any view. For a cube they fill [-1, 1].

        The scale is this dataset's own. To test a model on other data, use `x_unit_of`.
        """
        return read_only(self.x_unit_of(self))

    def x_unit_of(self, train: "Dataset") -> Array:
        """These inputs in the modes and units of `train.x_unit`, whatever their own measure."""
        scale = train.metadata.x_scale
        if scale is None:
            raise InputError(
                "These inputs are not coefficients of a known size, so use x, not x_unit."
            )
        columns = train._view.columns("x")
        return over_scale(self.x_in(train.metadata.x)[:, columns], scale[columns])

    def x_in(self, side: Side) -> Array:
        """The coefficients that these physical inputs have in another dataset's `metadata.x`."""
        own = self.metadata.x
        for ours, theirs in zip(own.fields, side.fields, strict=False):
            for key in ("offset", "link"):
                if getattr(ours, key) != getattr(theirs, key):
                    raise InputError(
                        f"{ours.name}.{key} is {getattr(ours, key)} here and "
                        f"{getattr(theirs, key)} in the training data, so equal coefficients are "
                        "other inputs; use a model of grids."
                    )
        selection = self._selection
        if not isinstance(self._view, Coefficients) or self.shape("x")[1] < own.size:
            selection = Selection(Coefficients(self._observations), selection.samples, self.dtype)
        return side.convert(selection.whole("x"), own).astype(self.dtype, copy=False)

    @property
    def dtype(self) -> str:
        """Of the arrays and batches: the store's, unless another was asked for."""
        return self._selection.dtype

    def astype(self, dtype: Any) -> Self:
        """The same view in "float32" or "float64". Scores still use the stored precision."""
        precision = precision_of(dtype) or self.metadata.dtype
        if precision == self.dtype:
            return self
        return self._like(Selection(self._view, self._selection.samples, precision))

    @property
    def metadata(self) -> Metadata:
        """What the store says of itself: fields, origin, label and truncation error."""
        return self._observations.metadata

    @property
    def noise(self) -> Noise:
        """The kind and sigma of the noise in `y`."""
        return self._observations.noise

    @property
    def symmetries(self) -> Symmetries:
        """Reflections and shifts that turn a sample into another true one, where any are known."""
        return self.metadata.origin.symmetries

    @property
    def channels(self) -> dict[str, list[str]]:
        """The names of the channels of "x" and of "y", in a view of values."""
        return {"x": self.metadata.x.channels, "y": self.metadata.y.channels}

    @property
    def times(self) -> Array:
        """Those of the outputs. Stationary ones have none."""
        return np.array(self.metadata.y.times)

    @property
    def x_space(self) -> Any:
        return self.metadata.x.space

    @property
    def y_space(self) -> Any:
        """The output space, which can `encode`, `decode` and `evaluate` any function in it."""
        return self.metadata.y.space

    def shape(self, key: str) -> tuple[int, ...]:
        """The shape of "x" or "y", without reading it."""
        return (len(self), *self._view.shape(key))

    def parts(self, key: str) -> Iterator[Array]:
        """The array "x", "y" or "y_clean" in consecutive parts, for data of any size."""
        if key not in (known := (*self._selection.keys, "y_clean")):
            raise unknown("array", key, known)
        return (part[key] for part in self._selection.in_order([key]))

    def subset(self, index: slice | ArrayLike) -> Self:
        """The chosen samples as a dataset. Each keeps its noise."""
        positions = self._selection.positions(index).reshape(-1)
        if not len(positions):
            raise InputError("The subset is empty; choose at least one sample.")
        return self._like(self._selection.subset(positions))

    def split(self, fraction: float) -> tuple[Self, Self]:
        """The first `fraction` of the samples, and the rest. Neither is empty."""
        fraction = checked(Annotated[Real, Field(gt=0, lt=1)], "fraction", fraction)
        if len(self) < 2:
            raise InputError("One sample cannot be split; load more.")
        cut = min(max(1, round(fraction * len(self))), len(self) - 1)
        return self.subset(slice(cut)), self.subset(slice(cut, None))

    def batches(
        self,
        size: int,
        *,
        seed: int = 0,
        epoch: int = 0,
        rank: int = 0,
        world_size: int = 1,
        drop_last: bool = False,
    ) -> Iterator[Batch]:
        """One shuffled epoch. Ranks get different samples, and the same number of batches.

        With `drop_last`, the samples that would not fill a batch on every rank are left out.
        """
        size, world_size = checked(Count, "size", size), checked(Count, "world_size", world_size)
        rank = checked(shuffling.rank_among(world_size), "rank", rank)
        seed, epoch = checked(Natural, "seed", seed), checked(Natural, "epoch", epoch)
        windows = shuffling.epoch_windows(self.metadata, self._selection.samples, seed, epoch)
        if checked(bool, "drop_last", drop_last):
            windows = shuffling.cut_to_multiple(windows, size * world_size)
        return self._selection.batches(*shuffling.deal(windows, size, rank, world_size))

    def statistics(self) -> Statistics:
        """Means and deviations of `x` and `y` as they are loaded, noise included."""
        x, y = (mean_and_deviation(self.parts(key)) for key in KEYS)
        return Statistics(*x, *y)

    def as_coefficients(self) -> Self:
        """The same samples, as all their coefficients."""
        view = self._view
        if isinstance(view, Coefficients) and not (view.x_modes or view.y_modes):
            return self
        return self._viewed(Coefficients(self._observations))

    def in_frame(self, kind: str) -> Self:
        """The same samples and noise, with the outputs as coefficients in another frame.

        Args:
            kind: "pyramid" for Fourier outputs, "biorthogonal" for splines, or "orthonormal".
        """
        view, observations = self._view, reframed(self._observations, kind)
        if not isinstance(view, Coefficients):
            return self._viewed(Coefficients(observations))
        if self.shape("y")[1] < self.metadata.y.size:
            raise InputError("Each frame has its own first modes; call in_frame before truncate.")
        return self._viewed(Coefficients(observations, view.x_modes))

    def as_inverse(
        self,
        sensors: int = SENSORS,
        *,
        sigma: float | None = None,
        noise_level: float | None = None,
    ) -> Self:
        """The inverse problem: x is the solution's noisy values at sensors, and y is the input.

        Args:
            sensors: How many lie along each axis, at the centres of equal cells.
            sigma: The standard deviation of each reading's normal noise, in every split.
            noise_level: The same, relative to the signal. The default is 0.01.
        """
        noise = sensor_noise(self.metadata, sigma, noise_level)
        return self._viewed(Coefficients(inverted(self._observations, sensors, noise)))

    @property
    def sensors(self) -> Array:
        """Where an inverse problem's readings are taken, with shape (P, dim)."""
        axes = np.meshgrid(*sensing(self.metadata).sensors.axes, indexing="ij")
        return np.column_stack([axis.ravel() for axis in axes])

    @property
    def sensor_sigma(self) -> float:
        """The standard deviation of their noise."""
        return sensing(self.metadata).sigma

    def windows(self, inputs: int = 10, outputs: int = 1) -> Self:
        """Every run of consecutive frames in these trajectories, as a pair in the same view.

        Args:
            inputs: How many frames x has. It has their noise too, and any input that is constant.
            outputs: How many of the next frames y has.
        """
        if self.metadata.x.times:
            raise InputError("These are windows already; call windows on the trajectories.")
        return self._windows(inputs, outputs)

    def _windows(self, inputs: int, outputs: int) -> Self:
        cut, samples = windowed(self._observations, self._selection.samples, inputs, outputs)
        view = self._view.over(cut)
        if isinstance(view, Coefficients):  # both sides now have the modes of y
            view = Coefficients(cut, view.y_modes, view.y_modes)
        return self._like(Selection(view, samples, self.dtype))

    def field(self, name: str) -> Self:
        """The same samples, noise and view, with this output alone."""
        alone = one_field(self._observations, name)
        return self if alone is self._observations else self._viewed(self._view.over(alone))

    def truncate(self, x_modes: int | None = None, y_modes: int | None = None) -> Self:
        """The first modes of each function of each side, as coefficients."""
        view = self._view
        if not isinstance(view, Coefficients) or self.metadata.y.order is None:
            remedy = "use the data whole" if self.metadata.y.own_mesh else "use on_grid for fields"
            raise InputError(f"Only coefficients in a basis can be truncated; {remedy}.")

        def kept(key: str, asked: int | None) -> int:
            most = view.modes(key)
            asked = checked(Annotated[Count, Field(le=most)] | None, f"{key}_modes", asked)
            return asked or most

        x_modes, y_modes = kept("x", x_modes), kept("y", y_modes)
        return self._viewed(Coefficients(self._observations, x_modes, y_modes))

    def padded(self, y: Array) -> Array:
        """Rows that are shaped like a truncated `y`, with zeros for the modes that it lacks."""
        whole = np.zeros((len(y), self.metadata.y.size), y.dtype)
        whole[:, self._view.columns("y")] = y
        return whole

    def on_grid(
        self,
        size: GridSize | Grid | None = None,
        *,
        coords: str | None = None,
        centred: bool = False,
        endpoint: bool | None = None,
    ) -> Self:
        """Values on a grid, with shape (n, channels, *size) and axes in the order x, y, z.

        A side that has times has an axis for them, after the channels. The values are exact,
        except that data stored on a grid is interpolated between its nodes.

        Args:
            size: Points along each axis, or another view's `grid`. The default is the stored grid
                if there is one, and else a power of two that holds every mode.
            coords: "periodic" adds the sine and cosine of each coordinate as input channels, and
                "linear" the coordinates themselves.
            centred: Use the cell centres, (k + 1/2) / size.
            endpoint: As for NumPy's `linspace`: true gives k / (size - 1), and false k / size. The
                default is the placement of the stored grid if there is one, and else k / size.
        """
        y = self.metadata.y
        grid = y.box.grid(y.natural_shape if size is None else size, centred, endpoint)
        return self._viewed(OnGrid(self._observations, grid, coords))

    def at_points(self, points: ArrayLike) -> Self:
        """Exact values at points of shape (P, dim). The arrays have shape (n, channels, P)."""
        space = self.metadata.y.fields[0].space.as_functions()
        return self._viewed(AtPoints(self._observations, space.check_points(points)))

    def on_mesh(self) -> Self:
        """Values at the nodes of the data's mesh. The arrays have shape (n, channels, nodes)."""
        return self._viewed(OnMesh(self._observations))

    @property
    def _mesh(self) -> Simplices:
        return self._view.as_mesh().mesh

    @property
    def positions(self) -> Array:
        """Each sample's nodes, where its random shapes have moved them: (n, dim, nodes)."""
        x, unmoved = self.metadata.x, self._mesh.points.T.astype(self.dtype)
        moves = (self.x[:, x.layers[field.name]] - unmoved for field in x.fields if field.along)
        return np.asarray(sum(moves, np.broadcast_to(unmoved, (len(self), *unmoved.shape))))

    @property
    def cells(self) -> Array:
        """The nodes of each triangle or tetrahedron, with shape (cells, dim + 1)."""
        return self._mesh.cells.astype(np.int64)

    @property
    def edges(self) -> Array:
        """The two nodes of each edge, in both directions, with shape (2, edges)."""
        edges = self._mesh.edges.T
        return np.hstack([edges, edges[::-1]]).astype(np.int64)

    @property
    def weights(self) -> Array:
        """Each node's share of the mesh's volume, which the norm weighs it by."""
        return self._mesh.weights.astype(self.dtype)

    @property
    def boundaries(self) -> dict[str, Array]:
        """The nodes on each named part of the boundary."""
        named = self._mesh.boundaries.items()
        return {name: np.unique(facets).astype(np.int64) for name, facets in named}

    def _viewed(self, view: View) -> Self:
        return self._like(Selection(view, self._selection.samples, self.dtype))

    def _like(self, selection: Selection) -> Self:
        return type(self)(selection)

    @property
    def is_on_grid(self) -> bool:
        return isinstance(self._view, OnGrid)

    @property
    def is_on_mesh(self) -> bool:
        return isinstance(self._view, OnMesh)

    @property
    def grid(self) -> Grid:
        """The grid's shape and placement."""
        return self._view.as_grid().grid

    @cached_property
    def _coding(self) -> Coding:
        return Coding(self._view)

    @property
    def value_shape(self) -> tuple[int, ...]:
        """That of one function's values on this grid or mesh."""
        return self._coding.points

    @property
    def encoder(self) -> Transform:
        return self._coding.encoder

    @property
    def decoder(self) -> Transform:
        return self._coding.decoder

    def encode(self, values: ArrayLike) -> Array:
        """Outputs on this grid or mesh as a store's rows. A single channel needs no axis."""
        return self._coding.encode(values)

    def decode(self, coefficients: ArrayLike, key: str = "y") -> Array:
        """Rows as a store holds them, as values on this grid or mesh.

        Args:
            coefficients: The rows. For one function in a basis, a prefix is enough.
            key: "y" for outputs, or "x" for inputs, which become the physical values.
        """
        return self._coding.decode(coefficients, key)

    @property
    def coordinates(self) -> Array:
        """Where the values lie: (dim, *size) on a grid, and (dim, P) at points."""
        axes = np.broadcast_arrays(*self._view.as_values("coordinates").coordinates)
        return np.array(axes, self.dtype)

    @property
    def source(self) -> Array:
        """The equation's right-hand side at those places, with the shape of one sample's y."""
        coordinates = self._view.as_values("source").coordinates
        origin = self.metadata.origin.solved_by("The source of imported data is not known.")
        formula = origin.resolved.formulas.get("f", origin.resolved.problem.get("source"))
        if formula is None:
            raise InputError(f"{origin.problem} has no source that is a fixed formula.")
        values = formulas.evaluate(formula, coordinates)
        return values[None].astype(self.dtype)

    @property
    def contact(self) -> Array:
        """A mask, shaped like y, of where the clean solution touches the obstacle."""
        obstacle.require_obstacle(self.metadata)
        self._view.as_values("contact set")
        parts = self._selection.in_order(["x", "y_clean"])
        masks = (obstacle.masks(self.metadata, part["x"], part["y_clean"]) for part in parts)
        return np.concatenate([mask["contact"] for mask in masks])

    def to_xarray(self) -> Any:
        """x, y and y_clean as an `xarray.Dataset` with labelled axes."""
        arrays = {"x": self.x, "y": self.y, "y_clean": self.y_clean}
        return labelled.to_xarray(self._view, self._selection.samples, arrays)


def over_scale(x: Array, scale: Array) -> Array:
    """A mode that the measure never draws has a scale of zero, and is left as it is."""
    return x / np.where(scale > 0, scale, 1).astype(x.dtype)


def _unbatched(batch: Batch) -> list[Batch]:
    return [dict(zip(batch, sample, strict=True)) for sample in zip(*batch.values(), strict=True)]

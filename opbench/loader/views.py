"""The forms that samples can be given in: coefficients, grids, scattered points and meshes.

A view turns stored rows into the arrays "x", "y" and "y_clean".
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, NoReturn, Self

import numpy as np

from opbench.errors import InputError, unknown
from opbench.loader import obstacle
from opbench.loader.observations import Observations, Rows
from opbench.spaces import BoxSpace, Field, FunctionSpace, Side
from opbench.spaces.grid import Grid
from opbench.spaces.links import IDENTITY
from opbench.store import Metadata
from opbench.values import Array

# Extra input channels, from one coordinate.
COORDS: dict[str, Callable[[Array], list[Array]]] = {
    "periodic": lambda x: [np.sin(2 * np.pi * x), np.cos(2 * np.pi * x)],
    "linear": lambda x: [x],
}


class View(ABC):
    observations: Observations

    def side(self, key: str) -> Side:
        metadata = self.observations.metadata
        return metadata.x if key == "x" else metadata.y

    def columns(self, key: str) -> slice | Array:
        """Those of a stored row that it is made from."""
        return slice(None)

    @property
    def shows_noise(self) -> bool:
        """Whether it can give y with the observations' kind of noise."""
        return True

    @property
    def _to_values(self) -> str:
        return "on_mesh" if self.side("y").own_mesh else "on_grid"

    def as_values(self, wanted: str) -> "Values":
        """This view, for a caller that needs something that only places have."""
        raise InputError(
            f"Coefficients have no {wanted}; call {self._to_values} or at_points first."
        )

    def as_grid(self) -> "OnGrid":
        raise InputError(f"This view has no grid; call {self._to_values} first.")

    def as_mesh(self) -> "OnMesh":
        raise InputError("This view has no mesh; call on_mesh first.")

    @abstractmethod
    def over(self, observations: Observations) -> Self:
        """The same view of other observations."""

    @abstractmethod
    def shape(self, key: str) -> tuple[int, ...]:
        """Of one sample."""

    @abstractmethod
    def needs(self, key: str) -> list[str]:
        """The stored rows that it is made from."""

    @abstractmethod
    def render(self, key: str, rows: Rows, out: Array) -> None: ...

    @abstractmethod
    def describe(self) -> str: ...


@dataclass(frozen=True)
class Coefficients(View):
    """The first modes of each function, or with None all of them."""

    observations: Observations
    x_modes: int | None = None
    y_modes: int | None = None

    def over(self, observations: Observations) -> Self:
        return replace(self, observations=observations)

    def modes(self, key: str) -> int:
        """The most that any function of a side keeps."""
        most = max(field.space.modes for field in self.side(key).fields)
        return min(most, (self.x_modes if key == "x" else self.y_modes) or most)

    def columns(self, key: str) -> slice | Array:
        return self.side(key).first(self.modes(key))

    @property
    def shows_noise(self) -> bool:
        return self.observations.noise.in_modes

    def shape(self, key: str) -> tuple[int, ...]:
        modes, fields = self.modes(key), self.side(key).fields
        return (sum(field.functions * min(modes, field.space.modes) for field in fields),)

    def needs(self, key: str) -> list[str]:
        if key != "y" or self.observations.noise_in_modes:
            return [key]
        if self.observations.noise.sigma:
            raise InputError("Pointwise noise has no coefficients; use on_grid or at_points.")
        return ["y_clean"]

    def render(self, key: str, rows: Rows, out: Array) -> None:
        out[:] = rows[self.needs(key)[0]][:, self.columns(key)]

    def describe(self) -> str:
        return f"{self.shape('x')[0]:,} -> {self.shape('y')[0]:,} coefficients"


Decoding = Callable[[Array], Array]


class _Decodings(NamedTuple):
    """How a field's stored rows become its values in a view."""

    of_modes: Decoding
    of_nodes: Decoding | None = None  # where its values are stored too
    shown_modes: Array | None = None  # of the noise, unless the view shows them all


class Values(View):
    """The physical inputs and the solutions at some points, with a channel axis and any times."""

    def __init__(
        self,
        observations: Observations,
        coordinates: Sequence[Array],
        channels: Sequence[Array] = (),
    ) -> None:
        self.observations, self.coordinates, self.channels = observations, coordinates, channels
        self.points = np.broadcast_shapes(*(axis.shape for axis in coordinates))
        metadata = observations.metadata
        self.physical = [field.shown(coordinates) for field in metadata.x.fields]
        self.inputs = [
            self.decoding(field.space.as_functions(), _suits_single_precision(metadata, field))
            for field in metadata.x.fields
        ]
        self.outputs = [self._decodings(field) for field in metadata.y.fields]

    def as_values(self, wanted: str) -> Self:
        return self

    def _decodings(self, field: Field) -> _Decodings:
        shown = self.shown_modes(field.space.as_functions())
        of_nodes = self.decoding(field.nodal) if field.nodal else None
        return _Decodings(
            self.decoding(field.space.span.as_functions()), of_nodes, None if shown.all() else shown
        )

    @abstractmethod
    def decoding(self, space: FunctionSpace, single: bool = False) -> Decoding:
        """The function from a space's coefficients to its values at the points."""

    def shown_modes(self, space: FunctionSpace) -> Array:
        """A mask of the modes whose noise it shows."""
        return np.ones(space.span.modes, bool)

    def shape(self, key: str) -> tuple[int, ...]:
        channels, *times = self.side(key).value_axes
        return (channels + len(self.channels) if key == "x" else channels, *times, *self.points)

    def needs(self, key: str) -> list[str]:
        if key == "x":
            return ["x"]
        is_noisy = key == "y" and self.observations.noise_in_modes
        roles = {"y"} if is_noisy else set()
        for output in self.outputs:
            if output.of_nodes:
                roles |= {"y_field", "y_clean"} if is_noisy else {"y_field"}
            elif not is_noisy or output.shown_modes is not None:
                roles.add("y_clean")
        return list(roles)

    def render(self, key: str, rows: Rows, out: Array) -> None:
        side = self.side(key)
        layers = out.reshape(len(out), math.prod(out.shape[1 : -len(self.points)]), *self.points)
        values = self._inputs(rows) if key == "x" else self._outputs(rows, observed=key == "y")
        for own, functions in zip(side.layers.values(), values, strict=True):
            layers[:, own] = functions.reshape(layers[:, own].shape)
        if key == "x":
            for channel, coordinates in enumerate(self.channels, start=len(side.channels)):
                out[:, channel] = coordinates

    def _inputs(self, rows: Rows) -> Iterator[Array]:
        parts = zip(self.physical, self.inputs, self.side("x").split(rows["x"]), strict=True)
        return (physical(decode(part)) for physical, decode, part in parts)

    def _outputs(self, rows: Rows, observed: bool) -> Iterator[Array]:
        observations, side, noise = self.observations, self.side("y"), self.observations.noise
        for field, decodings in zip(side.fields, self.outputs, strict=True):
            own = _rows_of(field, side, rows)
            values = _solution(field, decodings, own, observed and observations.noise_in_modes)
            if observed and noise.sigma and not noise.in_modes:
                where = observations.seed, observations.split, rows["sample"]
                drawn = noise.draw(field, *where, math.prod(self.points))
                values = values + drawn.reshape(values.shape)
            yield values


def _suits_single_precision(metadata: Metadata, field: Field) -> bool:
    """It costs an input no more than its rounding, unless a link or a comparison magnifies that."""
    is_magnified = field.link != IDENTITY or obstacle.is_compared(metadata, field)
    return metadata.dtype == "float32" and not is_magnified


def _rows_of(field: Field, side: Side, rows: Rows) -> Rows:
    """A row for each function of one output, in each role."""
    sides = {"y": side, "y_clean": side, "y_field": side.nodal if field.nodal else None}
    count = len(rows["sample"]) * field.functions
    return {
        role: rows[role][:, own.columns[field.name]].reshape(count, -1)
        for role, own in sides.items()
        if own and role in rows
    }


def _solution(field: Field, decodings: _Decodings, rows: Rows, noisy: bool) -> Array:
    to_span, (of_modes, of_nodes, shown) = field.space.to_span, decodings
    if of_nodes:
        values = of_nodes(rows["y_field"])
        if not noisy:
            return values
        noise = to_span(rows["y"] - rows["y_clean"])
        return values + of_modes(noise if shown is None else noise * shown)
    y = to_span(rows["y" if noisy else "y_clean"])
    if noisy and shown is not None:
        y = np.where(shown, y, to_span(rows["y_clean"]))
    return of_modes(y)


def grid_decoding(space: BoxSpace, grid: Grid, single: bool = False) -> Decoding:
    if grid == space.own_grid:
        return partial(_reshaped, grid.shape)
    decoder = space.decoder(grid.axes)
    if space.own_grid and all((factor.max(1) == 1).all() for factor in decoder.factors):
        # Every point is a node.
        nodes = np.ix_(*(factor.argmax(1) for factor in decoder.factors))
        return partial(np.take, indices=np.ravel_multi_index(nodes, space.own_grid.shape), axis=1)
    return decoder.merged.in_precision(np.float32 if single else float).decode


def _reshaped(shape: tuple[int, ...], rows: Array) -> Array:
    return rows.reshape(-1, *shape)


class OnGrid(Values):
    def __init__(self, observations: Observations, grid: Grid, coords: str | None) -> None:
        if coords is not None and coords not in COORDS:
            raise unknown("coords", coords, COORDS)
        self.grid, self.coords = grid, coords
        coordinates = np.meshgrid(*grid.axes, indexing="ij", sparse=True)
        channels = [c for axis in coordinates for c in COORDS[coords](axis)] if coords else []
        super().__init__(observations, coordinates, channels)

    def over(self, observations: Observations) -> Self:
        return type(self)(observations, self.grid, self.coords)

    def as_grid(self) -> Self:
        return self

    def shown_modes(self, space: FunctionSpace) -> Array:
        return space.on_box().resolved_by(self.grid.steps)

    def decoding(self, space: FunctionSpace, single: bool = False) -> Decoding:
        return grid_decoding(space.on_box(), self.grid, single)

    def describe(self) -> str:
        is_known = self.side("y").box.is_known_on(self.grid)
        return f"{'on' if is_known else 'interpolated to'} a grid of {self.grid}"


class AtPoints(Values):
    def __init__(self, observations: Observations, places: Array) -> None:
        self.places = places
        super().__init__(observations, list(places.T))

    def over(self, observations: Observations) -> Self:
        return type(self)(observations, self.places)

    def decoding(self, space: FunctionSpace, single: bool = False) -> Decoding:
        return space.evaluator(self.places, np.float32 if single else float)

    def describe(self) -> str:
        return f"at {len(self.places):,} points"


class OnMesh(AtPoints):
    def __init__(self, observations: Observations) -> None:
        mesh = observations.metadata.y.own_mesh
        if mesh is None:
            raise InputError("This data has no mesh; use on_grid or at_points.")
        self.mesh = mesh
        super().__init__(observations, mesh.points)

    def over(self, observations: Observations) -> Self:
        return type(self)(observations)

    def as_grid(self) -> NoReturn:
        raise InputError("A mesh has no grid; use coordinates, which has its nodes.")

    def as_mesh(self) -> Self:
        return self

    def decoding(self, space: FunctionSpace, single: bool = False) -> Decoding:
        return np.asarray if space.own_mesh else super().decoding(space)

    def describe(self) -> str:
        return f"at the {self.mesh.describe()}"

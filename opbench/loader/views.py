"""The forms that samples can be given in: coefficients, grids, and scattered points.

A view turns stored rows into the arrays "x", "y" and "y_clean".
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from opbench.errors import InputError, unknown
from opbench.loader.observations import Observations, Rows
from opbench.spaces import Nodal, Space
from opbench.spaces.grid import Grid
from opbench.values import Array

# Extra input channels, from one coordinate.
COORDS: dict[str, Callable[[Array], list[Array]]] = {
    "periodic": lambda x: [np.sin(2 * np.pi * x), np.cos(2 * np.pi * x)],
    "linear": lambda x: [x],
}


class View(ABC):
    observations: Observations

    @abstractmethod
    def shape(self, key: str) -> tuple[int, ...]:
        """Of one sample."""

    @abstractmethod
    def needs(self, key: str) -> list[str]:
        """The stored arrays that it is made from."""

    @abstractmethod
    def render(self, key: str, rows: Rows, out: Array) -> None: ...

    @abstractmethod
    def describe(self) -> str: ...


@dataclass(frozen=True)
class Coefficients(View):
    observations: Observations
    x_modes: int
    y_modes: int

    @classmethod
    def whole(cls, observations: Observations) -> "Coefficients":
        spaces = observations.metadata.spaces
        return cls(observations, spaces.x.modes, spaces.y.modes)

    def shape(self, key: str) -> tuple[int, ...]:
        return (self.x_modes if key == "x" else self.y_modes,)

    def needs(self, key: str) -> list[str]:
        if key != "y" or self.observations.noise_in_modes:
            return [key]
        if self.observations.noise.sigma:
            raise InputError("Pointwise noise has no coefficients; use on_grid or at_points.")
        return ["y_clean"]

    def render(self, key: str, rows: Rows, out: Array) -> None:
        out[:] = rows[self.needs(key)[0]][:, : out.shape[1]]

    def describe(self) -> str:
        return f"{self.x_modes:,} -> {self.y_modes:,} coefficients"


class Values(View):
    """The physical input and the solution at some points. Both have a channel axis."""

    def __init__(
        self,
        observations: Observations,
        coordinates: Sequence[Array],
        resolved: Array,
        channels: Sequence[Array] = (),
    ) -> None:
        self.observations, self.coordinates, self.channels = observations, coordinates, channels
        self.points = np.broadcast_shapes(*(axis.shape for axis in coordinates))
        self.resolved = resolved  # the noise modes that are shown
        spaces, field = observations.metadata.spaces, observations.metadata.field_space
        self.physical = spaces.physical_input(coordinates)
        # Single precision costs an input no more than its rounding, unless a link magnifies that,
        # or a solution is compared with it.
        metadata = observations.metadata
        single = (metadata.dtype, spaces.link, metadata.contact) == ("float32", "identity", None)
        self.decode_x, self.decode_y = self.decoding(spaces.x, single), self.decoding(spaces.y.span)
        self.decode_field = self.decoding(field) if field else None

    @abstractmethod
    def decoding(self, space: Space, single: bool = False) -> Callable[[Array], Array]:
        """The function from a space's coefficients to its values at the points."""

    def shape(self, key: str) -> tuple[int, ...]:
        return (1 + len(self.channels) if key == "x" else 1, *self.points)

    def needs(self, key: str) -> list[str]:
        if key == "x":
            return ["x"]
        field = ["y_field"] if self.decode_field else []
        if key == "y" and self.observations.noise_in_modes:
            return ["y", "y_clean", *field] if field or not self.resolved.all() else ["y"]
        return field or ["y_clean"]

    def render(self, key: str, rows: Rows, out: Array) -> None:
        if key == "x":
            out[:, 0] = self.physical(self.decode_x(rows["x"]))
            for channel, values in enumerate(self.channels, start=1):
                out[:, channel] = values
            return
        observations = self.observations
        out[:, 0] = self._solution(rows, key == "y" and observations.noise_in_modes)
        if key == "y" and observations.noise.sigma and not observations.noise.in_modes:
            split = observations.split
            seed, count = observations.seed, math.prod(self.points)
            out += observations.noise.draw(seed, split, rows["sample"], count).reshape(out.shape)

    def _solution(self, rows: Rows, noisy: bool) -> Array:
        to_span = self.observations.metadata.spaces.y.to_span
        if self.decode_field:
            field = self.decode_field(rows["y_field"].reshape(len(rows["sample"]), -1))
            if not noisy:
                return field
            return field + self.decode_y(to_span(rows["y"] - rows["y_clean"]) * self.resolved)
        y = to_span(rows["y" if noisy else "y_clean"])
        if noisy and not self.resolved.all():
            y = np.where(self.resolved, y, to_span(rows["y_clean"]))
        return self.decode_y(y)


def grid_decoding(space: Space, grid: Grid, single: bool = False) -> Callable[[Array], Array]:
    decoder = space.decoder(grid.axes)
    if isinstance(space, Nodal) and all((f.max(1) == 1).all() for f in decoder.factors):
        # Every point is a node.
        if grid == space.nodes:
            return partial(_reshaped, grid.shape)
        nodes = np.ix_(*(factor.argmax(1) for factor in decoder.factors))
        return partial(np.take, indices=np.ravel_multi_index(nodes, space.shape), axis=1)
    return (decoder.converted(np.float32) if single else decoder).decode


def _reshaped(shape: tuple[int, ...], rows: Array) -> Array:
    return rows.reshape(-1, *shape)


class OnGrid(Values):
    def __init__(self, observations: Observations, grid: Grid, coords: str | None) -> None:
        if coords is not None and coords not in COORDS:
            raise unknown("coords", coords, COORDS)
        self.grid = grid
        coordinates = np.meshgrid(*grid.axes, indexing="ij", sparse=True)
        channels = [c for axis in coordinates for c in COORDS[coords](axis)] if coords else []
        resolved = observations.metadata.spaces.y.resolved_by(grid.steps)
        super().__init__(observations, coordinates, resolved, channels)

    def decoding(self, space: Space, single: bool = False) -> Callable[[Array], Array]:
        return grid_decoding(space, self.grid, single)

    def describe(self) -> str:
        is_known = self.observations.metadata.spaces.y.is_known_on(self.grid)
        return f"{'on' if is_known else 'interpolated to'} a grid of {self.grid}"


class AtPoints(Values):
    def __init__(self, observations: Observations, places: Array) -> None:
        self.places = places
        super().__init__(observations, list(places.T), np.ones(1, bool))

    def decoding(self, space: Space, single: bool = False) -> Callable[[Array], Array]:
        return space.evaluator(self.places)

    def describe(self) -> str:
        return f"at {len(self.places):,} points"

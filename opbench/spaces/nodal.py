"""Functions given by their values on a uniform grid, and multilinear in between.

The norm is that of L2, by the grid's own quadrature rule.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field

from opbench.base.limits import MAX_GRID_POINTS
from opbench.errors import InputError
from opbench.spaces.base import BoxSpace, Separable, Shaped
from opbench.spaces.elements import Line, scatter
from opbench.spaces.grid import FLAGS, Grid, Placement, place
from opbench.spaces.transform import Transform
from opbench.values import Array, Count

if TYPE_CHECKING:
    from opbench.spaces.gridwaves import Waves


class Nodal(Shaped, Separable):
    kind: Literal["nodal"] = "nodal"
    modes: Annotated[Count, Field(le=MAX_GRID_POINTS)]
    placement: Placement = "left"
    periodic: bool = True
    zero_boundary: bool = False  # the functions, and so the noise, vanish at the outer vertices

    measured_by = "nodes"

    @classmethod
    def of(cls, space: BoxSpace, grid: Grid) -> "Nodal":
        """For the values that a space's functions have on a grid."""
        walls = space.vanishes_on_walls and grid.placement == "vertex"
        return cls.on(
            grid.shape, placement=grid.placement, periodic=space.is_periodic, zero_boundary=walls
        )

    def describe(self) -> str:
        kind = "periodic" if self.periodic else "not periodic"
        return f"{' x '.join(map(str, self.shape))} nodes ({self.placement}, {kind})"

    @property
    def own_grid(self) -> Grid:
        return self.nodes

    @property
    def order(self) -> None:
        return None

    @property
    def natural_shape(self) -> tuple[int, ...]:
        return self.shape

    @property
    def vanishes_on_walls(self) -> bool:
        return self.zero_boundary

    @cached_property
    def slots(self) -> Array:
        return np.arange(self.modes)

    @cached_property
    def _root_weights(self) -> Array:
        """Square roots of the quadrature weights."""
        lines = [np.ones(side) for side in self.shape]
        if self.placement == "vertex":
            for line in lines:
                line[[0, -1]] = 0.5
        return np.sqrt(reduce(np.multiply.outer, [line / line.sum() for line in lines])).ravel()

    def to_orthonormal(self, coefficients: Array) -> Array:
        return coefficients * self._root_weights

    def from_orthonormal(self, coordinates: Array) -> Array:
        return coordinates / self._root_weights * self.is_free

    @cached_property
    def is_free(self) -> Array:
        """A mask of the nodes that are not on a wall."""
        return np.pad(np.ones(self._free_shape, bool), int(self.zero_boundary)).ravel()

    @property
    def _free_shape(self) -> tuple[int, ...]:
        return tuple(side - 2 * self.zero_boundary for side in self.shape)

    @cached_property
    def _waves(self) -> "Waves":
        from opbench.spaces.gridwaves import waves  # it imports scipy

        return waves(self._free_shape, self.placement, self.periodic, self.zero_boundary)

    def to_waves(self, coordinates: Array) -> Array:
        """Rows of orthonormal coordinates, in the grid's waves from the longest to the shortest."""
        inside = coordinates[:, self.is_free].reshape(-1, *self._free_shape)
        order = self._waves.order
        return self._waves.analyse(inside).reshape(len(inside), len(order))[:, order]

    def from_waves(self, amplitudes: Array) -> Array:
        """The inverse. Amplitudes beyond the last wave are left out."""
        order, count = self._waves.order, len(amplitudes)
        box, coordinates = np.empty((count, len(order))), np.zeros((count, self.modes))
        box[:, order] = amplitudes[:, : len(order)]
        inside = self._waves.synthesise(box.reshape(count, *self._free_shape))
        coordinates[:, self.is_free] = inside.reshape(box.shape)
        return coordinates

    @property
    def usual_placement(self) -> Placement:
        return self.placement

    @property
    def nodes(self) -> Grid:
        return Grid(self.shape, self.placement)

    def is_known_on(self, grid: Grid) -> bool:
        for size, points in zip(self.shape, grid.axes, strict=True):
            position = _position(size, self.placement, points)
            is_inside = self.periodic or (position.min() >= 0 and position.max() < size)
            if (position % 1).any() or not is_inside:
                return False
        return True

    def require_known_on(self, grid: Grid) -> None:
        if not self.is_known_on(grid):
            flag = f", with {FLAGS[self.placement]}" if grid.placement != self.placement else ""
            raise InputError(
                f"The solutions are stored on {self.nodes}, and would be interpolated on {grid}; "
                f"use their own grid, or every k-th point of it{flag}."
            )

    def _stencil(self, size: int, placement: Placement, points: Array) -> tuple[Array, Array]:
        """The two nodes around each point on an axis of `size` nodes, and their weights."""
        vertex, position = placement == "vertex", _position(size, placement, points)
        if self.periodic:
            left, fraction = np.divmod(position % max(1, size - vertex), 1)
        else:
            left, fraction = np.divmod(position.clip(0, size - 1), 1)
        nodes = (left.astype(int)[:, None] + np.arange(2)) % size
        return nodes, np.column_stack([1 - fraction, fraction])

    def factors(self, axis: int, points: Array) -> Array:
        return scatter(*self._stencil(self.shape[axis], self.placement, points), self.shape[axis])

    def grid_moments(self, axis: int, size: int, placement: Placement) -> Array:
        nodes = place(self.placement, self.shape[axis])
        return scatter(*self._stencil(size, placement, nodes), size).T

    @property
    def is_periodic(self) -> bool:
        return self.periodic

    def element_encoder(self, line: Line) -> Transform:
        return self._encoder([line.basis(points).T for points in self.nodes.axes])

    def interpolator(self, grid: Grid, axes: Sequence[Array]) -> Transform:
        return self.of(self, grid).decoder(axes)

    def evaluator(self, points: Array, dtype: DTypeLike = float) -> Callable[[Array], Array]:
        nodes, weights = np.zeros((len(points), 1), int), np.ones((len(points), 1))
        for size, coordinates in zip(self.shape, points.T, strict=True):
            pair, shares = self._stencil(size, self.placement, coordinates)
            nodes = (nodes[:, :, None] * size + pair[:, None]).reshape(len(points), -1)
            weights = (weights[:, :, None] * shares[:, None]).reshape(len(points), -1)
        return partial(interpolate, nodes, weights)


def _position(size: int, placement: Placement, points: Array) -> Array:
    """In steps from the first of `size` nodes."""
    position = points * (size - (placement == "vertex")) - (placement == "centre") / 2
    # Rounding must not blur the value at a node.
    return np.where(np.abs(position - position.round()) < 1e-9, position.round(), position)


def interpolate(nodes: Array, weights: Array, rows: Array) -> Array:
    return np.einsum("npc,pc->np", rows[:, nodes], weights)

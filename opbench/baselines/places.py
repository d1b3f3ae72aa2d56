"""Where a network from fields to fields is given its values: on a grid, or at a mesh's nodes."""

from typing import Any, NamedTuple, cast

import numpy as np
from scipy.ndimage import map_coordinates

from opbench.baselines import fitted
from opbench.baselines.model import Arrays
from opbench.loader import Dataset
from opbench.loader.views import COORDS
from opbench.sampling.symmetries import Symmetries
from opbench.spaces.grid import Grid, Placement
from opbench.spaces.simplices import Simplices
from opbench.values import Array


class GridPlaces(NamedTuple):
    grid: Grid
    periodic: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return self.grid.shape

    @property
    def root_weights(self) -> Array:
        return np.ones(1)

    @property
    def channels(self) -> list[Array]:
        """That tell each place from the others."""
        of_axis = COORDS["periodic" if self.periodic else "linear"]
        return [
            own for axis in np.meshgrid(*self.grid.axes, indexing="ij") for own in of_axis(axis)
        ]

    def moves(self, symmetries: Symmetries) -> list[tuple[Array, int]]:
        return symmetries.on_grid(self.grid, self.periodic)

    def carried(self, fields: Array, source: Any) -> Array:
        """From another grid to this one, by quintic splines."""
        own = source.grid
        if own == self.grid:
            return fields
        axes = zip(self.grid.axes, own.axes, own.steps, strict=True)
        places = np.meshgrid(*((new - old[0]) * steps for new, old, steps in axes), indexing="ij")
        mode = "grid-wrap" if self.periodic and own.placement != "vertex" else "nearest"
        return np.array([map_coordinates(field, places, order=5, mode=mode) for field in fields])


class MeshPlaces(NamedTuple):
    mesh: Simplices
    periodic: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.mesh.points),)

    @property
    def root_weights(self) -> Array:
        return np.asarray(np.sqrt(self.mesh.weights / self.mesh.weights.mean()))

    @property
    def channels(self) -> list[Array]:
        points = self.mesh.points
        return list(((points - points.mean(0)) / points.std(0)).T)

    def moves(self, symmetries: Symmetries) -> list[tuple[Array, int]]:
        return [(np.arange(len(self.mesh.points)), 1)]

    def carried(self, fields: Array, source: Any) -> Array:
        """A model is asked only on its own mesh."""
        return fields


Places = GridPlaces | MeshPlaces


def places_of(view: Dataset) -> Places:
    y = view.metadata.y
    return MeshPlaces(y.own_mesh) if y.own_mesh else GridPlaces(view.grid, y.box.is_periodic)


def trained_places(arrays: Arrays) -> Places:
    y = fitted.side_of(arrays, "y")
    if y.own_mesh:
        return MeshPlaces(y.own_mesh)
    grid = Grid(arrays["mean"].shape[1:], cast(Placement, str(arrays["placement"])))
    return GridPlaces(grid, y.box.is_periodic)

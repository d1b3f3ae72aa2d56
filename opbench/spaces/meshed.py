"""The spaces of data on a mesh: its nodes for outputs, and series around it for inputs."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Annotated, ClassVar, Literal, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from pydantic import Field

from opbench.base.limits import MAX_MESH_NODES
from opbench.errors import InputError
from opbench.spaces.base import Basis, FunctionSpace
from opbench.spaces.fourier import Fourier
from opbench.spaces.nodal import interpolate
from opbench.spaces.simplices import Simplices
from opbench.spaces.sine import Cosine
from opbench.values import Array, Count

# A curved wall bulges beyond the straight side of a cell, by up to about this share of its height.
BULGE = 0.1


class _OnMesh(FunctionSpace):
    sobolev: ClassVar[float] = 0.0
    measured_by = "entries"

    @property
    def is_periodic(self) -> bool:
        return False

    def on_box(self) -> NoReturn:
        raise InputError(
            "This data lies on a mesh, and has no grid; use on_mesh() for values at its nodes, and "
            "no option, format or baseline that needs a grid."
        )

    @cached_property
    def weight(self) -> Array:
        return np.ones(self.modes)


class MeshNodes(_OnMesh):
    """Functions that are linear in each cell. The norm is that of L2, with lumped weights."""

    kind: Literal["mesh"] = "mesh"
    modes: Annotated[Count, Field(le=MAX_MESH_NODES)]
    simplices: Simplices

    @classmethod
    def of(cls, mesh: Simplices) -> Self:
        return cls(dim=mesh.dim, modes=len(mesh.points), simplices=mesh)

    def describe(self) -> str:
        return self.simplices.describe()

    @property
    def own_mesh(self) -> Simplices:
        return self.simplices

    @property
    def index(self) -> Array:
        return np.arange(self.modes)[:, None]

    @property
    def order(self) -> None:
        return None

    def to_orthonormal(self, coefficients: Array) -> Array:
        return np.asarray(coefficients * np.sqrt(self.simplices.weights))

    def from_orthonormal(self, coordinates: Array) -> Array:
        return np.asarray(coordinates / np.sqrt(self.simplices.weights))

    def check_points(self, points: ArrayLike) -> Array:
        places = super().check_points(points)
        if (is_outside := self.simplices.locate(places, BULGE)[0] < 0).any():
            first = is_outside.argmax()
            raise InputError(
                f"Point {first}, at {places[first].tolist()}, lies outside the mesh; give points "
                "within it."
            )
        return places

    def evaluator(self, points: Array, dtype: DTypeLike = float) -> Callable[[Array], Array]:
        cells, shares = self.simplices.locate(points, BULGE)
        return partial(interpolate, self.simplices.cells[cells], shares)


class Series(_OnMesh):
    """A basis of the unit cube, taken at other coordinates than a point's own."""

    @property
    @abstractmethod
    def basis(self) -> Basis: ...

    @abstractmethod
    def in_cube(self, points: Array) -> Array: ...

    @property
    def index(self) -> Array:
        return self.basis.index

    @property
    def frequency(self) -> Array:
        return self.basis.frequency

    @property
    def eigenvalues(self) -> Array | None:
        return self.basis.eigenvalues

    @property
    def peak(self) -> Array:
        return self.basis.peak

    @property
    def side(self) -> int:
        return self.basis.side

    def evaluator(self, points: Array, dtype: DTypeLike = float) -> Callable[[Array], Array]:
        return self.basis.evaluator(self.in_cube(points), dtype)

    def matrix(self, points: Array) -> Array:
        """The values of every mode, with shape (modes, points)."""
        return self.basis.decoder(list(self.in_cube(points).T)).matrix_at_points()


class BoxCosine(Series):
    """The cosines of a mesh's bounding box."""

    kind: Literal["box-cosine"] = "box-cosine"
    low: tuple[float, ...]
    high: tuple[float, ...]

    def describe(self) -> str:
        return f"{self.modes:,} cosine modes of the bounding box"

    @cached_property
    def basis(self) -> Cosine:
        return Cosine(dim=self.dim, modes=self.modes)

    def in_cube(self, points: Array) -> Array:
        return np.asarray((points - self.low) / np.subtract(self.high, self.low))


class Angular(Series):
    """A Fourier series in the angle about a centre, in the plane of x and y."""

    kind: Literal["angular"] = "angular"
    centre: tuple[float, float]

    def describe(self) -> str:
        return f"{self.modes:,} Fourier modes of the angle"

    @cached_property
    def basis(self) -> Fourier:
        return Fourier(dim=1, modes=self.modes)

    def in_cube(self, points: Array) -> Array:
        x, y = (points[:, :2] - self.centre).T
        return np.asarray(np.arctan2(y, x)[:, None] / (2 * np.pi))

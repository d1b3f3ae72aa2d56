"""What a space can do, at three levels.

Space           vectors: modes, a norm, and an order from coarse to fine
FunctionSpace   functions on a domain, which have values at points
BoxSpace        functions on the unit cube, which have values on grids
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from opbench.base.limits import MAX_MODES, MAX_MODES_PER_AXIS
from opbench.errors import InputError
from opbench.spaces.elements import Line
from opbench.spaces.grid import Grid, GridSize, Placement, asked_placement
from opbench.spaces.simplices import Simplices
from opbench.spaces.transform import PointEvaluator, Transform
from opbench.values import Array, Count, Real, Value, Whole

Dimension = Annotated[Whole, Field(ge=1, le=3)]
Modes = Annotated[Count, Field(le=MAX_MODES)]
SobolevIndex = Annotated[Real, Field(ge=0, le=20)]


class Space(Value):
    """A finite-dimensional space with a norm. Its vectors are rows of `modes` coefficients."""

    dim: Dimension
    modes: Modes

    has_values: ClassVar[bool] = False
    has_grids: ClassVar[bool] = False
    # How the distance between two of its vectors is measured, as a key in `scoring.distances`.
    measured_by: ClassVar[str]

    def __eq__(self, other: object) -> bool:
        # pydantic would compare the cached arrays too.
        return isinstance(other, Space) and self.model_dump() == other.model_dump()

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @property
    @abstractmethod
    def index(self) -> Array:
        """Which basis function each mode is, shape (modes, components)."""

    @property
    @abstractmethod
    def weight(self) -> Array:
        """weight * coefficient is the coefficient of the unweighted basis."""

    @abstractmethod
    def describe(self) -> str: ...

    @property
    def derivatives(self) -> float:
        """How many the norm of its own coefficients counts."""
        return 0

    def as_functions(self) -> "FunctionSpace":
        """This space, for a caller that needs points."""
        return self.on_box()

    def on_box(self) -> "BoxSpace":
        """This space, for a caller that needs grids."""
        raise InputError(
            "These samples are not functions, and have no grid or points; take their entries as "
            "they are stored, with no grid, and no format that needs one."
        )

    @property
    def own_grid(self) -> Grid | None:
        """The grid that its coefficients are the values on, if they are."""
        return None

    @property
    def own_mesh(self) -> Simplices | None:
        """The mesh that its coefficients are the values on, if they are."""
        return None

    @property
    def order(self) -> Array | None:
        """The modes from coarse to fine. Nodes have no such order."""
        return np.arange(self.modes)

    @property
    def is_free(self) -> Array:
        """A mask of the orthonormal coordinates that are not held at zero."""
        return np.ones(self.span.modes, bool)

    def to_waves(self, coordinates: Array) -> Array:
        """Rows of orthonormal coordinates, in an orthonormal basis whose modes have an order."""
        return coordinates

    def from_waves(self, amplitudes: Array) -> Array:
        return amplitudes

    @property
    def span(self) -> "Space":
        """The same functions, in a basis whose elements are orthogonal. Only a frame's differs."""
        return self

    def to_span(self, coefficients: Array) -> Array:
        return coefficients

    def from_span(self, coefficients: Array) -> Array:
        return coefficients

    def to_orthonormal(self, coefficients: Array) -> Array:
        """Coordinates whose Euclidean norm is the norm of the space, `span.modes` to a row."""
        return self.to_span(coefficients)

    def from_orthonormal(self, coordinates: Array) -> Array:
        return self.from_span(coordinates)

    def convert(self, coefficients: Array, source: "Space") -> Array:
        """Rows of coefficients in `source`, as those of the same functions in this space.

        The two may differ in their frame, their Sobolev index and their number of modes. Modes that
        this space lacks are left out, and a prefix of the modes is padded with zeros.
        """
        if coefficients.shape[-1] != source.modes:
            coefficients = source.rows(coefficients)[0]
        if source == self:
            return coefficients
        ours, theirs = self.span, source.span
        converted = source.to_span(coefficients)
        if ours != theirs:
            kinds = [span.model_dump(exclude={"modes", "sobolev"}) for span in (ours, theirs)]
            if kinds[0] != kinds[1]:
                raise InputError(
                    f"Coefficients in the space {kinds[1]!s:.150} do not carry over to "
                    f"{kinds[0]!s:.150}; use values on a grid, or fit the model to data in this "
                    "space."
                )
            converted = ours.rows((converted * theirs.weight)[:, : ours.modes])[0] / ours.weight
        return self.from_span(converted)

    def rows(self, coefficients: ArrayLike) -> tuple[Array, tuple[int, ...]]:
        """Coefficients as a matrix. A prefix of the modes is padded with zeros."""
        given = np.atleast_1d(np.asarray(coefficients, float))
        missing = self.modes - given.shape[-1]
        if missing < 0 or missing == self.modes:
            raise InputError(
                f"The coefficients have shape {given.shape}; give (..., {self.modes}), or fewer."
            )
        return np.pad(given.reshape(-1, given.shape[-1]), [(0, 0), (0, missing)]), given.shape[:-1]


class FunctionSpace(Space):
    """Functions on a domain."""

    has_values = True

    def as_functions(self) -> Self:
        return self

    @property
    def is_periodic(self) -> bool:
        return True

    @abstractmethod
    def evaluator(self, points: Array) -> Callable[[Array], Array]:
        """The function from rows of coefficients to their values at the points."""

    def evaluate(self, coefficients: ArrayLike, points: ArrayLike) -> Array:
        """Exact values at points of shape (P, dim): (..., modes) becomes (..., P)."""
        rows, leading = self.rows(coefficients)
        values = self.evaluator(self.check_points(points))(rows)
        return values.reshape(*leading, values.shape[1])

    def check_points(self, points: ArrayLike) -> Array:
        try:
            places = np.array(points, float)
        except (TypeError, ValueError):
            raise InputError(
                f"The points are not an array of numbers; give (P, {self.dim})."
            ) from None
        if self.dim == 1 and places.ndim == 1:
            places = places[:, None]
        if places.ndim != 2 or places.shape[1] != self.dim or not len(places):
            raise InputError(f"The points have shape {places.shape}; give (P, {self.dim}).")
        if not np.isfinite(places).all():
            raise InputError("Some points are NaN or infinite; remove them.")
        return places


class BoxSpace(FunctionSpace):
    """Functions on the unit cube, or on the torus."""

    has_grids = True

    def on_box(self) -> Self:
        return self

    def check_points(self, points: ArrayLike) -> Array:
        places = super().check_points(points)
        if not self.is_periodic and (np.abs(places - 0.5) > 0.5).any():
            raise InputError("This data is not periodic; give points between 0 and 1.")
        return places

    def describe(self) -> str:
        space = self.model_dump()
        norm = f"H^{space['sobolev']:g}" if space["sobolev"] else "L2"
        return f"{self.modes:,} {space['kind']} modes in {norm}"

    @property
    def vanishes_on_walls(self) -> bool:
        return False

    @property
    def natural_shape(self) -> tuple[int, ...]:
        """That of a grid that holds every mode."""
        return self.span.on_box().natural_shape

    @abstractmethod
    def decoder(self, axes: Sequence[Array]) -> Transform:
        """The map from coefficients to values on the product of these axes' points."""

    @abstractmethod
    def encoder(self, grid: Grid) -> Transform:
        """The projection of the interpolant of values on a grid."""

    @abstractmethod
    def element_encoder(self, line: Line) -> Transform:
        """The projection of finite element functions, given by their nodal values."""

    def interpolator(self, grid: Grid, axes: Sequence[Array]) -> Transform:
        """From values on a grid to those of a function through them, on the product of the axes.

        Where the grid holds the modes, this gives each function of the space back exactly.
        """
        return self.span.on_box().interpolator(grid, axes)

    def fitter(self, grid: Grid) -> Transform:
        """The encoder of that function."""
        return self.encoder(grid)

    def resolved_by(self, shape: Sequence[int]) -> Array:
        """A mask of the span's modes that a grid holds without aliasing."""
        return np.ones(self.modes, bool)

    @property
    def usual_placement(self) -> Placement:
        return "left"

    def grid(
        self, size: GridSize | Grid, centred: bool = False, endpoint: bool | None = None
    ) -> Grid:
        placement = asked_placement(centred, endpoint)
        if isinstance(size, Grid):
            return Grid.checked(size.shape, self.dim, placement or size.placement)
        return Grid.checked(size, self.dim, placement or self.usual_placement)

    def is_known_on(self, grid: Grid) -> bool:
        """Whether the values on a grid are given by the coefficients, and not interpolated."""
        return True

    def require_known_on(self, grid: Grid) -> None:
        """For values that are to stand as the truth."""

    def decode(self, coefficients: ArrayLike, size: GridSize | Grid) -> Array:
        """Exact values on a grid: (..., modes) becomes (..., *size)."""
        return self._decoded(self.decoder(self.grid(size).axes), coefficients)

    def _decoded(self, decoder: Transform, coefficients: ArrayLike) -> Array:
        rows, leading = self.rows(coefficients)
        values = decoder.decode(rows)
        return values.reshape(*leading, *values.shape[1:])

    def encode(self, values: ArrayLike) -> Array:
        """The projection of the grid values' interpolant: (..., *size) becomes (..., modes)."""
        grids = np.asarray(values, float)
        leading, shape = grids.shape[: -self.dim], grids.shape[-self.dim :]
        coefficients = self.encoder(self.grid(shape)).encode(grids.reshape(-1, *shape))
        return coefficients.reshape(*leading, self.modes)

    def evaluator(self, points: Array) -> Callable[[Array], Array]:
        return PointEvaluator(self.decoder(list(points.T)), self.modes)


class Shaped(Space):
    """One mode for each entry of an array, in C order."""

    shape: tuple[Count, ...]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.dim, self.modes) != (len(self.shape), math.prod(self.shape)):
            raise ValueError("dim and modes do not match the shape")
        return self

    @classmethod
    def on(cls, shape: Sequence[int], **options: Any) -> Self:
        return cls(dim=len(shape), modes=math.prod(shape), shape=tuple(shape), **options)

    @cached_property
    def index(self) -> Array:
        return np.indices(self.shape).reshape(self.dim, -1).T

    @cached_property
    def weight(self) -> Array:
        return np.ones(self.modes)


class Separable(BoxSpace):
    """A space whose functions are sums of products of one-dimensional factors."""

    @property
    @abstractmethod
    def slots(self) -> Array:
        """Each mode's flat position in the box of products of factors."""

    @abstractmethod
    def factors(self, axis: int, points: Array) -> Array:
        """The values of the one-dimensional factors, shape (points, box side)."""

    @abstractmethod
    def grid_moments(self, axis: int, size: int, placement: Placement) -> Array:
        """The matrix that projects `size` grid values onto the factors, shape (size, box side)."""

    @property
    def stages(self) -> Sequence[Array]:
        return ()

    @property
    def dual_stages(self) -> Sequence[Array]:
        return self.stages

    def decoder(self, axes: Sequence[Array]) -> Transform:
        factors = [self.factors(axis, points) for axis, points in enumerate(axes)]
        return Transform(self.slots, self.weight, self.stages, factors)

    def encoder(self, grid: Grid) -> Transform:
        sides = enumerate(grid.shape)
        return self._encoder([self.grid_moments(*side, grid.placement) for side in sides])

    def _encoder(self, moments: Sequence[Array]) -> Transform:
        return Transform(self.slots, self.weight, self.dual_stages, moments)


class Basis(Separable):
    """The first modes of a basis of the Sobolev space H^sobolev."""

    sobolev: SobolevIndex = 0.0

    measured_by = "hats"
    best_order: ClassVar[float] = math.inf  # beyond any at which its truncation errors can fall

    @property
    def natural_shape(self) -> tuple[int, ...]:
        return (1 << self.side.bit_length(),) * self.dim

    @property
    @abstractmethod
    def frequency(self) -> Array:
        """Each mode's scale, from 1 up. Its H^r norm is frequency^r, and theta = frequency^-dim."""

    @property
    @abstractmethod
    def side(self) -> int:
        """The number of one-dimensional factors."""

    @property
    @abstractmethod
    def peak(self) -> Array:
        """The largest absolute value of each function of the unweighted basis."""

    @abstractmethod
    def moments(self, line: Line) -> Array:
        """The projections of the finite element basis onto the factors, shape (nodes, side)."""

    @classmethod
    @abstractmethod
    def modes_within(cls, dim: int, side: int) -> int:
        """The size of the natural truncation that has at least `side` factors."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.side > MAX_MODES_PER_AXIS:
            raise ValueError(f"at most {MAX_MODES_PER_AXIS} modes per axis are supported")
        return self

    @property
    def eigenvalues(self) -> Array | None:
        """Those of -laplace, if the modes are its eigenfunctions."""
        return None

    @cached_property
    def weight(self) -> Array:
        return self.frequency**-self.sobolev

    def encoder(self, grid: Grid) -> Transform:
        if grid.placement != "vertex" or not self.is_periodic:
            return super().encoder(grid)
        # On the torus, the two ends of an axis are one point, which gets their mean.
        moments = [self.grid_moments(*side, "left") for side in enumerate(grid.steps)]
        return self._encoder([np.vstack([m[:1] / 2, m[1:], m[:1] / 2]) for m in moments])

    @property
    def derivatives(self) -> float:
        return self.sobolev

    def element_encoder(self, line: Line) -> Transform:
        return self._encoder([self.moments(line)] * self.dim)

    def with_side(self, side: int) -> Self:
        """The same basis cut at its natural place for `side` factors, whatever the limits."""
        fields: dict[str, Any] = self.model_dump() | {"modes": self.modes_within(self.dim, side)}
        return self.model_construct(**fields)

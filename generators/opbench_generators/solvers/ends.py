"""The two ends of a solver: how users' rows reach a mesh's nodes, and come back from them.

An input's *series* is what the offset and the link are applied to. For coefficients it is those,
and for values on a grid it is the values with the link and the offset undone.
"""

import math
from contextlib import suppress
from functools import cached_property
from typing import cast

import numpy as np

from opbench.base import formulas
from opbench.base.limits import MAX_MODES_PER_AXIS, MAX_NODES_PER_AXIS
from opbench.errors import InputError
from opbench.spaces import Basis, BoxSpace, Field, Nodal
from opbench.spaces.elements import Line
from opbench.spaces.fields import NO_OFFSET
from opbench.spaces.grid import Grid
from opbench.spaces.links import Exp, Threshold
from opbench.spaces.transform import Transform
from opbench.values import Array
from opbench_generators.solvers.base import Discretisation, refuse_unless
from opbench_generators.solvers.linear_maps import Linear, decoding, encoding, scaling

SEEN = 5  # a mesh sees an input if it misses no value by more than this many tolerances


class InputCoefficients:
    has_modes = True  # whether its rows tell the coefficients that the measure draws
    centre = 0.0  # the series of the input whose coefficients are zero

    def __init__(self, field: Field) -> None:
        self.field = field

    @property
    def size(self) -> int:
        """Of a row."""
        return self.field.space.modes

    def series(self, x: Array, samples: Array) -> Array:
        return x

    def has_its_levels(self, x: Array) -> Array:
        """Which rows are values between the two levels of a threshold."""
        return np.zeros(len(x), bool)

    def least_given(self, x: Array) -> Array | float:
        """Of each input's values, where the rows hold some."""
        return np.inf

    def slope(self, x: Array) -> Array:
        """Of the series, by the rows."""
        return np.ones((len(x), 1))

    def to_nodes(self, line: Line) -> Linear:
        space = self.field.space.on_box()
        return decoding(space.decoder([line.nodes] * space.dim))

    def in_modes(self, series: Array) -> tuple[Array, Array]:
        """Coefficients in the recipe's basis, and which of the rows those describe in full."""
        return series, np.ones(len(series), bool)

    def is_seen(self, series: Array, line: Line) -> Array:
        """Whether a mesh is too fine to miss a part of each input."""
        return np.full(len(series), line.size >= 2 * cast(Basis, self.field.space).side)


class InputValues(InputCoefficients):
    def __init__(self, field: Field, grid: Grid, tolerance: float) -> None:
        self.grid, self.tolerance = grid, tolerance
        self.levels = np.nan, np.nan
        if isinstance(field.link, Threshold):
            # Levels do not show the series. Between the points, they are averaged geometrically.
            self.has_modes, self.levels = False, field.link.levels
            nodes, middle = Nodal.of(field.space.on_box(), grid), float(np.log(self.levels).mean())
            field = field.but(space=nodes, offset=repr(middle), link=Exp())
        # A constant stays in the series, since subtracting it would round tiny values away.
        with suppress(ValueError):
            self.centre, field = float(field.offset), field.but(offset=NO_OFFSET)
        super().__init__(field)
        self.space = field.space.on_box()
        coordinates = np.meshgrid(*grid.axes, indexing="ij", sparse=True)
        self.offset = formulas.evaluate(field.offset, coordinates).ravel()

    @property
    def size(self) -> int:
        return math.prod(self.grid.shape)

    def series(self, x: Array, samples: Array) -> Array:
        with np.errstate(all="ignore"):
            series = self.field.link.inverse(x) - self.offset
        flaw = "has a value that is not positive; give the physical input, and not its logarithm"
        refuse_unless(np.isfinite(series).all(1), samples, flaw)
        return np.asarray(series)

    def has_its_levels(self, x: Array) -> Array:
        return np.asarray(((x >= min(self.levels)) & (x <= max(self.levels))).all(1))

    def least_given(self, x: Array) -> Array | float:
        return np.asarray(x.min(1, initial=np.inf))

    def slope(self, x: Array) -> Array:
        return 1 / self.field.link.slope(x)

    def to_nodes(self, line: Line) -> Linear:
        return decoding(self.space.interpolator(self.grid, [line.nodes] * self.space.dim))

    @cached_property
    def _to_modes_and_back(self) -> tuple[Linear, Linear]:
        return encoding(self.space.fitter(self.grid)), decoding(self.space.decoder(self.grid.axes))

    def in_modes(self, series: Array) -> tuple[Array, Array]:
        fit, decode = self._to_modes_and_back
        coefficients = fit.apply(series - self.centre)
        fitted = decode.apply(coefficients) + self.centre
        return coefficients, self._is_near(fitted, series, self.tolerance)

    def is_seen(self, series: Array, line: Line) -> Array:
        if line.size >= 2 * max(self.grid.shape):
            return np.ones(len(series), bool)
        back = decoding(Transform.of_matrices([line.basis(axis) for axis in self.grid.axes]))
        return self._is_near(
            back.apply(self.to_nodes(line).apply(series)), series, SEEN * self.tolerance
        )

    def _is_near(self, values: Array, series: Array, share: float) -> Array:
        misses = np.abs(values - series).max(1)
        return np.asarray(misses <= share * np.abs(series + self.offset).max(1))


class OutputCoefficients:
    def __init__(self, field: Field) -> None:
        self.field = field

    @property
    def size(self) -> int:
        """Of one function's row."""
        return self.field.space.modes

    @property
    def space(self) -> BoxSpace:
        return self.field.space.on_box()

    def from_nodes(self, line: Line, refinement: float) -> Linear:
        """`refinement` is the mesh's cells over those of the recipe's."""
        return encoding(self.space.element_encoder(line))

    def to_nodes(self, line: Line) -> Linear:
        return decoding(self.space.decoder([line.nodes] * self.space.dim))

    def norms(self, y: Array) -> Array:
        return np.asarray(np.linalg.norm(self.field.space.to_orthonormal(y), axis=1))

    def in_l2(self, mesh: Discretisation) -> Linear:
        """To rows whose Euclidean norm is that of L2."""
        return self.to_nodes(mesh.line).then(scaling(np.sqrt(mesh.weights)))


class OutputValues(OutputCoefficients):
    def __init__(self, field: Field, grid: Grid) -> None:
        super().__init__(field.but(space=field.nodal or field.space.span))
        self.grid = grid

    @property
    def size(self) -> int:
        return math.prod(self.grid.shape)

    def from_nodes(self, line: Line, refinement: float) -> Linear:
        if self.space.own_grid:
            return decoding(Transform.of_matrices([line.basis(axis) for axis in self.grid.axes]))
        # A smooth solution's modes are more accurate than its values at the nodes.
        basis = cast(Basis, self.space)
        wide = basis.with_side(min(MAX_MODES_PER_AXIS, math.ceil(basis.side * refinement)))
        moments = wide.moments(line).T
        matrices = [factor @ moments for factor in wide.decoder(self.grid.axes).factors]
        return decoding(Transform.of_matrices(matrices))

    def to_nodes(self, line: Line) -> Linear:
        return decoding(self.space.interpolator(self.grid, [line.nodes] * self.space.dim))

    def norms(self, y: Array) -> Array:
        return np.asarray(np.linalg.norm(y, axis=1))

    def in_l2(self, mesh: Discretisation) -> Linear:
        return scaling(Nodal.of(self.space, self.grid).to_orthonormal(np.ones(1)))


def _require_meshable(grid: Grid | None) -> None:
    if grid and max(grid.steps) > MAX_NODES_PER_AXIS:
        raise InputError(
            f"The operator's grids have at most {MAX_NODES_PER_AXIS:,} steps along an axis, as its "
            "meshes have; use a coarser one."
        )


def input_end(field: Field, grid: Grid | None, tolerance: float) -> InputCoefficients:
    _require_meshable(grid)
    return InputValues(field, grid, tolerance) if grid else InputCoefficients(field)


def output_end(field: Field, grid: Grid | None) -> OutputCoefficients:
    _require_meshable(grid)
    return OutputValues(field, grid) if grid else OutputCoefficients(field)

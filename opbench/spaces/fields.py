"""Named fields, and the two sides of a dataset that they make up.

A field is a scalar function for each of its components and times. A sample's row holds the fields
one after another, each with the axes (component, time, mode).
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from pydantic import StringConstraints, model_validator

from opbench.base import formulas
from opbench.errors import InputError, unknown
from opbench.spaces.base import BoxSpace, Space
from opbench.spaces.grid import Grid
from opbench.spaces.kinds import AnySpace
from opbench.spaces.links import IDENTITY, Link
from opbench.spaces.nodal import Nodal
from opbench.spaces.simplices import Simplices
from opbench.values import Array, Natural, Positive, Value

# A name is part of a path in the store.
NAME = r"^[A-Za-z][A-Za-z0-9_]{0,63}$"
Name = Annotated[str, StringConstraints(pattern=NAME)]
INPUT, OUTPUT = "input", "u"  # the names of fields that nobody has named
NO_OFFSET = "0.0"  # as a formula is normalised


class LowerBound(Value):
    """An input that an output never lies below. They touch where they are within `gap`."""

    input: Name
    gap: Positive


class Field(Value):
    """Its values are link(offset + the function that its coefficients give)."""

    name: Name
    space: AnySpace
    components: tuple[Name, ...] = ()  # a scalar has none
    times: tuple[float, ...] = ()
    offset: formulas.Formula = NO_OFFSET  # this and the link are for inputs
    link: Link = IDENTITY
    # An input of shape moves each point by its value times this vector, and is shown as the result.
    along: tuple[formulas.Formula, ...] = ()
    nodal: Nodal | None = None  # where its values are stored too, if it is too rough for its modes
    bound: LowerBound | None = None
    unit: Positive = 1  # among several outputs: its typical norm, which the side's norm divides by
    l2_unit: Positive | None = None  # the same in L2, if its space has another norm
    number: Natural = 0  # of its random streams

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    @property
    def channels(self) -> list[str]:
        components = self.components or formulas.COORDINATES[: len(self.along)]
        return [f"{self.name}_{component}" for component in components] or [self.name]

    @property
    def layers(self) -> int:
        """How many values a sample has at a point."""
        return len(self.channels) * (len(self.times) or 1)

    @property
    def axes(self) -> dict[str, int]:
        """Those of a sample before its modes, with their lengths."""
        lengths = {"component": len(self.components), "time": len(self.times)}
        return {name: length for name, length in lengths.items() if length}

    @property
    def functions(self) -> int:
        """How many scalar functions a sample has."""
        return (len(self.components) or 1) * (len(self.times) or 1)

    @property
    def domain(self) -> tuple[int, bool] | None:
        """Its dimension, and whether it is periodic. A vector has none."""
        space = self.space
        return (space.dim, space.as_functions().is_periodic) if space.has_values else None

    @property
    def size(self) -> int:
        return self.functions * self.space.modes

    def physical(self, coordinates: Sequence[Array]) -> Callable[[Array], Array]:
        """The function from what its coefficients give at these coordinates to its values."""
        return partial(self._physical, formulas.evaluate(self.offset, coordinates))

    def _physical(self, offset: Array, decoded: Array) -> Array:
        return self.link(decoded + offset.astype(decoded.dtype, copy=False))

    def shown(self, coordinates: Sequence[Array]) -> Callable[[Array], Array]:
        """The same, but a shape gives the places that it moves the coordinates to."""
        physical = self.physical(coordinates)
        if not self.along:
            return physical
        vector = np.array([formulas.evaluate(each, coordinates) for each in self.along])
        return partial(_moved, physical, np.array(coordinates), vector)

    def on_nodes(self, nodes: Nodal) -> Self:
        """The same field, as its values there."""
        kept = self.model_dump(exclude={"space", "offset", "link", "nodal"})
        return type(self)(space=nodes, **kept)

    def describe(self) -> str:
        parts = [self.space.describe()]
        parts += [f"components {', '.join(self.components)}"] if self.components else []
        if len(self.times) == 1:
            parts.append(f"at t = {self.times[0]:g}")
        elif self.times:
            parts.append(f"{len(self.times)} times, {self.times[0]:g} to {self.times[-1]:g}")
        return "; ".join(parts)


def _moved(
    physical: Callable[[Array], Array], places: Array, vector: Array, decoded: Array
) -> Array:
    return np.asarray(places + physical(decoded)[:, None] * vector)


class Side(Value):
    """The inputs of a dataset, or its outputs."""

    fields: tuple[Field, ...]

    @classmethod
    def of(cls, *fields: Field) -> Self:
        return cls(fields=fields)

    @model_validator(mode="after")
    def _fits_one_array(self) -> Self:
        if not self.fields or len(set(self.channels)) < len(self.channels):
            raise ValueError("a side has at least one field, and no two channels have one name")
        if len({field.times for field in self.fields}) > 1:
            raise ValueError("the fields of a side have the same times")
        if len({field.domain for field in self.fields}) > 1:
            raise ValueError("the fields of a side are all vectors, or all functions on one domain")
        return self

    def __getitem__(self, name: str) -> Field:
        named = {field.name: field for field in self.fields}
        if name not in named:
            raise unknown("field", name, named)
        return named[name]

    def with_spaces(self, change: Callable[[Space], Space]) -> Self:
        return self.of(*(field.but(space=change(field.space)) for field in self.fields))

    def on_nodes(self, nodes: Nodal) -> Self:
        return self.of(*(field.on_nodes(nodes) for field in self.fields))

    # The layout of a row, and of values.

    @property
    def size(self) -> int:
        return sum(field.size for field in self.fields)

    @property
    def functions(self) -> int:
        return sum(field.functions for field in self.fields)

    @property
    def channels(self) -> list[str]:
        return [name for field in self.fields for name in field.channels]

    @property
    def times(self) -> tuple[float, ...]:
        return self.fields[0].times

    @property
    def value_axes(self) -> tuple[int, ...]:
        """The shape of a sample's values at one point: its channels, and any times."""
        channels = len(self.channels)
        return (channels, len(self.times)) if self.times else (channels,)

    @property
    def columns(self) -> dict[str, slice]:
        """Where each field lies in a row."""
        return self._consecutive([field.size for field in self.fields])

    @property
    def layers(self) -> dict[str, slice]:
        """Where each field lies among a sample's values at a point."""
        return self._consecutive([field.layers for field in self.fields])

    def _consecutive(self, lengths: list[int]) -> dict[str, slice]:
        ends = itertools.pairwise(itertools.accumulate(lengths, initial=0))
        return {field.name: slice(*pair) for field, pair in zip(self.fields, ends, strict=True)}

    def first(self, modes: int) -> slice | Array:
        """The columns that hold the first modes of each function."""
        if self.functions == 1:
            return slice(modes)
        return np.flatnonzero(self.tiled(lambda field: np.arange(field.space.modes)) < modes)

    def split(self, rows: Array) -> list[Array]:
        """For each field, a row for each of its functions in each sample."""
        if self.functions == 1:
            return [rows]
        parts = zip(self.fields, self.columns.values(), strict=True)
        return [rows[:, columns].reshape(-1, field.space.modes) for field, columns in parts]

    def join(self, parts: Sequence[Array]) -> Array:
        """The inverse of `split`, for rows of any length and shape."""
        samples = len(parts[0]) // self.fields[0].functions
        rows = [
            part.reshape(samples, field.functions * math.prod(part.shape[1:]))
            for field, part in zip(self.fields, parts, strict=True)
        ]
        return rows[0] if len(rows) == 1 else np.hstack(rows)

    def map(self, change: Callable[[Field, Array], Array], rows: Array) -> Array:
        parts = zip(self.fields, self.split(rows), strict=True)
        return self.join([change(field, part) for field, part in parts])

    def tiled(self, of_one_function: Callable[[Field], Array]) -> Array:
        """A row, from numbers that all the functions of a field share."""
        return np.hstack([np.tile(of_one_function(each), each.functions) for each in self.fields])

    # What a space offers, for whole rows.

    @property
    def space(self) -> Space:
        """The space that all its fields share."""
        first, *others = (field.space for field in self.fields)
        if any(other != first for other in others):
            raise InputError(
                f"The fields {', '.join(self.columns)} have different spaces; take one from a "
                "dataset's metadata.x[name].space or metadata.y[name].space. Its place in a row is "
                "metadata.x.columns[name], or an operator's x_columns[name], and likewise for y."
            )
        return first

    @property
    def has_values(self) -> bool:
        return all(field.space.has_values for field in self.fields)

    @property
    def has_grids(self) -> bool:
        return all(field.space.has_grids for field in self.fields)

    @property
    def own_mesh(self) -> Simplices | None:
        """The mesh that its rows are the values on, if they are."""
        return self.fields[0].space.own_mesh

    @property
    def box(self) -> BoxSpace:
        """A space that stands for the domain and its grids: one on a grid, if any field is."""
        spaces = [field.space.on_box() for field in self.fields]
        return next((space for space in spaces if space.own_grid), spaces[0])

    @property
    def own_grid(self) -> Grid | None:
        """The grid that its rows are the values on, if they are."""
        first, *others = (field.space.own_grid for field in self.fields)
        return first if all(other == first for other in others) else None

    @property
    def natural_shape(self) -> tuple[int, ...]:
        """That of the grid on which values are stored, or else of one that holds every mode."""
        if grid := self.box.own_grid:
            return grid.shape
        shapes = [(field.nodal or field.space).on_box().natural_shape for field in self.fields]
        return tuple(map(max, zip(*shapes, strict=True)))

    @property
    def nodal(self) -> Self | None:
        """The fields whose values are stored beside their modes, as those values."""
        fields = [field.but(space=field.nodal) for field in self.fields if field.nodal]
        return self.model_construct(fields=tuple(fields)) if fields else None

    @property
    def order(self) -> Array | None:
        """The columns from coarse to fine, if every field's modes have an order."""
        orders = {field.name: field.space.order for field in self.fields}
        if any(order is None for order in orders.values()):
            return None
        ranks = self.tiled(lambda field: np.argsort(np.asarray(orders[field.name])))
        return np.argsort(ranks, kind="stable")

    @property
    def span(self) -> Self:
        return self.with_spaces(lambda space: space.span)

    def to_span(self, rows: Array) -> Array:
        return self.map(lambda field, part: field.space.to_span(part), rows)

    def to_orthonormal(self, rows: Array) -> Array:
        """Coordinates whose Euclidean norm is the side's: each field's own, over its unit."""
        return self.map(lambda field, part: field.space.to_orthonormal(part) / field.unit, rows)

    def from_orthonormal(self, coordinates: Array) -> Array:
        parts = zip(self.fields, self.span.split(coordinates), strict=True)
        return self.join([field.space.from_orthonormal(part) * field.unit for field, part in parts])

    def convert(self, rows: Array, source: "Side") -> Array:
        """Rows in another side's spaces, as those of the same functions in this side's."""
        if (source.channels, source.times) != (self.channels, self.times):
            raise InputError(
                f"The channels {', '.join(source.channels)} and their times are not those of "
                f"{', '.join(self.channels)}; fit the model to data with these fields."
            )
        parts = zip(self.fields, source.fields, source.split(rows), strict=True)
        return self.join([ours.space.convert(part, theirs.space) for ours, theirs, part in parts])

    def decode(self, rows: Array, grid: Grid) -> Array:
        """What the coefficients give on a grid, with shape (n, channels, [times], *grid)."""
        values = self.map(lambda field, part: field.space.on_box().decode(part, grid), rows)
        return values.reshape(len(rows), *self.value_axes, *grid.shape)

    def encode(self, values: Array, grid: Grid) -> Array:
        """The projections of such values."""
        layers = values.reshape(len(values), self.functions, *grid.shape)
        parts = [layers[:, own].reshape(-1, *grid.shape) for own in self.layers.values()]
        encoders = [field.space.on_box().encoder(grid) for field in self.fields]
        return self.join([each.encode(part) for each, part in zip(encoders, parts, strict=True)])

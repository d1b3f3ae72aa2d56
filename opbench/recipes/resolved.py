"""A recipe with nothing left to choose, and what was measured while choosing."""

import hashlib
import json
import operator
from typing import Any, Literal, Self

from pydantic import Field as Key
from pydantic import field_validator, model_validator

from opbench.base.formulas import Formula
from opbench.base.limits import MIN_TOLERANCE
from opbench.errors import InputError
from opbench.recipes.schema import Cells, Degree, flatten
from opbench.sampling.measures import Measure
from opbench.sampling.symmetries import Symmetries
from opbench.spaces import Field, Fourier, Nodal, Side
from opbench.spaces.elements import Line
from opbench.spaces.fields import NO_OFFSET
from opbench.spaces.links import IDENTITY, Link
from opbench.spaces.simplices import Simplices
from opbench.values import Array, Count, NonNegative, Positive, Value

Precision = Literal["float32", "float64"]
# Rounding to float32 is a relative error of 2.5e-8, which must be a small part of the tolerance.
FLOAT32_TOLERANCE = 2e-7


def precision_for(tolerance: float) -> Precision:
    if tolerance < MIN_TOLERANCE:
        raise InputError(
            f"A tolerance of {tolerance:g} is out of reach, below the rounding error of a solve in "
            f"float64; ask for {MIN_TOLERANCE:g} or more."
        )
    return "float32" if tolerance >= FLOAT32_TOLERANCE else "float64"


class Mesh(Value):
    degree: Degree
    cells: Cells

    def describe(self, dim: int) -> str:
        return f"Q{self.degree} on {' x '.join([str(self.cells)] * dim)} cells"


class Scheme(Value):
    """The limits that steps and grids in time are chosen for, relative to a state's norm."""

    step: Positive  # of one step's error
    grid: Positive  # of what the waves beyond the grid could grow to
    cut: Positive  # of what moving to a coarser grid leaves out

    def describe(self) -> str:
        return f"limits of {self.step:.1e} on a step and {self.grid:.1e} on a grid"


BOX, FILE = "box", "file"


class Domain(Value):
    """That of a system: the unit cube, a built-in shape, or the mesh of a user's file."""

    shape: str
    divisions: int | None = None
    simplices: Simplices | None = None  # a file's


class Input(Value):
    """A field, and the measure that its coefficients are drawn from."""

    field: Field
    measure: Measure
    grid: Nodal | None = None  # if set, it is stored as its values there
    warm: Fourier | None = None  # if set, it is stored in these modes, after a warm-up in time

    @property
    def stored(self) -> Field:
        if self.warm:
            return Field(name=self.field.name, space=self.warm, number=self.field.number)
        return self.field.on_nodes(self.grid) if self.grid else self.field


class Output(Value):
    """A field that holds link(u), for a solution u."""

    field: Field
    link: Link = IDENTITY

    @field_validator("field")
    @classmethod
    def _is_stored_as_it_is_shown(cls, field: Field) -> Field:
        if field.link != IDENTITY or field.offset != NO_OFFSET:
            raise ValueError("an output has no offset or link, so put them into its coefficients")
        return field


class Resolved(Value):
    """Everything that a clean sample depends on, apart from its split, seed and number."""

    problem: dict[str, Any]
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    mesh: Mesh | None = None  # a map in closed form has none, and nor has an equation in time
    tolerance: Positive
    dtype: Precision
    # Of an equation in time. Its probes needed grids of up to so many points a side.
    scheme: Scheme | None = None
    points: Count | None = None
    trusted_work: NonNegative = 0  # a sample that takes no more is not solved a second time
    # Of a system. An equation in time has the last two as well.
    domain: Domain | None = None
    formulas: dict[str, Formula] = Key(default_factory=dict)  # the inputs that are not random
    # A sample is refined if it is nearer to a resonance than this, or in time, if it differs by
    # more from a cheaper solution.
    sensitivity: Positive | None = None

    @field_validator("problem")
    @classmethod
    def _has_a_kind(cls, problem: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(problem.get("kind"), str):
            raise ValueError("it needs a kind")
        return problem

    @model_validator(mode="after")
    def _has_sides_that_fit(self) -> Self:
        x, y = self.drawn, self.y
        if x.fields[0].domain != y.fields[0].domain:
            raise ValueError("the inputs and the outputs lie on one domain")
        has_axes = y.functions > 1 or x.times or y.times
        if has_axes and any(field.bound for field in y.fields):
            raise ValueError("only a lone, scalar and stationary output can have a bound")
        return self

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    @property
    def drawn(self) -> Side:
        """The inputs, as the solution operator takes them."""
        return Side.of(*(each.field for each in self.inputs))

    @property
    def x(self) -> Side:
        return Side.of(*(each.stored for each in self.inputs))

    @property
    def y(self) -> Side:
        return Side.of(*(each.field for each in self.outputs))

    @property
    def is_scalar(self) -> bool:
        """Whether it takes one function to one function, and is stationary and no system."""
        return self.drawn.functions == self.y.functions == 1 and not (self.domain or self.scheme)

    @property
    def is_discretised(self) -> bool:
        """Whether it solves an equation, and is no map in closed form."""
        return bool(self.mesh or self.scheme)

    def describe_mesh(self, mesh: Mesh) -> str:
        if not self.y.own_mesh:
            return mesh.describe(self.dim)
        split = f", each edge split into {mesh.cells}" if mesh.cells > 1 else ""
        return f"P{mesh.degree} on {len(self.y.own_mesh.cells):,} cells{split}"

    @property
    def input(self) -> Input:
        (only,) = self.inputs
        return only

    @property
    def output(self) -> Output:
        (only,) = self.outputs
        return only

    @property
    def dim(self) -> int:
        return self.inputs[0].field.space.dim

    @property
    def line(self) -> Line:
        assert self.mesh
        return Line(self.mesh.cells, self.mesh.degree, self.y.box.is_periodic)

    def draw(self, seed: int, split: str, samples: Array) -> Array:
        """The rows of the numbered samples' inputs."""
        parts = [each.measure.draw(each.field, seed, split, samples) for each in self.inputs]
        return self.drawn.join(parts)

    def as_keys(self) -> dict[str, Any]:
        """The recipe that writes out every choice, as dotted keys."""
        if self.scheme:
            return flatten({"problem": self.problem}) | {"tolerance": self.tolerance}
        if self.domain:
            assert self.mesh
            # A table of conditions has many spellings, and is compared as it was written.
            plain = {key: own for key, own in self.problem.items() if not isinstance(own, dict)}
            return flatten({"problem": plain, "mesh": self.mesh.model_dump()})
        x, y = (
            space.model_dump() if space.has_values and not space.own_grid else {}
            for space in (self.input.field.space, self.output.field.space)
        )
        tables = {
            "problem": self.problem,
            "input": x | {"offset": self.input.field.offset},
            "output": y,
            "measure": self.input.measure.model_dump(),
            "mesh": self.mesh.model_dump() if self.mesh else {},
        }
        defaults = {"problem.boundary": "periodic"} if self.mesh else {}
        return defaults | flatten(tables) | {"tolerance": self.tolerance}


class Errors(Value):
    """Of one output field, relative to its norm."""

    label: NonNegative
    worst_label: NonNegative | None = None  # among the probes, where a mesh has them
    truncation: NonNegative = 0
    # In time: each frame's label error. The figures above are those of the worst frames.
    frames: tuple[NonNegative, ...] = Key(default=(), exclude_if=operator.not_)


class Resolution(Value):
    resolved: Resolved
    errors: dict[str, Errors]
    signal: Positive  # the typical norm of a solution
    l2_signal: Positive | None = None  # the same in L2, where the output space has another norm
    kappa: Positive | None = None  # of the rate n^(-kappa / (kappa + 1)) that a theorem states
    symmetries: Symmetries = Symmetries()


def rounded(estimate: float, digits: int = 3) -> float:
    return float(f"{estimate:.{digits}g}")


def fingerprint(data: object) -> str:
    """A short hash of JSON data. Floats are rounded, as their last bits vary between platforms."""

    def number(text: str) -> str:
        return f"{float(text):.12g}" if set(text) & set(".eE") else text

    plain = json.loads(json.dumps(data), parse_float=number, parse_int=number)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:16]

"""A recipe with nothing left to choose, and what was measured while choosing."""

import hashlib
import json
from typing import Any, Literal

from opbench.elements import Line
from opbench.errors import InputError
from opbench.limits import MIN_TOLERANCE
from opbench.measures import Measure
from opbench.recipes.schema import Cells, Degree, Exponent, flatten
from opbench.spaces import Nodal, Sampled, Spaces
from opbench.spaces.base import Shaped
from opbench.symmetries import Symmetries
from opbench.values import NonNegative, Positive, Value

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


class Bases(Spaces):
    """The spaces of a generated dataset, whose measure needs a basis."""

    x: Sampled


class Resolved(Value):
    """Everything that a clean sample depends on, apart from its split, seed and number."""

    problem: dict[str, Any]
    spaces: Bases
    measure: Measure
    mesh: Mesh | None = None  # a map in closed form has none
    tolerance: Positive
    dtype: Precision
    contact: Positive | None = None  # with a lower bound: the gap below which u touches it
    shown: Nodal | None = None  # if set, x is stored as the physical input at these nodes
    hoelder: Exponent | None = None  # if set, the output is sign(u) |u|^hoelder

    @property
    def dim(self) -> int:
        return self.spaces.x.dim

    @property
    def line(self) -> Line:
        assert self.mesh
        return Line(self.mesh.cells, self.mesh.degree, self.spaces.y.is_periodic)

    @property
    def stored_spaces(self) -> Spaces:
        return Spaces(x=self.shown, y=self.spaces.y) if self.shown else self.spaces

    @property
    def field_shape(self) -> tuple[int, ...] | None:
        """A bound makes the solution rough, so that its nodal values are stored too."""
        return None if self.contact is None else (self.line.size,) * self.dim

    def as_keys(self) -> dict[str, Any]:
        """The recipe that writes out every choice, as dotted keys."""
        x, y = (
            {} if isinstance(space, Shaped) else space.model_dump()  # no key sets its modes
            for space in (self.spaces.x, self.spaces.y)
        )
        tables = {
            "problem": self.problem,
            "input": x | {"offset": self.spaces.offset},
            "output": y,
            "measure": self.measure.model_dump(),
            "mesh": self.mesh.model_dump() if self.mesh else {},
        }
        defaults = {"problem.boundary": "periodic"} if self.mesh else {}
        return defaults | flatten(tables) | {"tolerance": self.tolerance}

    @property
    def data_hash(self) -> str:
        return fingerprint(self.model_dump(exclude_none=True))


class Resolution(Value):
    resolved: Resolved
    label_error: NonNegative
    worst_label_error: NonNegative | None = None  # among the probes, where a mesh has them
    truncation_error: NonNegative
    signal: Positive  # the typical norm of a solution
    l2_signal: Positive | None = None  # the same in L2, where the output space has another norm
    kappa: Positive | None = None  # of the proven rate n^(-kappa / (kappa + 1)), if there is one
    symmetries: Symmetries = Symmetries()


def rounded(estimate: float, digits: int = 3) -> float:
    return float(f"{estimate:.{digits}g}")


def fingerprint(data: object) -> str:
    """A short hash of JSON data. Floats are rounded, as their last bits vary between platforms."""

    def number(text: str) -> str:
        return f"{float(text):.12g}" if set(text) & set(".eE") else text

    plain = json.loads(json.dumps(data), parse_float=number, parse_int=number)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:16]

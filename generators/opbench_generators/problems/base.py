"""What an equation tells opbench. It states its weak form, and knows nothing of solvers."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from opbench.formulas import Formula
from opbench.measures import Measure
from opbench.recipes import Mesh
from opbench.recipes.resolved import Bases
from opbench.values import Value

Expression = Any  # of UFL, which is untyped


class Fields(NamedTuple):
    """The functions that a form may use."""

    input: Expression  # the physical input
    source: Expression
    law: Expression  # a quasilinear problem's law, evaluated at |grad u|^2


@dataclass(frozen=True)
class Defaults:
    """A problem's choices, in one dimension, for what a recipe leaves out."""

    basis: str
    input_side: int  # modes along one axis
    output_side: int
    smoothness: float
    offset: str
    source: str
    mesh: Mesh
    tolerance: float


class Problem(Value):
    """Find u with a(u, v) = L(v) for all v, on the unit torus. The fields are its recipe keys."""

    source: Formula

    mean_zero: ClassVar[bool] = False  # u is fixed only up to a constant, and f has mean zero
    contact: ClassVar[float | None] = None  # if set, u >= input, and touches it below this gap

    @abstractmethod
    def forms(
        self, u: Expression, v: Expression, fields: Fields, dx: Expression
    ) -> tuple[Expression, Expression]:
        """a and L."""

    @classmethod
    @abstractmethod
    def defaults(cls, dim: int) -> Defaults: ...

    @property
    def law(self) -> Callable[[Any], Any] | None:
        """A quasilinear problem's k(|grad u|^2), in arithmetic that suits NumPy and UFL alike."""
        return None

    @property
    def input_floor(self) -> float | None:
        """If the input must be positive: the least value that the default radius allows it."""
        return None

    def input_sobolev(self, dim: int, smoothness: float, output_sobolev: float) -> float:
        """The index of the input space, where the recipe gives none."""
        return 0.0

    def kappa(self, spaces: Bases, measure: Measure) -> float | None:
        """The exponent of the proven rate n^(-kappa / (kappa + 1)), where a theorem gives one."""
        return None

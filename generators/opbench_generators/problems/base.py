"""What an equation tells opbench. It states its weak form, and knows nothing of solvers."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

from opbench.base.formulas import Formula
from opbench.recipes import Mesh
from opbench.sampling.measures import Measure
from opbench.spaces import Space
from opbench.values import Value

Expression = Any  # of UFL, which is untyped

SMOOTH_SOURCES = {
    1: "4*pi**2 * (cos(2*pi*x) + sin(4*pi*x))",
    2: "4*pi**2 * (2*sin(2*pi*x)*cos(2*pi*y) + cos(2*pi*x) + sin(4*pi*y))",
    3: "4*pi**2 * (2*sin(2*pi*x)*cos(2*pi*y) + cos(2*pi*x) + sin(4*pi*y) + sin(2*pi*z))",
}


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


class Bases(NamedTuple):
    """A recipe's spaces. The physical input is link(offset + the function in x)."""

    x: Space
    y: Space
    offset: str
    link: str


class Definition(Value):
    """What a recipe's [problem] table names. The fields are that table's keys."""

    method: ClassVar[str]  # how it is resolved and solved: a key of OPERATORS and RESOLVERS

    @classmethod
    def default_keys(cls, dim: int) -> dict[str, Any]:
        """Those whose defaults depend on the dimension."""
        return {}


class Problem(Definition):
    """Find u with a(u, v) = L(v) for all v, on the unit cube. The fields are its recipe keys."""

    source: Formula
    boundary: Literal["periodic", "dirichlet"] | None = None  # periodic, unless u = 0 on the walls
    first_guess: Formula | None = None  # where Newton's method starts, if not at zero

    contact: ClassVar[float | None] = None  # if set, u >= input, and touches it below this gap
    method = "finite_element"

    @abstractmethod
    def forms(
        self, u: Expression, v: Expression, fields: Fields, dx: Expression
    ) -> tuple[Expression, Expression]:
        """a and L."""

    @classmethod
    def defaults(cls, dim: int) -> Defaults:
        """Choices that suit a smooth problem."""
        side = 33 if dim < 3 else 17
        return Defaults(
            basis="fourier",
            input_side=side,
            output_side=side,
            smoothness=4,
            offset="1",
            source=SMOOTH_SOURCES[dim],
            mesh=Mesh(degree=6, cells=7 if dim < 3 else 5),
            tolerance=1e-6,
        )

    @classmethod
    def default_keys(cls, dim: int) -> dict[str, Any]:
        return {"source": cls.defaults(dim).source}

    @property
    def is_bounded(self) -> bool:
        """Whether the input is a lower bound on u."""
        return self.contact is not None

    @property
    def periodic(self) -> bool:
        return self.boundary != "dirichlet"

    @property
    def mean_zero(self) -> bool:
        """Whether u is fixed only up to a constant, so that it and f must have mean zero."""
        return False

    @property
    def law(self) -> Callable[[Any], Any] | None:
        """A quasilinear problem's k(|grad u|^2), in arithmetic that suits NumPy and UFL alike."""
        return None

    @property
    def input_floor(self) -> float | None:
        """If the input must be positive: the least value that the default radius allows it."""
        return None

    def is_isotropic(self) -> bool:
        """Whether the form has no direction or position of its own, apart from its fields."""
        return False

    def is_odd(self) -> bool:
        """Whether negating the source negates the solution."""
        return False

    def input_sobolev(self, dim: int, measure: Measure, output_sobolev: float) -> float:
        """The index of the input space, where the recipe gives none."""
        return 0.0

    def kappa(self, spaces: Bases, measure: Measure) -> float | None:
        """The exponent of the proven rate n^(-kappa / (kappa + 1)), where a theorem gives one."""
        return None

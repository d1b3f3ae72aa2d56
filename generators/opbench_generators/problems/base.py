"""What an equation tells opbench. It states its weak form, and knows nothing of solvers."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import ValidationError, WrapValidator

from opbench.base.formulas import Formula, FormulaOfInputs
from opbench.recipes import Mesh, Recipe
from opbench.sampling.measures import Measure
from opbench.spaces import Space
from opbench.values import Value
from opbench_generators.problems.in_words import InWords

Expression = Any  # of UFL, which is untyped

SMOOTH_SOURCES = {
    1: "4*pi**2 * (cos(2*pi*x) + sin(4*pi*x))",
    2: "4*pi**2 * (2*sin(2*pi*x)*cos(2*pi*y) + cos(2*pi*x) + sin(4*pi*y))",
    3: "4*pi**2 * (2*sin(2*pi*x)*cos(2*pi*y) + cos(2*pi*x) + sin(4*pi*y) + sin(2*pi*z))",
}


def _with_one_reason(given: object, validate: Callable[[object], Any]) -> Any:
    """Each way to spell a setting has its own objection. The one that read furthest is meant."""
    try:
        return validate(given)
    except ValidationError as error:
        furthest = max(error.errors(), key=lambda each: len(each["loc"]))
        raise ValueError(furthest["msg"].removeprefix("Value error, ")) from None


# What an unknown is set to: one formula, one for each channel, or either by the name of an unknown.
Channels = FormulaOfInputs | tuple[FormulaOfInputs, ...]
Setting = Annotated[Channels | dict[str, Channels], WrapValidator(_with_one_reason)]
SYSTEM = "system"


@dataclass(frozen=True, kw_only=True)
class Unknown:
    """One of the functions that a problem solves for."""

    vector: bool = False  # it has a component for each axis
    complex: bool = False
    lower_degree: bool = False  # by one, as the pressure of Taylor-Hood elements has
    mean_zero: bool = False  # the equation fixes it only up to a constant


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
    in_words: ClassVar[InWords | None] = None  # for the methods of a paper, if it is built in
    users_methods: ClassVar[tuple[str, ...]] = ()  # that a user's file may define
    misplaced: ClassVar[Mapping[str, str]] = {}  # keys that it lacks, and what to do instead

    def method_in(self, recipe: Recipe) -> str:
        return self.method

    def traits(self) -> list[Any]:
        """What resolving reads of a user's class, apart from its equation, as JSON data."""
        return []

    @classmethod
    def default_keys(cls, dim: int) -> dict[str, Any]:
        """Those whose defaults depend on the dimension."""
        return {}


class Problem(Definition):
    """Find u with a(u, v) = L(v) for all v. The fields are its recipe keys."""

    source: Formula
    # The torus, walls on which u = 0, or walls on which the form's own condition holds.
    boundary: Literal["periodic", "dirichlet", "natural"] | None = None
    dirichlet: dict[str, Setting] | None = None  # by the name of a part of the boundary
    first_guess: Setting | None = None  # where Newton's method starts, if not at zero

    unknowns: ClassVar[Mapping[str, Unknown]] = {"u": Unknown()}
    contact: ClassVar[float | None] = None  # if set, u >= input, and touches it below this gap
    method = "finite_element"
    users_methods = ("forms", "outputs")
    misplaced = dict.fromkeys(
        ("neumann", "robin"),
        'write it into the form, as a term times fields.ds("name")',
    )

    @abstractmethod
    def forms(
        self, u: Expression, v: Expression, fields: Any, dx: Expression
    ) -> tuple[Expression, Expression]:
        """a and L. With several unknowns, u and v are tuples."""

    def outputs(self, u: Expression, fields: Any) -> dict[str, Expression]:
        """What a sample stores, by name."""
        return dict(zip(self.unknowns, u if len(self.unknowns) > 1 else [u], strict=True))

    def method_in(self, recipe: Recipe) -> str:
        """The special method is for one input and one scalar, on the torus or between walls."""
        is_plain = (
            not (recipe.domain or recipe.inputs or self.dirichlet)
            and (self.periodic or (self.boundary == "dirichlet" and not self.is_bounded))
            and self.unknowns == Problem.unknowns
            and type(self).outputs is Problem.outputs
            and isinstance(self.first_guess, str | None)
        )
        return self.method if is_plain else SYSTEM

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

    def traits(self) -> list[Any]:
        law = self.law and np.asarray(self.law(np.geomspace(1e-4, 1e4, 33))).tolist()
        return [law, self.mean_zero, self.is_isotropic(), self.is_odd()]

    @property
    def is_bounded(self) -> bool:
        """Whether the input is a lower bound on u."""
        return self.contact is not None

    @property
    def periodic(self) -> bool:
        return self.boundary in (None, "periodic") and not self.dirichlet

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
        """If `fields.input` must be positive: the least that its default radius allows."""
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

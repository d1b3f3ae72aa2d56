"""A recipe as its author wrote it. What it leaves out is chosen when it is resolved."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from opbench.base.formulas import Formula
from opbench.base.limits import MAX_DEGREE, MAX_NODES_PER_AXIS, MAX_SAMPLES
from opbench.errors import unknown
from opbench.sampling.measures import Law
from opbench.sampling.noise import KINDS, NoiseKind, Sigma
from opbench.spaces import BASES, FRAMES
from opbench.spaces.base import Dimension, Modes, SobolevIndex
from opbench.spaces.fields import Name
from opbench.spaces.links import Exponent, InputLink, Levels
from opbench.spaces.wavelet import VanishingMoments
from opbench.values import Count, Natural, Positive, Seed, Value


def _known_space(kind: str) -> str:
    if kind not in (known := [*BASES, *FRAMES, "nodal"]):
        raise unknown("space", kind, known)
    return kind


Degree = Annotated[Count, Field(le=MAX_DEGREE)]
Cells = Annotated[Count, Field(le=MAX_NODES_PER_AXIS)]
Size = Annotated[Natural, Field(le=MAX_SAMPLES)]
Radius = Annotated[Positive, Field(ge=1e-12, le=1e12)]
Tau = Annotated[Positive, Field(le=1e6)]
RANDOM = "random"


class ProblemTable(Value):
    """The equation's name. Its other keys belong to the problem, which validates them."""

    model_config = ConfigDict(extra="allow")
    kind: str


class SpaceTable(Value):
    kind: Annotated[str, AfterValidator(_known_space)] | None = None
    modes: Modes | None = None
    sobolev: SobolevIndex | None = None
    vanishing_moments: VanishingMoments | None = None
    grid: Annotated[Count, Field(ge=3, le=MAX_NODES_PER_AXIS + 1)] | None = None


class InputTable(SpaceTable):
    offset: Formula | None = None
    link: InputLink = "identity"
    levels: Levels | None = None


class OutputTable(SpaceTable):
    hoelder: Exponent | None = None


class MeasureTable(Value):
    law: Law = "uniform"
    smoothness: SobolevIndex | None = None
    radius: Radius | None = None
    tau: Tau | None = None


class NamedInput(Value):
    """An entry of [inputs]: a formula, or how it differs from [input] and [measure]."""

    formula: Formula | None = None
    kind: str | None = None
    modes: Modes | None = None
    offset: Formula | None = None
    link: InputLink | None = None
    levels: Levels | None = None
    along: tuple[Formula, ...] | None = None
    law: Law | None = None
    smoothness: SobolevIndex | None = None
    radius: Radius | None = None
    tau: Tau | None = None
    mean_zero: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return given
        return {} if str(given).strip().lower() == RANDOM else {"formula": given}

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if self.formula and len(self.model_dump(exclude_none=True)) > 1:
            raise ValueError("an input is a formula or is random; give offset for a random one")
        return self


class DomainTable(Value):
    shape: str | None = None
    divisions: Annotated[Count, Field(ge=4, le=256, multiple_of=4)] | None = None
    file: str | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if bool(self.shape) == bool(self.file) or (self.file and self.divisions):
            raise ValueError("give a shape, perhaps with its divisions, or else a file")
        return self


class MeshTable(Value):
    degree: Degree | None = None
    cells: Cells | None = None


class NoiseTable(Value):
    kind: NoiseKind = "white"
    sigma: Sigma | None = None
    level: Sigma | None = None

    @model_validator(mode="after")
    def _can_be_stored(self) -> Self:
        if self.sigma is not None and self.level is not None:
            raise ValueError("give sigma or level, not both")
        if not KINDS[self.kind].in_modes:
            raise ValueError(
                f'{self.kind} noise has no modes to store; pass noise="{self.kind}" to load'
            )
        return self


class Recipe(Value):
    description: str = ""
    dim: Dimension = 2
    tolerance: Annotated[Positive, Field(lt=1)] | None = None
    n: Annotated[Size, Field(gt=0)] = 10_000
    n_val: Size = 1000
    n_test: Size = 1000
    seed: Seed = 0
    test_seed: Seed = 0
    problem: Annotated[
        ProblemTable,
        BeforeValidator(lambda table: {"kind": table} if isinstance(table, str) else table),
    ]
    domain: DomainTable | None = None  # the unit cube, without one
    inputs: dict[Name, NamedInput] | None = None
    input: InputTable = InputTable()
    measure: MeasureTable = MeasureTable()
    output: OutputTable = OutputTable()
    mesh: MeshTable = MeshTable()
    noise: NoiseTable = NoiseTable()

    @property
    def sizes(self) -> dict[str, int]:
        return {"train": self.n, "val": self.n_val, "test": self.n_test}

    def identity(self) -> dict[str, Any]:
        """The keys that decide what sample i is, with their values."""
        keys = flatten(self.model_dump(exclude_none=True))
        return {k: v for k, v in keys.items() if k not in ("description", "n", "n_val", "n_test")}

    def physics(self) -> dict[str, Any]:
        """The keys that resolving reads."""
        draws = ("seed", "test_seed", "noise.")
        return {key: value for key, value in self.identity().items() if not key.startswith(draws)}


TABLES: dict[str, type[Value]] = {
    "domain": DomainTable,
    "input": InputTable,
    "measure": MeasureTable,
    "output": OutputTable,
    "mesh": MeshTable,
    "noise": NoiseTable,
}
KEYS = [key for key in Recipe.model_fields if key not in (*TABLES, "inputs")] + [
    f"{name}.{key}" for name, table in TABLES.items() for key in table.model_fields
]


def flatten(tables: dict[str, Any]) -> dict[str, Any]:
    """Tables as dotted keys."""
    keys = {}
    for name, value in tables.items():
        if isinstance(value, dict):
            keys.update({f"{name}.{key}": item for key, item in value.items()})
        else:
            keys[name] = value
    return keys

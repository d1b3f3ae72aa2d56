"""Where a dataset came from: a recipe, a file of inputs, others' pairs, sensors or windows."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field as Key

from opbench.errors import InputError
from opbench.recipes import Recipe, Resolved
from opbench.recipes.resolved import Errors
from opbench.recipes.schema import ProblemTable, Size
from opbench.recipes.theory import Theory, theory_of
from opbench.sampling.symmetries import Symmetries
from opbench.spaces import Field
from opbench.spaces.grid import Grid
from opbench.values import Array, NonNegative, Positive, Value


class Generated(Value):
    kind: Literal["generated"] = "generated"
    recipe: Recipe
    resolved: Resolved
    errors: dict[str, Errors]  # by output
    kappa: Positive | None = None
    symmetries: Symmetries = Symmetries()
    solver: str | None = None
    problem_files: dict[str, str] = Key(default_factory=dict)  # text, which is never run

    can_be_drawn_again: ClassVar[bool] = True
    is_inverse: ClassVar[bool] = False
    growth: ClassVar[str] = "extend it with opbench generate {flag} {n}"
    given_grid: ClassVar[None] = None
    repair: ClassVar[str] = "run its opbench generate (or cache fill) command again"

    def generated(self, refusal: str) -> Self:
        """Itself, for a caller that needs a recipe."""
        return self

    def solved_by(self, refusal: str) -> Self:
        """The recipe whose equation gave the labels."""
        return self

    @property
    def problem(self) -> str:
        return str(self.resolved.problem["kind"])

    @property
    def description(self) -> str:
        return self.recipe.description

    @property
    def theory(self) -> Theory:
        return theory_of(self.resolved, self.kappa or 0)

    @property
    def has_normal_inputs(self) -> bool:
        return all(each.measure.law == "normal" for each in self.resolved.inputs)

    def scale(self, field: Field) -> Array | None:
        """The half-widths or standard deviations of an input's modes, if it is stored as drawn."""
        drawn = (each for each in self.resolved.inputs if each.field == field and not each.warm)
        return next((each.measure.scale(field.space) for each in drawn), None)

    def blinded(self) -> Self:
        """Without the recipe's seeds and sizes, which would lead to the clean labels."""
        return self.model_copy(update={"recipe": Recipe(problem=ProblemTable(kind=self.problem))})


class ImportedFile(Value):
    """Where some of an import's samples came from."""

    file: str
    arrays: tuple[str, str]
    split: str
    samples: Size
    grid: str
    unused: tuple[str, ...] = ()  # the file's other arrays


class _NotDrawn(Value):
    """No measure is known to have given its inputs."""

    can_be_drawn_again: ClassVar[bool] = False
    is_inverse: ClassVar[bool] = False
    theory: ClassVar[Theory] = Theory()
    has_normal_inputs: ClassVar[bool] = False
    growth: ClassVar[str] = "import more files"

    def generated(self, refusal: str) -> Generated:
        raise InputError(refusal)

    def scale(self, field: Field) -> None:
        return None


class Imported(_NotDrawn):
    """Nothing is known of its equation or its errors."""

    kind: Literal["imported"] = "imported"
    files: tuple[ImportedFile, ...] = ()

    symmetries: ClassVar[Symmetries] = Symmetries()
    repair: ClassVar[str] = "import it again"
    problem: ClassVar[str] = ""
    description: ClassVar[str] = "imported"
    errors: ClassVar[dict[str, Errors]] = {}
    given_grid: ClassVar[None] = None

    def solved_by(self, refusal: str) -> Generated:
        raise InputError(refusal)

    def blinded(self) -> Self:
        return type(self)()


class _FromEquation(_NotDrawn):
    by: Generated

    symmetries: ClassVar[Symmetries] = Symmetries()

    def solved_by(self, refusal: str) -> Generated:
        return self.by

    def blinded(self) -> Self:
        return self.model_copy(update={"by": self.by.blinded()})


class Labelled(_FromEquation):
    """A user's inputs, with the solutions of a recipe's equation."""

    kind: Literal["labelled"] = "labelled"
    file: str
    given_grid: Grid | None = None  # if the file held values
    errors: dict[str, Errors]

    repair: ClassVar[str] = "run its opbench generate --inputs command again"
    growth: ClassVar[str] = "label its file again, with other --n, --n-val or --n-test"
    description: ClassVar[str] = "given inputs, labelled"

    @property
    def problem(self) -> str:
        return self.by.problem


class Sensed(_FromEquation):
    """The inverse problem of generated data: from noisy readings to the input. It has no store."""

    kind: Literal["sensed"] = "sensed"
    sensors: Grid
    sigma: NonNegative

    is_inverse: ClassVar[bool] = True
    repair: ClassVar[str] = Generated.repair
    problem: ClassVar[str] = "inverse"
    description: ClassVar[str] = "an inverse problem"
    errors: ClassVar[dict[str, Errors]] = {}
    given_grid: ClassVar[None] = None


class Windowed(_NotDrawn):
    """Pairs that were cut from trajectories: some frames, and the next ones. It has no store."""

    kind: Literal["windowed"] = "windowed"
    errors: dict[str, Errors]
    symmetries: Symmetries

    growth: ClassVar[str] = "load more trajectories"
    repair: ClassVar[str] = Generated.repair
    problem: ClassVar[str] = ""
    description: ClassVar[str] = "windows of trajectories"
    given_grid: ClassVar[None] = None

    def generated(self, refusal: str) -> Generated:
        raise InputError("Windows have no recipe or equation; give the trajectories' dataset.")

    solved_by = generated

    def blinded(self) -> Self:
        return self


Origin = Annotated[Generated | Imported | Labelled | Sensed | Windowed, Key(discriminator="kind")]

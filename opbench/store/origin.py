"""Where a dataset came from: a recipe, or someone else's files."""

from typing import ClassVar, Literal, Self

from pydantic import Field as Key

from opbench.errors import InputError
from opbench.recipes import Recipe, Resolved
from opbench.recipes.resolved import Errors
from opbench.recipes.schema import ProblemTable, Size
from opbench.recipes.theory import Theory, theory_of
from opbench.sampling.symmetries import Symmetries
from opbench.spaces import Field
from opbench.values import Array, Positive, Value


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
    repair: ClassVar[str] = "run its opbench generate (or cache fill) command again"

    def generated(self, refusal: str) -> Self:
        """Itself, for a caller that needs a recipe."""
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
        drawn = (each for each in self.resolved.inputs if each.field == field)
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


class Imported(Value):
    """Nothing is known of its equation, its measure or its errors."""

    kind: Literal["imported"] = "imported"
    files: tuple[ImportedFile, ...] = ()

    can_be_drawn_again: ClassVar[bool] = False
    repair: ClassVar[str] = "import it again"
    problem: ClassVar[str] = ""
    description: ClassVar[str] = "imported"
    errors: ClassVar[dict[str, Errors]] = {}
    symmetries: ClassVar[Symmetries] = Symmetries()
    theory: ClassVar[Theory] = Theory()
    has_normal_inputs: ClassVar[bool] = False

    def generated(self, refusal: str) -> Generated:
        raise InputError(refusal)

    def scale(self, field: Field) -> None:
        return None

    def blinded(self) -> Self:
        return type(self)()

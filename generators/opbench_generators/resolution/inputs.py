"""The random entries of a recipe's [inputs], with their spaces and their measures."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from opbench.errors import InputError, unknown
from opbench.recipes import Recipe
from opbench.recipes.resolved import Input
from opbench.recipes.schema import InputTable, MeasureTable, NamedInput, SpaceTable
from opbench.sampling.measures import Measure
from opbench.spaces import Field
from opbench.spaces.fields import NO_OFFSET
from opbench.spaces.links import input_link
from opbench.spaces.meshed import Angular, BoxCosine
from opbench.spaces.simplices import Simplices
from opbench.spaces.sine import Cosine
from opbench.values import Array, explained
from opbench_generators.resolution.defaults import basis_of, default_radius

INPUT_SIDE = {1: 33, 2: 17, 3: 7}
SCALAR, ANGULAR = "scalar", "angular"


class UsualInput(NamedTuple):
    """What a problem chooses where the recipe says nothing. The torus's kind is fourier."""

    kind: str
    smoothness: float
    offset: str = NO_OFFSET
    floor: float | None = None


def _shared_keys(recipe: Recipe) -> dict[str, dict[str, Any]]:
    tables: dict[str, InputTable | MeasureTable] = {
        "input": recipe.input,
        "measure": recipe.measure,
    }
    return {name: table.model_dump(exclude_defaults=True) for name, table in tables.items()}


def require_all_used(recipe: Recipe, random: dict[str, NamedInput]) -> None:
    if not random:
        raise InputError(
            'No input is random; set one in [inputs] to "random". To test an equation against a '
            'known solution, see "A manufactured solution" in docs/systems.md.'
        )
    for table, keys in _shared_keys(recipe).items():
        for key in keys:
            if key not in NamedInput.model_fields:
                raise InputError(f"{table}.{key} does not apply to this problem; remove it.")
            if all(getattr(own, key) is not None for own in random.values()):
                raise InputError(
                    f"{table}.{key} would change nothing, since each input has its own; set "
                    f"inputs.{min(random)}.{key}."
                )


def named_input(
    recipe: Recipe,
    name: str,
    own: NamedInput,
    number: int,
    usual: UsualInput,
    mesh: Simplices | None = None,
    places: Sequence[Array] = (),
) -> Input:
    """`places` are where an input that has a floor must be positive."""
    shared = _shared_keys(recipe)
    given = NamedInput(**shared["input"] | shared["measure"] | own.model_dump(exclude_none=True))
    if given.along and (not mesh or len(given.along) != recipe.dim):
        raise InputError(
            f"inputs.{name}.along moves the nodes of a mesh; give it {recipe.dim} formulas, and "
            "the recipe a domain."
        )
    kind, link = given.kind or usual.kind, given.link or "identity"
    if given.tau and kind not in ("cosine", "fourier"):
        raise InputError(
            f"tau is a covariance in waves; set the kind of {name} to cosine or fourier."
        )
    with explained(f"inputs.{name}"):
        field = Field(
            name=name,
            space=_input_space(name, kind, given.modes, recipe.dim, usual.kind == "fourier", mesh),
            offset=given.offset or (usual.offset if link == "identity" else NO_OFFSET),
            link=input_link(link, given.levels),
            along=given.along or (),
            number=number,
        )
    if given.mean_zero and (kind == "sine" or field.space.modes == 1):
        raise InputError(f"inputs.{name}.mean_zero needs a constant among other modes; remove it.")
    keys = given.model_dump(include=set(Measure.model_fields), exclude_none=True)
    unit = Measure.model_validate({"smoothness": usual.smoothness} | keys | {"radius": 1})
    radius = default_radius(given.radius, unit, field, usual.floor, places)
    return Input(field=field, measure=unit.model_copy(update={"radius": radius}))


def _input_space(
    name: str, kind: str, modes: int | None, dim: int, periodic: bool, mesh: Simplices | None
) -> Any:
    waves = "fourier" if periodic else "cosine"
    if kind == SCALAR:
        kind, modes = waves, 1
    on_box = ["fourier", "wavelet", "spline"] if periodic else ["cosine", "sine", "legendre"]
    known = ["cosine", ANGULAR] if mesh else on_box
    if kind not in known:
        raise unknown(f"kind of {name} on this domain", kind, [*known, SCALAR])
    if not mesh:
        table = SpaceTable(kind=kind, modes=modes)
        return basis_of(f"inputs.{name}", table, dim, waves, INPUT_SIDE[dim], 0)
    low, high = mesh.points.min(0), mesh.points.max(0)
    if kind == ANGULAR:
        return Angular(
            dim=dim, modes=modes or INPUT_SIDE[2], centre=((low + high) / 2)[:2].tolist()
        )
    modes = modes or Cosine.modes_within(dim, INPUT_SIDE[dim])
    return BoxCosine(dim=dim, modes=modes, low=low.tolist(), high=high.tolist())

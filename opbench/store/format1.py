"""Store format 1: one scalar input and one scalar output. Its keys and its hashes never change.

Nothing else knows those keys. The live classes may gain any key with a default, and data that
leaves it at that default is still written in this format, with the same hash.
"""

from typing import Any, Literal

from pydantic import ConfigDict
from pydantic import Field as Key

from opbench.base.formulas import Formula
from opbench.recipes import Mesh, Recipe, Resolved
from opbench.recipes.resolved import Errors, Input, Output, Precision
from opbench.recipes.schema import ProblemTable
from opbench.sampling.measures import Measure
from opbench.sampling.noise import Noise
from opbench.sampling.symmetries import Symmetries
from opbench.spaces import Field, Nodal, Side
from opbench.spaces.fields import INPUT, OUTPUT, LowerBound
from opbench.spaces.kinds import AnySpace
from opbench.spaces.links import Exponent, InputLink, Levels, input_link, output_link
from opbench.store.metadata import BlockLength, Metadata, Sizes
from opbench.store.origin import Generated, Imported, ImportedFile
from opbench.values import NonNegative, Positive, Seed, Value

_BASIS = "dim modes sobolev kind"
_TABLE = "kind modes sobolev vanishing_moments grid"
# The keys that each live class had in this format, in the order in which they were written.
KEYS = {
    "Fourier": _BASIS,
    "Sine": _BASIS,
    "Cosine": _BASIS,
    "Spline": _BASIS,
    "Biorthogonal": _BASIS,
    "Wavelet": f"{_BASIS} vanishing_moments",
    "Pyramid": "dim modes kind span_modes sobolev",
    "Euclidean": "dim modes shape kind",
    "Nodal": "dim modes shape kind placement periodic zero_boundary",
    "Measure": "law smoothness radius tau",
    "Mesh": "degree cells",
    "Noise": "kind sigma in_waves",
    "Sizes": "train val test",
    "Recipe": "description dim tolerance n n_val n_test seed test_seed "
    "problem input measure output mesh noise",
    "InputTable": f"{_TABLE} offset link levels",
    "OutputTable": f"{_TABLE} hoelder",
    "MeasureTable": "law smoothness radius tau",
    "MeshTable": "degree cells",
    "NoiseTable": "kind sigma level",
}
# The first readers lack these, so they are written only where they say something.
LATER_KEYS = ("hoelder", "l2_signal", "in_waves")


class BeyondFormatError(Exception):
    """This format has no way to say it."""


class _Frozen(Value):
    """A part of the attribute that has no live class."""


class _Spaces(_Frozen):
    x: AnySpace
    y: AnySpace
    offset: Formula = "0"
    link: InputLink = "identity"
    levels: Levels | None = None

    @classmethod
    def of(cls, x: Field, y: Field) -> "_Spaces":
        link = x.link.model_dump()
        if link["kind"] == "power":
            raise BeyondFormatError
        return cls(
            x=x.space, y=y.space, offset=x.offset, link=link["kind"], levels=link.get("levels")
        )

    def fields(self) -> tuple[Field, Field]:
        link = input_link(self.link, self.levels)
        x = Field(name=INPUT, space=self.x, offset=self.offset, link=link)
        return x, Field(name=OUTPUT, space=self.y)


class _Resolved(_Frozen):
    problem: dict[str, Any]
    spaces: _Spaces
    measure: Measure
    mesh: Mesh | None = None
    tolerance: Positive
    dtype: Precision
    contact: Positive | None = None  # with a lower bound: the gap below which u touches it
    shown: Nodal | None = None  # if set, x is stored as the physical input at these nodes
    hoelder: Exponent | None = None  # if set, the output is sign(u) |u|^hoelder

    @classmethod
    def of(cls, resolved: Resolved) -> "_Resolved":
        x, y = resolved.inputs[0], resolved.outputs[0]
        frozen = cls(
            problem=resolved.problem,
            spaces=_Spaces.of(x.field, y.field),
            measure=x.measure,
            mesh=resolved.mesh,
            tolerance=resolved.tolerance,
            dtype=resolved.dtype,
            contact=y.field.bound.gap if y.field.bound else None,
            shown=x.grid,
            hoelder=y.link.model_dump().get("exponent"),
        )
        _require_same(frozen.live(), resolved)
        return frozen

    def live(self) -> Resolved:
        x, y = self.spaces.fields()
        if self.contact and self.mesh:
            nodes = Nodal.on((self.mesh.cells * self.mesh.degree,) * x.space.dim)
            y = y.but(nodal=nodes, bound=LowerBound(input=INPUT, gap=self.contact))
        return Resolved(
            problem=self.problem,
            inputs=(Input(field=x, measure=self.measure, grid=self.shown),),
            outputs=(Output(field=y, link=output_link(self.hoelder)),),
            mesh=self.mesh,
            tolerance=self.tolerance,
            dtype=self.dtype,
        )


class _Details(Value):
    """The root attribute `opbench_details`. Nothing in it is needed to read the samples."""

    model_config = ConfigDict(extra="ignore")
    worst_label_error: NonNegative | None = None
    symmetries: Symmetries = Symmetries()
    problem_files: dict[str, str] = Key(default_factory=dict)
    imported_files: tuple[ImportedFile, ...] = ()


class _Attribute(_Frozen):
    format: Literal[1] = 1
    name: str
    recipe: Recipe | None = None  # neither recipe exists for imported data
    resolved: _Resolved | None = None
    spaces: _Spaces
    dtype: Precision
    noise: Noise = Noise()
    seed: Seed = 0
    test_seed: Seed = 0
    label_error: NonNegative | None = None
    truncation_error: NonNegative | None = None
    signal: Positive
    l2_signal: Positive | None = None
    kappa: Positive | None = None
    data_hash: str
    block_length: BlockLength = 1
    sizes: Sizes = Sizes()
    solver: str | None = None
    versions: dict[str, str] = Key(default_factory=dict)

    def live(self, details: _Details) -> Metadata:
        x, y = self.spaces.fields()
        origin: Generated | Imported = Imported(files=details.imported_files)
        if self.recipe and self.resolved:
            errors = Errors(
                label=self.label_error or 0,
                worst_label=details.worst_label_error,
                truncation=self.truncation_error or 0,
            )
            origin = Generated(
                recipe=self.recipe,
                resolved=self.resolved.live(),
                errors={OUTPUT: errors},
                kappa=self.kappa,
                symmetries=details.symmetries,
                solver=self.solver,
                problem_files=details.problem_files,
            )
            y = origin.resolved.output.field
        return Metadata(x=Side.of(x), y=Side.of(y), origin=origin, **_shared(self))


def _shared(value: Metadata | _Attribute) -> dict[str, Any]:
    shared = Metadata.model_fields.keys() & _Attribute.model_fields.keys()
    return {key: getattr(value, key) for key in shared}


def _require_same(read_back: Value, given: Value) -> None:
    """What comes back from this format unchanged, it can say."""
    if read_back != given:
        raise BeyondFormatError


def _plain(value: Any) -> Any:
    """As JSON data, with this format's keys alone."""
    if not isinstance(value, Value):
        return list(value) if isinstance(value, tuple) else value
    if isinstance(value, ProblemTable):
        return value.model_dump(mode="json")
    kind = type(value)
    if not isinstance(value, _Frozen) and kind.__name__ not in KEYS:
        raise BeyondFormatError
    keys = list(kind.model_fields) if isinstance(value, _Frozen) else KEYS[kind.__name__].split()
    if value.model_dump(exclude_defaults=True, exclude=set(keys)):
        raise BeyondFormatError
    return {key: _plain(getattr(value, key)) for key in keys}


def _without(data: Any, is_dropped: Any) -> Any:
    if not isinstance(data, dict):
        return data
    kept = ((key, value) for key, value in data.items() if not is_dropped(key, value))
    return {key: value if key == "problem" else _without(value, is_dropped) for key, value in kept}


def read(attribute: dict[str, Any], details: dict[str, Any]) -> Metadata:
    return _Attribute.model_validate(attribute).live(_Details.model_validate(details))


def every_key(metadata: Metadata) -> tuple[dict[str, Any], _Details]:
    origin, spaces = metadata.origin, _Spaces.of(metadata.x.fields[0], metadata.y.fields[0])
    attribute = _Attribute(spaces=spaces, **_shared(metadata))
    if isinstance(origin, Imported):
        details = _Details(imported_files=origin.files)
    elif not isinstance(origin, Generated):
        raise BeyondFormatError
    else:
        own = {"recipe": origin.recipe, "resolved": _Resolved.of(origin.resolved)}
        errors = {
            "label_error": metadata.label_error,
            "truncation_error": metadata.truncation_error,
        }
        attribute = attribute.model_copy(
            update=own | errors | {"kappa": origin.kappa, "solver": origin.solver}
        )
        details = _Details(
            worst_label_error=origin.errors[OUTPUT].worst_label,
            symmetries=origin.symmetries,
            problem_files=origin.problem_files,
        )
    _require_same(attribute.live(details), metadata)
    return _plain(attribute), details


def write(metadata: Metadata) -> tuple[dict[str, Any], dict[str, Any]]:
    """The attributes `opbench` and `opbench_details`."""
    attribute, details = every_key(metadata)
    attribute = _without(attribute, lambda key, value: key in LATER_KEYS and not value)
    return attribute, details.model_dump(mode="json", exclude_defaults=True)


def hashed(resolved: Resolved) -> dict[str, Any]:
    """What the data hash of generated data covers."""
    return dict(_without(_plain(_Resolved.of(resolved)), lambda _, value: value is None))


def hashed_sides(x: Side, y: Side) -> dict[str, Any]:
    """What that of imported data covers, besides its samples."""
    spaces = _Spaces.of(x.fields[0], y.fields[0])
    for field, side in zip(spaces.fields(), (x, y), strict=True):
        _require_same(Side.of(field), side)
    return dict(_plain(spaces))

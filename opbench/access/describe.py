"""What a dataset is, as data and as text."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from opbench.access.load import Location, names_recipe
from opbench.base.limits import readable
from opbench.base.progress import Progress
from opbench.base.tables import printable
from opbench.recipes import Resolved, read_recipe, recipe_name
from opbench.recipes.resolved import Errors
from opbench.spaces import Field
from opbench.spaces.fields import INPUT, OUTPUT
from opbench.spaces.links import IDENTITY
from opbench.store import SPLITS, Metadata, Sizes, Store, formats
from opbench.store.origin import Generated, Imported, Labelled
from opbench_generators.resolution.plan import plan

MOST_NAMES = 20
Lines = list[tuple[str, str]]


def describe(dataset: Location) -> Metadata:
    """A store's metadata, or that which a recipe's store would have. Nothing is generated."""
    if not names_recipe(dataset):
        return Store(dataset).metadata
    recipe = read_recipe(dataset)
    metadata = plan(recipe_name(dataset), recipe, Progress(shown=True))
    return metadata.but(sizes=Sizes(**recipe.sizes))


def info(dataset: Location) -> dict[str, Any]:
    """The recipe, sizes, errors, noise and proven rate of a store or a recipe, as JSON data."""
    metadata = describe(dataset)
    kappa = metadata.origin.theory.best.kappa
    return formats.every_key(metadata) | {
        "channels": {"x": metadata.x.channels, "y": metadata.y.channels},
        "bytes": metadata.bytes_on_disk(metadata.sizes),
        "noise_level": metadata.noise.level(metadata.y, metadata.signal),
        "proven_rate": kappa / (kappa + 1) if kappa else None,
    }


def size_line(metadata: Metadata) -> str:
    sizes = metadata.sizes
    counts = ", ".join(f"{sizes[split]:,} {split}" for split in SPLITS if sizes[split])
    if not counts:
        return "unfinished; run the command that began it again"
    return f"{counts}; {readable(metadata.bytes_on_disk(sizes))}"


class _Account(NamedTuple):
    """What is said of a dataset that depends on its origin."""

    contents: Lines  # in full, for `info`
    summary: Lines  # at the end of a run
    errors: Lines
    extras: Sequence[tuple[str, str]] = ()  # for `info` too, after the noise


def info_text(dataset: Location) -> str:
    metadata = describe(dataset)
    account, about = _account(metadata), metadata.origin.description
    lines = [
        ("Samples", size_line(metadata)),
        *account.contents,
        *account.errors,
        ("Noise", metadata.describe_noise(metadata.noise)),
        *account.extras,
        ("Proven rate", _rate_text(metadata)),
        ("Data hash", metadata.data_hash),
    ]
    return _table(f"{metadata.name}: {about}" if about else metadata.name, lines)


def written_text(path: Location) -> str:
    """The lines that end a run."""
    metadata, quoted = Store(path).metadata, repr(os.fspath(path))
    account = _account(metadata)
    noise = "noisy=True" if metadata.noise.sigma else "noise_level=0.03"
    lines = [
        ("Samples", size_line(metadata)),
        *account.summary,
        *account.errors,
        ("Noise", metadata.describe_noise(metadata.noise)),
        ("Load", f"opbench.load({quoted})"),
        ("With noise", f"opbench.load({quoted}, {noise})"),
    ]
    return _table(f"The data is in {path}", lines)


def _generated(metadata: Metadata, origin: Generated) -> _Account:
    files = ", ".join(origin.problem_files)
    code = [("Code", f"the store keeps the text of {files}")] if files else []
    contents = [*_problem_lines(origin), *code, *_recipe_fields(origin.resolved)]
    symmetries = [("Symmetries", origin.symmetries.describe())]
    extras = symmetries if origin.resolved.is_discretised else []
    return _Account(contents, code, _measured_errors(origin), extras)


def _labelled(metadata: Metadata, origin: Labelled) -> _Account:
    given = f"values at {origin.given_grid}" if origin.given_grid else "coefficients"
    source = [("Inputs", f"{origin.file}, as {given}"), _problem_lines(origin.by)[0]]
    where = "between the points" if metadata.y.order is None else "beyond the stored modes"
    errors = [
        ("Label error", f"at most {metadata.label_error:.1e}"),
        ("Truncation", f"{metadata.truncation_error:.1e} {where}"),
    ]
    return _Account(source + _stored_fields(metadata), source, errors)


def _imported(metadata: Metadata, origin: Imported) -> _Account:
    source = []
    for part in origin.files:
        pairs = f"{' -> '.join(part.arrays)}; {part.samples:,} {part.split} samples"
        source.append(("From", f"{part.file}: {pairs}; {part.grid}"))
        if part.unused:
            source.append(("Not used", ", ".join(part.unused[:MOST_NAMES])))
    x, y = metadata.x, metadata.y
    times = f"; {len(y.times)} times, {y.times[0]:g} to {y.times[-1]:g}" if y.times else ""
    # So that a user sees how the axes were read.
    channels = ("Channels", f"{', '.join(x.channels)} -> {', '.join(y.channels)}{times}")
    errors = [("Label error", "unknown")]
    return _Account(source + _stored_fields(metadata), [*source, channels], errors)


# For each kind of origin that a store can have.
ACCOUNTS: dict[str, Callable[[Metadata, Any], _Account]] = {
    "generated": _generated,
    "labelled": _labelled,
    "imported": _imported,
}


def _account(metadata: Metadata) -> _Account:
    return ACCOUNTS[metadata.origin.kind](metadata, metadata.origin)


def _of(name: str, text: str, among: int = 1) -> str:
    """A lone field's name is worth saying only if somebody chose it."""
    return text if name in (INPUT, OUTPUT) and among == 1 else f"{name}: {text}"


def _field_text(field: Field, among: int = 1) -> str:
    return _of(field.name, field.describe(), among)


def _input_text(field: Field) -> str:
    physical = f"; offset {field.offset}, link {field.link}" if field.space.has_values else ""
    moves = f"; moves the nodes along ({', '.join(field.along)})" if field.along else ""
    return _field_text(field) + physical + moves


def _problem_lines(origin: Generated) -> Lines:
    resolved = origin.resolved
    given = resolved.problem | resolved.formulas
    if given.get("dirichlet") and given.get("boundary") == "natural":
        del given["boundary"]  # it holds only on the other parts, as it would if left unsaid
    keys = (f"{key} = {value}" for key, value in given.items() if key != "kind")
    where = f" in {resolved.dim}D" if resolved.is_discretised else ""
    lines = [("Problem", f"{origin.problem}{where}; {'; '.join(keys)}")]
    if (domain := origin.recipe.domain) and (mesh := resolved.y.own_mesh):
        parts = ", ".join(mesh.boundaries) or "none"
        lines.append(("Domain", f"{domain.shape or domain.file}; named boundaries: {parts}"))
    for each in resolved.inputs:
        measure, space = each.measure, each.field.space
        sizes = f"smoothness {measure.smoothness:g}, radius {measure.radius:.5g}"
        sizes += f", tau {measure.tau:g}" if measure.tau else ""
        sizes += ", mean zero" if measure.mean_zero else ""
        is_point = not space.has_values and space.dim == 1
        law = f"{measure.law}, {'on [-1, 1]' if is_point else sizes}"
        lines.append(("Measure", _of(each.field.name, law)))
    return lines


def _recipe_fields(resolved: Resolved) -> Lines:
    lines = []
    for each in resolved.inputs:
        lines.append(("Input", _input_text(each.field)))
        if each.warm:
            lines.append(("Stored as", f"the state after the warm-up, in {each.warm.describe()}"))
        if each.grid:
            lines.append(("Stored as", f"the physical input at {each.grid.describe()}"))
    for output in resolved.outputs:
        text = _field_text(output.field, len(resolved.outputs))
        mapped = "" if output.link == IDENTITY else f"{output.link} in "
        lines.append(("Output", f"{mapped}{text}; {resolved.dtype}"))
    return lines


def _stored_fields(metadata: Metadata) -> Lines:
    inputs = [("Input", _input_text(field)) for field in metadata.x.fields]
    outputs = [("Output", f"{_field_text(field)}; {metadata.dtype}") for field in metadata.y.fields]
    return inputs + outputs


def _measured_errors(origin: Generated) -> Lines:
    resolved, lines = origin.resolved, []
    for name, errors in origin.errors.items():
        of = partial(_of, name, among=len(origin.errors))
        if resolved.scheme:
            lines += [(label, of(text)) for label, text in _errors_in_time(resolved, errors)]
            continue
        if not resolved.mesh:
            lines.append(("Label error", of(f"{errors.label:.1e} (in closed form)")))
            continue
        is_pinned = origin.recipe.mesh.cells is not None
        why = "as pinned" if is_pinned else f"for a tolerance of {resolved.tolerance:g}"
        worst = f", and {errors.worst_label:.1e} at worst" if errors.worst_label else ""
        mesh, modes = resolved.describe_mesh(resolved.mesh), resolved.y[name].space.span.modes
        lines.append(("Label error", of(f"{errors.label:.1e}{worst} ({mesh}, {why})")))
        where = "between the nodes" if resolved.y.own_mesh else f"beyond {modes:,} modes"
        lines.append(("Truncation", of(f"{errors.truncation:.1e} {where}")))
    return lines


def _errors_in_time(resolved: Resolved, errors: Errors) -> Lines:
    times, space = resolved.y.times, resolved.y.space
    label = f"{errors.label:.1e}"
    if len(times) > 1:
        label += f" in the worst frame, at t = {times[errors.frames.index(errors.label)]:g}"
    label += (
        f", and {errors.worst_label:.1e} at worst (up to {resolved.points} points a side, for a "
        f"tolerance of {resolved.tolerance:g})"
    )
    shown = sorted({round(share * (len(times) - 1) / 4) for share in range(5)})
    by_frame = ", ".join(f"{errors.frames[k]:.1e} at t = {times[k]:g}" for k in shown)
    where = "between the nodes" if space.own_grid else f"beyond {space.modes:,} modes"
    frames = [("By frame", by_frame)] if len(times) > 1 else []
    return [("Label error", label), *frames, ("Truncation", f"{errors.truncation:.1e} {where}")]


def _rate_text(metadata: Metadata) -> str:
    kappa = metadata.origin.theory.best.kappa
    if not kappa:
        return "none"
    if not metadata.y.has_values:
        return f"squared error n^-{kappa / (kappa + 1):.3g} for least squares over a Sobolev ball"
    return (
        f"squared error n^-{kappa / (kappa + 1):.3g} for sparse ReLU FrameNet, "
        f"n^-{kappa / (kappa + 2):.3g} for the fully connected one (kappa = {kappa:.3g})"
    )


def _table(title: str, lines: Lines) -> str:
    rows = [title, *(f"  {label:<12} {text}" for label, text in lines)]
    return "\n".join(map(printable, rows))

"""What a dataset is, as data and as text."""

import os
from typing import Any

from opbench.exponents import best_bounds
from opbench.limits import readable
from opbench.loading import Location, names_recipe
from opbench.recipes import read_recipe, recipe_name
from opbench.spaces import Euclidean, Nodal, Spaces
from opbench.store import SPLITS, Metadata, Sizes, Store
from opbench.tables import printable
from opbench_generators.plan import plan
from opbench_generators.progress import Progress


def describe(dataset: Location) -> Metadata:
    """A store's metadata, or that which a recipe's store would have. Nothing is generated."""
    if not names_recipe(dataset):
        return Store(dataset).metadata
    recipe = read_recipe(dataset)
    metadata = plan(recipe_name(dataset), recipe, Progress(shown=True))
    return metadata.model_copy(update={"sizes": Sizes(**recipe.sizes)})


def info(dataset: Location) -> dict[str, Any]:
    """The recipe, sizes, errors, noise and proven rate of a store or a recipe, as JSON data."""
    metadata = describe(dataset)
    kappa = best_bounds(metadata).kappa or None
    return metadata.model_dump(mode="json") | {
        **metadata.details.model_dump(mode="json"),
        "bytes": metadata.bytes_on_disk(metadata.sizes),
        "noise_level": metadata.noise.level(metadata.spaces.y, metadata.signal),
        "proven_rate": kappa and kappa / (kappa + 1),
    }


def size_line(metadata: Metadata) -> str:
    sizes = metadata.sizes
    counts = ", ".join(f"{sizes[split]:,} {split}" for split in SPLITS if sizes[split])
    if not counts:
        return "unfinished; run the command that began it again"
    return f"{counts}; {readable(metadata.bytes_on_disk(sizes))}"


def info_text(dataset: Location) -> str:
    metadata = describe(dataset)
    resolved, spaces, kappa = metadata.resolved, metadata.spaces, best_bounds(metadata).kappa
    lines = {"Samples": size_line(metadata)}
    if resolved:
        measure = resolved.measure
        keys = (f"{key} = {value}" for key, value in resolved.problem.items() if key != "kind")
        where = f" in {resolved.dim}D" if resolved.mesh else ""
        lines["Problem"] = f"{resolved.problem['kind']}{where}; {'; '.join(keys)}"
        sizes = f"smoothness {measure.smoothness:g}, radius {measure.radius:.5g}"
        is_vector = isinstance(spaces.x, Euclidean) and spaces.x.dim == 1
        lines["Measure"] = f"{measure.law}, {'on [-1, 1]' if is_vector else sizes}"
        if measure.tau:
            lines["Measure"] += f", tau {measure.tau:g}"
    lines |= _origin_lines(metadata)
    lines["Input"] = _input_text(resolved.spaces if resolved else spaces)
    if resolved and resolved.shown:
        lines["Stored as"] = f"the physical input at {_space_text(resolved.shown)}"
    mapped = f"sign(u) |u|^{resolved.hoelder:g} in " if resolved and resolved.hoelder else ""
    lines["Output"] = f"{mapped}{_space_text(spaces.y)}; {metadata.dtype}"
    lines |= _error_lines(metadata)
    if resolved and resolved.mesh:
        lines["Symmetries"] = metadata.details.symmetries.describe()
    lines["Proven rate"] = "none"
    if kappa and isinstance(spaces.y, Euclidean):
        lines["Proven rate"] = (
            f"squared error n^-{kappa / (kappa + 1):.3g} for least squares over a Sobolev ball"
        )
    elif kappa:
        lines["Proven rate"] = (
            f"squared error n^-{kappa / (kappa + 1):.3g} for sparse ReLU FrameNet, "
            f"n^-{kappa / (kappa + 2):.3g} for the fully connected one (kappa = {kappa:.3g})"
        )
    lines["Data hash"] = metadata.data_hash
    about = metadata.recipe.description if metadata.recipe else "imported"
    return _table(f"{metadata.name}: {about}" if about else metadata.name, lines)


def written_text(path: Location) -> str:
    """The lines that end a run."""
    metadata, quoted = Store(path).metadata, repr(os.fspath(path))
    noise = "noisy=True" if metadata.noise.sigma else "noise_level=0.03"
    lines = {
        "Samples": size_line(metadata),
        **_origin_lines(metadata),
        **_error_lines(metadata),
        "Load": f"opbench.load({quoted})",
        "With noise": f"opbench.load({quoted}, {noise})",
    }
    return _table(f"The data is in {path}", lines)


def _origin_lines(metadata: Metadata) -> dict[str, str]:
    details = metadata.details
    lines = {
        f"File {number}": (
            f"{part.file}: {' -> '.join(part.arrays)}; {part.samples:,} {part.split} samples; "
            f"{part.grid}"
        )
        for number, part in enumerate(details.imported_files, start=1)
    }
    if details.problem_files:
        lines["Code"] = f"the store keeps the text of {', '.join(details.problem_files)}"
    return lines


def _input_text(spaces: Spaces) -> str:
    if isinstance(spaces.x, Euclidean):
        return _space_text(spaces.x)
    text = f"{_space_text(spaces.x)}; offset {spaces.offset}, link {spaces.link}"
    if spaces.levels:
        text += " ({:g} below zero, and else {:g})".format(*spaces.levels)
    return text


def _error_lines(metadata: Metadata) -> dict[str, str]:
    lines = {"Label error": "unknown"}
    resolved = metadata.resolved
    if resolved and not resolved.mesh:
        lines["Label error"] = f"{metadata.label_error:.1e} (in closed form)"
    elif resolved and resolved.mesh and metadata.recipe:
        pinned = metadata.recipe.mesh.cells is not None
        why = "as pinned" if pinned else f"for a tolerance of {resolved.tolerance:g}"
        worst = metadata.details.worst_label_error
        sizes = f"{metadata.label_error:.1e}" + (f", and {worst:.1e} at worst" if worst else "")
        lines["Label error"] = f"{sizes} ({resolved.mesh.describe(resolved.dim)}, {why})"
        lines["Truncation"] = (
            f"{metadata.truncation_error:.1e} beyond {resolved.spaces.y.span.modes:,} modes"
        )
    return lines | {"Noise": metadata.describe_noise(metadata.noise)}


def _space_text(space: Any) -> str:
    if isinstance(space, Nodal):
        kind = "periodic" if space.periodic else "not periodic"
        return f"{' x '.join(map(str, space.shape))} nodes ({space.placement}, {kind})"
    if isinstance(space, Euclidean):
        shape = " x ".join(map(str, space.shape))
        return f"a {shape} matrix" if space.dim > 1 else f"a vector in R^{shape}"
    norm = f"H^{space.sobolev:g}" if space.sobolev else "L2"
    return f"{space.modes:,} {space.kind} modes in {norm}"


def _table(title: str, lines: dict[str, str]) -> str:
    rows = [title, *(f"  {label:<12} {text}" for label, text in lines.items())]
    return "\n".join(map(printable, rows))

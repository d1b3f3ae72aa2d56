"""A paragraph that says how a dataset was made, for a paper."""

import opbench
from opbench.base.prose import Prose, citation, joined, listed, maths, number, quoted, words
from opbench.exchange import equations, laws
from opbench.recipes import Resolved
from opbench.sampling.noise import Noise
from opbench.spaces import Field
from opbench.spaces.base import Space
from opbench.spaces.links import hoelder_exponent
from opbench.store import SPLITS, Metadata

SPLIT_NAMES = {"train": "training", "val": "validation", "test": "test"}
FNO_RECIPES = ("darcy-fno", "burgers", "navier-stokes", "navier-stokes-fno")
STENCILS = {1: "three", 2: "five", 3: "seven"}
PLACES = {"left": "k/N", "vertex": "k/(N - 1)", "centre": "(k + 1/2)/N"}


def paragraph(metadata: Metadata) -> Prose:
    """All that a dataset holds, for its card."""
    sizes = metadata.sizes
    counts = listed(f"{sizes[split]:,} {SPLIT_NAMES[split]}" for split in SPLITS if sizes[split])
    sentences = [making(metadata), "It has " + counts + " samples."]
    if metadata.noise.sigma:
        noise = noise_text(metadata, metadata.noise) + citation("reinhardt2024statistical")
        sentences.append(
            "The labels are clean, and the training labels can also be loaded with " + noise + "."
        )
    return joined(sentences)


def noise_text(metadata: Metadata, noise: Noise) -> str:
    if not noise.sigma:
        return "no noise"
    return metadata.describe_noise(noise).replace(", ", " noise of ", 1)


def making(metadata: Metadata) -> Prose:
    """How its samples were made, whatever their number and their noise."""
    origin, version = metadata.origin, metadata.versions.get("opbench", opbench.__version__)
    verb = "made" if origin.problem else "imported"
    software = f" (data hash {metadata.data_hash}) was {verb} with opbench {version}"
    sentences = ["The dataset " + quoted(metadata.name) + software + citation("opbench") + "."]
    if not origin.problem:
        return joined([*sentences, "The error of its labels is not known."])
    solved_by = origin.solved_by("")
    resolved = solved_by.resolved
    if metadata.name in FNO_RECIPES and resolved.inputs[0].measure.tau:
        source = "Its recipe is adapted from a benchmark of Li et al." + citation("li2021fourier")
        sentences.append(source + ", but its samples are not those of the original file.")
    sentences += equations.sentences(solved_by)
    if origin.can_be_drawn_again:
        sentences += [*laws.sentences(resolved), *_input_grids(resolved), _method(resolved)]
    else:
        sentences.append(
            words("The inputs were given in a file, and each was solved with refinement.")
        )
    sentences += map(_output, metadata.y.fields)
    sentences += _output_links(resolved)
    error = f"The labels have an estimated relative error of {metadata.label_error:.1e}"
    if metadata.truncation_error:
        error += f", and the stored form leaves out {metadata.truncation_error:.1e} of the solution"
    return joined([*sentences, f"{error}."])


def _input_grids(resolved: Resolved) -> list[Prose]:
    return [
        "Models see the input only as " + _stored_form(each.grid) + ", and never the series."
        for each in resolved.inputs
        if each.grid
    ]


def _method(resolved: Resolved) -> Prose:
    if resolved.scheme:
        return words(
            "The equation was solved by a Fourier-Galerkin method and an exponential integrator of "
            "order four, with steps and grids that adapt to each sample."
        )
    if not resolved.mesh:
        return words("The labels were computed in closed form.")
    said = f"The equation was solved by finite elements ({resolved.describe_mesh(resolved.mesh)})"
    if resolved.is_scalar:
        said += ", with Gauss-Lobatto quadrature at their nodes"
        if resolved.mesh.degree == 1 and equations.built_in_words(resolved):
            said += (
                f", which makes this the {STENCILS[resolved.dim]}-point finite difference scheme"
            )
    return words(f"{said}.")


def _stored_form(space: Space) -> Prose:
    if not space.has_values:
        return words(space.describe())
    if space.own_mesh:
        return words(f"its values at the {space.describe()}")
    if grid := space.own_grid:
        shape = " x ".join(map(str, grid.shape))
        return f"its values on a grid of {shape} points at " + maths(PLACES[grid.placement])
    keys = space.model_dump()
    kind = keys["kind"].capitalize() if keys["kind"] in ("fourier", "legendre") else keys["kind"]
    norm = f"H^{{{number(keys['sobolev'])}}}" if keys.get("sobolev") else "L^2"
    return f"{space.modes:,} {kind} coefficients in " + maths(norm)


def _output(field: Field) -> Prose:
    said = "The output " + laws.symbol(field.name) + " is stored as " + _stored_form(field.space)
    if field.nodal:
        said += ", and as " + _stored_form(field.nodal)
    if field.components:
        said += ", for each of its components " + listed(field.components)
    if len(field.times) == 1:
        said += ", at the time " + maths(f"t = {number(field.times[0])}")
    elif field.times:
        first, last = (maths(f"t = {number(field.times[end])}") for end in (0, -1))
        said += f", in {len(field.times)} equally spaced frames from " + first + " to " + last
    return said + "."


def _output_links(resolved: Resolved) -> list[Prose]:
    exponents = (hoelder_exponent(output.link) for output in resolved.outputs)
    powers = (maths(rf"\mathrm{{sign}}(u) |u|^{{{number(h)}}}") for h in exponents if h != 1)
    return ["What is stored is " + power + ", and not the solution itself." for power in powers]

"""How a recipe's inputs are drawn, in sentences."""

from opbench.base.prose import Prose, maths, number, quoted, words
from opbench.exchange import equations
from opbench.recipes import Resolved
from opbench.recipes.resolved import Input
from opbench.sampling.measures import Measure
from opbench.spaces import Field
from opbench.spaces.fields import INPUT, NO_OFFSET

WAVES = (
    "lists the numbers of a mode's factors along the axes: 0 for the constant, and 2k - 1 and 2k "
    "for the sine and the cosine of wavenumber k"
)
HALF_WAVES = "lists a mode's numbers of half waves along the axes"
DEGREES = "lists a mode's degrees along the axes"
# By kind: what the modes are called, and how they are numbered. Wavelets are simply counted.
BASES = {
    "fourier": ("orthonormal Fourier modes", WAVES),
    "angular": ("orthonormal Fourier modes of the polar angle", WAVES),
    "cosine": ("orthonormal cosine modes", HALF_WAVES),
    "box-cosine": ("cosine modes of the domain's bounding box", HALF_WAVES),
    "sine": ("orthonormal sine modes", HALF_WAVES),
    "legendre": ("orthonormal Legendre polynomials", DEGREES),
    "wavelet": ("periodic Daubechies wavelets with {vanishing_moments} vanishing moments", None),
    "spline": ("orthonormal piecewise linear wavelets", None),
    "biorthogonal": ("biorthogonal (2, 4) wavelets", None),
}
LAWS = {
    "uniform": "independent and uniform between -1 and 1",
    "normal": "independent and standard normal",
    "ball": "a normal vector whose variances fall like one over the mode's place and sum to 1, "
    "projected onto the unit ball",
}


def sentences(resolved: Resolved) -> list[Prose]:
    said = []
    for each in resolved.inputs:
        name = _name(each.field, resolved)
        said += _function(each, name) if each.field.space.has_values else [_entries(each, name)]
    if warm_up := resolved.problem.get("warm_up"):
        said.append(
            words(f"Each drawn state was run for a time of {warm_up:g}, to give the input.")
        )
    return said


def symbol(name: str) -> Prose:
    """Of a field. Its name begins with a letter, so one character is never a command."""
    return maths(name) if len(name) == 1 else quoted(name)


def _name(field: Field, resolved: Resolved) -> Prose:
    usual = equations.input_symbol(resolved) if field.name == INPUT else None
    is_state = resolved.y.times and field.name in resolved.y.columns
    return ("The initial state " if is_state else "The input ") + (usual or symbol(field.name))


def _entries(given: Input, name: Prose) -> Prose:
    measure, space = given.measure, given.field.space
    if space.dim == 1:
        return name + f" has {space.modes} entries, which are {LAWS[measure.law]}."
    size = maths(_power(measure.radius, "(i k)", -measure.smoothness) + " z_{ik}")
    law = "the " + maths("z_{ik}") + f" are {LAWS[measure.law]}."
    return name + f" is {space.describe()} with the entries " + size + ", where " + law


def _function(given: Input, name: Prose) -> list[Prose]:
    field, measure = given.field, given.measure
    series, linked = "the random series " + maths(r"g = \sum_j c_j z_j e_j"), _linked(field)
    keys = field.space.model_dump()
    modes, numbering = BASES.get(keys["kind"], (f"{keys['kind']} modes", None))
    constant = ", without the constant one" if measure.tau or measure.mean_zero else ""
    said = [
        name + " is " + (series if linked == maths("g") else linked + ", for " + series) + ".",
        "The "
        + maths("e_j")
        + f" are the first {field.space.modes:,} {modes.format(**keys)}{constant}, and the "
        + maths("z_j")
        + f" are {LAWS[measure.law]}.",
        _gaussian_sizes(measure) if measure.tau else _sizes(measure, field.space.dim, numbering),
    ]
    if field.along:
        said.append(words("It moves the nodes of the mesh, and so gives each sample its shape."))
    return said


def _linked(field: Field) -> Prose:
    """The physical input, in terms of the series g."""
    inner = maths("g")
    if field.offset != NO_OFFSET:
        inner = equations.value(field.offset) + " + " + inner
    link = field.link.model_dump()
    if link["kind"] == "threshold":
        low, high = link["levels"]
        return f"{low:g} where " + inner + f" is negative and {high:g} elsewhere"
    return "the exponential of " + inner if link["kind"] == "exp" else inner


def _power(factor: float, base: str, exponent: float) -> str:
    first = "" if factor == 1 else rf"{number(factor)} \, "
    return f"{first}{base}^{{{number(exponent)}}}"


def _sizes(measure: Measure, dim: int, numbering: str | None) -> Prose:
    if numbering:
        size = _power(measure.radius, r"\max(1, |j|)", -measure.smoothness)
    else:
        size = _power(measure.radius, "j", -measure.smoothness / dim)
    counted = numbering or "counts the modes from coarse to fine"
    return "The sizes are " + maths(f"c_j = {size}") + ", where " + maths("j") + f" {counted}."


def _gaussian_sizes(measure: Measure) -> Prose:
    """Those that come from a power of the shifted Laplacian."""
    radius, shift, s = measure.radius, number((measure.tau or 0) ** 2), measure.smoothness
    sizes = maths("c_j = " + _power(radius, rf"(\lambda_j + {shift})", -s / 2))
    said = "The sizes are " + sizes + ", where " + maths(r"-\Delta e_j = \lambda_j e_j")
    if measure.law == "normal":
        covariance = maths(_power(radius**2, rf"(-\Delta + {shift})", -s))
        said += ", so " + maths("g") + " is a Gaussian field of covariance " + covariance
    return said + "."

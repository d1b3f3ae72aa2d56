"""A recipe's first resolution: the problem's defaults filled in, and its conditions checked."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from opbench.base import formulas
from opbench.base.limits import (
    MAX_NODES,
    MAX_NODES_PER_AXIS,
    most_refined_side,
    power_of_two_within,
)
from opbench.errors import InputError
from opbench.recipes import Mesh, Recipe, Resolved
from opbench.recipes.resolved import Input, Output, precision_for
from opbench.recipes.schema import SpaceTable
from opbench.sampling.measures import Measure
from opbench.spaces import BASES, FRAMES, Field, Nodal
from opbench.spaces.elements import Line
from opbench.spaces.fields import INPUT, OUTPUT, LowerBound
from opbench.spaces.links import IDENTITY, input_link, output_link
from opbench.spaces.spline import Biorthogonal
from opbench.values import Array, explained
from opbench_generators.problems import Problem, make_problem
from opbench_generators.problems.base import Defaults
from opbench_generators.resolution.features import Inside, everywhere, seeing_side
from opbench_generators.solvers.forms import is_linear
from opbench_generators.solvers.position import position_formulas

CHECK_POINTS = 2**18
NEEDLESS_GUESS = "Only a nonlinear equation without a bound takes problem.first_guess; remove it."


def with_defaults(recipe: Recipe) -> Resolved:
    problem: Problem = make_problem(recipe.problem.model_dump(), recipe.dim)
    defaults = problem.defaults(recipe.dim)
    if problem.first_guess is not None and (problem.is_bounded or is_linear(problem, recipe.dim)):
        raise InputError(NEEDLESS_GUESS)
    tolerance = recipe.tolerance or defaults.tolerance
    dtype = precision_for(tolerance)

    asked = {"smoothness": defaults.smoothness} | recipe.measure.model_dump(exclude_none=True)
    unit = Measure.model_validate(asked | {"radius": 1})
    y = Field(name=OUTPUT, space=_output(recipe, problem, defaults))
    x = _input(recipe, problem, defaults, unit)
    if recipe.input.grid and not y.space.own_grid:
        raise InputError("An input on a grid needs an output on one; set output.kind to nodal.")
    mesh = _mesh(recipe, defaults, problem)
    # First, since the checks below sample the formulas too.
    side_for_formulas(named_formulas(problem, x), recipe.dim, mesh, tolerance)
    if problem.mean_zero:
        _check_mean_zero(problem.source, recipe.dim)
    radius = default_radius(
        recipe.measure.radius, unit, x, problem.input_floor, lattice(recipe.dim)
    )
    measure = unit.model_copy(update={"radius": radius})
    # A map of the solution can no longer be compared with the bound.
    if problem.contact and not recipe.output.hoelder:
        y = y.but(bound=LowerBound(input=INPUT, gap=problem.contact))
    grid = _nodal("input", recipe.input.grid, recipe.dim, problem) if recipe.input.grid else None
    resolved = Resolved(
        problem=_problem_keys(recipe.problem.kind, problem),
        inputs=(Input(field=x, measure=measure, grid=grid),),
        outputs=(Output(field=y, link=output_link(recipe.output.hoelder)),),
        tolerance=tolerance,
        dtype=dtype,
    )
    return on_mesh(resolved, mesh)


def with_output(resolved: Resolved, **changes: Any) -> Resolved:
    output = resolved.output
    return resolved.but(outputs=(Output(field=output.field.but(**changes), link=output.link),))


def on_mesh(resolved: Resolved, mesh: Mesh) -> Resolved:
    """A bound makes the solution rough, so that its values at the mesh's nodes are stored too."""
    if not resolved.output.field.bound:
        return resolved.but(mesh=mesh)
    nodes = Nodal.on((mesh.cells * mesh.degree,) * resolved.dim)
    return with_output(resolved.but(mesh=mesh), nodal=nodes)


def _problem_keys(kind: str, problem: Problem) -> dict[str, Any]:
    keys = {"kind": kind, **problem.model_dump(exclude_none=True)}
    # Written out or left out, the default boundary must give one data hash.
    if problem.periodic and type(problem).model_fields["boundary"].default is None:
        keys.pop("boundary", None)
    return keys


def named_formulas(problem: Problem, x: Field) -> dict[str, str]:
    """Every fixed function of position in the equation, with what a user calls it."""
    in_form = dict.fromkeys(position_formulas(problem, x.space.dim), "A function in the form")
    return in_form | {x.offset: "input.offset", problem.source: "problem.source"}


def side_for_formulas(
    named: dict[str, str], dim: int, mesh: Mesh, tolerance: float, inside: Inside = everywhere
) -> int:
    """How many nodes along an axis it takes to see all their features."""
    most, sides = max(most_refined_side(dim), mesh.cells * mesh.degree), []
    for formula, name in named.items():
        side = seeing_side(formula, dim, most, tolerance, inside)
        if side is None:
            raise InputError(
                f"{name} has a feature too narrow for a mesh of {most:,} nodes a side "
                f"({formula:.80}), so no label error could be trusted; widen or smooth it."
            )
        sides.append(side)
    return max(sides)


def _input(recipe: Recipe, problem: Problem, defaults: Defaults, measure: Measure) -> Field:
    table, kind = recipe.input, defaults.basis if problem.periodic else "cosine"
    if table.kind in ("nodal", "pyramid"):
        raise InputError(
            f"Inputs are drawn in a basis, which {table.kind} is not; name one, and give "
            "input.grid to store values."
        )
    r0 = problem.input_sobolev(recipe.dim, measure, recipe.output.sobolev or 0)
    space = basis_of("input", table, recipe.dim, kind, defaults.input_side, r0)
    if measure.tau and (table.kind or kind) != "cosine":
        raise InputError("measure.tau is a covariance in cosines; set input.kind to cosine.")
    link, offset = input_link(table.link, table.levels), table.offset or defaults.offset
    with explained("input"):
        return Field(name=INPUT, space=space, offset=offset, link=link)


def _nodal(name: str, grid: int, dim: int, problem: Problem) -> Nodal:
    walls = {"placement": "vertex", "periodic": False, "zero_boundary": name == "output"}
    with explained(name):
        return Nodal.on((grid,) * dim, **({} if problem.periodic else walls))


def _output(recipe: Recipe, problem: Problem, defaults: Defaults) -> Any:
    table, kind = recipe.output, defaults.basis if problem.periodic else "sine"
    if problem.is_bounded and table.kind == "nodal":
        raise InputError(
            "A random obstacle's nodal field is stored beside its modes; leave out output.kind."
        )
    if table.hoelder and (table.sobolev or 0) >= table.hoelder + 1 / 2:
        raise InputError(
            f"The cusps of output.hoelder = {table.hoelder:g} have no finite H^{table.sobolev:g} "
            f"norm; set output.sobolev below {table.hoelder + 1 / 2:g}."
        )
    others = table.model_dump(exclude_none=True, exclude={"kind", "grid", "hoelder"})
    if (table.kind == "nodal") != bool(table.grid) or (table.grid and others):
        raise InputError(
            'An output on a grid is output.kind = "nodal" and output.grid, with no other key.'
        )
    if table.grid:
        return _nodal("output", table.grid, recipe.dim, problem)
    frame = FRAMES.get(table.kind or kind)
    if frame:
        table = table.model_copy(update={"kind": frame.span_kind})
    span = basis_of("output", table, recipe.dim, kind, defaults.output_side, 0)
    if span.is_periodic != problem.periodic or not (problem.periodic or span.vanishes_on_walls):
        raise InputError(
            f"The {recipe.output.kind} basis does not meet this boundary condition; set "
            f"output.kind to {'fourier or wavelet' if problem.periodic else 'sine'}."
        )
    with explained("output"):
        return frame.over(span) if frame else span


def basis_of(name: str, table: SpaceTable, dim: int, kind: str, side: int, sobolev: float) -> Any:
    basis = (BASES | {"biorthogonal": Biorthogonal})[table.kind or kind]
    if table.kind not in (None, kind):
        side = power_of_two_within(side)  # a power of two suits every basis
    given = table.model_dump(include=set(SpaceTable.model_fields) - {"grid"}, exclude_none=True)
    if foreign := given.keys() - basis.model_fields.keys():
        raise InputError(
            f"{name}.{min(foreign)} does not apply to the {table.kind or kind} basis; remove it."
        )
    defaults = {"dim": dim, "modes": basis.modes_within(dim, side), "sobolev": sobolev}
    with explained(name):
        return basis.model_validate(defaults | given)


def require_output_keys(recipe: Recipe, allowed: set[str]) -> None:
    if foreign := recipe.output.model_dump(exclude_none=True).keys() - allowed:
        raise InputError(f"output.{min(foreign)} does not apply to these outputs; remove it.")


def lattice(dim: int) -> Sequence[Array]:
    return np.meshgrid(
        *[Line(round(CHECK_POINTS ** (1 / dim))).nodes] * dim, indexing="ij", sparse=True
    )


def default_radius(
    asked: float | None, unit: Measure, x: Field, floor: float | None, places: Sequence[Array]
) -> float:
    """An input with a floor must stay positive at these coordinates."""
    if floor is None or x.link != IDENTITY:
        return asked or 1.0
    if unit.law == "normal":
        raise InputError(
            "A normal law lets the permeability reach zero; set input.link to exp, or "
            "measure.law to uniform."
        )
    least = float(formulas.evaluate(x.offset, places).min())
    if least <= (0 if asked else floor):
        raise InputError(
            f"input.offset falls to {least:.3g}, which leaves the permeability no room above "
            f"problem.a_min = {floor:g}; raise the offset."
        )
    reach = unit.reach(x.space)
    if asked and asked * reach >= least:
        raise InputError(
            f"measure.radius = {asked:g} lets the permeability reach zero; keep it below "
            f"{least / reach:.4g}, or set input.link to exp."
        )
    # Rounded, so that every platform agrees on it.
    return asked or float(f"{(least - floor) / reach:.9g}")


def _check_mean_zero(source: str, dim: int) -> None:
    points, weights = Line(round(CHECK_POINTS ** (1 / dim)) // 8).gauss(8)
    values = formulas.evaluate(source, np.meshgrid(*[points] * dim, indexing="ij", sparse=True))
    weighted = values * reduce(np.multiply.outer, [weights] * dim)
    mean = weighted.sum()
    if abs(mean) > 1e-6 * np.abs(weighted).sum():
        raise InputError(
            f"problem.source has mean {mean:.9g}, and on the torus there is a solution only if "
            "that is zero; subtract it from the formula."
        )


def _mesh(recipe: Recipe, defaults: Defaults, problem: Problem) -> Mesh:
    degree = recipe.mesh.degree or defaults.mesh.degree
    if problem.is_bounded and degree != 1:
        raise InputError(
            "A lower bound is imposed at the nodes, which needs degree 1; drop --degree."
        )
    usual = defaults.mesh.cells * defaults.mesh.degree
    mesh = Mesh(degree=degree, cells=recipe.mesh.cells or -(-usual // degree))
    side = mesh.cells * degree
    if not 2 <= side <= MAX_NODES_PER_AXIS or side**recipe.dim > MAX_NODES:
        raise InputError(
            f"A mesh has 2 to {MAX_NODES_PER_AXIS} nodes along an axis and at most {MAX_NODES:,} "
            f"in all, which rules out {mesh.describe(recipe.dim)}; change --cells."
        )
    return mesh

"""A recipe's first resolution: the problem's defaults filled in, and its conditions checked."""

from functools import reduce

import numpy as np

from opbench import formulas
from opbench.elements import Line
from opbench.errors import InputError
from opbench.limits import MAX_NODES, MAX_NODES_PER_AXIS, MIN_TOLERANCE
from opbench.measures import Measure
from opbench.recipes import Mesh, Recipe, Resolved
from opbench.recipes.resolved import Bases
from opbench.recipes.schema import SpaceTable
from opbench.spaces import BASES, Basis, NamedBasis, Nodal
from opbench.values import explained
from opbench_generators.problems import Problem, make_problem
from opbench_generators.problems.base import Defaults

# Rounding to float32 is a relative error of 2.5e-8, which must be a small part of the tolerance.
FLOAT32_TOLERANCE = 2e-7
CHECK_POINTS = 2**18


def draft(recipe: Recipe) -> Resolved:
    problem = make_problem(recipe.problem.model_dump(), recipe.dim)
    defaults = problem.defaults(recipe.dim)
    tolerance = recipe.tolerance or defaults.tolerance
    if tolerance < MIN_TOLERANCE:
        raise InputError(
            f"A tolerance of {tolerance:g} is out of reach, below the rounding error of a solve in "
            f"float64; ask for {MIN_TOLERANCE:g} or more."
        )
    if problem.mean_zero:
        _check_mean_zero(problem.source, recipe.dim)

    smoothness = recipe.measure.smoothness
    smoothness = defaults.smoothness if smoothness is None else smoothness
    kinds = (defaults.basis,) * 2 if problem.periodic else ("cosine", "sine")
    y = _output(recipe, problem, kinds[1], defaults.output_side)
    r0 = problem.input_sobolev(recipe.dim, smoothness, y.sobolev if isinstance(y, Basis) else 0)
    x = _basis("input", recipe.input, recipe.dim, kinds[0], defaults.input_side, r0)
    link = recipe.input.model_dump(include={"link", "levels"})
    with explained("input"):
        spaces = Bases(x=x, y=y, offset=recipe.input.offset or defaults.offset, **link)
    if recipe.measure.tau and x.kind != "cosine":
        raise InputError("measure.tau is a covariance in cosines; set input.kind to cosine.")
    if recipe.input.grid and not isinstance(y, Nodal):
        raise InputError("An input on a grid needs an output on one; set output.kind to nodal.")
    unit = Measure(law=recipe.measure.law, smoothness=smoothness, radius=1, tau=recipe.measure.tau)
    radius = _radius(recipe.measure.radius, unit, spaces, problem)
    return Resolved(
        problem={"kind": recipe.problem.kind, **problem.model_dump(exclude_none=True)},
        spaces=spaces,
        measure=unit.model_copy(update={"radius": radius}),
        mesh=_mesh(recipe, defaults, problem),
        tolerance=tolerance,
        dtype="float32" if tolerance >= FLOAT32_TOLERANCE else "float64",
        contact=problem.contact,
        shown=_nodal("input", recipe.input.grid, recipe.dim, problem)
        if recipe.input.grid
        else None,
    )


def _nodal(name: str, grid: int, dim: int, problem: Problem) -> Nodal:
    walls = {"placement": "vertex", "periodic": False, "zero_boundary": name == "output"}
    with explained(name):
        return Nodal.on((grid,) * dim, **({} if problem.periodic else walls))


def _output(recipe: Recipe, problem: Problem, kind: str, side: int) -> NamedBasis | Nodal:
    table = recipe.output
    if problem.contact is not None and (not problem.periodic or table.kind == "nodal"):
        raise InputError(
            "A random obstacle needs the torus, and its nodal field is stored beside its modes; "
            "leave out problem.boundary and output.kind."
        )
    if (table.kind == "nodal") != bool(table.grid) or (
        table.grid and len(table.model_dump(exclude_none=True)) > 2
    ):
        raise InputError(
            'An output on a grid is output.kind = "nodal" and output.grid, with no other key.'
        )
    if table.grid:
        return _nodal("output", table.grid, recipe.dim, problem)
    fitting = ("fourier", "wavelet") if problem.periodic else ("sine",)
    if (table.kind or kind) not in fitting:
        raise InputError(
            f"The {table.kind} basis does not meet this boundary condition; set output.kind to "
            f"{' or '.join(fitting)}."
        )
    return _basis("output", table, recipe.dim, kind, side, 0)


def _basis(
    name: str, table: SpaceTable, dim: int, kind: str, side: int, sobolev: float
) -> NamedBasis:
    if table.kind == "nodal":
        raise InputError(
            "Inputs are drawn in a basis; name one, and give input.grid to store values."
        )
    basis = BASES[table.kind or kind]
    if table.kind not in (None, kind):
        side = 1 << side.bit_length() - 1  # a power of two suits every basis
    given = table.model_dump(include=set(SpaceTable.model_fields) - {"grid"}, exclude_none=True)
    for key in given.keys() - basis.model_fields.keys():
        raise InputError(
            f"{name}.{key} does not apply to the {table.kind or kind} basis; remove it."
        )
    defaults = {"dim": dim, "modes": basis.modes_within(dim, side), "sobolev": sobolev}
    with explained(name):
        return basis.model_validate(defaults | given)


def _radius(asked: float | None, unit: Measure, spaces: Bases, problem: Problem) -> float:
    if problem.input_floor is None or spaces.link != "identity":
        return asked or 1.0
    if unit.law != "uniform":
        raise InputError(
            f"A {unit.law} law lets the permeability reach zero; set input.link to exp, or "
            "measure.law to uniform."
        )
    line = Line(round(CHECK_POINTS ** (1 / spaces.x.dim)))
    lattice = np.meshgrid(*[line.nodes] * spaces.x.dim, indexing="ij", sparse=True)
    least = float(formulas.evaluate(spaces.offset, lattice).min())
    if least <= (0 if asked else problem.input_floor):
        raise InputError(
            f"input.offset falls to {least:.3g}, which leaves the permeability no room above "
            f"problem.a_min = {problem.input_floor:g}; raise the offset."
        )
    reach = unit.reach(spaces.x)
    if asked and asked * reach >= least:
        raise InputError(
            f"measure.radius = {asked:g} lets the permeability reach zero; keep it below "
            f"{least / reach:.4g}, or set input.link to exp."
        )
    # Rounded, so that every platform agrees on it.
    return asked or float(f"{(least - problem.input_floor) / reach:.9g}")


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
    if problem.contact is not None and degree != 1:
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

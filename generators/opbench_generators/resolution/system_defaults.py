"""A system's first resolution: its domain, its inputs and its outputs, with the defaults."""

import math
from typing import Any

from opbench.base import formulas
from opbench.errors import InputError
from opbench.recipes import Mesh, Recipe, Resolved
from opbench.recipes.resolved import Output, precision_for
from opbench.recipes.schema import NamedInput
from opbench.spaces import Field, Nodal
from opbench.spaces.meshed import MeshNodes
from opbench.spaces.simplices import Simplices
from opbench.values import explained
from opbench_generators.problems import Problem, problem_of
from opbench_generators.resolution.defaults import (
    NEEDLESS_GUESS,
    basis_of,
    lattice,
    require_output_keys,
)
from opbench_generators.resolution.inputs import UsualInput, named_input, require_all_used
from opbench_generators.systems.domains import boundary_names, read_domain
from opbench_generators.systems.equation import Equation
from opbench_generators.systems.statement import MAIN, RESERVED, SOURCE, Statement

TOLERANCE = 1e-3  # corners and changes of condition make most solutions too rough for much less
OUTPUT_SIDE = {1: 17, 2: 13, 3: 9}
FIRST_SIDE = {1: 16, 2: 16, 3: 12}  # nodes along an axis, of the first mesh that is tried
MAX_SIMPLEX_DEGREE = 6  # their nodes are equally spaced
OBSTACLE_GRID = {1: 257, 2: 33, 3: 9}


def with_defaults(recipe: Recipe) -> Resolved:
    problem: Problem = problem_of(recipe)
    domain, mesh = read_domain(recipe)
    if problem.boundary == "periodic" and (problem.dirichlet or mesh):
        raise InputError("The torus has no walls and no other shape; leave out problem.boundary.")
    named = recipe.inputs or {MAIN: NamedInput()}
    if clash := named.keys() & (RESERVED | formulas.RESERVED):
        raise InputError(f"An input cannot be called {min(clash)}; choose another name.")
    fixed = {name: each.formula for name, each in sorted(named.items()) if each.formula}
    random = {name: each for name, each in sorted(named.items()) if not each.formula}
    require_all_used(recipe, random)
    has_source = "source" in recipe.problem.model_dump()
    if has_source and SOURCE in named:
        raise InputError(f"problem.source and inputs.{SOURCE} are the same thing; give one.")
    if SOURCE not in named:
        fixed[SOURCE] = problem.source
    places = list(mesh.points.T) if mesh else lattice(recipe.dim)
    if problem.input_floor and MAIN in fixed and formulas.evaluate(fixed[MAIN], places).min() <= 0:
        raise InputError(f"inputs.{MAIN} is not positive everywhere; raise it.")
    inputs = []
    for number, (name, own) in enumerate(random.items()):
        usual = _usual(problem, recipe.dim, is_main=name == MAIN and not own.along)
        inputs.append(named_input(recipe, name, own, number, usual, mesh, places))

    names = boundary_names(recipe.dim, problem.periodic, mesh)
    equation = Equation(Statement(problem, recipe.dim, fixed, names), [own.field for own in inputs])
    supplied = {*named, SOURCE} if has_source else set(named)
    if unused := supplied - equation.used:
        raise InputError(f"The problem does not use the input {min(unused)}; remove or rename it.")
    if equation.guess and (equation.is_linear or problem.is_bounded):
        raise InputError(NEEDLESS_GUESS)
    space, tolerance = _output_space(recipe, problem, mesh), recipe.tolerance or TOLERANCE
    outputs = [
        Output(field=Field(name=name, space=space, components=own.components, number=number))
        for number, (name, own) in enumerate(equation.outputs.items())
    ]
    keys = problem.model_dump(mode="json", exclude_none=True, exclude={"source"})
    with explained("fields"):
        return Resolved(
            problem={"kind": recipe.problem.kind, **keys},
            inputs=tuple(inputs),
            outputs=tuple(outputs),
            mesh=_mesh(recipe, equation, space),
            tolerance=tolerance,
            dtype=precision_for(tolerance),
            domain=domain,
            formulas={name: text for name, text in fixed.items() if name in equation.used},
        )


def _usual(problem: Problem, dim: int, is_main: bool) -> UsualInput:
    defaults = problem.defaults(dim)
    usual = UsualInput("fourier" if problem.periodic else "cosine", defaults.smoothness)
    if not is_main:
        return usual
    kind = "sine" if problem.is_bounded and not problem.periodic else usual.kind
    return UsualInput(kind, usual.smoothness, defaults.offset, problem.input_floor)


def _output_space(recipe: Recipe, problem: Problem, mesh: Simplices | None) -> Any:
    table, dim = recipe.output, recipe.dim
    if mesh:
        require_output_keys(recipe, set())
        return MeshNodes.of(mesh)
    require_output_keys(recipe, {"kind", "grid" if table.kind == "nodal" else "modes"})
    usual = "nodal" if problem.is_bounded else "fourier" if problem.periodic else "legendre"
    vanishes_on_walls = problem.boundary == "dirichlet" and not problem.dirichlet
    fits_sines = table.kind == "sine" and vanishes_on_walls
    if table.kind not in (None, usual, "nodal") and not fits_sines:
        raise InputError(
            f"These outputs are stored in {usual} modes or as nodal; change output.kind."
        )
    if (table.kind or usual) != "nodal":
        return basis_of("output", table, dim, usual, OUTPUT_SIDE[dim], 0)
    shape = (table.grid or OBSTACLE_GRID[dim] - problem.periodic,) * dim
    return Nodal.on(
        shape, placement="left" if problem.periodic else "vertex", periodic=problem.periodic
    )


def _mesh(recipe: Recipe, equation: Equation, space: Any) -> Mesh:
    if equation.problem.is_bounded:
        usual, most = 1, 1.0
    elif space.own_mesh:
        usual, most = 2, MAX_SIMPLEX_DEGREE
    else:
        usual, most = 4, math.inf
    degree = recipe.mesh.degree or usual
    least = 2 if any(scalar.lower_degree for scalar in equation.scalars) else 1
    if not least <= degree <= most:
        raise InputError(f"This problem cannot have elements of degree {degree}; drop --degree.")
    if space.own_mesh:
        return Mesh(degree=degree, cells=recipe.mesh.cells or 1)
    side = space.own_grid.steps[0] if equation.problem.is_bounded else FIRST_SIDE[recipe.dim]
    return Mesh(degree=degree, cells=recipe.mesh.cells or math.ceil(side / degree))

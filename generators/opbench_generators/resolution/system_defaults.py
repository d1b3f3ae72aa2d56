"""A system's first resolution: its domain, its inputs and its outputs, with the defaults."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opbench.base import formulas
from opbench.errors import InputError, unknown
from opbench.recipes import Mesh, Recipe, Resolved
from opbench.recipes.resolved import Input, Output, precision_for
from opbench.recipes.schema import InputTable, MeasureTable, NamedInput, SpaceTable
from opbench.sampling.measures import Measure
from opbench.spaces import Field, Nodal
from opbench.spaces.fields import NO_OFFSET
from opbench.spaces.links import input_link
from opbench.spaces.meshed import Angular, BoxCosine, MeshNodes
from opbench.spaces.simplices import Simplices
from opbench.spaces.sine import Cosine
from opbench.values import Array, explained
from opbench_generators.problems import Problem, problem_of
from opbench_generators.resolution.defaults import basis_of, default_radius, lattice
from opbench_generators.systems.domains import boundary_names, read_domain
from opbench_generators.systems.equation import Equation
from opbench_generators.systems.statement import MAIN, RESERVED, SOURCE, Statement

TOLERANCE = 1e-3  # corners and changes of condition make most solutions too rough for much less
INPUT_SIDE, OUTPUT_SIDE = {1: 33, 2: 17, 3: 7}, {1: 17, 2: 13, 3: 9}
SCALAR, ANGULAR = "scalar", "angular"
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
    _require_all_used(recipe, random)
    has_source = "source" in recipe.problem.model_dump()
    if has_source and SOURCE in named:
        raise InputError(f"problem.source and inputs.{SOURCE} are the same thing; give one.")
    fixed |= {} if SOURCE in named else {SOURCE: problem.source}
    places = list(mesh.points.T) if mesh else lattice(recipe.dim)
    if problem.input_floor and MAIN in fixed and formulas.evaluate(fixed[MAIN], places).min() <= 0:
        raise InputError(f"inputs.{MAIN} is not positive everywhere; raise it.")
    inputs = tuple(
        _input(recipe, problem, mesh, places, name, own, number)
        for number, (name, own) in enumerate(random.items())
    )

    names = boundary_names(recipe.dim, problem.periodic, mesh)
    equation = Equation(Statement(problem, recipe.dim, fixed, names), [own.field for own in inputs])
    if unused := {*named, *[SOURCE] * has_source} - equation.used:
        raise InputError(f"The problem does not use the input {min(unused)}; remove or rename it.")
    if equation.guess and (equation.is_linear or problem.is_bounded):
        raise InputError(
            "Only a nonlinear equation without a bound takes problem.first_guess; remove it."
        )
    space, tolerance = _output_space(recipe, problem, mesh), recipe.tolerance or TOLERANCE
    outputs = [
        Output(field=Field(name=name, space=space, components=own.components, number=number))
        for number, (name, own) in enumerate(equation.outputs.items())
    ]
    keys = problem.model_dump(mode="json", exclude_none=True, exclude={"source"})
    with explained("fields"):
        return Resolved(
            problem={"kind": recipe.problem.kind, **keys},
            inputs=inputs,
            outputs=tuple(outputs),
            mesh=_mesh(recipe, equation, space),
            tolerance=tolerance,
            dtype=precision_for(tolerance),
            domain=domain,
            formulas={name: text for name, text in fixed.items() if name in equation.used},
        )


def _shared_keys(recipe: Recipe) -> dict[str, dict[str, Any]]:
    tables: dict[str, InputTable | MeasureTable] = {
        "input": recipe.input,
        "measure": recipe.measure,
    }
    return {name: table.model_dump(exclude_defaults=True) for name, table in tables.items()}


def _require_all_used(recipe: Recipe, random: dict[str, NamedInput]) -> None:
    if not random:
        raise InputError('No input is random; set one in [inputs] to "random".')
    for table, keys in _shared_keys(recipe).items():
        for key in keys:
            if key not in NamedInput.model_fields:
                raise InputError(f"{table}.{key} does not apply to a system; remove it.")
            if all(getattr(own, key) is not None for own in random.values()):
                raise InputError(
                    f"{table}.{key} would change nothing, since each input has its own; set "
                    f"inputs.{min(random)}.{key}."
                )


def _input(
    recipe: Recipe,
    problem: Problem,
    mesh: Simplices | None,
    places: Sequence[Array],
    name: str,
    own: NamedInput,
    number: int,
) -> Input:
    shared, defaults = _shared_keys(recipe), problem.defaults(recipe.dim)
    given = NamedInput(**shared["input"] | shared["measure"] | own.model_dump(exclude_none=True))
    if given.along and (not mesh or len(given.along) != recipe.dim):
        raise InputError(
            f"inputs.{name}.along moves the nodes of a mesh; give it {recipe.dim} formulas, and "
            "the recipe a domain."
        )
    is_main = name == MAIN and not given.along
    is_centred = not is_main or (given.link or "identity") != "identity"
    usual_kind = (
        "fourier" if problem.periodic else "sine" if is_main and problem.is_bounded else "cosine"
    )
    kind = given.kind or usual_kind
    if given.tau and kind != "cosine":
        raise InputError(f"tau is a covariance in cosines; set the kind of {name} to cosine.")
    with explained(f"inputs.{name}"):
        field = Field(
            name=name,
            space=_input_space(name, kind, given.modes, recipe.dim, problem.periodic, mesh),
            offset=given.offset or (NO_OFFSET if is_centred else defaults.offset),
            link=input_link(given.link or "identity", given.levels),
            along=given.along or (),
            number=number,
        )
    if given.mean_zero and (kind == "sine" or field.space.modes == 1):
        raise InputError(f"inputs.{name}.mean_zero needs a constant among other modes; remove it.")
    keys = given.model_dump(include=set(Measure.model_fields), exclude_none=True)
    unit = Measure.model_validate({"smoothness": defaults.smoothness} | keys | {"radius": 1})
    radius = default_radius(
        given.radius, unit, field, problem.input_floor if is_main else None, places
    )
    return Input(field=field, measure=unit.model_copy(update={"radius": radius}))


def _input_space(
    name: str, kind: str, modes: int | None, dim: int, periodic: bool, mesh: Simplices | None
) -> Any:
    if kind == SCALAR:
        kind, modes = "fourier" if periodic else "cosine", 1
    on_box = ["fourier", "wavelet", "spline"] if periodic else ["cosine", "sine", "legendre"]
    known = ["cosine", ANGULAR] if mesh else on_box
    if kind not in known:
        raise unknown(f"kind of {name} on this domain", kind, [*known, SCALAR])
    if not mesh:
        return basis_of(
            f"inputs.{name}",
            SpaceTable(kind=kind, modes=modes),
            dim,
            "fourier" if periodic else "cosine",
            INPUT_SIDE[dim],
            0,
        )
    low, high = mesh.points.min(0), mesh.points.max(0)
    if kind == ANGULAR:
        return Angular(
            dim=dim, modes=modes or INPUT_SIDE[2], centre=((low + high) / 2)[:2].tolist()
        )
    modes = modes or Cosine.modes_within(dim, INPUT_SIDE[dim])
    return BoxCosine(dim=dim, modes=modes, low=low.tolist(), high=high.tolist())


def _output_space(recipe: Recipe, problem: Problem, mesh: Simplices | None) -> Any:
    table, dim = recipe.output, recipe.dim
    allowed = set() if mesh else {"kind", "grid"} if table.kind == "nodal" else {"kind", "modes"}
    if foreign := table.model_dump(exclude_none=True).keys() - allowed:
        raise InputError(f"output.{min(foreign)} does not apply to these outputs; remove it.")
    if mesh:
        return MeshNodes.of(mesh)
    usual = "nodal" if problem.is_bounded else "fourier" if problem.periodic else "legendre"
    if table.kind not in (None, usual, "nodal") and (
        table.kind != "sine" or problem.boundary != "dirichlet" or problem.dirichlet
    ):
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
    is_bounded, on_mesh = equation.problem.is_bounded, bool(space.own_mesh)
    degree = recipe.mesh.degree or (1 if is_bounded else 2 if on_mesh else 4)
    least = 1 + any(scalar.lower_degree for scalar in equation.scalars)
    most = 1 if is_bounded else MAX_SIMPLEX_DEGREE if on_mesh else np.inf
    if not least <= degree <= most:
        raise InputError(f"This problem cannot have elements of degree {degree}; drop --degree.")
    side = space.own_grid.steps[0] if is_bounded and not on_mesh else 12 if recipe.dim == 3 else 16
    return Mesh(degree=degree, cells=recipe.mesh.cells or (1 if on_mesh else -(-side // degree)))

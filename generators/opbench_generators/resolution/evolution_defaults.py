"""The first resolution of an equation in time: its inputs and its outputs, with the defaults."""

from typing import Any

from opbench.base import formulas
from opbench.base.limits import MAX_NUMBERS_IN_TIME
from opbench.errors import InputError
from opbench.recipes import Recipe, Resolved
from opbench.recipes.resolved import Output, precision_for
from opbench.recipes.schema import NamedInput
from opbench.spaces import Field, Nodal
from opbench.spaces.fields import NO_OFFSET
from opbench.values import explained
from opbench_generators.evolution.equation import FORCING, RESERVED, Equation
from opbench_generators.problems import Evolution, problem_of
from opbench_generators.resolution.defaults import basis_of, require_output_keys
from opbench_generators.resolution.inputs import UsualInput, named_input, require_all_used

TOLERANCE = 1e-4
USUAL_INPUT = UsualInput("fourier", smoothness=2)
NODES = {1: 256, 2: 64}


def with_defaults(recipe: Recipe) -> Resolved:
    problem: Evolution = problem_of(recipe)
    _require_applicable(recipe, problem)
    named = dict.fromkeys(problem.unknowns, NamedInput())
    named |= sorted((recipe.inputs or {}).items())
    if clash := named.keys() & (RESERVED | formulas.RESERVED):
        raise InputError(f"An input or an unknown cannot be called {min(clash)}; rename it.")
    fixed = {FORCING: problem.forcing} if FORCING not in named else {}
    fixed |= {name: each.formula for name, each in named.items() if each.formula}
    random = {name: each for name, each in named.items() if not each.formula}
    require_all_used(recipe, random)
    if problem.warm_up and (given := fixed.keys() & set(problem.unknowns)):
        raise InputError(
            f"After a warm-up, {min(given)} is an input too; make it random, with that formula as "
            "its offset."
        )
    equation = Equation(problem, list(random), fixed)
    equation.require_real(recipe.dim)
    supplied = {*named, FORCING} if problem.forcing != NO_OFFSET else set(named)
    if unused := supplied - equation.used - set(problem.unknowns):
        raise InputError(f"The problem does not use fields.{min(unused)}; remove or rename it.")

    space, tolerance = _output_space(recipe), recipe.tolerance or TOLERANCE
    with explained("fields"):
        resolved = Resolved(
            problem={"kind": recipe.problem.kind, **problem.model_dump(mode="json")},
            inputs=tuple(
                named_input(recipe, name, own, number, USUAL_INPUT)
                for number, (name, own) in enumerate(random.items())
            ),
            outputs=tuple(
                Output(field=Field(name=name, space=space, times=problem.times, number=number))
                for number, name in enumerate(problem.unknowns)
            ),
            tolerance=tolerance,
            dtype=precision_for(tolerance),
            formulas=fixed,
        )
    require_storable(resolved)
    return resolved


def require_storable(resolved: Resolved) -> None:
    if resolved.y.size > MAX_NUMBERS_IN_TIME:
        raise InputError(
            f"A trajectory would have {resolved.y.size:,} numbers, and the most is "
            f"{MAX_NUMBERS_IN_TIME:,}; lower problem.frames, or keep fewer modes."
        )


def _require_applicable(recipe: Recipe, problem: Evolution) -> None:
    if recipe.dim not in (dims := [dim for dim in problem.dims if dim in NODES]):
        raise InputError(
            f"This equation in time has no form in {recipe.dim}D; set dim to "
            f"{' or '.join(map(str, dims))}."
        )
    for key in recipe.physics():
        if key.startswith(("domain.", "mesh.")):
            raise InputError(
                f"{key} does not apply to an equation in time, which lies on the torus and "
                "chooses its own grids; remove it."
            )


def _output_space(recipe: Recipe) -> Any:
    table, dim = recipe.output, recipe.dim
    if table.kind not in (None, "fourier", "nodal"):
        raise InputError("Frames are stored in fourier modes or as nodal; change output.kind.")
    require_output_keys(recipe, {"kind", "grid" if table.kind == "nodal" else "modes"})
    if table.kind == "nodal":
        return Nodal.on((table.grid or NODES[dim],) * dim)
    return basis_of("output", table, dim, "fourier", 1, 0)

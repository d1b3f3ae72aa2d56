"""Resolving a problem in closed form. Its errors are rounding, and terms that it leaves out."""

import math
from typing import Any

import numpy as np

from opbench.errors import InputError
from opbench.recipes import Recipe, Resolution, Resolved
from opbench.recipes.resolved import Errors, Output, precision_for, rounded
from opbench.sampling.noise import typical_norm
from opbench.spaces import Field
from opbench.values import Array
from opbench_generators.operators.samples import PROBE
from opbench_generators.problems import make_problem, problem_class
from opbench_generators.problems.closed_form import ClosedForm

PROBES, PROBE_NUMBERS = 1024, 2**21
TOLERANCE = 1e-6


def _problem(recipe: Recipe) -> ClosedForm:
    kind, table = recipe.problem.kind, recipe.problem.model_dump()
    changed = recipe.physics().items() - Recipe(problem=recipe.problem).physics().items()
    for key, _ in changed:
        if key.startswith(("input.", "output.", "mesh.", "measure.tau")):
            raise InputError(f"{key} does not apply to {kind}, which has no mesh; remove it.")
    if "smoothness" in problem_class(kind).model_fields and recipe.measure.smoothness is not None:
        table["smoothness"] = recipe.measure.smoothness  # as --smoothness sets it
    problem: ClosedForm = make_problem(table, recipe.dim)
    return problem


def _norms(field: Field, functions: Array) -> Array:
    coordinates = field.space.to_orthonormal(functions)
    return np.asarray(
        np.linalg.norm(coordinates.reshape(len(functions) // field.functions, -1), axis=1)
    )


def _measured(field: Field, functions: Array, omitted: float, dtype: str) -> tuple[float, Errors]:
    """A field's typical norm, and its error."""
    if not functions.any():
        raise InputError("Every output is zero, so there is nothing to learn; change the problem.")
    signal = typical_norm(_norms(field, functions))
    rounding = np.linalg.norm(functions.astype(dtype) - functions) / np.linalg.norm(functions)
    error = math.hypot(max(rounding, np.finfo(float).eps), omitted / signal)
    return rounded(signal), Errors(label=rounded(error))


def resolve(recipe: Recipe, *options: Any) -> Resolution:
    problem, dtype = _problem(recipe), precision_for(recipe.tolerance or TOLERANCE)
    inputs, outputs = problem.inputs(recipe.dim, recipe.measure), problem.outputs(recipe.dim)
    resolved = Resolved(
        problem={"kind": recipe.problem.kind, **problem.model_dump()},
        inputs=tuple(
            each.model_copy(update={"field": each.field.but(number=number)})
            for number, each in enumerate(inputs)
        ),
        outputs=tuple(Output(field=each.but(number=k)) for k, each in enumerate(outputs)),
        tolerance=TOLERANCE,
        dtype=dtype,
    )
    x, y = resolved.drawn, resolved.y
    probes = np.arange(min(PROBES, PROBE_NUMBERS // max(x.size, y.size)) or 1)
    labels = problem.mapping(x)(resolved.draw(0, PROBE, probes).astype(float))
    units, errors = {}, {}
    for field, functions in zip(y.fields, y.split(labels), strict=True):
        units[field.name], errors[field.name] = _measured(
            field, functions, problem.omitted(x), dtype
        )

    error = max(each.label for each in errors.values())
    if recipe.tolerance and error > recipe.tolerance:
        raise InputError(
            f"A tolerance of {recipe.tolerance:g} is out of reach: the terms that are left out "
            f"are {error:.1e} of it; loosen --tolerance."
        )
    tolerance = recipe.tolerance or max(TOLERANCE, 10.0 ** math.ceil(math.log10(error)))
    resolved = resolved.but(tolerance=tolerance)
    if len(y.fields) > 1:
        resolved = resolved.but(
            outputs=tuple(Output(field=each.but(unit=units[each.name])) for each in y.fields)
        )
    signal = typical_norm(np.linalg.norm(resolved.y.to_orthonormal(labels), axis=1))
    return Resolution(
        resolved=resolved, errors=errors, signal=rounded(signal), kappa=problem.kappa(x)
    )

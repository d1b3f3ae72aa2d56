"""Resolving a problem in closed form. Its errors are rounding, and terms that it leaves out."""

import math
from typing import Any

import numpy as np

from opbench.errors import InputError
from opbench.recipes import Recipe, Resolution, Resolved
from opbench.recipes.resolved import Errors, Output, precision_for, rounded
from opbench.sampling.noise import typical_norm
from opbench.spaces import Side
from opbench.values import Array, explained
from opbench_generators.operators.samples import PROBE
from opbench_generators.problems import make_problem, problem_class
from opbench_generators.problems.closed_form import ClosedForm

PROBES, PROBE_NUMBERS = 1024, 2**21
TOLERANCE = 1e-6
OF_MESHES = "input.", "inputs.", "output.", "domain.", "mesh.", "measure.tau"


def _problem(recipe: Recipe) -> ClosedForm:
    kind, table = recipe.problem.kind, recipe.problem.model_dump()
    usual = Recipe(problem=recipe.problem).physics()
    for key, value in recipe.physics().items():
        if value != usual.get(key) and key.startswith(OF_MESHES):
            raise InputError(f"{key} does not apply to {kind}, which has no mesh; remove it.")
    if "smoothness" in problem_class(kind).model_fields and recipe.measure.smoothness is not None:
        table["smoothness"] = recipe.measure.smoothness  # as --smoothness sets it
    problem: ClosedForm = make_problem(table, recipe.dim)
    return problem


def _typical_norms(side: Side, rows: Array) -> tuple[float, float | None]:
    """In the side's own norm, and in L2 if that is another."""
    coordinates = side.to_orthonormal(rows)
    in_l2 = coordinates * side.tiled(lambda field: field.space.span.weight)
    own, l2 = (rounded(typical_norm(np.linalg.norm(each, axis=1))) for each in (coordinates, in_l2))
    return own, None if l2 == own else l2


def _errors(rows: Array, omitted: float, dtype: str) -> Errors:
    """`omitted` is relative to the signal."""
    rounding = np.linalg.norm(rows.astype(dtype) - rows) / np.linalg.norm(rows)
    return Errors(label=rounded(math.hypot(max(rounding, np.finfo(float).eps), omitted)))


def _declared(recipe: Recipe, problem: ClosedForm) -> Resolved:
    inputs, outputs = problem.inputs(recipe.dim, recipe.measure), problem.outputs(recipe.dim)
    if any(each.nodal or each.bound for each in outputs):
        raise InputError("A closed form has no mesh, and so no nodal values or bound; remove them.")
    with explained("fields"):
        return Resolved(
            problem={"kind": recipe.problem.kind, **problem.model_dump()},
            inputs=tuple(
                each.model_copy(update={"field": each.field.but(number=number)})
                for number, each in enumerate(inputs)
            ),
            outputs=tuple(Output(field=each.but(number=k)) for k, each in enumerate(outputs)),
            tolerance=TOLERANCE,
            dtype=precision_for(recipe.tolerance or TOLERANCE),
        )


def resolve(recipe: Recipe, *options: Any) -> Resolution:
    problem = _problem(recipe)
    resolved = _declared(recipe, problem)
    x, y = resolved.drawn, resolved.y
    probes = np.arange(min(PROBES, PROBE_NUMBERS // max(x.size, y.size)) or 1)
    labels = problem.mapping(x)(resolved.draw(0, PROBE, probes).astype(float))
    outputs, errors = [], {}
    for field in y.fields:
        rows = labels[:, y.columns[field.name]]
        if not rows.any():
            raise InputError(
                "Every output is zero, so there is nothing to learn; change the problem."
            )
        unit, l2_unit = _typical_norms(Side.of(field), rows)
        errors[field.name] = _errors(rows, problem.omitted(x) / unit, resolved.dtype)
        is_alone = len(y.fields) == 1
        outputs.append(Output(field=field if is_alone else field.but(unit=unit, l2_unit=l2_unit)))

    error = max(each.label for each in errors.values())
    if recipe.tolerance and error > recipe.tolerance:
        raise InputError(
            f"A tolerance of {recipe.tolerance:g} is out of reach: the terms that are left out "
            f"are {error:.1e} of it; loosen --tolerance."
        )
    tolerance = recipe.tolerance or max(TOLERANCE, 10.0 ** math.ceil(math.log10(error)))
    resolved = resolved.but(outputs=tuple(outputs), tolerance=tolerance)
    signal, l2_signal = _typical_norms(resolved.y, labels)
    return Resolution(
        resolved=resolved, errors=errors, signal=signal, l2_signal=l2_signal, kappa=problem.kappa(x)
    )

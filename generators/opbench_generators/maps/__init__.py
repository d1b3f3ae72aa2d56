"""Operators in closed form. A new one is a module and an entry in MAPS."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from opbench.errors import InputError
from opbench.noise import typical_norm
from opbench.recipes import Recipe, Resolution, Resolved
from opbench.recipes.resolved import precision_for, rounded
from opbench.values import from_table
from opbench_generators.maps.base import Map
from opbench_generators.maps.regression import Regression
from opbench_generators.maps.singular_values import SingularValues

MAPS: dict[str, type[Map]] = {"regression": Regression, "singular-values": SingularValues}

PROBES, PROBE_NUMBERS = 1024, 2**21
TOLERANCE = 1e-6


def make_map(table: Mapping[str, Any]) -> Map:
    keys = dict(table)
    return from_table(MAPS[keys.pop("kind")], "problem", keys)


def resolve_map(recipe: Recipe) -> Resolution:
    kind, table = recipe.problem.kind, recipe.problem.model_dump()
    plain = Recipe(problem=recipe.problem).physics().items()
    for key, _ in recipe.physics().items() - plain:
        if key.startswith(("input.", "output.", "mesh.", "measure.tau")):
            raise InputError(f"{key} does not apply to {kind}, which has no mesh; remove it.")
    if "smoothness" in MAPS[kind].model_fields and recipe.measure.smoothness is not None:
        table["smoothness"] = recipe.measure.smoothness  # as --smoothness sets it
    chosen = make_map(table)
    spaces, measure = chosen.spaces(recipe.dim), chosen.measure(recipe.measure)
    dtype = precision_for(recipe.tolerance or TOLERANCE)

    probes = np.arange(min(PROBES, PROBE_NUMBERS // spaces.x.modes))
    labels = chosen.operator(spaces)(measure.draw(spaces.x, 0, "probe", probes).astype(float))
    if not labels.any():
        raise InputError("Every output is zero, so there is nothing to learn; change the problem.")
    signal = typical_norm(np.linalg.norm(labels, axis=1))
    rounding = np.linalg.norm(labels.astype(dtype) - labels) / np.linalg.norm(labels)
    error = rounded(math.hypot(max(rounding, np.finfo(float).eps), chosen.omitted(spaces) / signal))
    if recipe.tolerance and error > recipe.tolerance:
        raise InputError(
            f"A tolerance of {recipe.tolerance:g} is out of reach: the terms that are left out "
            f"are {error:.1e} of it; loosen --tolerance."
        )
    resolved = Resolved(
        problem={"kind": kind, **chosen.model_dump()},
        spaces=spaces,
        measure=measure,
        tolerance=recipe.tolerance or max(TOLERANCE, 10 ** math.ceil(math.log10(error))),
        dtype=dtype,
    )
    return Resolution(
        resolved=resolved,
        label_error=error,
        truncation_error=0,
        signal=rounded(signal),
        kappa=chosen.kappa(spaces),
    )

"""Resolving a system: refine the mesh and keep more modes until each output is accurate."""

from typing import Any

import numpy as np

from opbench.base.progress import Progress
from opbench.errors import InputError
from opbench.recipes import Recipe, Resolution, Resolved
from opbench.recipes.resolved import Errors, Output, rounded
from opbench.sampling.noise import typical_norm
from opbench.spaces import Field
from opbench_generators.resolution.accuracy import Spread, excess_of, finer, require_met, wider
from opbench_generators.resolution.remembered import remembered
from opbench_generators.resolution.system_defaults import with_defaults
from opbench_generators.resolution.system_probe import SystemProbe
from opbench_generators.solvers.base import SharedSolvers
from opbench_generators.systems.domains import equation_of, most_cells

RESOLVED = 0.1


def resolve_once(recipe: Recipe, shared: SharedSolvers | None, progress: Progress) -> Resolution:
    first = with_defaults(recipe)
    return remembered(recipe, first, lambda: _refined(recipe, first, progress))


def _refined(recipe: Recipe, resolved: Resolved, progress: Progress) -> Resolution:
    equation, tolerance, fields = equation_of(resolved), resolved.tolerance, resolved.y.fields
    probe = SystemProbe(resolved, equation, progress)
    # The reference has up to twice the cells.
    most = most_cells(resolved, probe.mesh.degree, len(equation.scalars)) // 2
    tried: dict[int, Spread] = {}
    while True:
        errors = {field.name: probe.label_error(field) for field in fields}
        error, order = max(errors.values(), key=lambda each: excess_of(each[0], tolerance))
        listed = ", ".join(
            f"{name} {own.rms:.1e} ({own.worst:.1e} at worst)" for name, (own, _) in errors.items()
        )
        progress.say(f"Label error with {resolved.describe_mesh(probe.mesh)}: {listed}")
        if excess_of(error, tolerance) > 1 and recipe.mesh.cells is None:
            tried[probe.mesh.cells] = error
            _require_progress(tried, tolerance)
            resolved = resolved.but(mesh=finer(resolved, error, order, most))
            probe = SystemProbe(resolved, equation, progress)
            continue
        widened = tuple(_wide_enough(each, errors[each.name][0], probe, recipe) for each in fields)
        if widened == fields:
            break
        fields = widened
    require_met(recipe, resolved, max(own for own, _ in errors.values()))

    norms = np.array([np.linalg.norm(probe.labels(0, each), axis=(1, 2)) for each in fields])
    units = [rounded(typical_norm(own)) if len(fields) > 1 else 1 for own in norms]
    outputs = [Output(field=each.but(unit=unit)) for each, unit in zip(fields, units, strict=True)]
    return Resolution(
        resolved=resolved.but(
            outputs=tuple(outputs), sensitivity=rounded(probe.sensitivity, 2) or None
        ),
        errors={
            each.name: Errors(
                label=rounded(errors[each.name][0].rms),
                worst_label=rounded(errors[each.name][0].worst),
                truncation=rounded(probe.truncation_error(each).rms),
            )
            for each in fields
        },
        signal=rounded(typical_norm(np.linalg.norm(norms.T / units, axis=1))),
    )


def _require_progress(tried: dict[int, Spread], tolerance: float) -> None:
    """A large error may stay until the mesh resolves the solution. A small one must fall."""
    cells, error = max(tried.items())
    earlier = [own for count, own in tried.items() if 4 * count <= cells and own.rms < RESOLVED]
    if earlier and excess_of(error, tolerance) > excess_of(earlier[-1], tolerance) * 3 / 4:
        raise InputError(
            f"The label error has stopped falling, at {error.rms:.1e} and {error.worst:.1e} at "
            "worst; look for a jump or an infinite value in the outputs, or loosen --tolerance."
        )


def _wide_enough(field: Field, error: Spread, probe: SystemProbe, recipe: Recipe) -> Field:
    """Nodes are pinned. On a pinned mesh, modes below its own error are not worth keeping."""
    tolerance, space = probe.resolved.tolerance, field.space
    while space.order is not None and recipe.output.modes is None:
        truncation = probe.truncation_error(field)
        if excess_of(truncation, max(tolerance, error.rms)) <= 1:
            break
        basis: Any = field.space
        field = field.but(space=wider(basis, truncation.rms, tolerance))
    return field

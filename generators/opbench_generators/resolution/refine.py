"""Resolving an equation: refine the mesh and keep more modes until the tolerance is met."""

from typing import Any

from opbench.base.limits import most_refined_side
from opbench.base.progress import Progress
from opbench.recipes import Recipe, Resolution, Resolved
from opbench.recipes.resolved import Errors, rounded
from opbench.spaces import Frame
from opbench.spaces.fields import OUTPUT
from opbench.spaces.links import IDENTITY
from opbench_generators.problems import Problem, make_problem
from opbench_generators.problems.base import Bases
from opbench_generators.resolution.accuracy import excess_of, finer, require_met, wider
from opbench_generators.resolution.defaults import on_mesh, with_defaults, with_output
from opbench_generators.resolution.probe import Probe, signals
from opbench_generators.resolution.remembered import remembered
from opbench_generators.resolution.stability import require_stable
from opbench_generators.resolution.symmetries import find_symmetries
from opbench_generators.solvers.base import SharedSolvers


def resolve_once(recipe: Recipe, shared: SharedSolvers | None, progress: Progress) -> Resolution:
    first = with_defaults(recipe)
    return remembered(recipe, first, lambda: _refined(recipe, first, shared, progress))


def _refined(
    recipe: Recipe, resolved: Resolved, shared: SharedSolvers | None, progress: Progress
) -> Resolution:
    progress.say("Measuring the label error, to choose the mesh and the modes.")
    tolerance, asked = resolved.tolerance, resolved.output.field.space
    y: Any = asked.span
    probe = Probe(resolved, shared, progress)
    most = most_refined_side(resolved.dim) // probe.mesh.degree
    require_stable(resolved, probe.solutions[1])
    while True:
        error, order = probe.label_error(y)
        progress.say(f"  {probe.mesh.describe(resolved.dim)}, {y.modes:,} modes: {error.rms:.1e}")
        if excess_of(error, tolerance) > 1 and recipe.mesh.cells is None:
            resolved = on_mesh(resolved, finer(resolved, error, order, most))
            probe = Probe(resolved, shared, progress)
            continue
        truncation = probe.truncation_error(y)
        is_pinned = recipe.output.modes is not None or y.own_grid
        # On a pinned mesh, modes below its own error are not worth keeping.
        if is_pinned or excess_of(truncation, max(tolerance, error.rms)) <= 1:
            break
        y = wider(y, truncation.rms, tolerance)
    require_met(recipe, resolved, error)
    resolved = with_output(resolved, space=asked.over(y) if isinstance(asked, Frame) else y)
    signal, l2_signal = map(rounded, signals(resolved, shared))
    errors = Errors(
        label=rounded(error.rms),
        worst_label=rounded(error.worst),
        truncation=rounded(truncation.rms),
    )
    return Resolution(
        resolved=resolved,
        errors={OUTPUT: errors},
        signal=signal,
        l2_signal=None if l2_signal == signal else l2_signal,
        kappa=_kappa(resolved),
        symmetries=find_symmetries(resolved),
    )


def _kappa(resolved: Resolved) -> float | None:
    if resolved.output.link != IDENTITY:
        return None
    problem: Problem = make_problem(resolved.problem, resolved.dim)
    x, y = resolved.input.field, resolved.output.field
    return problem.kappa(Bases(x.space, y.space, x.offset, x.link.kind), resolved.input.measure)

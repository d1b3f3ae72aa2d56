"""Resolving an equation: refine the mesh and keep more modes until the tolerance is met."""

import math
from typing import Any

from opbench.base.limits import MAX_MODES, MAX_MODES_PER_AXIS, most_refined_side
from opbench.base.progress import Progress
from opbench.errors import InputError
from opbench.recipes import Mesh, Recipe, Resolution, Resolved
from opbench.recipes.resolved import Errors, rounded
from opbench.spaces import Basis, Frame
from opbench.spaces.fields import OUTPUT
from opbench.spaces.links import IDENTITY
from opbench_generators.problems import Problem, make_problem
from opbench_generators.problems.base import Bases
from opbench_generators.resolution.defaults import on_mesh, with_defaults, with_output
from opbench_generators.resolution.probe import Probe, Spread, signals
from opbench_generators.resolution.remembered import remembered
from opbench_generators.resolution.stability import require_stable
from opbench_generators.resolution.symmetries import find_symmetries
from opbench_generators.solvers.base import SharedSolvers

# A dataset meets a tolerance if the probes' root mean square error is a little below it, and their
# worst one is not far above.
RMS_SHARE, WORST_SHARE = 0.8, 3
CUSP_ORDER = 3  # beyond what the error can show across the cusp of a Hoelder map


def excess_of(errors: Spread, tolerance: float) -> float:
    """The factor by which the errors must still fall."""
    return max(errors.rms / RMS_SHARE, errors.worst / WORST_SHARE) / tolerance


def resolve_once(recipe: Recipe, shared: SharedSolvers | None, progress: Progress) -> Resolution:
    return remembered(recipe, with_defaults(recipe), lambda: resolve(recipe, shared, progress))


def resolve(recipe: Recipe, shared: SharedSolvers | None, progress: Progress) -> Resolution:
    resolved = with_defaults(recipe)  # first, so that bad input is the only thing said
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
        # On a pinned mesh, modes below its own error are not worth keeping.
        if excess_of(truncation, max(tolerance, error.rms)) <= 1 or recipe.output.modes is not None:
            break
        if y.own_grid:  # a grid is pinned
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


def require_met(recipe: Recipe, resolved: Resolved, error: Spread) -> None:
    """A pinned mesh may miss a tolerance that was asked for along with it."""
    assert resolved.mesh
    if recipe.tolerance is not None and error.rms > recipe.tolerance:
        raise InputError(
            f"{resolved.describe_mesh(resolved.mesh)} gives a label error of {error.rms:.1e}, "
            f"above the tolerance of {recipe.tolerance:g}; leave out either the cells or the "
            "tolerance."
        )


def _kappa(resolved: Resolved) -> float | None:
    if resolved.output.link != IDENTITY:
        return None
    problem: Problem = make_problem(resolved.problem, resolved.dim)
    x, y = resolved.input.field, resolved.output.field
    return problem.kappa(Bases(x.space, y.space, x.offset, x.link.kind), resolved.input.measure)


def finer(resolved: Resolved, error: Spread, order: float, most: int) -> Mesh:
    """The next mesh to try, which has at most `most` cells."""
    assert resolved.mesh
    mesh, excess = resolved.mesh, excess_of(error, resolved.tolerance)
    # Even the best order that this degree can show would not get there.
    best = 2 * mesh.degree if resolved.outputs[0].link == IDENTITY else CUSP_ORDER
    if excess * (mesh.cells / most) ** best > 1 or mesh.cells >= most:
        raise InputError(
            f"A tolerance of {resolved.tolerance:g} is out of reach: "
            f"{resolved.describe_mesh(mesh)} gives {error.rms:.1e}, falling at order {order:.1f}, "
            f"and refinement stops at {most} cells; loosen --tolerance, or pin a mesh with "
            "--cells."
        )
    # Q1 doubles, so that a stored field holds the usual grids.
    growth = 2 if mesh.degree == 1 else min(2, 1.03 * excess ** (1 / order))
    return Mesh(degree=mesh.degree, cells=min(most, math.ceil(mesh.cells * growth)))


def wider(space: Basis, truncation: float, tolerance: float) -> Basis:
    larger = space.with_side(space.side + 2 * math.ceil(space.side / 16))
    most = min(MAX_MODES_PER_AXIS, MAX_MODES ** (1 / space.dim))
    # Large sets of modes are slow to try.
    hopeless = truncation * (space.side / most) ** space.best_order > tolerance
    if larger.modes > MAX_MODES or larger.side > MAX_MODES_PER_AXIS or hopeless:
        raise InputError(
            f"A tolerance of {tolerance:g} is out of reach: {truncation:.1e} of the solution lies "
            f"beyond {space.modes:,} modes; loosen --tolerance, or pin output.modes."
        )
    return larger

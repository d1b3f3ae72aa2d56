"""Resolving a recipe: refine the mesh and keep more modes until its tolerance is met."""

import math

from opbench.errors import InputError
from opbench.limits import MAX_MODES, MAX_MODES_PER_AXIS, most_refined_side
from opbench.recipes import Mesh, Recipe, Resolution, Resolved
from opbench.recipes.resolved import rounded
from opbench.spaces import Basis, Frame, Spline
from opbench_generators.draft import draft
from opbench_generators.maps import MAPS, resolve_map
from opbench_generators.probe import Errors, Probe, signals
from opbench_generators.problems import make_problem
from opbench_generators.progress import SILENT, Progress
from opbench_generators.solvers.base import Split
from opbench_generators.symmetries import find_symmetries

# A dataset meets a tolerance if the probes' root mean square error is a little below it, and their
# worst one is not far above.
RMS_SHARE, WORST_SHARE = 0.8, 3
CUSP_ORDER = 3  # beyond what the error can show across the cusp of a Hoelder map


def _excess(errors: Errors, tolerance: float) -> float:
    """The factor by which the errors must still fall."""
    return max(errors.rms / RMS_SHARE, errors.worst / WORST_SHARE) / tolerance


def resolve(recipe: Recipe, split: Split | None = None, progress: Progress = SILENT) -> Resolution:
    if recipe.problem.kind in MAPS:
        return resolve_map(recipe)
    resolved = draft(recipe)  # first, so that bad input is the only thing said
    progress.say("Measuring the label error, to choose the mesh and the modes.")
    tolerance, asked = resolved.tolerance, resolved.spaces.y
    y, probe = asked.span, Probe(resolved, split)
    while True:
        error, order = probe.label_error(y)
        if _excess(error, tolerance) > 1 and recipe.mesh.cells is None:
            resolved = resolved.model_copy(
                update={"mesh": _finer(probe.mesh, resolved, error, order)}
            )
            probe = Probe(resolved, split)
            continue
        truncation = probe.truncation_error(y)
        # On a pinned mesh, modes below its own error are not worth keeping.
        if _excess(truncation, max(tolerance, error.rms)) <= 1 or recipe.output.modes is not None:
            break
        if not isinstance(y, Basis):  # a grid is pinned
            break
        y = _wider(y, truncation.rms, tolerance)
    if recipe.tolerance is not None and error.rms > tolerance:
        raise InputError(
            f"{probe.mesh.describe(resolved.dim)} gives a label error of {error.rms:.1e}, above "
            f"the tolerance of {tolerance:g}; leave out either the cells or the tolerance."
        )
    if isinstance(asked, Frame) and isinstance(y, Basis):
        y = asked.over(y)
    resolved = resolved.model_copy(update={"spaces": resolved.spaces.model_copy(update={"y": y})})
    signal, l2_signal = map(rounded, signals(resolved, split))
    problem = make_problem(resolved.problem, resolved.dim)
    return Resolution(
        resolved=resolved,
        label_error=rounded(error.rms),
        worst_label_error=rounded(error.worst),
        truncation_error=rounded(truncation.rms),
        signal=signal,
        l2_signal=None if l2_signal == signal else l2_signal,
        kappa=None if resolved.hoelder else problem.kappa(resolved.spaces, resolved.measure),
        symmetries=find_symmetries(resolved),
    )


def _finer(mesh: Mesh, resolved: Resolved, error: Errors, order: float) -> Mesh:
    excess = _excess(error, resolved.tolerance)
    most = most_refined_side(resolved.dim) // mesh.degree
    # Even the best order that this degree can show would not get there.
    best = CUSP_ORDER if resolved.hoelder else 2 * mesh.degree
    if excess * (mesh.cells / most) ** best > 1 or mesh.cells >= most:
        raise InputError(
            f"A tolerance of {resolved.tolerance:g} is out of reach: {mesh.describe(resolved.dim)} "
            f"gives {error.rms:.1e}, falling at order {order:.1f}, and refinement stops at {most} "
            "cells; loosen --tolerance, or pin a mesh with --cells."
        )
    # Q1 doubles, so that a stored field holds the usual grids.
    growth = 2 if mesh.degree == 1 else min(2, 1.03 * excess ** (1 / order))
    return Mesh(degree=mesh.degree, cells=min(most, math.ceil(mesh.cells * growth)))


def _wider(space: Basis, truncation: float, tolerance: float) -> Basis:
    wider = space.with_side(space.side + 2 * math.ceil(space.side / 16))
    most = min(MAX_MODES_PER_AXIS, MAX_MODES ** (1 / space.dim))
    # Hats converge at second order at best, and large sets of them are slow to try.
    hopeless = isinstance(space, Spline) and truncation * (space.side / most) ** 2.5 > tolerance
    if wider.modes > MAX_MODES or wider.side > MAX_MODES_PER_AXIS or hopeless:
        raise InputError(
            f"A tolerance of {tolerance:g} is out of reach: {truncation:.1e} of the solution lies "
            f"beyond {space.modes:,} modes; loosen --tolerance, or pin output.modes."
        )
    return wider

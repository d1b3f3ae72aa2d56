"""Whether the probes' errors meet a tolerance, and what to try next if they do not."""

import math
from typing import NamedTuple

import numpy as np

from opbench.base.limits import MAX_MODES, MAX_MODES_PER_AXIS
from opbench.errors import InputError
from opbench.recipes import Mesh, Recipe, Resolved
from opbench.spaces import Basis
from opbench.spaces.links import IDENTITY
from opbench.values import Array

# A dataset meets a tolerance if the probes' root mean square error is a little below it, and their
# worst one is not far above.
RMS_SHARE, WORST_SHARE = 0.8, 3
# Such labels are no better than zeros, and the finer mesh that measured them is in doubt too.
NO_ESTIMATE = 1
CHECK_THE_EQUATION = "check that the equation has just one solution for every input"
CUSP_ORDER = 3  # beyond what the error can show across the cusp of a Hoelder map


class Spread(NamedTuple):
    """Of the probes' relative errors."""

    rms: float
    worst: float


def spread(errors: Array, norms: Array, factor: float = 1) -> Spread:
    """From the squared norms of the errors, and of the truths."""
    squares = errors / np.where(norms > 0, norms, norms.mean())
    return Spread(factor * math.sqrt(squares.mean()), factor * math.sqrt(squares.max()))


def excess_of(errors: Spread, tolerance: float) -> float:
    """The factor by which the errors must still fall."""
    return max(errors.rms / RMS_SHARE, errors.worst / WORST_SHARE) / tolerance


def require_met(recipe: Recipe, resolved: Resolved, error: Spread) -> None:
    """A pinned mesh may miss a tolerance that was asked for along with it."""
    assert resolved.mesh
    if not error.rms < NO_ESTIMATE:
        raise InputError(
            f"{resolved.describe_mesh(resolved.mesh)} gives a label error of {error.rms:.1e}, so "
            f"its labels say nothing of the solutions; use more cells or a tighter tolerance, and "
            f"{CHECK_THE_EQUATION}."
        )
    if recipe.tolerance is not None and error.rms > recipe.tolerance:
        raise InputError(
            f"{resolved.describe_mesh(resolved.mesh)} gives a label error of {error.rms:.1e}, "
            f"above the tolerance of {recipe.tolerance:g}; leave out either the cells or the "
            "tolerance."
        )


def finer(resolved: Resolved, error: Spread, order: float, most: int) -> Mesh:
    """The next mesh to try, which has at most `most` cells."""
    assert resolved.mesh
    mesh, excess = resolved.mesh, excess_of(error, resolved.tolerance)
    # Even the best order that this degree can show would not get there.
    best = 2 * mesh.degree if resolved.outputs[0].link == IDENTITY else CUSP_ORDER
    if excess * (mesh.cells / most) ** best > 1 or mesh.cells >= most:
        # An order of 1 also stands for any lower one, and for one that was not measured.
        falling = f", falling at order {order:.1f}" if order > 1 else ""
        is_estimate = error.rms < NO_ESTIMATE
        remedy = (
            "loosen --tolerance, or pin a mesh with --cells" if is_estimate else CHECK_THE_EQUATION
        )
        raise InputError(
            f"A tolerance of {resolved.tolerance:g} is out of reach: "
            f"{resolved.describe_mesh(mesh)} gives {error.rms:.1e}{falling}, and refinement stops "
            f"at --cells {max(most, mesh.cells)}; {remedy}."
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

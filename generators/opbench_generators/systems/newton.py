"""Newton's method for a column of unknowns for each sample. No sample depends on its neighbours.

A step is judged by the size of the next one with the same matrix, which needs no scale for the
residual. The matrix is kept while the steps shrink fast. With a linear equation's one matrix, the
method is iterative refinement.
"""

from collections.abc import Callable

import numpy as np

from opbench.values import Array

MAX_STEPS = 200
SLOW = 0.2  # a ratio of two steps that is worth a new matrix
LEAST_DAMPING = 2.0**-12
CAUTION = 10  # the next ratio may be this many times the last
ROUNDING = 1e-9  # a relative step that has stopped shrinking because it is only rounding


def norms(columns: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->j", columns, columns)))


def choose(mask: Array, a: Array, b: Array) -> Array:
    """For each column. NumPy's `where` is slow on so short a last axis, and is seldom needed."""
    return a if mask.all() else np.where(mask, a, b) if mask.any() else b


@np.errstate(all="ignore")
def newton(
    residual: Callable[[Array], Array],
    inverse_at: Callable[[Array], Callable[[Array], Array]],
    u: Array,
    tolerance: float,
    is_linear: bool,
) -> tuple[Array, Array]:
    """The solutions, and which of them converged."""
    anchor, inverse = u, inverse_at(u)
    step, damping = inverse(residual(u)), np.ones(u.shape[1])
    size = norms(step)
    is_active, is_fresh, is_solved = np.isfinite(size), damping > 0, damping < 0
    for _ in range(MAX_STEPS):
        trial = u - (step if (damping == 1).all() else damping * step)
        left = residual(trial)
        following = inverse(left)
        next_size, scale = norms(following), norms(trial)
        ratio = next_size / np.where(size > 0, size, 1)
        error = next_size * np.minimum(1, CAUTION * ratio)
        is_near = np.where(ratio < 1 / 2, error <= tolerance * scale, next_size <= ROUNDING * scale)
        is_settled = is_active & is_near & (damping == 1)
        is_taken = is_active & ~is_settled & (ratio <= 1 - damping / 4)

        if is_settled.any():
            u = choose(is_settled, trial - following, u)
        u, step = choose(is_taken, trial, u), choose(is_taken, following, step)
        size = np.where(is_taken, next_size, size)
        is_solved |= is_settled
        is_stale = is_active & ~is_settled & np.where(is_taken, ratio > SLOW, ~is_fresh)
        damping = np.where(is_taken, np.minimum(1, 2 * damping), damping / (1 + is_fresh))
        is_active &= is_taken if is_linear else ~is_settled & (damping >= LEAST_DAMPING)
        if not is_active.any():
            break
        damping[~is_active], is_fresh = 1, is_fresh & ~is_taken
        if not is_linear and is_stale.any():
            anchor = choose(is_stale, u, anchor)
            inverse = inverse_at(anchor)
            left = left if is_taken[is_stale].all() else residual(u)
            step = choose(is_stale, inverse(left), step)
            size, is_fresh = norms(step), is_fresh | is_stale
    return u, is_solved

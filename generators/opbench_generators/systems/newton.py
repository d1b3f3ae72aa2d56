"""Newton's method for a column of unknowns for each sample. No sample depends on its neighbours.

A step is judged by the size of the next one with the same matrix, which needs no scale for the
residual. A matrix is kept if two more steps with it should be enough. Once the steps shrink, a new
one is taken halfway along the step that the old one proposes, which gains an order. Only the step
of a matrix at the solution itself is damped. With a linear equation's one matrix, the method is
iterative refinement.

Each block of unknowns must converge relative to its own variation, or to the level of its rounding.
Or else a temperature of 300 would hide a trace gas, and a pressure of 1e5 its own differences.
"""

from collections.abc import Callable, Sequence

import numpy as np

from opbench.values import Array
from opbench_generators.systems.columns import choose, moments, norms

MAX_STEPS = 200
LEAST_DAMPING = 2.0**-12
CAUTION = 10  # the next ratio of a linear equation's steps may be this many times the last
NUDGE, NOISES = 2.0**-50, 8  # a relative change that rounds anew, and a margin on what that shows
MOST_NOISE = 1e-3  # a step that is a larger share of the whole solution is no rounding

Map = Callable[[Array], Array]


def _variation(columns: Array) -> Array:
    """The norm of each without its mean, or at least what rounding leaves of that difference."""
    sums, squares = moments(columns)
    return np.asarray(np.sqrt(np.maximum(squares - sums**2 / len(columns), 1e-16 * squares)))


def _ratio(after: Array, before: Array) -> Array:
    return np.asarray(np.where(after == 0, 0, after / before))


def _whole(sizes: Array) -> Array:
    return np.asarray(np.hypot.reduce(sizes))


class _Judge:
    """Sizes have a row for each block."""

    def __init__(self, blocks: Sequence[slice], tolerance: float, is_linear: bool) -> None:
        self.blocks, self.tolerance, self.is_linear = blocks, tolerance, is_linear

    def sizes(self, columns: Array, measure: Map = norms) -> Array:
        return np.array([measure(columns[rows]) for rows in self.blocks])

    def progress(self, before: Array, after: Array, scales: Array) -> Array:
        """The ratio of two steps: as they are, or by their blocks' scales, if that is less."""
        scaled = _ratio(_ratio(after, scales).max(0), _ratio(before, scales).max(0))
        return np.asarray(np.fmin(_ratio(_whole(after), _whole(before)), scaled))

    def is_near(self, before: Array, after: Array, scales: Array) -> Array:
        """Whether each block is within the tolerance, once the second step is taken too."""
        ratios = _ratio(after, before)
        share = np.minimum(1, CAUTION * ratios.max(0)) if self.is_linear else 1
        errors = after * np.where(ratios < 1 / 2, share, 100)
        return np.asarray(errors <= self.tolerance * scales)

    def is_done_soon(self, sizes: Array, progress: Array, scales: Array) -> Array:
        """Whether two more steps should do. A matrix's later ratios are twice its first."""
        return np.asarray((sizes * (2 * progress) ** 2 <= self.tolerance * scales).all(0))


@np.errstate(all="ignore")
def newton(
    residual: Map,
    inverse_at: Callable[[Array], Map],
    u: Array,
    blocks: Sequence[slice],
    tolerance: float,
    is_linear: bool,
) -> tuple[Array, Array]:
    """The solutions, and which of them converged."""
    judge, anchor, inverse = _Judge(blocks, tolerance, is_linear), u, inverse_at(u)
    step, damping = inverse(residual(u)), np.ones(u.shape[1])
    sizes = judge.sizes(step)
    is_active, is_solved = np.isfinite(sizes).all(0), np.zeros(u.shape[1], bool)
    is_at_u, is_ahead = ~is_solved, is_solved  # where each matrix was taken
    for _ in range(MAX_STEPS):
        trial = u - (step if (damping == 1).all() else damping * step)
        left = residual(trial)
        following = inverse(left)
        next_sizes, scales = judge.sizes(following), judge.sizes(trial, _variation)
        is_near = judge.is_near(sizes, next_sizes, scales)
        is_stalled = is_active & ~is_near & (next_sizes >= sizes / 2)
        is_stalled &= next_sizes <= MOST_NOISE * norms(trial)
        if is_stalled.any():
            signs = np.random.default_rng(0).choice([-1, 1], (len(u), 1))
            noise = judge.sizes(inverse(residual(trial * (1 + NUDGE * signs)) - left))
            is_near |= is_stalled & (next_sizes <= NOISES * noise) & np.isfinite(noise)
        # A matrix from ahead may be far too stiff, which makes every step look small.
        is_near &= ~is_ahead | (_whole(next_sizes) <= _whole(sizes) / 2)
        is_settled = is_active & is_near.all(0) & (damping == 1)
        if is_settled.all():
            return trial - following, is_settled
        open_sizes = next_sizes * ~is_near
        progress = judge.progress(sizes, open_sizes, scales)
        is_taken = is_active & ~is_settled & (progress <= 1 - damping / 4)

        if is_settled.any():
            u = choose(is_settled, trial - following, u)
        u, step = choose(is_taken, trial, u), choose(is_taken, following, step)
        sizes, is_solved = np.where(is_taken, next_sizes, sizes), is_solved | is_settled
        damping = np.where(is_taken, np.minimum(1, 2 * damping), damping / (1 + is_at_u))
        is_active &= is_taken if is_linear else ~is_settled & (damping >= LEAST_DAMPING)
        if not is_active.any():
            break
        damping[~is_active] = 1
        if is_linear:
            continue

        is_done_soon = judge.is_done_soon(open_sizes, progress, scales)
        is_stale = is_active & np.where(is_taken, ~is_done_soon, ~is_at_u)
        is_ahead = is_stale & is_taken & (progress < 1 / 2)
        is_at_u = ~is_taken | (is_stale & ~is_ahead)
        if is_stale.any():
            anchor = choose(is_stale, choose(is_ahead, u - step / 2, u), anchor)
            inverse = inverse_at(anchor)
            left = left if is_taken[is_stale].all() else residual(u)
            step = choose(is_stale, inverse(left), step)
            sizes = judge.sizes(step)
    return u, is_solved

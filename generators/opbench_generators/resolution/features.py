"""What a mesh must be like to see a recipe's formulas, which the solvers sample at its nodes.

A label error is the difference between two meshes, so it misses whatever both of them miss. That
happens to a feature that lies between the nodes, and to a jump that both misplace alike.
"""

import ast
import itertools
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache

import numpy as np
from numpy.linalg import norm

from opbench.base import formulas
from opbench.base.limits import most_refined_side
from opbench.spaces import Fourier
from opbench.spaces.elements import Line
from opbench.spaces.sine import Cosine
from opbench.spaces.transform import along_axes
from opbench.values import Array
from opbench_generators.resolution.intervals import Interval

COARSEST_SIDE = 8
# Along each axis, in steps. They are irrational, so that no round position is hit by luck.
SHIFTS = np.sqrt([0.05, 0.11, 0.17]), np.sqrt([0.53, 0.71, 0.83])
NEAR_WALL = 1 / 16  # of a step
OVERSHOOT = 1 / 4  # of a part's range: how far it may leave the values at the nodes around it
NEGLIGIBLE = 1e-12  # a relative difference that rounding can make
OTHER_POINTS = 8
SEARCH_DEPTH, SEARCH_BOXES = 30, 1024
STRADDLING = 4  # halvings, until which even a box with no corner in the domain may cross it

WAVES = 9  # along each axis, that formulas are integrated against
FINE_POINTS, MOST_FINER = 2**22, 64  # of the rule that stands for exact integration
JUMP = 0.75  # a formula jumps if that rule's points differ by this share of what the mesh's do
JUMP_FINER = 8
SHARE_LEFT = 0.3  # of a mesh's quadrature error, that its reference may still have
CANDIDATES = 16


# From points of shape (dim, count) to a mask of those that lie in the domain.
Inside = Callable[[Array], Array]


def everywhere(points: Array) -> Array:
    return np.ones(points.shape[1], bool)


@lru_cache(64)
@np.errstate(all="ignore")
def seeing_side(
    formula: str, dim: int, most: int, tolerance: float, inside: Inside = everywhere
) -> int | None:
    """Nodes along an axis between which no part of the formula hides, if `most` are enough.

    Each part is searched by itself, since a small spike can hide on a large slope. One that changes
    the formula by less than `tolerance` of its size does not count, and nor does what it does
    outside the domain, as in a hole where it is singular.
    """
    whole = ast.parse(formula, mode="eval").body
    operations = (node for node in ast.walk(whole) if isinstance(node, ast.BinOp | ast.Call))
    parts = [node for node in operations if formulas.axes_in(node)]
    side = COARSEST_SIDE
    while side <= most:
        lattices = (_Lattice(whole, side, shifts[:dim], inside) for shifts in SHIFTS)
        if not any(lattice.hides(part, tolerance) for lattice in lattices for part in parts):
            return side
        side *= 2
    return None


def _shifted_nodes(side: int, shift: float) -> Array:
    """None lies on a wall, where a node would see a thin layer that the interior misses."""
    return np.concatenate([[NEAR_WALL], np.arange(side) + shift, [side - NEAR_WALL]]) / side


class _Lattice:
    """Nodes at which a mesh might sample a formula."""

    def __init__(self, whole: ast.expr, side: int, shifts: Array, inside: Inside) -> None:
        self.whole, self.inside = whole, inside
        self.axes = [_shifted_nodes(side, shift) for shift in shifts]

    @cached_property
    def is_inside(self) -> Array:
        return self.inside(_product(self.axes)).reshape([len(axis) for axis in self.axes])

    def _within_domain(self, values: Array) -> Array:
        return np.broadcast_to(values, self.is_inside.shape)[self.is_inside]

    @cached_property
    def size(self) -> float:
        """The formula's largest value in the domain."""
        values = formulas.value_of(self.whole, np.ix_(*self.axes))
        return float(np.nanmax(np.abs(self._within_domain(values))))

    def hides(self, part: ast.expr, tolerance: float) -> bool:
        """Whether, somewhere between the nodes, the part is far from its values at those around."""
        if not self.is_inside.any():
            return True
        used = formulas.axes_in(part)
        # A part that holds along an axis has no place of its own.
        inside = self.inside if len(used) == len(self.axes) else everywhere
        # The rest of the formula may vanish at some places along such an axis.
        others = np.linspace(0.07, 0.91, OTHER_POINTS)[:, None]
        for points, nearest in _escapes(part, self._gaps(used), self._allowed(part), inside):
            places = [axis if k in used else others for k, axis in enumerate(points)]
            with_feature = formulas.value_of(self.whole, places)
            without = formulas.value_of(self.whole, places, {part: nearest})
            if (np.abs(with_feature - without) > tolerance * self.size).any():
                return True
        return False

    def _gaps(self, used: Container[int]) -> Interval:
        """The boxes between the nodes along these axes."""
        edges = [np.r_[0, own, 1] if k in used else np.zeros(2) for k, own in enumerate(self.axes)]
        return Interval(_product([own[:-1] for own in edges]), _product([own[1:] for own in edges]))

    def _allowed(self, part: ast.expr) -> Interval:
        """The values that the part may take in each of its gaps."""
        least = most = formulas.value_of(part, np.ix_(*self.axes))
        counted = self._within_domain(least)
        margin = OVERSHOOT * np.ptp(counted) + NEGLIGIBLE * np.abs(counted).max()
        for axis in formulas.axes_in(part):
            count = len(self.axes[axis])
            before, after = np.r_[0, :count], np.r_[:count, count - 1]
            least = np.fmin(least.take(before, axis), least.take(after, axis))
            most = np.fmax(most.take(before, axis), most.take(after, axis))
        return Interval(least.ravel() - margin, most.ravel() + margin)


def _product(axes: Sequence[Array]) -> Array:
    """Its points, with shape (dim, count)."""
    return np.reshape(np.meshgrid(*axes, indexing="ij"), (len(axes), -1))


def _escapes(
    part: ast.expr, boxes: Interval, allowed: Interval, inside: Inside
) -> Iterator[tuple[Array, Array]]:
    """Points at which the part leaves the values that their box allows, and the nearest of those.

    Interval arithmetic says where it might, and those boxes are halved again and again. Points and
    the boxes' corners have shape (dim, count).
    """
    used, dim = formulas.axes_in(part), len(boxes.low)
    choices = itertools.product(*([False, True] if k in used else [False] for k in range(dim)))
    upper_halves = [np.array(choice)[:, None] for choice in choices]

    def excess(values: Interval) -> Array:
        return np.fmax(values.high - allowed.high, allowed.low - values.low)

    for depth in range(SEARCH_DEPTH):
        middle = (boxes.low + boxes.high) / 2
        values = formulas.value_of(part, middle)
        escapes = excess(Interval.of(values)) > 0
        escapes[escapes] = inside(middle[:, escapes])
        if escapes.any():
            yield middle[:, escapes], values.clip(allowed.low, allowed.high)[escapes]
        possible = excess(formulas.value_of(part, [*map(Interval, boxes.low, boxes.high)]))
        suspects = np.flatnonzero(possible > 0)
        if depth >= STRADDLING:
            low, high = boxes.low[:, suspects], boxes.high[:, suspects]
            corners = np.hstack([np.where(upper, high, low) for upper in upper_halves])
            suspects = suspects[inside(corners).reshape(len(upper_halves), -1).any(0)]
        if not len(suspects):
            break
        kept = suspects[np.argsort(-possible[suspects], kind="stable")[:SEARCH_BOXES]]
        low, middle, high = boxes.low[:, kept], middle[:, kept], boxes.high[:, kept]
        boxes = Interval(
            np.hstack([np.where(upper, middle, low) for upper in upper_halves]),
            np.hstack([np.where(upper, high, middle) for upper in upper_halves]),
        )
        parents = np.tile(kept, len(upper_halves))
        allowed = Interval(allowed.low[parents], allowed.high[parents])


def revealing_cells(texts: Sequence[str], dim: int, line: Line, least: int) -> int:
    """Cells, from `least` up, of a mesh whose difference from `line` shows the latter's error.

    For the integrals of the formulas against long waves, that error is known without solving.
    """
    # Its cells divide the mesh's, so that it is exact too where a jump lies between those.
    affordable = min(round(FINE_POINTS ** (1 / dim)), MOST_FINER * line.size)
    fine = Line(line.cells * max(line.degree // 3 + 1, affordable // (8 * line.cells))).gauss(8)
    exact = {text: _moments(text, dim, line.periodic, *fine) for text in texts}

    @cache
    def error(text: str, cells: int) -> Array:
        mesh = replace(line, cells=cells)
        return _moments(text, dim, line.periodic, mesh.nodes, mesh.weights) - exact[text]

    own = {text: error(text, line.cells) for text in texts}
    inexact = [text for text in texts if norm(own[text]) > NEGLIGIBLE * norm(exact[text])]

    def left(cells: int) -> float:
        shares = (norm(error(text, cells)) / norm(own[text]) for text in inexact)
        return float(max(shares, default=0))

    def revealed(cells: int) -> float:
        shares = (norm(own[text] - error(text, cells)) / norm(own[text]) for text in inexact)
        return float(min(shares))

    jumps = any(_step(text, dim, fine[0]) > JUMP * _step(text, dim, line.nodes) for text in texts)
    if not jumps and left(least) <= SHARE_LEFT:
        return least
    # The error at a jump is erratic, and of first order, so the reference is as fine as is cheap.
    cheap = most_refined_side(dim) * (2 if dim == 1 else 1)
    top = max(least + CANDIDATES, min(JUMP_FINER * line.cells, cheap // line.degree))
    candidates = range(top, max(least, top // 2) - 1, -max(1, top // (3 * CANDIDATES) | 1))
    best = min(candidates, key=left)
    return best if left(best) <= SHARE_LEFT else max(candidates, key=revealed)


def _moments(formula: str, dim: int, periodic: bool, points: Array, weights: Array) -> Array:
    """Its integrals against the first waves, by a rule. Shorter ones matter less to a solution."""
    waves = (Fourier if periodic else Cosine)(dim=1, modes=WAVES)
    rule = waves.factors(0, points).T * weights
    values = formulas.evaluate(formula, np.ix_(*[points] * dim))
    integrals = along_axes([rule] * dim, values[None])[0]
    return np.asarray(integrals / (1 + np.indices(integrals.shape).sum(0)))


def _step(formula: str, dim: int, points: Array) -> float:
    """The largest difference between the values at neighbouring points."""
    values = formulas.evaluate(formula, np.ix_(*[points] * dim))
    return max(float(np.abs(np.diff(values, axis=axis)).max()) for axis in range(dim))

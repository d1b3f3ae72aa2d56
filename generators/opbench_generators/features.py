"""What a mesh must be like to see a recipe's formulas, which the solvers sample at its nodes.

A label error is the difference between two meshes, so it misses whatever both of them miss. That
happens to a feature that lies between the nodes, and to a jump that both misplace alike.
"""

import ast
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.linalg import norm

from opbench import formulas
from opbench.elements import Line
from opbench.limits import most_refined_side
from opbench.spaces import Fourier
from opbench.spaces.sine import Cosine
from opbench.spaces.transform import along_axes
from opbench.values import Array
from opbench_generators.intervals import Interval

COARSEST_SIDE = 8
# Along each axis, in steps. They are irrational, so that no round position is hit by luck.
SHIFTS = np.sqrt([0.05, 0.11, 0.17]), np.sqrt([0.53, 0.71, 0.83])
NEAR_WALL = 1 / 16  # of a step
OVERSHOOT = 1 / 4  # of a term's range: how far it may leave the values at the nodes around it
NEGLIGIBLE = 1e-12  # of the formula's size
SEARCH_DEPTH, SEARCH_BOXES = 30, 1024

WAVES = 9  # along each axis, that formulas are integrated against
FINE_POINTS, MOST_FINER = 2**22, 64  # of the rule that stands for exact integration
JUMP = 0.75  # a formula jumps if that rule's points differ by this share of what the mesh's do
JUMP_FINER = 8
SHARE_LEFT = 0.3  # of a mesh's quadrature error, that its reference may still have
CANDIDATES = 16


def seeing_side(formula: str, dim: int, most: int) -> int | None:
    """Nodes along an axis between which no term of the formula hides, if `most` are enough."""
    whole = ast.parse(formula, mode="eval").body
    terms = [term for term in _terms(whole) if formulas.axes_in(term)]
    side = COARSEST_SIDE
    while side <= most:
        lattices = [[_shifted_nodes(side, shift) for shift in shifts[:dim]] for shifts in SHIFTS]
        if not any(_hides(term, whole, nodes) for nodes in lattices for term in terms):
            return side
        side *= 2
    return None


def _terms(node: ast.expr) -> Iterator[ast.expr]:
    """The expression and the terms of its sums, since a small spike can hide on a large slope."""
    yield node
    match node:
        case ast.UnaryOp(_, operand):
            yield from _terms(operand)
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            yield from (*_terms(left), *_terms(right))
        case ast.BinOp(left, ast.Mult(), right):
            for summed, factor in (left, right), (right, left):
                _, *parts = _terms(summed)
                yield from (ast.BinOp(part, ast.Mult(), factor) for part in parts)
        case ast.BinOp(left, ast.Div(), right) if not formulas.axes_in(right):
            _, *parts = _terms(left)
            yield from (ast.BinOp(part, ast.Div(), right) for part in parts)


def _shifted_nodes(side: int, shift: float) -> Array:
    """None lies on a wall, where a node would see a thin layer that the interior misses."""
    return np.concatenate([[NEAR_WALL], np.arange(side) + shift, [side - NEAR_WALL]]) / side


def _hides(term: ast.expr, whole: ast.expr, nodes: Sequence[Array]) -> bool:
    """Whether, somewhere between the nodes, the term is far from its values at those around."""
    size = np.nanmax(np.abs(formulas.value_of(whole, np.ix_(*nodes))))
    used = formulas.axes_in(term)
    nodes = [axis if number in used else axis[:1] for number, axis in enumerate(nodes)]
    least = most = formulas.value_of(term, np.ix_(*nodes))
    margin = OVERSHOOT * np.ptp(least) + NEGLIGIBLE * size
    for axis in used:
        count = len(nodes[axis])
        before, after = np.r_[0, :count], np.r_[:count, count - 1]
        least = np.minimum(least.take(before, axis), least.take(after, axis))
        most = np.maximum(most.take(before, axis), most.take(after, axis))

    edges = [np.r_[0, axis, 1] if k in used else axis.repeat(2) for k, axis in enumerate(nodes)]
    starts = np.array(np.meshgrid(*(axis[:-1] for axis in edges), indexing="ij"))
    ends = np.array(np.meshgrid(*(axis[1:] for axis in edges), indexing="ij"))
    boxes = Interval(starts.reshape(len(nodes), -1), ends.reshape(len(nodes), -1))
    return _escapes(term, boxes, Interval(least.ravel() - margin, most.ravel() + margin))


def _escapes(term: ast.expr, boxes: Interval, allowed: Interval) -> bool:
    """Whether the term leaves its allowed values in any box, whose corners are (dim, boxes).

    Interval arithmetic says where it might, and those boxes are halved until a point shows it.
    """
    used, dim = formulas.axes_in(term), len(boxes.low)
    choices = itertools.product(*([False, True] if k in used else [False] for k in range(dim)))
    upper_halves = [np.array(choice)[:, None] for choice in choices]

    def excess(values: Interval) -> Array:
        return np.fmax(values.high - allowed.high, allowed.low - values.low)

    for _ in range(SEARCH_DEPTH):
        middle = (boxes.low + boxes.high) / 2
        if (excess(Interval.of(formulas.value_of(term, middle))) > 0).any():
            return True
        possible = excess(formulas.value_of(term, [*map(Interval, boxes.low, boxes.high)]))
        suspects = np.flatnonzero(possible > 0)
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
    return False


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

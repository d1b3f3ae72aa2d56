"""Interval arithmetic for formulas: bounds on their values over boxes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from opbench.values import Array


@dataclass(frozen=True)
class Interval:
    """NumPy's functions act on it, as far as formulas use them."""

    low: Array
    high: Array

    @classmethod
    def of(cls, value: Any) -> "Interval":
        return value if isinstance(value, cls) else cls(value, value)

    def __array_ufunc__(self, function: Any, _: str, *operands: Any) -> "Interval":
        rule = RULES.get(function, partial(_at_ends, function))
        return rule(*map(Interval.of, operands))

    def holds(self, value: float) -> Array:
        return (self.low <= value) & (value <= self.high)


def _at_ends(function: Callable[..., Array], *operands: Interval) -> Interval:
    """For a function that is monotone in each operand."""
    corners: list[tuple[Array, ...]] = [()]
    for operand in operands:
        corners = [(*corner, end) for corner in corners for end in (operand.low, operand.high)]
    values = [function(*corner) for corner in corners]
    return Interval(reduce(np.fmin, values), reduce(np.fmax, values))


def _widened(bounds: Interval, where: Array, low: Any, high: Any) -> Interval:
    return Interval(
        np.where(where, np.fmin(bounds.low, low), bounds.low),
        np.where(where, np.fmax(bounds.high, high), bounds.high),
    )


def _from_zero(function: Callable[..., Array], first: Interval, *others: Interval) -> Interval:
    """For a function that is monotone on either side of zero, where it is defined there."""
    at_zero = _at_ends(function, Interval.of(np.zeros(())), *others)
    return _widened(_at_ends(function, first, *others), first.holds(0), at_zero.low, at_zero.high)


def _quotient(above: Interval, below: Interval) -> Interval:
    return _widened(_at_ends(np.divide, above, below), below.holds(0), -np.inf, np.inf)


def _wave(function: Callable[..., Array], crest: float, angle: Interval) -> Interval:
    def passes(phase: float) -> Array:
        return np.asarray((phase - angle.low) % (2 * np.pi) <= angle.high - angle.low)

    bounds = _widened(_at_ends(function, angle), passes(crest), 1, 1)
    return _widened(bounds, passes(crest + np.pi), -1, -1)


RULES: dict[Any, Callable[..., Interval]] = {
    np.divide: _quotient,
    np.sin: partial(_wave, np.sin, np.pi / 2),
    np.cos: partial(_wave, np.cos, 0),
    **{function: partial(_from_zero, function) for function in (np.abs, np.power, np.sqrt, np.log)},
}

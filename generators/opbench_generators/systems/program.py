"""Scalar expressions of UFL, run by NumPy on columns of values at many points."""

import ast
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import ufl
from scipy import special
from ufl import classes

from opbench.base import formulas
from opbench.values import Array
from opbench_generators.problems.base import Expression
from opbench_generators.solvers.batched import lanes

# Few, so that the temporaries stay in cache, unless there are hardly any.
POINTS_AT_ONCE, FEW_STEPS = 1024, 8

FUNCTIONS: dict[type, Callable[..., Any]] = {
    classes.Sum: np.add,
    classes.Product: np.multiply,
    classes.Division: np.divide,
    classes.Power: np.power,
    classes.Abs: np.abs,
    classes.Real: np.real,
    classes.Conj: np.real,
    classes.Sqrt: np.sqrt,
    classes.Exp: np.exp,
    classes.Ln: np.log,
    classes.Sin: np.sin,
    classes.Cos: np.cos,
    classes.Tan: np.tan,
    classes.Sinh: np.sinh,
    classes.Cosh: np.cosh,
    classes.Tanh: np.tanh,
    classes.Asin: np.arcsin,
    classes.Acos: np.arccos,
    classes.Atan: np.arctan,
    classes.Atan2: np.arctan2,
    classes.Erf: special.erf,
    classes.MinValue: np.minimum,
    classes.MaxValue: np.maximum,
    classes.Conditional: np.where,
    classes.LT: np.less,
    classes.GT: np.greater,
    classes.LE: np.less_equal,
    classes.GE: np.greater_equal,
    classes.EQ: np.equal,
    classes.NE: np.not_equal,
    classes.AndCondition: np.logical_and,
    classes.OrCondition: np.logical_or,
    classes.NotCondition: np.logical_not,
}
_IN_UFL = {function: kind for kind, function in FUNCTIONS.items()} | {
    np.subtract: operator.sub,
    np.negative: operator.neg,
    np.positive: ufl.as_ufl,
    np.sign: ufl.sign,
}


class _Symbolic:
    """An expression that NumPy's functions build on."""

    def __init__(self, expression: Expression) -> None:
        self.expression = expression

    def __array_ufunc__(self, function: Any, _: str, *operands: Any) -> "_Symbolic":
        return _Symbolic(_IN_UFL[function](*map(_unwrapped, operands)))


def _unwrapped(value: Any) -> Expression:
    return value.expression if isinstance(value, _Symbolic) else ufl.as_ufl(float(value))


def formula_in_ufl(formula: str, x: Expression, named: Mapping[str, Expression] = {}) -> Expression:
    given = {name: _Symbolic(expression) for name, expression in named.items()}
    coordinates = [_Symbolic(x[axis]) for axis in range(len(x))]
    return _unwrapped(formulas.value_of(ast.parse(formula, mode="eval").body, coordinates, given))


class Program:
    """Each part is worked out once, and those that are the same for all samples are kept."""

    @np.errstate(all="ignore")
    def __init__(
        self, expressions: Sequence[Expression], known: Mapping[Expression, Array], points: int
    ) -> None:
        self.points, self._known = points, known
        self.symbols: dict[Expression, int] = {}  # that a call must give, with their slots
        self._slots: dict[Expression, int] = {}
        self._constants: dict[int, Any] = {}
        self._steps: dict[int, tuple[Callable[..., Any], list[int]]] = {}
        self._results = [self._slot(expression) for expression in expressions]
        last_use = {slot: user for user, (_, slots) in self._steps.items() for slot in slots}
        self._spent: dict[int, list[int]] = {user: [] for user in self._steps}
        for slot in last_use.keys() - set(self._results):
            self._spent[last_use[slot]].append(slot)
        needed = self._constants.keys() & {*last_use, *self._results}
        constants = [(slot, self._constants[slot]) for slot in needed]
        self._arrays = {slot: own for slot, own in constants if np.ndim(own)}
        self._numbers = {slot: own for slot, own in constants if not np.ndim(own)}
        del self._constants

    def _slot(self, node: Expression) -> int:
        if node in self._slots:
            return self._slots[node]
        operands = [self._slot(operand) for operand in node.ufl_operands]
        slot = self._slots[node] = len(self._slots)
        if isinstance(node, classes.ConstantValue):
            self._constants[slot] = float(node)
        elif node in self._known:
            self._constants[slot] = self._known[node]
        elif not operands:
            self.symbols[node] = slot
        elif all(operand in self._constants for operand in operands):
            self._constants[slot] = FUNCTIONS[type(node)](*map(self._constants.get, operands))
        else:
            self._steps[slot] = FUNCTIONS[type(node)], operands
        return slot

    @np.errstate(all="ignore")
    def __call__(self, given: Mapping[Expression, Array], width: int) -> Array:
        """From a column for each sample to an array of shape (expressions, points, samples)."""
        shape = len(self._results), self.points
        out = (
            lanes.empty(*shape, dtype=float) if width == lanes.LANES else np.empty((*shape, width))
        )
        arrays = self._arrays | {slot: given[symbol] for symbol, slot in self.symbols.items()}
        step = (
            POINTS_AT_ONCE * lanes.LANES // width if len(self._steps) > FEW_STEPS else self.points
        )
        for start in range(0, self.points, step):
            rows = slice(start, start + step)
            values = self._numbers | {slot: own[rows] for slot, own in arrays.items()}
            homes = dict(zip(self._results, out[:, rows], strict=True))
            for slot, (function, operands) in self._steps.items():
                home = (
                    {"out": homes[slot]} if slot in homes and isinstance(function, np.ufunc) else {}
                )
                values[slot] = function(*[values[operand] for operand in operands], **home)
                for spent in self._spent[slot]:
                    del values[spent]
            for result, slot in zip(out[:, rows], self._results, strict=True):
                result[:] = values[slot]  # NumPy skips what is already in its place
        return out

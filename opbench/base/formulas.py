"""Functions of position that recipes give as text. They are parsed, and never executed."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from opbench.base.limits import MAX_FORMULA_LENGTH
from opbench.errors import InputError, unknown
from opbench.values import Array

COORDINATES = ("x", "y", "z")
FUNCTIONS: dict[str, Callable[..., Array]] = {
    name: getattr(np, name) for name in ("sin", "cos", "tanh", "exp", "log", "sqrt", "abs", "sign")
}
EXTREMES: dict[str, Callable[..., Array]] = {"min": np.minimum, "max": np.maximum}
RESERVED = {"pi", *COORDINATES, *FUNCTIONS, *EXTREMES}
OPERATORS: dict[type, Callable[..., Array]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}


def _value(node: ast.expr, names: dict[Any, Array]) -> Array:
    if node in names:
        return names[node]
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            return np.array(float(number))
        case ast.Name(id=name):
            if name not in names:
                raise unknown("name", name, [key for key in names if isinstance(key, str)])
            return names[name]
        case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
            return OPERATORS[type(operator)](_value(left, names), _value(right, names))
        case ast.UnaryOp(operator, operand) if type(operator) in OPERATORS:
            return OPERATORS[type(operator)](_value(operand, names))
        case ast.Call(ast.Name(id=name), [first, second], []) if name in EXTREMES:
            return EXTREMES[name](_value(first, names), _value(second, names))
        case ast.Call(ast.Name(id=name), [argument], []) if name not in EXTREMES:
            if name not in FUNCTIONS:
                raise unknown("function", name, FUNCTIONS)
            return FUNCTIONS[name](_value(argument, names))
    raise InputError(
        f"A formula cannot contain {ast.unparse(node)!r}; use numbers with a decimal point, "
        f"pi, x, y, z, + - * / **, min(a, b), max(a, b) and {', '.join(FUNCTIONS)}."
    )


def value_of(node: ast.expr, coordinates: Iterable[Any], given: Mapping[Any, Any] = {}) -> Any:
    """A parsed formula's value, for arrays or whatever else NumPy's functions act on.

    `given` has values that stand in for some of its nodes.
    """
    names = {"pi": np.array(np.pi), **dict(zip(COORDINATES, coordinates, strict=False)), **given}
    with np.errstate(all="ignore"):
        return _value(node, names)


def axes_in(node: ast.expr) -> list[int]:
    """The coordinates that a parsed formula uses, by number."""
    names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
    return [axis for axis, name in enumerate(COORDINATES) if name in names]


def other_names(formula: str) -> set[str]:
    """Those in it that formulas give no meaning to."""
    return set(re.findall(r"(?<![\w.])[A-Za-z]\w*\b(?!\s*\()", formula)) - RESERVED


def _evaluate(formula: str, coordinates: Sequence[Array], given: Mapping[Any, Any] = {}) -> Array:
    try:
        return np.asarray(value_of(ast.parse(formula, mode="eval").body, coordinates, given))
    except (SyntaxError, OverflowError, RecursionError, MemoryError):
        raise InputError("write a formula such as 1 + 0.5 * sin(2 * pi * x)") from None


def evaluate(formula: str, coordinates: Sequence[Array]) -> Array:
    """The formula's values, given one array per axis. The arrays are broadcast together."""
    values = _evaluate(formula, coordinates)
    if not np.isfinite(values).all():
        raise InputError(f"The formula {formula} is not finite everywhere; give one that is.")
    return np.broadcast_to(values, np.broadcast_shapes(*(axis.shape for axis in coordinates)))


def are_smooth(*formulas: str, dim: int) -> bool:
    """On the torus, as far as a grid can tell: each spectrum falls to the level of rounding."""
    size = 256 if dim < 3 else 64
    axes = np.meshgrid(*[(np.arange(size) + 0.5) / size] * dim, indexing="ij", sparse=True)
    highest = size // 2 + np.arange(-4, 5)
    values = (np.broadcast_to(_evaluate(formula, axes), (size,) * dim) for formula in formulas)
    return all(
        spectrum.take(highest, axis).max() <= 1e-10 * spectrum.max()
        for spectrum in map(np.abs, map(np.fft.fftn, values))
        for axis in range(dim)
    )


def _canonical(value: object, takes_inputs: bool = False) -> str:
    """One spelling for each formula, so that spacing does not change a recipe's identity."""
    text = str(value).strip().replace("^", "**")
    if len(text) > MAX_FORMULA_LENGTH:
        raise InputError(f"a formula has at most {MAX_FORMULA_LENGTH} characters")
    inputs = dict.fromkeys(other_names(text) if takes_inputs else (), np.zeros(1))
    _evaluate(text, [np.zeros(1)] * len(COORDINATES), inputs)
    try:
        return repr(float(text))
    except ValueError:
        return ast.unparse(ast.parse(text, mode="eval"))


Formula = Annotated[str, BeforeValidator(lambda value: _canonical(value))]
FormulaOfInputs = Annotated[str, BeforeValidator(lambda value: _canonical(value, True))]

"""From UFL's tensors and complex numbers to real scalars, in symbols for what a mesh tabulates."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property, reduce
from typing import Any, NamedTuple

import ufl
from ufl import classes
from ufl.algorithms import expand_derivatives, expand_indices
from ufl.algorithms.analysis import extract_coefficients

from opbench.errors import InputError
from opbench_generators.problems.base import Expression
from opbench_generators.systems.program import FUNCTIONS

POSITION, NORMAL = "the position", "the normal"
MOST_FACTORS = 8  # a whole power up to this is a product, which is faster
ZERO = ufl.zero()


class Symbol(NamedTuple):
    """A function's value at a point, or its slope along an axis of the unmoved mesh."""

    function: str | int  # an input's name, or the number of a real scalar among the unknowns
    axis: int | None = None
    along: int | None = None  # for a shape: the function is this component of its displacement


class Complex(NamedTuple):
    real: Expression
    imag: Expression = ZERO

    def plus(self, other: "Complex") -> "Complex":
        return Complex(self.real + other.real, self.imag + other.imag)

    def times(self, other: "Complex") -> "Complex":
        real = self.real * other.real - self.imag * other.imag
        return Complex(real, self.real * other.imag + self.imag * other.real)

    def conjugate(self) -> "Complex":
        return Complex(self.real, -self.imag)

    @property
    def is_real(self) -> bool:
        return isinstance(self.imag, classes.Zero)

    def square(self) -> Expression:
        return self.real * self.real + self.imag * self.imag

    def over(self, other: "Complex") -> "Complex":
        if other.is_real:
            return Complex(self.real / other.real, self.imag / other.real)
        return self.times(other.conjugate()).over(Complex(other.square()))


def scalar(expression: Expression) -> Expression:
    """Without tensors, indices or derivatives of anything but functions."""
    return expand_indices(expand_derivatives(ufl.as_ufl(expression)))


def derivative(expression: Expression, symbol: Expression) -> Expression:
    return expand_derivatives(ufl.diff(expression, symbol))


def symbols_in(expression: Expression) -> list[Expression]:
    return list(extract_coefficients(expression))


class Lowering:
    """`functions` has, for each UFL function of the form, those of its real and imaginary part."""

    def __init__(
        self, space: Any, functions: Mapping[Expression, Sequence[str | int]], shapes: list[str]
    ) -> None:
        self.space, self.functions, self.shapes = space, functions, shapes
        self.dim = space.ufl_domain().geometric_dimension
        self.meaning: dict[Expression, Symbol] = {}
        self.symbol, self._convert = cache(self._new_symbol), cache(self._converted)

    def _new_symbol(self, meaning: Symbol) -> Expression:
        symbol = ufl.Coefficient(self.space)
        self.meaning[symbol] = meaning
        return symbol

    def __call__(self, expression: Expression) -> Complex:
        return self._convert(scalar(expression))

    def _vector(self, function: str, along: int | None = None) -> Expression:
        return ufl.as_vector([self.symbol(Symbol(function, k, along)) for k in range(self.dim)])

    @cached_property
    def _stretch(self) -> tuple[Expression, Expression]:
        """The determinant and the cofactors of the moved position's gradient."""
        gradient = ufl.Identity(self.dim)
        if not self.shapes:
            return ufl.as_ufl(1.0), gradient
        for name in self.shapes:
            gradient += ufl.as_tensor([self._vector(name, along) for along in range(self.dim)])
        return scalar(ufl.det(gradient)), ufl.cofac(gradient)

    @property
    def volume(self) -> Expression:
        """The factor by which a shape changes it."""
        return self._stretch[0]

    @property
    def area(self) -> Expression:
        normal = self._stretch[1] * self._vector(NORMAL)
        return scalar(ufl.sqrt(ufl.dot(normal, normal)) if self.shapes else 1.0)

    def _slope(self, function: str | int, axis: int) -> Expression:
        slopes = ufl.as_vector([self.symbol(Symbol(function, k)) for k in range(self.dim)])
        return scalar((self._stretch[1] * slopes)[axis]) / self.volume

    def _component(self, vector: Expression, index: tuple[int, ...]) -> Complex:
        axis = index[0]
        if isinstance(vector, classes.SpatialCoordinate):
            moves = (self.symbol(Symbol(name, None, axis)) for name in self.shapes)
            return Complex(sum(moves, self.symbol(Symbol(POSITION, axis))))
        if isinstance(vector, classes.FacetNormal):
            return Complex(scalar((self._stretch[1] * self._vector(NORMAL))[axis]) / self.area)
        if isinstance(vector, classes.Grad) and vector.ufl_operands[0] in self.functions:
            parts = self.functions[vector.ufl_operands[0]]
            return Complex(*(self._slope(part, axis) for part in parts))
        if isinstance(vector, classes.Grad):
            raise InputError("has a second derivative; integrate by parts, or add an unknown")
        raise InputError(_unsupported(vector))

    def _converted(self, node: Expression) -> Complex:
        if isinstance(node, classes.Zero):
            return Complex(ZERO)
        if isinstance(node, classes.ScalarValue):
            return Complex(ufl.as_ufl(node.value().real), ufl.as_ufl(node.value().imag))
        if node in self.functions:
            return Complex(*(self.symbol(Symbol(part)) for part in self.functions[node]))
        if isinstance(node, classes.Indexed):
            return self._component(node.ufl_operands[0], tuple(map(int, node.ufl_operands[1])))
        if isinstance(node, classes.Variable):
            return self._convert(node.ufl_operands[0])
        if type(node) not in (*FUNCTIONS, classes.Imag):
            raise InputError(_unsupported(node))
        return _applied(node, *map(self._convert, node.ufl_operands))


def _unsupported(node: Expression) -> str:
    return (
        f"uses UFL's {type(node).__name__}, which opbench gives no value; use numbers, the "
        "problem's keys, fields and elementary functions"
    )


def _applied(node: Expression, first: Complex, *others: Complex) -> Complex:
    match node:
        case classes.Sum():
            return first.plus(*others)
        case classes.Product():
            return first.times(*others)
        case classes.Division():
            return first.over(*others)
        case classes.Conj():
            return first.conjugate()
        case classes.Real():
            return Complex(first.real)
        case classes.Imag():
            return Complex(first.imag)
        case classes.Power() if count := _whole(node.ufl_operands[1]):
            return reduce(Complex.times, [first] * count)
        case classes.Abs() if not first.is_real:
            # The small number keeps the derivative finite where Newton's method starts.
            return Complex(ufl.sqrt(first.square() + 1e-200))
        case classes.Exp() if not first.is_real:
            turn = Complex(ufl.cos(first.imag), ufl.sin(first.imag))
            return turn.times(Complex(ufl.exp(first.real)))
    if not all(operand.is_real for operand in (first, *others)):
        raise InputError(f"takes {type(node).__name__} of a complex number; use its real and imag")
    return Complex(type(node)(*(operand.real for operand in (first, *others))))


def _whole(exponent: Expression) -> int:
    is_number = isinstance(exponent, classes.RealValue)
    return int(exponent.value()) if is_number and exponent.value() in range(MOST_FACTORS + 1) else 0

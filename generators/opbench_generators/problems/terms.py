"""The expressions that an equation in time is written in.

An expression is a sum of parts. Each is a number, times some Fourier multipliers, times an atom: a
field, the time, the constant one, or a pointwise function of other expressions. That is all that a
solver needs to find the linear part, and the transforms that the rest takes.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from opbench.errors import InputError
from opbench.values import Array

# From the angular wavenumbers along x and along y to what each wave is multiplied by.
Symbol = Callable[[Array, Array], Any]

ONE, TIME = "one", "time"
FUNCTIONS = [
    *(np.multiply, np.divide, np.power, np.minimum, np.maximum),
    *(np.sin, np.cos, np.tanh, np.exp, np.log, np.sqrt, np.absolute),
]
MOST_FACTORS = 8  # a whole power up to this is a product


class Pointwise(NamedTuple):
    function: np.ufunc
    operands: tuple["Term", ...]


class Part(NamedTuple):
    atom: int | str | Pointwise  # a field's number, ONE or TIME
    symbols: tuple[Symbol, ...] = ()


def _along_x(kx: Array, ky: Array) -> Array:
    return 1j * kx


def _along_y(kx: Array, ky: Array) -> Array:
    return 1j * ky


def _laplace(kx: Array, ky: Array) -> Array:
    return -(kx**2 + ky**2)


def _inverse_laplace(kx: Array, ky: Array) -> Array:
    squares = kx**2 + ky**2
    return -1 / np.where(squares > 0, squares, np.inf)


@dataclass(frozen=True)
class Term:
    """A function of position and time. Numbers and NumPy's usual functions act on it."""

    parts: tuple[tuple[Part, float], ...]

    @classmethod
    def of(cls, value: Any) -> "Term":
        if isinstance(value, Term):
            return value
        if not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(
                f"An equation in time cannot hold {value!r:.60}; use its unknowns, fields and "
                "finite real numbers."
            )
        return cls.summing({Part(ONE): float(value)})

    @classmethod
    def summing(cls, sizes: Mapping[Part, float]) -> "Term":
        return cls(tuple((part, size) for part, size in sizes.items() if size))

    @classmethod
    def atom(cls, atom: int | str | Pointwise) -> "Term":
        return cls.summing({Part(atom): 1.0})

    @property
    def number(self) -> float | None:
        """Its value, if it is a constant."""
        if any(part != Part(ONE) for part, _ in self.parts):
            return None
        return sum(size for _, size in self.parts)

    def filtered(self, symbol: Symbol) -> "Term":
        """With each wave exp(i (kx x + ky y)) multiplied by symbol(kx, ky). On a line, ky is 0."""
        sizes = {}
        for part, size in self.parts:
            if part.atom in (ONE, TIME):
                sizes[part] = size * np.real(symbol(np.zeros(1), np.zeros(1))).item()
            else:
                sizes[Part(part.atom, (*part.symbols, symbol))] = size
        return self.summing(sizes)

    def dx(self) -> "Term":
        """The derivative along x."""
        return self.filtered(_along_x)

    def dy(self) -> "Term":
        """The derivative along y."""
        return self.filtered(_along_y)

    def laplace(self) -> "Term":
        """The sum of the second derivatives."""
        return self.filtered(_laplace)

    def inverse_laplace(self) -> "Term":
        """The function of mean zero whose Laplacian is this one, less its mean."""
        return self.filtered(_inverse_laplace)

    def _scaled(self, factor: float) -> "Term":
        return self.summing({part: factor * size for part, size in self.parts})

    def __add__(self, other: Any) -> "Term":
        sizes = dict(self.parts)
        for part, size in self.of(other).parts:
            sizes[part] = sizes.get(part, 0) + size
        return self.summing(sizes)

    def __mul__(self, other: Any) -> "Term":
        other = self.of(other)
        if other.number is not None:
            return self._scaled(other.number)
        if self.number is not None:
            return other._scaled(self.number)
        return _pointwise(np.multiply, self, other)

    def __truediv__(self, other: Any) -> "Term":
        number = self.of(other).number
        return _pointwise(np.divide, self, other) if number is None else self._scaled(1 / number)

    def __pow__(self, other: Any) -> "Term":
        number = self.of(other).number
        if number is not None and number in range(MOST_FACTORS + 1):
            return math.prod([self] * int(number), start=self.of(1))
        return _pointwise(np.power, self, other)

    def __neg__(self) -> "Term":
        return self._scaled(-1)

    def __pos__(self) -> "Term":
        return self

    def __abs__(self) -> "Term":
        return _pointwise(np.absolute, self)

    def __sub__(self, other: Any) -> "Term":
        return self + -self.of(other)

    def __rsub__(self, other: Any) -> "Term":
        return -self + other

    def __rtruediv__(self, other: Any) -> "Term":
        return self.of(other) / self

    def __rpow__(self, other: Any) -> "Term":
        return self.of(other) ** self

    __radd__, __rmul__ = __add__, __mul__

    def __bool__(self) -> bool:
        raise InputError("An equation cannot branch on its unknown; use np.maximum or np.minimum.")

    def __array_ufunc__(self, function: np.ufunc, _: str, *operands: Any) -> "Term":
        if function in _ARITHMETIC:
            return _ARITHMETIC[function](*map(self.of, operands))
        if function not in FUNCTIONS:
            known = ", ".join(each.__name__ for each in FUNCTIONS)
            raise InputError(f"An equation in time cannot use {function.__name__}; use {known}.")
        return _pointwise(function, *operands)


_ARITHMETIC: dict[np.ufunc, Callable[..., Term]] = {
    np.add: Term.__add__,
    np.subtract: Term.__sub__,
    np.multiply: Term.__mul__,
    np.divide: Term.__truediv__,
    np.power: Term.__pow__,
    np.negative: Term.__neg__,
    np.square: lambda term: term * term,
}


def _pointwise(function: np.ufunc, *operands: Any) -> Term:
    terms = tuple(map(Term.of, operands))
    numbers: list[Any] = [term.number for term in terms]
    if None in numbers:
        return Term.atom(Pointwise(function, terms))
    return Term.of(float(function(*numbers)))

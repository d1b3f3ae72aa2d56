"""An equation in time, taken apart into u_t = L u + N(u).

L is all that multiplies each wave of an unknown's own by a number. For N, some sums of multiplied
fields are taken to the grid, a short program works out products there, and those are taken back.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from opbench.errors import InputError, OpbenchError
from opbench.values import Array
from opbench_generators.problems.evolution import Evolution
from opbench_generators.problems.terms import FUNCTIONS, ONE, TIME, Part, Pointwise, Symbol, Term

FORCING = "forcing"
RESERVED = {"t"}
# The operations of a program. The functions follow them, in their order.
SUM, CLOCK, FIRST_FUNCTION = 0, 1, 2
CODES = {function: code for code, function in enumerate(FUNCTIONS, FIRST_FUNCTION)}
CUBIC = 3  # any higher degree, and any other function, is dealiased as this

Multiplier = list[tuple[tuple[Symbol, ...], float]]  # a sum of products of symbols


class Instruction(NamedTuple):
    """A SUM is a first + b second + c, a CLOCK is a t + c, and the rest are functions."""

    code: int
    first: int = -1
    second: int = -1
    a: float = 0
    b: float = 0
    c: float = 0


class Fields:
    """What `rate` gets as `fields`."""

    def __init__(self, named: Mapping[str, Term]) -> None:
        self.t, self._named = Term.atom(TIME), named
        self._used: set[str] = set()

    def __getattr__(self, name: str) -> Term:
        if name not in self._named:
            raise InputError(
                f'The problem uses fields.{name}; give the recipe inputs.{name}, as "random" or as '
                "a formula."
            )
        self._used.add(name)
        return self._named[name]


def values_of(multiplier: Multiplier, kx: Array, ky: Array) -> Array:
    """On the waves that these wavenumbers broadcast to."""
    total = np.zeros(np.broadcast_shapes(kx.shape, ky.shape), complex)
    with np.errstate(all="ignore"):
        for symbols, size in multiplier:
            total += size * math.prod(symbol(kx, ky) for symbol in symbols)
    if not np.isfinite(total).all():
        raise InputError("A symbol is not finite on every wave; see to it at kx = ky = 0.")
    return total


def constant_of(formula: str) -> float | None:
    try:
        return float(formula)
    except ValueError:
        return None


class Equation:
    """The fields are the unknowns, and then the other inputs, which do not change."""

    def __init__(self, problem: Evolution, random: Sequence[str], fixed: Mapping[str, str]) -> None:
        self.problem, self.unknowns = problem, len(problem.unknowns)
        others = sorted({*random, *fixed} - set(problem.unknowns))
        numbers = {name: constant_of(fixed[name]) for name in others if name in fixed}
        self.names = [*problem.unknowns, *(name for name in others if numbers.get(name) is None)]
        named = {name: Term.of(number) for name, number in numbers.items() if number is not None}
        named |= {name: Term.atom(number) for number, name in enumerate(self.names)}
        fields = Fields({name: named[name] for name in others})
        rates = self._rates([named[name] for name in problem.unknowns], fields)
        self.used = fields._used

        self.linear: list[Multiplier] = [[] for _ in rates]
        # By target and source. A product's number comes after those of the fields.
        self.to_grid: dict[tuple[int, int], Multiplier] = {}
        self.to_rates: dict[tuple[int, int], Multiplier] = {}
        # A value on the grid is a synthesis or an instruction's result, numbered as they come.
        self.values: list[Instruction | None] = []
        self._known: dict[Any, int] = {}
        self.products: list[int] = []  # the values that are taken back
        for unknown, rate in enumerate(rates):
            self._route(unknown, rate)
        self.degree = min(CUBIC, max(2, *map(_degree, rates)))

    def _rates(self, unknowns: list[Term], fields: Fields) -> list[Term]:
        name, is_one = type(self.problem).__name__, len(unknowns) == 1
        try:
            given = self.problem.rate(unknowns[0] if is_one else tuple(unknowns), fields)
        except OpbenchError:
            raise
        except Exception as error:
            raise InputError(f"{name}.rate failed: {error!r}; correct it.") from error
        rates = given if isinstance(given, tuple | list) else [given]
        if len(rates) != len(unknowns):
            raise InputError(
                f"{name}.rate must return one expression for each of its unknowns, "
                f"{', '.join(self.problem.unknowns)}; it returns {len(rates)}."
            )
        return [Term.of(rate) for rate in rates]

    def _route(self, unknown: int, rate: Term) -> None:
        # Products under the same multipliers are added on the grid, and share a transform.
        grouped: dict[tuple[Symbol, ...], dict[Part, float]] = {}
        for (atom, symbols), size in rate.parts:
            if not isinstance(atom, int):
                grouped.setdefault(symbols, {})[Part(atom)] = size
            elif atom == unknown:
                self.linear[unknown].append((symbols, size))
            else:
                self.to_rates.setdefault((unknown, atom), []).append((symbols, size))
        for symbols, sizes in grouped.items():
            scale = next(iter(sizes.values()))
            value = self._value(Term.summing(sizes) / scale)
            if value not in self.products:
                self.products.append(value)
            source = len(self.names) + self.products.index(value)
            self.to_rates.setdefault((unknown, source), []).append((symbols, scale))

    def _new(self, key: Any, value: Instruction | None) -> int:
        if key not in self._known:
            self._known[key] = len(self.values)
            self.values.append(value)
        return self._known[key]

    def _instruction(self, *arguments: Any, **factors: Any) -> int:
        instruction = Instruction(*arguments, **factors)
        return self._new(instruction, instruction)

    def _synthesis(self, parts: tuple[tuple[Part, float], ...]) -> int:
        if parts not in self._known:
            target = self.values.count(None)
            for (atom, symbols), size in parts:
                assert isinstance(atom, int)
                self.to_grid.setdefault((target, atom), []).append((symbols, size))
        return self._new(parts, None)

    def _value(self, term: Term) -> int:
        """The number of a term's value on the grid."""
        sizes, summands = dict(term.parts), []
        if linear := [(part, size) for part, size in term.parts if isinstance(part.atom, int)]:
            scale = linear[0][1]
            summands.append((self._synthesis(tuple((p, s / scale) for p, s in linear)), scale))
        for (atom, symbols), size in term.parts:
            if isinstance(atom, Pointwise) and symbols:
                raise InputError(
                    "The derivative of a product cannot be part of another product; expand it by "
                    "the product rule."
                )
            if isinstance(atom, Pointwise):
                operands = map(self._value, atom.operands)
                summands.append((self._instruction(CODES[atom.function], *operands), size))
        speed, constant = sizes.get(Part(TIME), 0), sizes.get(Part(ONE), 0)
        if speed or not summands:
            summands.append((self._instruction(CLOCK, a=speed, c=constant), 1))
            constant = 0
        (total, scale), *others = summands
        if not others and (scale, constant) != (1, 0):
            others = [(total, 0)]
        for value, size in others:
            total = self._instruction(SUM, total, value, a=scale, b=size, c=constant)
            scale, constant = 1, 0
        return total

    @property
    def uses_time(self) -> bool:
        return any(own and own.code == CLOCK and own.a for own in self.values)

    def has_phases(self, dim: int) -> bool:
        """Whether it carries or disperses waves, or follows the time, over any number of turns."""
        return self.uses_time or any(
            values_of(own, *_test_waves(dim)).imag.any() for own in self.linear
        )

    @property
    def multipliers(self) -> list[Multiplier]:
        return [*self.linear, *self.to_grid.values(), *self.to_rates.values()]

    def require_real(self, dim: int) -> None:
        """A multiplier keeps a function real if it treats opposite waves as conjugates."""
        kx, ky = _test_waves(dim)
        for multiplier in self.multipliers:
            if not np.allclose(
                values_of(multiplier, -kx, -ky), values_of(multiplier, kx, ky).conj()
            ):
                raise InputError(
                    "A symbol would make a real function complex; its value at (-kx, -ky) must be "
                    "the conjugate of that at (kx, ky)."
                )

    def description(self, dim: int) -> list[Any]:
        """All that it does, as JSON data."""
        sampled = [values_of(each, *_test_waves(dim)).view(float) for each in self.multipliers]
        routes = [*self.to_grid, *self.to_rates]
        return [self.names, self.values, self.products, routes, np.array(sampled).tolist()]


def _test_waves(dim: int) -> tuple[Array, Array]:
    numbers = np.array([0, 1, 2, 3, 5, 8, 13, 34, 89])
    return 2 * np.pi * numbers, -2 * np.pi * np.roll(numbers, 2) * (numbers > 0) * (dim - 1)


def _degree(term: Term) -> int:
    degrees = [0]
    for (atom, _), _ in term.parts:
        if isinstance(atom, Pointwise):
            inner = sum(map(_degree, atom.operands))
            degrees.append(inner if atom.function is np.multiply or not inner else CUBIC)
        else:
            degrees.append(isinstance(atom, int))
    return max(degrees)

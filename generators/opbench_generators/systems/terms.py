"""Real expressions at a point, their partial derivatives, and the integrals made of them."""

import itertools
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import ufl
from ufl.classes import Zero

from opbench_generators.problems.base import Expression
from opbench_generators.systems.elements import Parts
from opbench_generators.systems.lowering import NORMAL, POSITION, Symbol, derivative, symbols_in


class Partial(NamedTuple):
    term: int
    symbol: Symbol
    expression: Expression


class Terms:
    """Expressions that are taken at the same points."""

    def __init__(self, expressions: Sequence[Expression], meaning: Mapping[Any, Symbol]) -> None:
        self.expressions, self.meaning = expressions, meaning

    def _partials(self, kind: type) -> list[Partial]:
        found = [
            Partial(term, self.meaning[symbol], derivative(expression, symbol))
            for term, expression in enumerate(self.expressions)
            for symbol in symbols_in(expression)
            if isinstance(function := self.meaning[symbol].function, kind)
            and function not in (POSITION, NORMAL)
        ]
        return [each for each in found if not isinstance(each.expression, Zero)]

    @cached_property
    def by_unknowns(self) -> list[Partial]:
        return self._partials(int)

    @cached_property
    def by_inputs(self) -> list[Partial]:
        return self._partials(str)


class Integral(NamedTuple):
    parts: Parts | None  # None for the cells
    tests: list[Symbol]  # that each term multiplies
    terms: Terms

    def _only(self, chosen: Any, expressions: Sequence[Expression]) -> "Integral":
        tests, kept = (list(itertools.compress(each, chosen)) for each in (self.tests, expressions))
        return Integral(self.parts, tests, Terms(kept, self.terms.meaning))

    def parted(self) -> tuple["Integral", "Integral"]:
        """The terms that depend on position alone, and the others."""
        expressions, meaning = self.terms.expressions, self.terms.meaning
        functions = [{meaning[own].function for own in symbols_in(each)} for each in expressions]
        is_fixed = np.array([own <= {POSITION, NORMAL} for own in functions], bool)
        return self._only(is_fixed, expressions), self._only(~is_fixed, expressions)

    def at_zero(self) -> "Integral":
        """Where the unknowns are zero."""
        meaning = self.terms.meaning.items()
        zeros = {symbol: ufl.zero() for symbol, meant in meaning if isinstance(meant.function, int)}
        try:
            expressions = [ufl.replace(each, zeros) for each in self.terms.expressions]
        except (ValueError, ZeroDivisionError):  # it is not finite there, as NumPy will show
            return self
        return self._only([not isinstance(each, Zero) for each in expressions], expressions)

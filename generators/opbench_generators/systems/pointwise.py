"""An equation's terms at the points of a rule, and their derivatives by the nodal values.

Arrays have a row for each node or point, and a column for each sample.
"""

from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np

from opbench.values import Array
from opbench_generators.solvers.batched.sparse import Sparse
from opbench_generators.systems.elements import Rule
from opbench_generators.systems.lowering import NORMAL, POSITION, Symbol
from opbench_generators.systems.program import Program
from opbench_generators.systems.terms import Partial, Terms

Functions = dict[Any, Array]  # nodal values: of the inputs by name, and of the unknowns by number


class State:
    """Some samples' functions. What is tabulated of their inputs is kept."""

    def __init__(self, functions: Functions, kept: dict[Sparse, Array] | None = None) -> None:
        self.functions, self._kept = functions, {} if kept is None else kept
        self.width = next(iter(functions.values())).shape[1]

    def beside(self, unknowns: Functions) -> "State":
        return State(self.functions | unknowns, self._kept)

    def tabulated(self, function: str | int, table: Sparse) -> Array:
        if isinstance(function, int):
            return table @ self.functions[function]
        if table not in self._kept:
            self._kept[table] = table @ self.functions[function]
        return self._kept[table]


class Points:
    """A rule, with the table of each symbol."""

    def __init__(
        self, rule: Rule, degree_of: Callable[[str | int], int], along: Mapping[Any, Array]
    ) -> None:
        """`along` has, for each shape, the nodal values of the vector that it moves along."""
        self.rule, self._degree_of, self._along = rule, degree_of, along
        self.table = cache(self._table)

    def _table(self, symbol: Symbol) -> Sparse:
        table = self.rule.tables[self._degree_of(symbol.function), symbol.axis]
        if symbol.along is None:
            return Sparse(table)
        return Sparse(table * self._along[symbol.function][symbol.along])

    def known(self, meaning: Mapping[Any, Symbol]) -> dict[Any, Array]:
        vectors: dict[Any, Any] = {POSITION: self.rule.points, NORMAL: self.rule.normals}
        return {
            symbol: vectors[function][:, [axis]]
            for symbol, (function, axis, _) in meaning.items()
            if vectors.get(function) is not None
        }


class Pointwise:
    def __init__(self, terms: Terms, points: Points) -> None:
        self.terms, self.points, self.count = terms, points, len(points.rule.points)
        self.program = Program(terms.expressions, points.known(terms.meaning), self.count)

    def __call__(self, state: State) -> Array:
        """With shape (terms, points, samples)."""
        meant = {symbol: self.terms.meaning[symbol] for symbol in self.program.symbols}
        given = {
            symbol: state.tabulated(own.function, self.points.table(own))
            for symbol, own in meant.items()
        }
        return self.program(given, state.width)

    @cached_property
    def _partials(self) -> tuple[list[Partial], "Pointwise"]:
        partials = self.terms.by_unknowns + self.terms.by_inputs
        terms = Terms([each.expression for each in partials], self.terms.meaning)
        return partials, Pointwise(terms, self.points)

    def linearised(self, state: State) -> "Slopes":
        partials, values = self._partials
        shape = len(self.terms.expressions), self.count, state.width
        return Slopes(list(zip(partials, values(state), strict=True)), self.points, shape)


class Slopes:
    """The derivative of some terms at one state. A function that is not given does not change."""

    def __init__(
        self, partials: list[tuple[Partial, Array]], points: Points, shape: tuple[int, ...]
    ) -> None:
        self.partials, self.table, self.shape = partials, points.table, shape

    def apply(self, changes: Functions) -> Array:
        out = np.zeros(self.shape)
        at_points = cache(lambda symbol: self.table(symbol) @ changes[symbol.function])
        for (term, symbol, _), slope in self.partials:
            if symbol.function in changes:
                out[term] += slope * at_points(symbol)
        return out

    def add_transposed(self, weights: Array, gradients: Functions) -> None:
        """To those of the functions that are given."""
        sums: dict[Symbol, Array] = {}
        for (term, symbol, _), slope in self.partials:
            if symbol.function in gradients:
                sums[symbol] = sums.get(symbol, 0) + slope * weights[term]
        for symbol, total in sums.items():
            gradients[symbol.function] += self.table(symbol).transposed @ total

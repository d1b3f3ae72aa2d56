"""The coefficients of a system's highest derivatives, each of which must keep one sign.

Where one passes through zero, the equation has no solution that a mesh converges to.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import ufl

from opbench.values import Array
from opbench_generators.problems.base import Expression
from opbench_generators.systems.equation import Equation
from opbench_generators.systems.lowering import POSITION, Symbol, symbols_in
from opbench_generators.systems.terms import Terms

ROUNDING = 1e-9  # of its largest size, by which a coefficient that only touches zero may miss it


class Leading(NamedTuple):
    terms: Terms  # the one coefficient
    inputs: list[str]  # the random ones that it depends on

    @property
    def flaw(self) -> str:
        cause = "has a coefficient of its highest derivatives that changes sign"
        if not self.inputs:
            return f"{cause}; correct the formula in the recipe or in the form"
        names = " and ".join(self.inputs)
        return (
            f"{cause} with the input {names}; keep {names} away from zero, as by "
            'link = "exp", a larger offset or a smaller radius'
        )


def _diagonal(equation: Equation) -> Iterator[Expression]:
    """What multiplies the same slope of a scalar and of its test function, in the cells."""
    for parts, tests, terms in equation.integrals:
        factors = {(tests[term], symbol): factor for term, symbol, factor in terms.by_unknowns}
        for (test, trial), factor in factors.items():
            # The real part of a complex coefficient may change sign, while the rest avoids zero.
            other_part = Symbol(int(trial.function) ^ 1, trial.axis)
            is_complex = equation.is_complex and (test, other_part) in factors
            if not parts and test == trial and trial.axis is not None and not is_complex:
                yield factor


def leading_coefficients(equation: Equation) -> list[Leading]:
    """Those that the position and the inputs' values decide, on the unmoved domain."""
    meaning, found = equation.meaning, []
    unmoved = {symbol: ufl.zero() for symbol, meant in meaning.items() if meant.along is not None}
    for factor in dict.fromkeys(ufl.replace(each, unmoved) for each in _diagonal(equation)):
        symbols = {meaning[symbol] for symbol in symbols_in(factor)}
        inputs = [field.name for field in equation.inputs if Symbol(field.name) in symbols]
        others = symbols - set(map(Symbol, inputs))
        if symbols and all(symbol.function == POSITION for symbol in others):
            found.append(Leading(Terms([factor], meaning), inputs))
    return found


def keeps_its_sign(values: Array) -> Array:
    """For each column."""
    if values.min() >= 0:  # as is usual, and far sooner seen
        return np.ones(values.shape[1], bool)
    least, most = values.min(0), values.max(0)
    return np.asarray(~(np.minimum(-least, most) > ROUNDING * np.maximum(-least, most)))

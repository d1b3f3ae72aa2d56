"""The longest step that sees what an equation does with the time itself.

A step takes the rate at its ends and its middle, so it could miss a pulse, or a whole oscillation.
"""

import math

import numpy as np

from opbench.errors import InputError
from opbench.values import Array
from opbench_generators.evolution.equation import CLOCK, FIRST_FUNCTION, SUM, Equation
from opbench_generators.problems.terms import FUNCTIONS

INSTANTS = 2**18
SEEN = 1 / 16  # of a value's range: how far it may be from the line between two samples of it


@np.errstate(all="ignore")
def _series(equation: Equation, times: Array) -> list[Array]:
    """Each value of the program in time, where every field stays at an arbitrary number."""
    values: list[Array] = []
    for number, own in enumerate(equation.values):
        if own is None:
            values.append(np.asarray(1 / math.sqrt(number + 2)))
        elif own.code == CLOCK:
            values.append(own.a * times + own.c)
        elif own.code == SUM:
            values.append(own.a * values[own.first] + own.b * values[own.second] + own.c)
        else:
            function = FUNCTIONS[own.code - FIRST_FUNCTION]
            values.append(function(*(values[k] for k in (own.first, own.second)[: function.nin])))
    return [np.nan_to_num(own, posinf=0, neginf=0) for own in values if own.ndim]


def _missed(times: Array, values: Array, stride: int) -> float:
    """By the lines between every so many of the values."""
    return float(np.abs(np.interp(times, times[::stride], values[::stride]) - values).max())


def longest_step(equation: Equation) -> float:
    if not equation.uses_time:
        return math.inf
    times = np.linspace(-equation.problem.warm_up, equation.problem.horizon, INSTANTS + 1)
    stride = INSTANTS
    for values in _series(equation, times):
        while _missed(times, values, stride) > SEEN * np.ptp(values):
            stride //= 2
            if stride == 1:
                raise InputError(
                    f"A function of fields.t changes within {2 / INSTANTS:.0e} of the horizon; "
                    "smooth it, or shorten problem.horizon."
                )
    return float(times[stride] - times[0])

"""The residual F(u; a) of a prediction u, as an estimate of its relative error in L2.

Its size is divided by that of F(0; a), which estimates the solution's norm. With a bound that is a
poor estimate, and the typical norm takes its place.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from opbench.base.quotients import over
from opbench.values import Array
from opbench_generators.function.base import Residual
from opbench_generators.function.complementarity import Complementarity
from opbench_generators.function.dual_norm import DualNorm
from opbench_generators.function.level import Level
from opbench_generators.solvers.ends import OutputCoefficients


class _Size(NamedTuple):
    values: Array  # a column
    # The gradients of its logarithm.
    by_a: Callable[[], Array | float]
    by_y: Callable[[], Array | float]


class ResidualNorm:
    def __init__(self, level: Level, outputs: OutputCoefficients, typical: float) -> None:
        self.level, self.lift = level, outputs.to_nodes(level.line)
        discretisation = level.discretisation
        series = np.full((1, discretisation.nodes), level.inputs.centre)
        centre = level.solve(np.zeros((1, 0)), series, np.zeros(1, int))
        reference = level.linearise(centre.inputs, centre.solutions)
        self.typical = None
        if discretisation.problem.is_bounded:
            self.squares = Complementarity(discretisation, reference).squares
            self.typical = _Size(np.array(typical), lambda: 0, lambda: 0)
        else:
            self.squares = DualNorm(centre, reference, outputs.in_l2(discretisation)).squares

    def __call__(self, x: Array, y: Array, samples: Array) -> Residual:
        level, ends = self.level, self.level.inputs
        inputs = level.physical(x, level.to_nodes.apply(ends.series(x, samples)), samples)
        size, scale = self._size(inputs, y), self.typical or self._size(inputs, np.zeros(y.shape))
        ratios = over(size.values, scale.values)

        def by_x() -> Array:
            by_a = ratios * (size.by_a() - scale.by_a())
            return ends.slope(x) * level.to_nodes.transposed(ends.field.link.slope(inputs) * by_a)

        return Residual(samples, ratios[:, 0], by_x, lambda: ratios * size.by_y())

    def _size(self, inputs: Array, y: Array) -> _Size:
        link, is_free = self.level.discretisation.link, self.level.discretisation.is_free
        linked = self.lift.apply(y)
        u = link.inverse(linked) * is_free
        equation = self.level.linearise(inputs, u)
        squares = self.squares(equation.residual() * is_free, inputs, u, y)
        values, gradients = squares.values[:, None], cache(squares.gradients)

        def by_a() -> Array:
            through_F = equation.by_input(gradients().by_F[:, None], transposed=True)[:, 0]
            return over(through_F + gradients().by_a, values)

        def by_y() -> Array:
            through_F = equation.by_solution(gradients().by_F[:, None], transposed=True)[:, 0]
            by_linked = over((through_F + gradients().by_u) * is_free, link.slope(linked))
            return over(self.lift.transposed(by_linked) + gradients().by_y, values)

        return _Size(np.sqrt(values), by_a, by_y)

"""The size of the residual F(u; a) of a prediction u, as an estimate of its error in L2.

Without a bound, it is the norm of A^-1 F, where A is dF/du at the centre of the measure, and so the
same for every input.

With a bound, it is made of the steps that projected Jacobi would take along the hats of each dyadic
grid: F(hat) / A(hat, hat), or the least gap under the hat if that is smaller. On the mesh itself
that is the usual min(u - a, F). The coarser grids make it feel a smooth error at its true size.
"""

from collections.abc import Callable
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from opbench.spaces.elements import Line
from opbench.spaces.transform import Transform
from opbench.values import Array
from opbench_generators.function.base import Residual, over
from opbench_generators.function.ends import OutputCoefficients
from opbench_generators.function.level import Level
from opbench_generators.function.linear import decoding
from opbench_generators.solvers.base import Discretisation, Linearised


class Squares(NamedTuple):
    values: Array
    # Half their gradients, by F and by the gap u - a.
    gradients: Callable[[], tuple[Array, Array | float]]


class ResidualNorm:
    def __init__(self, level: Level, outputs: OutputCoefficients, typical: float) -> None:
        self.level, self.typical, discretisation = level, typical, level.discretisation
        self.lift = outputs.to_nodes(level.line)
        centre = level.solve(
            np.zeros((1, 0)), np.zeros((1, discretisation.nodes)), np.zeros(1, int)
        )
        self.reference = level.linearise(centre.inputs, centre.solutions)
        self.scales = []
        if discretisation.problem.is_bounded:
            counts = (level.line.cells >> k for k in range(level.line.cells.bit_length()))
            self.scales = [_Scale(discretisation, count, self.reference) for count in counts]

    def __call__(self, x: Array, y: Array, samples: Array) -> Residual:
        level, discretisation = self.level, self.level.discretisation
        is_free, link = discretisation.is_free, discretisation.link
        inputs = level.physical(x, level.to_nodes.apply(level.inputs.series(x, samples)), samples)
        linked = self.lift.apply(y)
        u = link.inverse(linked) * is_free
        equation = level.linearise(inputs, u)
        F = equation.residual() * is_free
        squares = self._complementarity(F, u - inputs) if self.scales else self._dual(F)
        norms, halves = np.sqrt(squares.values), cache(squares.gradients)
        divisors = self.typical * norms[:, None]

        def by_x() -> Array:
            by_F, by_gap = halves()
            by_a = equation.by_input(by_F[:, None], transposed=True)[:, 0] - by_gap
            by_series = level.to_nodes.transposed(level.inputs.field.link.slope(inputs) * by_a)
            return over(level.inputs.slope(x) * by_series, divisors)

        def by_y() -> Array:
            by_F, by_gap = halves()
            by_u = equation.by_solution(by_F[:, None], transposed=True)[:, 0] + by_gap
            return over(self.lift.transposed(over(by_u * is_free, link.slope(linked))), divisors)

        return Residual(samples, norms / self.typical, by_x, by_y)

    def _dual(self, F: Array) -> Squares:
        discretisation, shown = self.level.discretisation, self.level.from_nodes
        # On the torus, A may have no answer to a mean, which is then a trace of rounding.
        loads = discretisation.centred(F, transposed=True)
        steps = discretisation.centred(self.reference.solve(loads[None])[0])
        # What the outputs cannot show is the mesh's own error, and not the prediction's.
        errors = self.lift.apply(shown.apply(steps))
        weighted = errors * discretisation.weights

        def gradients() -> tuple[Array, float]:
            by_steps = shown.transposed(self.lift.transposed(weighted))
            by_steps = discretisation.centred(by_steps, transposed=True)
            return discretisation.centred(
                self.reference.solve(by_steps[None], transposed=True)[0]
            ), 0

        return Squares(np.vecdot(errors, weighted), gradients)

    def _complementarity(self, F: Array, gap: Array) -> Squares:
        parts = [scale.squares(F, gap) for scale in self.scales]

        def gradients() -> tuple[Array, Array]:
            by_F, by_gap = zip(*(part.gradients() for part in parts), strict=True)
            return np.sum(by_F, axis=0), np.sum(by_gap, axis=0)

        return Squares(np.sum([part.values for part in parts], axis=0), gradients)


class _Scale:
    """The hats of a periodic grid with `count` points a side."""

    def __init__(self, discretisation: Discretisation, count: int, reference: Linearised) -> None:
        self.shape, line = discretisation.shape, discretisation.line
        hats = Line(count).basis(line.nodes)
        self.hats = decoding(Transform.of_matrices([hats] * discretisation.dim))
        first = reduce(np.multiply.outer, [hats[:, 0]] * discretisation.dim).ravel()
        self.energy = first @ reference.by_solution(first[None, None])[0, 0]
        under = [np.flatnonzero(hat > 1e-9) for hat in hats.T]
        self.windows = np.array([np.resize(nodes, max(map(len, under))) for nodes in under])
        # A dip below the bound counts once, on the mesh's own grid.
        self.least_room = -np.inf if count == line.cells else 0

    def _tightest(self, gap: Array) -> Array:
        """The node under each hat that has the least gap."""
        values = gap.reshape(-1, *self.shape)
        nodes = np.broadcast_to(np.arange(gap.shape[1]).reshape(self.shape), values.shape)
        for axis in range(1, values.ndim):
            place = values.take(self.windows, axis).argmin(axis + 1)
            hats = np.arange(len(self.windows)).reshape(-1, *[1] * (values.ndim - 1 - axis))
            chosen = self.windows[hats, place]
            values, nodes = (np.take_along_axis(each, chosen, axis) for each in (values, nodes))
        return nodes.reshape(len(gap), -1)

    def squares(self, F: Array, gap: Array) -> Squares:
        nodes = self._tightest(gap)
        room = np.maximum(np.take_along_axis(gap, nodes, 1), self.least_room)
        free_steps = self.hats.transposed(F) / self.energy
        steps, is_blocked = np.minimum(room, free_steps), room < free_steps

        def gradients() -> tuple[Array, Array]:
            shares, by_gap = steps / steps.shape[1], np.zeros(gap.shape)
            np.add.at(by_gap, (np.arange(len(gap))[:, None], nodes), shares * is_blocked)
            return self.hats.apply(shares * ~is_blocked / self.energy), by_gap

        return Squares(np.square(steps).mean(1), gradients)

"""The size of the residual of an obstacle problem, as an estimate of the error in L2.

It is made of the steps that projected Jacobi would take along the hats of each dyadic grid:
F(hat) / A(hat, hat), or the least gap under the hat if that is smaller. On the mesh itself that is
the usual min(u - a, F). The coarser grids make it feel a smooth error at its true size.
"""

from functools import reduce

import numpy as np

from opbench.spaces.elements import Line
from opbench.spaces.transform import Transform
from opbench.values import Array
from opbench_generators.function.base import Gradients, Squares
from opbench_generators.solvers.base import Discretisation, Linearised
from opbench_generators.solvers.linear_maps import decoding


class Complementarity:
    def __init__(self, discretisation: Discretisation, reference: Linearised) -> None:
        cells = discretisation.line.cells
        counts = (cells >> halvings for halvings in range(cells.bit_length()))
        self.scales = [_Scale(discretisation, count, reference) for count in counts]

    def squares(self, F: Array, inputs: Array, u: Array, y: Array) -> Squares:
        parts = [scale.squares(F, u - inputs) for scale in self.scales]

        def gradients() -> Gradients:
            of_scales = zip(*(part.gradients() for part in parts), strict=True)
            return Gradients(*(np.sum(terms, axis=0) for terms in of_scales))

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

        def gradients() -> Gradients:
            shares, by_gap = steps / steps.shape[1], np.zeros(gap.shape)
            np.add.at(by_gap, (np.arange(len(gap))[:, None], nodes), shares * is_blocked)
            return Gradients(self.hats.apply(shares * ~is_blocked / self.energy), -by_gap, by_gap)

        return Squares(np.square(steps).mean(1), gradients)

"""Meshes as the kernels see them: always periodic.

One with zero boundary values gets one more cell along each axis, which closes it into a torus. The
nodes of that cell are held at zero, and the preconditioners see to it that they stay there.
"""

from functools import reduce

import numpy as np

from opbench.spaces.elements import Line
from opbench.values import Array
from opbench_generators.solvers.base import Discretisation


class Padded:
    def __init__(self, discretisation: Discretisation) -> None:
        line, self.dim, self.inner = discretisation.line, discretisation.dim, discretisation.shape
        self.line, cells = line, line.cells + (not line.periodic)
        torus, stretch = Line(cells, line.degree), cells / line.cells
        self.side, self.shape = torus.size, (torus.size,) * discretisation.dim
        self.nodes = self.side**self.dim
        self.line_weights = torus.weights * stretch
        self.gaps = np.diff(torus.nodes, append=1) * stretch
        self.weights = reduce(np.multiply.outer, [self.line_weights] * self.dim).ravel()
        along = np.pad(line.is_free, (0, self.side - line.size))
        self.free = reduce(np.multiply.outer, [along.astype(float)] * self.dim).ravel()
        self.source = self.pad(discretisation.source[None])[0]

    def pad(self, values: Array) -> Array:
        """Rows of the mesh's nodal values, as rows of the torus's."""
        if self.shape != self.inner:
            widths = [(0, 0), *[(0, self.side - self.line.size)] * self.dim]
            values = np.pad(values.reshape(-1, *self.inner), widths, mode="edge")
        return values.reshape(len(values), self.nodes)

    def crop(self, rows: Array) -> Array:
        corner: tuple[slice, ...] = tuple(map(slice, (None, *self.inner)))
        return rows.reshape(-1, *self.shape)[corner]

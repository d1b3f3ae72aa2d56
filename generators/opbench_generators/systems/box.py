"""Elements on the unit cube: products of a line's, with quadrature at their nodes."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial, reduce
from typing import Any

import basix.ufl
import numpy as np
from scipy import sparse

from opbench.spaces import FunctionSpace
from opbench.spaces.elements import Line
from opbench.values import Array
from opbench_generators.solvers.base import CELLS, lobatto_rule
from opbench_generators.solvers.batched.sparse import Sparse
from opbench_generators.solvers.ends import InputCoefficients, OutputCoefficients
from opbench_generators.solvers.linear_maps import Linear
from opbench_generators.systems.elements import ALL, Parts, Rule, table

# Each wall's axis, and its coordinate along that.
WALLS = {
    "left": (0, 0),
    "right": (0, 1),
    "bottom": (1, 0),
    "top": (1, 1),
    "front": (2, 0),
    "back": (2, 1),
}


def walls(dim: int) -> list[str]:
    return list(WALLS)[: 2 * dim]


def _product(matrices: list[Any]) -> Any:
    return sparse.csr_array(reduce(partial(sparse.kron, format="coo"), matrices))


def _lattice(axes: list[Array]) -> Array:
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))


class BoxElements:
    def __init__(self, line: Line, dim: int, degrees: set[int]) -> None:
        self.line, self.dim, self.degree, self.degrees = line, dim, line.degree, degrees
        self.nodes = _lattice([line.nodes] * dim)
        self.cells, self.carriers = self._rule({}), len(self.nodes)
        self.quadrature = lobatto_rule(line.degree)

    def _line(self, degree: int) -> Line:
        return replace(self.line, degree=degree)

    def count(self, degree: int) -> int:
        return int(self._line(degree).size ** self.dim)

    def _rule(self, held: dict[int, int]) -> Rule:
        """On the cells, or on the wall where an axis is held at 0 or at 1."""
        line, axes = self.line, range(self.dim)
        within = (np.arange(line.cells)[:, None] + line.cell_nodes).ravel() / line.cells
        chosen = [[-held[axis]] if axis in held else slice(None) for axis in axes]
        weights = [
            np.ones(1) if axis in held else np.tile(line.cell_weights, line.cells) for axis in axes
        ]
        tables = {}
        for degree in self.degrees:
            own = self._line(degree)
            basis = Line(1, degree, periodic=False).basis(line.cell_nodes)
            values, slopes = (
                table(each[None], own.cell_dofs, own.size)
                for each in (basis, basis @ own.cell_derivative)
            )
            for slope in (None, *axes):
                factors = [(slopes if axis == slope else values)[chosen[axis], :] for axis in axes]
                tables[degree, slope] = _product(factors)
        points = _lattice([within[each] for each in chosen])
        normal = [2 * held[axis] - 1.0 if axis in held else 0 for axis in axes]
        normals = np.tile(normal, (len(points), 1)) if held else None
        return Rule(points, reduce(np.multiply.outer, weights).ravel(), tables, normals)

    def _walls(self, parts: Parts) -> list[tuple[int, int]]:
        return [WALLS[name] for name in walls(self.dim) if name in parts or ALL in parts]

    def facets(self, parts: Parts) -> Rule:
        return Rule.joined([self._rule({axis: end}) for axis, end in self._walls(parts)])

    def nodes_on(self, parts: Parts) -> Array:
        masks = [self.nodes[:, axis] == end for axis, end in self._walls(parts)]
        return np.flatnonzero(np.any(masks, 0))

    def carrying(self, degree: int) -> Any:
        own = self._line(degree)
        columns, values = own.local_basis(self.line.nodes)
        return _product([table(values[:, None], columns, own.size)] * self.dim)

    def at_points(self, space: FunctionSpace) -> Callable[[Array], Array]:
        return space.evaluator(self.cells.points)

    @cached_property
    def projection(self) -> Linear:
        """Each node gets the weighted mean of the values that the cells around it have there."""
        weighted = self.cells.tables[self.degree, None].T * self.cells.weights
        means = Sparse(weighted / weighted.sum(1)[:, None])
        return Linear(lambda values: means @ values, lambda nodal: means.transposed @ nodal)

    def decoder(self, end: InputCoefficients) -> Linear:
        return end.to_nodes(self.line)

    def encoder(self, end: OutputCoefficients, refinement: float) -> Linear:
        return end.from_nodes(self.line, refinement)

    def sees(self, end: InputCoefficients, series: Array) -> Array:
        return end.is_seen(series, self.line)

    def for_basix(self, degree: int) -> tuple[Any, Array, Array]:
        own, variant = self._line(degree), basix.LagrangeVariant.gll_warped
        element = basix.ufl.element("Lagrange", CELLS[self.dim], degree, variant)
        within = element.basix_element.points
        steps = np.searchsorted(own.cell_nodes, within - 1e-9)
        cells = _lattice([np.arange(own.cells)] * self.dim)[:, None]
        index = np.moveaxis(own.cell_dofs[cells, steps], 2, 0)
        numbers = np.ravel_multi_index(tuple(index), (own.size,) * self.dim)
        return element, np.asarray(numbers), (cells + within) / own.cells

"""Elements on a mesh of simplices, with each edge of that mesh split into equal parts.

The nodes in a cell of the stored mesh then form a lattice, whose barycentric coordinates are whole
numbers. Cells agree on a node that they share by those numbers. The stored nodes come first.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, cast

import basix.ufl
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from opbench.errors import InputError
from opbench.spaces import FunctionSpace
from opbench.spaces.meshed import Series
from opbench.spaces.simplices import Simplices
from opbench.values import Array
from opbench_generators.solvers.batched.sparse import Sparse
from opbench_generators.solvers.ends import InputCoefficients, OutputCoefficients
from opbench_generators.solvers.linear_maps import Linear
from opbench_generators.systems.abstract import CELLS
from opbench_generators.systems.elements import ALL, Parts, Rule, Tables, table
from opbench_generators.systems.topology import exterior_facets, facets_of, is_among, numbered

KEPT_NUMBERS, NODES_AT_ONCE = 2**25, 2**12  # of the modes' values at the nodes


def _pieces(dim: int, splits: int) -> Array:
    """Freudenthal's subdivision: the corners of each piece, in whole barycentric coordinates.

    It is that of a grid's cubes into paths along the axes, within splits >= y1 >= ... >= 0.
    """
    starts = np.array(list(itertools.product(range(splits), repeat=dim)))
    steps = np.eye(dim, dtype=int)[list(itertools.permutations(range(dim)))]
    paths = np.pad(steps.cumsum(1), [(0, 0), (1, 0), (0, 0)])
    corners = (starts[:, None, None] + paths).reshape(-1, dim + 1, dim)
    shares = -np.diff(corners, prepend=splits, append=0)
    return np.asarray(shares[(shares >= 0).all((1, 2))])


def _barycentric(points: Array) -> Array:
    return np.column_stack([1 - points.sum(1), points])


def _element(dim: int, degree: int) -> Any:
    return basix.ufl.element("Lagrange", CELLS[dim], degree, basix.LagrangeVariant.equispaced)


def _shares(dim: int, degree: int) -> Array:
    """Of an element's nodes, in whole barycentric coordinates."""
    return np.rint(degree * _barycentric(_element(dim, degree).basix_element.points)).astype(int)


def spacing(mesh: Simplices) -> float:
    """Its longest edge, as a share of the bounding box along each axis."""
    ends = mesh.points[mesh.edges]
    return float((np.abs(ends[:, 0] - ends[:, 1]) / np.ptp(mesh.points, axis=0)).max())


class SimplexElements:
    def __init__(
        self, mesh: Simplices, placed: Callable[[Array], Array], splits: int, degrees: set[int]
    ) -> None:
        self.mesh, self.placed, self.splits = mesh, placed, splits
        self.dim, self.degree, self.carriers = mesh.dim, max(degrees), len(mesh.points)
        # With sorted corners, neighbours split their shared facet alike.
        self._corners, self._pieces = np.sort(mesh.cells), _pieces(mesh.dim, splits)
        self._numbers = {degree: self._numbered(degree) for degree in degrees}
        self._places = self._placed(self.degree)
        self.nodes = np.empty((self.count(self.degree), self.dim))
        self.nodes[self._numbers[self.degree]] = self._places
        self.quadrature = {"quadrature_degree": 2 * self.degree - (self.degree > 1)}
        self._points, weights = self._quadrature(self.dim)
        self.cells = self._rule(np.arange(len(self._places)), self._points, weights)

    def _quadrature(self, dim: int) -> tuple[Array, Array]:
        cell = basix.CellType[CELLS[dim]]
        points, weights = basix.make_quadrature(cell, self.quadrature["quadrature_degree"])
        return _barycentric(points), weights

    def _numbered(self, degree: int) -> Array:
        """Each piece's nodes."""
        shares = _shares(self.dim, degree) @ self._pieces
        lattice, within = numbered(shares.reshape(-1, self.dim + 1))
        scale = self.splits * degree + 1
        keys = np.where(lattice > 0, self._corners[:, None].astype(int) * scale + lattice, -1)
        _, numbers = numbered(np.sort(keys).reshape(-1, self.dim + 1))
        return np.asarray(numbers.reshape(len(keys), -1)[:, within].reshape(-1, shares.shape[1]))

    def _placed(self, degree: int) -> Array:
        shares = _shares(self.dim, degree) @ self._pieces / (self.splits * degree)
        straight = shares @ self.mesh.points[self._corners][:, None]
        return self.placed(straight.reshape(-1, self.dim)).reshape(-1, shares.shape[1], self.dim)

    def count(self, degree: int) -> int:
        return int(self._numbers[degree].max()) + 1

    def _rule(self, pieces: Array, points: Array, weights: Array, facet: int | None = None) -> Rule:
        """At the same barycentric points in each of these pieces."""
        tabulated = {
            degree: _element(self.dim, degree).tabulate(1, np.ascontiguousarray(points[:, 1:]))
            for degree in self._numbers
        }
        places, (values, *slopes) = self._places[pieces], tabulated[self.degree]
        jacobians = np.einsum("cni,jqn->cqij", places, slopes, optimize=True)
        inverses, sizes = np.linalg.inv(jacobians), np.abs(np.linalg.det(jacobians)) * weights
        tables: Tables = {}
        for degree, (own, *own_slopes) in tabulated.items():
            columns = self._numbers[degree][pieces], self.count(degree)
            tables[degree, None] = table(own[None], *columns)
            for axis in range(self.dim):
                along = np.einsum("cqj,jqn->cqn", inverses[..., axis], own_slopes)
                tables[degree, axis] = table(along, *columns)
        at = (values @ places).reshape(-1, self.dim)
        if facet is None:
            return Rule(at, sizes.ravel(), tables)
        # The opposite corner's barycentric coordinate falls outwards.
        falling = np.vstack([np.ones(self.dim), -np.eye(self.dim)])[facet]
        normals = (falling @ inverses).reshape(-1, self.dim)
        lengths = np.linalg.norm(normals, axis=1)
        return Rule(at, sizes.ravel() * lengths, tables, normals / lengths[:, None])

    @cached_property
    def _exterior(self) -> Array:
        return exterior_facets(self._corners)

    def _touching(self, parts: Parts) -> Iterator[tuple[int, Array]]:
        """For each facet of the element, the pieces that have it on these parts."""
        named = {ALL: self._exterior} | self.mesh.boundaries
        chosen = np.sort(np.vstack([named[name] for name in parts]))
        is_chosen = is_among(facets_of(self._corners).reshape(-1, self.dim), chosen)
        for facet in range(self.dim + 1):
            lies_on = (np.delete(self._pieces, facet, axis=1) == 0).all(1)
            pieces = np.flatnonzero(is_chosen.reshape(-1, self.dim + 1) @ lies_on.T)
            if len(pieces):
                yield facet, pieces

    def facets(self, parts: Parts) -> Rule:
        for name in self.mesh.boundaries.keys() & set(parts):
            if not is_among(np.sort(self.mesh.boundaries[name]), self._exterior).all():
                raise InputError(
                    f"Some of {name} lies inside the domain, where fields.ds has no meaning; give "
                    "its outer part a physical group of its own."
                )
        points, weights = self._quadrature(self.dim - 1)
        rules = [
            self._rule(pieces, np.insert(points, facet, 0, axis=1), weights, facet)
            for facet, pieces in self._touching(parts)
        ]
        return Rule.joined(rules)

    def nodes_on(self, parts: Parts) -> Array:
        numbers, shares = self._numbers[self.degree], _shares(self.dim, self.degree)
        nodes = [numbers[pieces][:, shares[:, k] == 0] for k, pieces in self._touching(parts)]
        return np.unique(np.vstack(nodes))

    def carrying(self, degree: int) -> Any:
        return sparse.eye_array(len(self.mesh.points), self.count(degree), format="csr")

    @cached_property
    def _hats(self) -> Any:
        hats = (self._points @ self._pieces / self.splits).reshape(1, -1, self.dim + 1)
        return table(hats, self._corners, len(self.mesh.points))

    def at_points(self, space: FunctionSpace) -> Callable[[Array], Array]:
        return lambda rows: rows @ self._hats.T

    @cached_property
    def projection(self) -> Linear:
        """In L2. Unlike a value at a node, it converges where a stress or a flux is infinite."""
        loads = Sparse(self._hats.T * self.cells.weights)
        mass = splu((loads.matrix @ self._hats).tocsc(), "MMD_AT_PLUS_A", relax=1)
        return Linear(
            lambda values: mass.solve(loads @ values),
            lambda nodal: loads.transposed @ mass.solve(nodal),
        )

    def _from_stored_nodes(self) -> Linear:
        """To the values here of a function that is linear in each of the stored cells."""
        shares = _shares(self.dim, self.degree) @ self._pieces / (self.splits * self.degree)
        hats = table(shares.reshape(1, -1, self.dim + 1), self._corners, self.carriers)
        _, once = np.unique(self._numbers[self.degree], return_index=True)
        matrix = hats[once]
        return Linear(lambda rows: rows @ matrix.T, lambda rows: rows @ matrix)

    def decoder(self, end: InputCoefficients) -> Linear:
        if end.field.space.own_mesh:
            return self._from_stored_nodes()
        space, count = cast(Series, end.field.space), len(self.nodes)
        if space.modes * count <= KEPT_NUMBERS:
            return _times(space.matrix(self.nodes))
        cuts = range(NODES_AT_ONCE, count, NODES_AT_ONCE)
        parts = np.split(self.nodes, cuts)

        def transposed(rows: Array) -> Array:
            pairs = zip(np.split(rows, cuts, axis=1), parts, strict=True)
            return np.asarray(sum(own @ space.matrix(nodes).T for own, nodes in pairs))

        return Linear(lambda x: np.hstack([x @ space.matrix(own) for own in parts]), transposed)

    def encoder(self, end: OutputCoefficients, refinement: float) -> Linear:
        return Linear(np.asarray, np.asarray)

    @cached_property
    def _spacing(self) -> float:
        return spacing(self.mesh)

    def sees(self, end: InputCoefficients, series: Array) -> Array:
        if end.field.space.own_mesh:
            return np.ones(len(series), bool)
        side = self.splits * self.degree / self._spacing
        return np.full(len(series), side >= 2 * cast(Series, end.field.space).side)

    def for_basix(self, degree: int) -> tuple[Any, Array, Array]:
        return _element(self.dim, degree), self._numbers[degree], self._placed(degree)


def _times(matrix: Array) -> Linear:
    """Rows in single precision are multiplied in that, which is twice as fast."""
    single = matrix.astype(np.float32)
    return Linear(
        lambda rows: rows @ (single if rows.dtype == np.float32 else matrix),
        lambda rows: rows @ matrix.T,
    )

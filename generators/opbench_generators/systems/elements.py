"""What a mesh gives a system: nodes, rules of quadrature, and the way to stored rows.

A function's values and slopes at a rule's points are sparse matrices times its nodal values.
Outputs are gathered at *carriers*: a box's nodes, or those of a stored mesh.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from opbench.spaces import FunctionSpace
from opbench.values import Array
from opbench_generators.solvers.ends import InputCoefficients, OutputCoefficients
from opbench_generators.solvers.linear_maps import Linear

ALL = "all"  # the whole boundary
Parts = tuple[str, ...]
Tables = dict[tuple[int, int | None], Any]  # by degree, and by the axis of a slope
NOISE = 1e-12  # of a tabulated zero


class Rule(NamedTuple):
    points: Array  # (points, dim)
    weights: Array
    tables: Tables
    normals: Array | None = None

    @classmethod
    def joined(cls, rules: Sequence["Rule"]) -> "Rule":
        """Of facets."""
        points, weights, tables, normals = zip(*rules, strict=True)
        stacked = {key: sparse.vstack([each[key] for each in tables], "csr") for key in tables[0]}
        return cls(np.vstack(points), np.hstack(weights), stacked, np.vstack(normals))


def table(values: Array, columns: Array, width: int) -> Any:
    """From arrays (cells, points, nodes of a cell) and (cells, nodes of a cell)."""
    values, columns = np.broadcast_arrays(values, columns[:, None])
    is_kept = np.abs(values) > NOISE * np.abs(values).max(2, keepdims=True)
    starts = np.append(0, np.cumsum(is_kept.sum(2)))
    return sparse.csr_array((values[is_kept], columns[is_kept], starts), (len(starts) - 1, width))


class Elements(Protocol):
    """Continuous Lagrange elements. Where no degree is named, it is the highest."""

    degree: int
    nodes: Array  # (nodes, dim)
    cells: Rule
    carriers: int

    def count(self, degree: int) -> int:
        """Of the nodes."""

    def facets(self, parts: Parts) -> Rule: ...

    def nodes_on(self, parts: Parts) -> Array: ...

    def carrying(self, degree: int) -> Any:
        """The matrix from nodal values to the carriers."""

    @property
    def projection(self) -> Linear:
        """From columns of values at the cells' points to the carriers."""

    def at_points(self, space: FunctionSpace) -> Callable[[Array], Array]:
        """The function from stored rows to their values at the cells' points."""

    def decoder(self, end: InputCoefficients) -> Linear: ...

    def encoder(self, end: OutputCoefficients, refinement: float) -> Linear: ...

    def sees(self, end: InputCoefficients, series: Array) -> Array:
        """Whether the nodes are too close to miss a part of each input."""

    def for_basix(self, degree: int) -> tuple[Any, Array, Array]:
        """The element, and in its order each cell's node numbers and their places."""

    @property
    def quadrature(self) -> dict[str, Any]:
        """The rules, as UFL describes them."""

"""A mesh of triangles or tetrahedra, with names for parts of its boundary."""

import base64
import itertools
import math
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from opbench.values import Array, Value, Whole

REAL, WHOLE = "<f8", "<i4"
ON_THE_EDGE = 1e-4  # how far a point may be outside a cell, as a share of its height
FIRST_CANDIDATES, PAIRS_AT_ONCE = 8, 2**18


def _text(array: Array, dtype: str) -> str:
    return base64.b64encode(np.ascontiguousarray(array, dtype).data).decode()


def _array(text: str, dtype: str, columns: int) -> Array:
    return np.frombuffer(base64.b64decode(text), dtype).reshape(-1, columns)


class Simplices(Value):
    """Its arrays are kept as base64 text, so that metadata can hold them."""

    dim: Annotated[Whole, Field(ge=2, le=3)]
    point_data: str
    cell_data: str
    facet_data: dict[str, str]

    def __eq__(self, other: object) -> bool:
        # pydantic would compare the cached arrays too.
        return isinstance(other, Simplices) and self.model_dump() == other.model_dump()

    def __repr__(self) -> str:
        return f"<{self.describe()}>"

    @classmethod
    def of(cls, points: Array, cells: Array, boundaries: Mapping[str, Array]) -> Self:
        return cls(
            dim=points.shape[1],
            point_data=_text(points, REAL),
            cell_data=_text(cells, WHOLE),
            facet_data={name: _text(boundaries[name], WHOLE) for name in sorted(boundaries)},
        )

    def describe(self) -> str:
        kind = "triangles" if self.dim == 2 else "tetrahedra"
        return f"{len(self.points):,} nodes of {len(self.cells):,} {kind}"

    @cached_property
    def points(self) -> Array:
        return _array(self.point_data, REAL, self.dim)

    @cached_property
    def cells(self) -> Array:
        return _array(self.cell_data, WHOLE, self.dim + 1)

    @cached_property
    def boundaries(self) -> dict[str, Array]:
        """The nodes of each facet of each named part."""
        return {name: _array(text, WHOLE, self.dim) for name, text in self.facet_data.items()}

    @cached_property
    def edges(self) -> Array:
        """Each once, with shape (edges, 2)."""
        ends = list(itertools.combinations(range(self.dim + 1), 2))
        return np.unique(np.sort(self.cells[:, ends].reshape(-1, 2)), axis=0)

    @cached_property
    def sides(self) -> Array:
        """The vectors from each cell's first node to its others."""
        corners = self.points[self.cells]
        return np.asarray(corners[:, 1:] - corners[:, :1])

    @cached_property
    def weights(self) -> Array:
        """The integral of each node's hat function."""
        shares = np.abs(np.linalg.det(self.sides)) / math.factorial(self.dim + 1)
        return np.bincount(self.cells.ravel(), np.repeat(shares, self.dim + 1))

    @cached_property
    def _search(self) -> tuple[Any, float, Array]:
        """A tree of the cells' centres, how far a cell reaches from one, and `sides` inverted."""
        from scipy.spatial import KDTree

        corners = self.points[self.cells]
        centres = corners.mean(1)
        reach = np.linalg.norm(corners - centres[:, None], axis=2).max()
        return KDTree(centres), reach, np.linalg.inv(self.sides)

    def locate(self, points: Array, margin: float = ON_THE_EDGE) -> tuple[Array, Array]:
        """Each point's cell, or -1 outside the mesh, and its barycentric coordinates there.

        A point that is in no cell counts as in one that it misses by `margin` of its height.
        """
        tree, reach, inverses = self._search
        cells, shares = np.full(len(points), -1), np.zeros((len(points), self.dim + 1))
        left, count = np.arange(len(points)), min(FIRST_CANDIDATES, tree.n)
        while len(left):
            unsettled = []
            for part in np.array_split(left, math.ceil(len(left) * count / PAIRS_AT_ONCE)):
                distances, near = tree.query(points[part], np.arange(count) + 1)
                offsets = points[part, None] - self.points[self.cells[near, 0]]
                along = np.einsum("pci,pcij->pcj", offsets, inverses[near])
                coordinates = np.dstack([1 - along.sum(2), along])
                best = np.arange(len(part)), coordinates.min(2).argmax(1)
                shares[part], miss = coordinates[best], -coordinates[best].min(1)
                cells[part] = np.where(miss <= margin, near[best], -1)
                # A cell whose centre is further off could not reach the point.
                unsettled.append(part[(miss > ON_THE_EDGE) & (distances[:, -1] <= 1.01 * reach)])
            left = np.concatenate(unsettled) if count < tree.n else left[:0]
            count = min(4 * count, tree.n)
        return cells, shares

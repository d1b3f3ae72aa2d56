"""Which cells of a mesh of simplices share which facets."""

import numpy as np

from opbench.values import Array


def facets_of(cells: Array) -> Array:
    """With shape (cells, corners, corners - 1). Facet k lies opposite corner k, and is sorted."""
    corners = range(cells.shape[1])
    return np.sort(cells[:, [np.delete(corners, k) for k in corners]])


def numbered(rows: Array) -> tuple[Array, Array]:
    """The different rows in lexicographic order, and each row's number among them."""
    order = np.lexsort(rows.T[::-1])
    is_new = np.append(True, (np.diff(rows[order], axis=0) != 0).any(1))
    numbers = np.empty(len(rows), int)
    numbers[order] = np.cumsum(is_new) - 1
    return rows[order[is_new]], numbers


def exterior_facets(cells: Array) -> Array:
    facets, numbers = numbered(facets_of(cells).reshape(-1, cells.shape[1] - 1))
    return np.asarray(facets[np.bincount(numbers) == 1])


def is_among(rows: Array, others: Array) -> Array:
    _, numbers = numbered(np.vstack([rows, others]))
    return np.isin(numbers[: len(rows)], numbers[len(rows) :])

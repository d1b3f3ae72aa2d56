"""The order and the layout of a sparse factorisation, which all the samples on a mesh share.

Consecutive columns with the same rows below them form a panel, which is stored densely by rows. The
pattern is symmetric, so the upper factor, transposed, has the same layout as the lower one.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import depth_first_order
from scipy.sparse.linalg import splu

from opbench.values import Array

MAX_WIDTH = 16  # of a panel


class Panels(NamedTuple):
    first: Array  # each panel's first column, and the total
    offset: Array  # where its entries begin, and the total
    row_start: Array  # where its rows begin in `rows`, and the total
    rows: Array  # its own columns, and then those below
    target_start: Array
    targets: Array  # for each pair i >= j of rows below a panel, where entry (i, j) lies


def _eliminated(pattern: Any, ordering: str) -> tuple[Array, Any]:
    """Each unknown's place and the factor's pattern, from a matrix in which nothing cancels."""
    dominant = sparse.diags_array(pattern.sum(1) + 1e-3) - pattern
    options = {"SymmetricMode": True}
    factors = splu(dominant.tocsc(), ordering, diag_pivot_thresh=0, relax=1, options=options)
    return factors.perm_c, factors.L.sorted_indices()


def _parents(factor: Any) -> Array:
    """In the elimination tree, whose root is one beyond the last column."""
    count = factor.shape[0]
    below = np.append(factor.indices, count)[factor.indptr[:-1] + 1]
    return np.where(np.diff(factor.indptr) > 1, below, count)


def _ordered(pattern: Any) -> tuple[Array, Any]:
    """By least degree. An unknown without a diagonal entry waits for all its neighbours."""
    place, factor = _eliminated(pattern, "MMD_AT_PLUS_A")
    if (waits := pattern.diagonal() == 0).any():
        latest = (pattern * (place * ~waits)).max(1).toarray().ravel()
        order = np.argsort(np.where(waits, latest + 0.5, place), kind="stable")
        again, factor = _eliminated(pattern[order][:, order], "NATURAL")
        place = again[np.argsort(order)]
    # Each subtree in one stretch, which keeps its entries in cache.
    count = len(place)
    children = _parents(factor), np.arange(count)
    tree = sparse.csr_array((np.ones(count), children), shape=(count + 1,) * 2)
    order = depth_first_order(tree, count, return_predecessors=False)[:0:-1]
    return np.argsort(order)[place], factor[order][:, order].tocsc().sorted_indices()


def _starts(lengths: Array) -> Array:
    return np.append(0, np.cumsum(lengths))


class Elimination:
    def __init__(self, pattern: Any) -> None:
        """`pattern` is symmetric, with ones for its entries."""
        self.place, factor = _ordered(pattern)
        columns, heights = np.arange(len(self.place)), np.diff(factor.indptr)
        follows = (_parents(factor)[:-1] == columns[1:]) & (heights[:-1] == heights[1:] + 1)
        leader = np.maximum.accumulate(columns * np.append(True, ~follows))
        self._first = first = np.flatnonzero((columns - leader) % MAX_WIDTH == 0)
        self._widths = np.diff(np.append(first, len(columns)))
        self._panel_of = np.repeat(np.arange(len(first)), self._widths)
        leading, heights = factor[:, first], heights[first]
        self._rows, self._row_start = leading.indices, leading.indptr
        self._keys = np.repeat(np.arange(len(first)), heights) * len(columns) + self._rows
        self._offset, self._below = _starts(heights * self._widths), heights - self._widths
        self._target_start = _starts(self._below * (self._below + 1) // 2)
        self.entries, self.updates = int(self._offset[-1]), int(self._target_start[-1])

    def address(self, rows: Array, columns: Array) -> Array:
        """Of entries on or below the diagonal, in the order of elimination."""
        panel = self._panel_of[columns]
        row = np.searchsorted(self._keys, panel * len(self.place) + rows) - self._row_start[panel]
        return np.asarray(
            self._offset[panel] + row * self._widths[panel] + columns - self._first[panel]
        )

    def panels(self) -> Panels:
        targets = np.empty(self.updates, np.uint32)
        for count in np.unique(self._below):
            chosen, (i, j) = np.flatnonzero(self._below == count), np.tril_indices(count)
            rows = self._rows[self._row_start[chosen + 1, None] - count + np.arange(count)]
            places = self._target_start[chosen, None] + np.arange(len(i))
            targets[places] = self.address(rows[:, i], rows[:, j])
        first, row_start = np.append(self._first, len(self.place)), self._row_start.astype(np.int64)
        rows = self._rows.astype(np.uint32)
        return Panels(first, self._offset, row_start, rows, self._target_start, targets)

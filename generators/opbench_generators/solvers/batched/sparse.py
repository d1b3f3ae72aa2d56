"""A sparse matrix that all samples share, times a column for each of them."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from opbench.values import Array
from opbench_generators.solvers.batched import lanes
from opbench_generators.solvers.batched.lanes import LANES, kernel, load, store, zero


@kernel
def _multiply(starts: Array, columns: Array, entries: Array, x: Array, out: Array) -> None:
    for row in range(len(out)):
        total = zero(out)
        for k in range(starts[row], starts[row + 1]):
            total += entries[k] * load(x, columns[k])
        store(out, row, total)


class Sparse:
    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix = csr_array(matrix)
        self.arrays = matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data

    @cached_property
    def transposed(self) -> "Sparse":
        return Sparse(self.matrix.T)

    def __matmul__(self, x: Array) -> Array:
        if x.shape[1] != LANES:
            return np.asarray(self.matrix @ x)
        out = lanes.empty(self.matrix.shape[0], dtype=x.dtype)
        _multiply(*self.arrays, np.ascontiguousarray(x), out)
        return out

"""A sparse matrix that all samples share, times a column for each of them."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from opbench.values import Array
from opbench_generators.solvers.batched import lanes
from opbench_generators.solvers.batched.lanes import LANES, kernel, load, store, zero

ONE, TWO, THREE, FOUR = np.arange(1, 5, dtype=np.uint64)  # an unsigned index needs no check


@kernel
def _multiply(starts: Array, columns: Array, entries: Array, x: Array, out: Array) -> None:
    for row in range(len(out)):
        # In a long row, one sum alone would wait for each of its additions.
        first = second = third = fourth = zero(out)
        k, end = starts[row], starts[row + 1]
        while k + FOUR <= end:
            first += entries[k] * load(x, columns[k])
            second += entries[k + ONE] * load(x, columns[k + ONE])
            third += entries[k + TWO] * load(x, columns[k + TWO])
            fourth += entries[k + THREE] * load(x, columns[k + THREE])
            k += FOUR
        for last in range(k, end):
            first += entries[last] * load(x, columns[last])
        store(out, row, (first + second) + (third + fourth))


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

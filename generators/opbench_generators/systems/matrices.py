"""The matrix dF/du of each sample, assembled and factorised.

It is a sparse linear function of the partial derivatives at the points. It only ever corrects an
exact residual, so that its own errors cost time, and not accuracy.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from opbench.values import Array
from opbench_generators.solvers.batched import direct, lanes
from opbench_generators.solvers.batched.elimination import MAX_WIDTH, Elimination
from opbench_generators.solvers.batched.sparse import Sparse
from opbench_generators.systems.elements import Parts
from opbench_generators.systems.lowering import Symbol
from opbench_generators.systems.pointwise import Points, Pointwise, State
from opbench_generators.systems.terms import Integral, Terms

# Beyond these, the lanes would take too much memory, and samples are solved one at a time.
MAX_PRODUCTS, MAX_ENTRIES, MAX_UPDATES = 2**24, 2**22, 2**24


class Solve(Protocol):
    def __call__(self, loads: Array, transposed: bool) -> Array:
        """The solution is zero at the unknowns that are not free."""


class _Block(NamedTuple):
    """test^T diag(coefficient) trial. The tables have a column for each of all the unknowns."""

    coefficient: int  # where its values at the points begin
    test: Any  # with the points' weights
    trial: Any


class Matrices:
    def __init__(
        self,
        integrals: Sequence[Integral],
        points_of: Callable[[Parts | None], Points],
        starts: Array,
        free: Array,
    ) -> None:
        """`starts` has each scalar's first unknown, and their total."""
        self.starts, self.free = starts, free
        self._coefficients: list[Pointwise] = []
        self.blocks: list[_Block] = []
        self.length = 0
        for integral in integrals:
            self._add(integral, points_of(integral.parts))

    def _add(self, integral: Integral, points: Points) -> None:
        @cache
        def table(symbol: Symbol) -> Any:
            own = points.table(symbol).matrix
            arrays = own.data, own.indices + self.starts[symbol.function], own.indptr
            return sparse.csr_array(arrays, (own.shape[0], self.starts[-1]))[:, self.free]

        partials, weights = integral.terms.by_unknowns, points.rule.weights[:, None]
        different = list(dict.fromkeys(each.expression for each in partials))
        for term, symbol, expression in partials:
            start = self.length + different.index(expression) * len(weights)
            test = (table(integral.tests[term]) * weights).tocsr()
            self.blocks.append(_Block(start, test, table(symbol)))
        if different:
            self._coefficients.append(Pointwise(Terms(different, integral.terms.meaning), points))
        self.length += len(different) * len(weights)

    def coefficients(self, state: State, dtype: type) -> Array:
        parts = [each(state).reshape(-1, state.width) for each in self._coefficients]
        return np.concatenate(parts, dtype=dtype)

    def assembled(self, state: State) -> Any:
        """For one sample."""
        coefficients = self.coefficients(state, float)[:, 0]
        return sum(
            test.T @ (trial * coefficients[start : start + trial.shape[0], None])
            for start, test, trial in self.blocks
        )

    def pivoted(self, state: State, springs: Array | None = None) -> Solve:
        """For one sample, by SuperLU, with `springs` added to the diagonal. Singular gives NaN."""
        matrix = self.assembled(state)
        if springs is not None:
            matrix = matrix + sparse.diags_array(springs[self.free, 0])
        # Ordering a saddle point as if it had a diagonal would be undone by the pivots.
        options: dict[str, Any] = {
            "permc_spec": "MMD_AT_PLUS_A",
            "diag_pivot_thresh": 0.01,
            "relax": 1,  # on a mesh from Gmsh, relaxed supernodes fill the factors twentyfold
            "options": {"SymmetricMode": True},
        }
        try:
            factors = splu(matrix.tocsc(), **(options if matrix.diagonal().all() else {}))
        except RuntimeError:
            return lambda loads, transposed: np.full(loads.shape, np.nan)

        def solve(loads: Array, transposed: bool) -> Array:
            out = np.zeros(loads.shape)
            out[self.free] = factors.solve(loads[self.free], "T" if transposed else "N")
            return out

        return solve

    def in_lanes(self, trial: State) -> "LaneMatrices | None":
        """Unless they are too large. `trial` is one sample of arbitrary functions."""
        products = (np.diff(test.indptr) @ np.diff(own.indptr) for _, test, own in self.blocks)
        if not len(self.free) or sum(map(int, products)) > 2 * MAX_PRODUCTS:
            return None
        pattern = sum(abs(test).T @ abs(own) for _, test, own in self.blocks)
        pattern = sparse.csr_array(pattern + pattern.T).sign()
        matrix = self.assembled(trial)
        is_symmetric = bool(abs(matrix - matrix.T).max() <= 1e-10 * abs(matrix).max())
        elimination = Elimination(pattern)
        if (
            elimination.entries * (2 - is_symmetric) > MAX_ENTRIES
            or elimination.updates > MAX_UPDATES
        ):
            return None
        return LaneMatrices(self, pattern, elimination, is_symmetric)


def _products(block: _Block) -> tuple[Array, Array, Array, Array]:
    """The row, the column, the point and the weight of each product in a block."""
    test, trial = block.test.tocoo(), block.trial
    partners = trial[test.row].tocoo()
    own = partners.row
    return test.col[own], partners.col, test.row[own], test.data[own] * partners.data


class LaneMatrices:
    """The factors lie one after another, and each sample's matrix is assembled into them."""

    def __init__(
        self, matrices: Matrices, pattern: Any, elimination: Elimination, is_symmetric: bool
    ) -> None:
        self.matrices, self.elimination, place = matrices, elimination, elimination.place
        self.panels, self.sides = elimination.panels(), 2 - is_symmetric
        self.unknowns = matrices.free[np.argsort(place)].astype(np.uint32)
        self._diagonal = elimination.address(*[np.arange(len(place))] * 2)
        self._room = MAX_WIDTH * (np.diff(self.panels.row_start).max() + 4)
        rows, columns = pattern.nonzero()
        down, across = place[rows], place[columns]
        addresses = elimination.address(np.maximum(down, across), np.minimum(down, across))
        # Counted from 1, so that 0 is an entry that a symmetric matrix need not keep.
        numbers = np.where(
            down >= across,
            1 + addresses,
            (1 + addresses + elimination.entries) * (not is_symmetric),
        )
        self.assembly = self._assembly(sparse.csr_array((numbers, (rows, columns)), pattern.shape))

    def _assembly(self, numbers: Any) -> Sparse:
        """From the coefficients at the points to the factors' entries."""
        shape = self.sides * self.elimination.entries, self.matrices.length
        total = sparse.csr_array(shape, dtype=np.float32)
        for block in self.matrices.blocks:
            rows, columns, points, weights = _products(block)
            if len(rows):
                entries = numbers[rows, columns] - 1
                kept = entries >= 0
                places = entries[kept], points[kept] + block.coefficient
                total += sparse.csr_array((weights[kept].astype(np.float32), places), shape)
        return Sparse(total)

    def factorised(self, state: State, springs: Array | None = None) -> Solve:
        entries = self.assembly @ self.matrices.coefficients(state, np.float32)
        if springs is not None:
            entries[self._diagonal] += springs[self.unknowns]
        factors = entries.reshape(self.sides, -1, lanes.LANES)
        inverses = lanes.empty(len(self.unknowns), dtype=np.float32)
        scaled = lanes.empty(self._room, dtype=np.float32)
        scaled[:] = 0
        direct.factorise(self.panels, factors, inverses, scaled)

        def solve(loads: Array, transposed: bool) -> Array:
            lower, upper = (factors[-1], factors[0]) if transposed else (factors[0], factors[-1])
            loads, work = np.ascontiguousarray(loads), lanes.empty(len(inverses), dtype=np.float32)
            out = lanes.empty(len(loads), dtype=float)
            direct.solve(self.panels, lower, upper, inverses, self.unknowns, loads, work, out)
            return out

        return solve

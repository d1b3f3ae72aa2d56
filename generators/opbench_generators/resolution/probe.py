"""Measuring the label and truncation errors of a resolved recipe, against a finer mesh."""

import math
from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np

from opbench.base.limits import require_memory
from opbench.base.progress import SILENT, Progress
from opbench.errors import InputError
from opbench.recipes import Resolved
from opbench.sampling.noise import typical_norm
from opbench.spaces import Basis, Space
from opbench.values import Array
from opbench_generators.operators.finite_element import FiniteElementOperator
from opbench_generators.operators.samples import PROBE, naming
from opbench_generators.problems import make_problem
from opbench_generators.resolution.accuracy import Spread, spread
from opbench_generators.resolution.defaults import named_formulas, side_for_formulas
from opbench_generators.resolution.features import revealing_cells
from opbench_generators.resolution.richardson import (
    coarser_cells,
    finer_cells,
    hidden_factor,
    with_cells,
)
from opbench_generators.solvers.base import Discretisation, SharedSolvers

# Rare samples can have most of the error, so there are as many probes as a budget of nodes buys.
MIN_PROBES, MAX_PROBES = 32, 4096
ERROR_NODES, SIGNAL_NODES = 2**22, 2**23
MIN_TAIL_SIDE = 32
MODES_AT_ONCE = 2**18  # thousands of probes in a wide basis would fill gigabytes


def _affordable(operator: FiniteElementOperator, nodes: int) -> int:
    if not operator.threaded:
        return MIN_PROBES  # one sample at a time is slow
    return min(MAX_PROBES, max(MIN_PROBES, nodes // operator.discretisation.nodes))


def _solutions(
    operator: FiniteElementOperator, count: int, report: Callable[[int], object] = lambda _: None
) -> Array:
    """The probe samples, which depend on no size, seed or rank."""
    parts = []
    for samples in operator.batches(count):
        with naming(PROBE, samples):
            parts.append(operator.solve(operator.resolved.draw(0, PROBE, samples)))
        report(len(samples))
    return np.concatenate(parts)


def _labels(discretisation: Discretisation, space: Space, solutions: Array) -> Iterator[Array]:
    """Orthonormal coefficients, of a few solutions at a time."""
    step = max(1, MODES_AT_ONCE // space.modes)
    for part in np.split(solutions, range(step, len(solutions), step)):
        yield space.to_orthonormal(discretisation.encode(space, part))


def squared_norms(*arrays: Array) -> Array:
    """The squared norms of each array's rows."""
    return np.array([np.vecdot(rows, rows) for rows in arrays])


def signals(resolved: Resolved, shared: SharedSolvers | None) -> tuple[float, float]:
    """The solutions' typical norm in the output space, and in L2."""
    operator, space = FiniteElementOperator(resolved, shared=shared), resolved.y.space.span
    solutions = _solutions(operator, _affordable(operator, SIGNAL_NODES))
    squares = [
        squared_norms(y, y * space.weight)
        for y in _labels(operator.discretisation, space, solutions)
    ]
    own, l2 = map(typical_norm, np.sqrt(np.hstack(squares)))
    return own, l2


def _require_room(resolved: Resolved, cells: int, shared: SharedSolvers | None) -> None:
    assert resolved.mesh
    require_memory(
        FiniteElementOperator.memory_per_thread(with_cells(resolved, cells), shared),
        f"Measuring the error of {resolved.mesh.describe(resolved.dim)}",
        "use fewer cells or input modes, or a looser tolerance",
    )


class Probe:
    """The probe samples on a recipe's mesh, on a finer one, and on a coarser one for the order."""

    def __init__(
        self, resolved: Resolved, shared: SharedSolvers | None, progress: Progress = SILENT
    ) -> None:
        assert resolved.mesh
        self.mesh = mesh = resolved.mesh
        self.dtype = resolved.dtype
        x = resolved.input.field
        named = named_formulas(make_problem(resolved.problem, resolved.dim), x)
        # The finer mesh must see all of the input and the formulas, or both could miss a part.
        formula_side = side_for_formulas(named, resolved.dim, mesh, resolved.tolerance)
        input_side = cast(Basis, x.space).side
        finer = max(finer_cells(mesh), math.ceil(max(2 * input_side, formula_side) / mesh.degree))
        _require_room(resolved, finer, shared)
        finer = revealing_cells(list(named), resolved.dim, resolved.line, finer)
        _require_room(resolved, finer, shared)
        coarser = coarser_cells(mesh)
        reference = with_cells(resolved, finer, tolerance=resolved.tolerance / 20)
        operators = [
            FiniteElementOperator(each, shared=shared)
            for each in (with_cells(resolved, coarser), resolved, reference)
        ]
        count = _affordable(operators[-1], ERROR_NODES)
        self.cells = coarser, mesh.cells, finer
        with progress.bar("probes", len(operators) * count, delay=3) as bar:
            self.solutions = [_solutions(operator, count, bar.update) for operator in operators]
        self.discretisations = [operator.discretisation for operator in operators]
        self.data_side = max(input_side, formula_side)
        if not self.solutions[-1].any():
            raise InputError(
                "Every solution is zero, so there is nothing to learn; change the source."
            )

    def _labels(self, which: int, space: Space) -> Iterator[Array]:
        return _labels(self.discretisations[which], space, self.solutions[which])

    def label_error(self, space: Space) -> tuple[Spread, float]:
        """The error of the stored coefficients, and the order at which it is falling."""
        parts = zip(*(self._labels(which, space) for which in range(3)), strict=True)
        coarse_errors, errors, norms = np.hstack(
            [
                squared_norms(coarse - reference, labels.astype(self.dtype) - reference, reference)
                for coarse, labels, reference in parts
            ]
        )
        if not norms.any():
            raise InputError("The stored modes of every solution are zero; raise output.modes.")
        far, near = spread(coarse_errors, norms).rms, spread(errors, norms).rms
        factor, order = hidden_factor(far, near, self.cells, self.mesh.degree)
        return spread(errors, norms, float(factor)), float(order)

    def truncation_error(self, space: Space) -> Spread:
        return truncation_error(self.discretisations[2], self.solutions[2], space, self.data_side)


def truncation_error(
    finest: Discretisation, solutions: Array, space: Any, data_side: int
) -> Spread:
    """What lies beyond the stored modes, up to twice as far out, or between the nodes."""
    if space.own_grid:
        stored = space.decoder([finest.line.nodes] * finest.dim).decode(
            finest.encode(space, solutions)
        )
        stored, truth = (
            values.reshape(len(values), -1) * np.sqrt(finest.weights)
            for values in (stored, finest.outputs(solutions))
        )
        return spread(*squared_norms(stored - truth, truth))
    wide = space.with_side(2 * max(space.side, data_side, MIN_TAIL_SIDE // space.dim))
    squares = [squared_norms(y[:, space.modes :], y) for y in _labels(finest, wide, solutions)]
    return spread(*np.hstack(squares))

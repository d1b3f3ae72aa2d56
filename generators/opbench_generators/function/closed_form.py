"""A map in closed form as a function. Its residual is its error, since nothing is solved."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from opbench.base.progress import SILENT
from opbench.errors import InputError
from opbench.recipes.resolved import Errors
from opbench.spaces import Side
from opbench.store.origin import Generated
from opbench.values import Array
from opbench_generators.function.base import Options, Residual, as_errors
from opbench_generators.operators.closed_form import ClosedFormOperator
from opbench_generators.operators.ladder import Part, Solved
from opbench_generators.problems import make_problem
from opbench_generators.solvers.linear_maps import scaling


@dataclass(frozen=True)
class _Mapped:
    function: "ClosedFormFunction"
    x: Array
    y: Array

    @property
    def nbytes(self) -> int:
        return self.x.nbytes + self.y.nbytes

    def __getitem__(self, chosen: slice | Array) -> Self:
        return replace(self, x=self.x[chosen], y=self.y[chosen])

    def _derivative(self, directions: Array, transposed: bool) -> Array:
        each = np.broadcast_to(directions, (len(self.x), *directions.shape[1:]))
        side = self.function.operator.resolved.drawn
        return np.asarray(self.function.problem.derivative(side, self.x, each, transposed))

    def jvp(self, directions: Array) -> Array:
        return self._derivative(directions, transposed=False)

    def vjp(self, directions: Array) -> Array:
        return self._derivative(directions, transposed=True)


class ClosedFormFunction:
    bytes_per_thread: int | None

    def __init__(self, origin: Generated, options: Options, is_double: bool) -> None:
        if options.x_grid or options.y_grid or options.solver_tolerance:
            raise InputError(
                f"{origin.problem} is in closed form, and has no grid or solver tolerance; call "
                "it on rows as they are stored."
            )
        self.operator = ClosedFormOperator(origin.resolved)
        self.problem = make_problem(origin.resolved.problem, origin.resolved.dim)
        self.operator.choose_solver(self.problem, origin.resolved.dim, options.solver, SILENT)
        self.batch, self.goal = self.operator.batch, origin.resolved.tolerance
        self.bytes_per_thread = self.operator.memory_per_thread(origin.resolved, None)
        self.errors = origin.errors
        self.error = max(errors.label for errors in origin.errors.values())

    def check(self, x: Array, samples: Array) -> None:
        pass

    def nodal(self, solved: Solved) -> Array:
        raise InputError("This map stores nodal values, which only drawn inputs can be given.")

    def stored_errors(self, x: Array, samples: Array, y: Side) -> dict[str, Errors]:
        return self.errors

    def solve(self, x: Array, samples: Array, measure: bool = False) -> list[Part]:
        return [Part(samples, _Mapped(self, x, self.operator(x).y), np.full(len(x), self.error))]

    def residuals(self, x: Array, y: Array, samples: Array) -> list[Residual]:
        return as_errors(self.solve(x, samples), y, samples, scaling(1))

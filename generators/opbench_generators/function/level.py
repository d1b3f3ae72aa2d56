"""The discrete map on one mesh, and its exact derivatives.

    series -> a = link(offset + series) at the nodes -> u, with F(u; a) = 0 -> y

The tangent solves (dF/du) du = -(dF/da) da, and the adjoint is its transpose. Where u touches a
lower bound a, du = da instead.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from opbench.errors import SolveError
from opbench.values import Array
from opbench_generators.operators.base import UnsolvedError
from opbench_generators.operators.finite_element import FiniteElementOperator
from opbench_generators.solvers.base import Linearised, WholeSolver, refuse_unless
from opbench_generators.solvers.ends import InputCoefficients, OutputCoefficients

TOUCHING = 1e-12  # a gap that is rounding, relative to the bound's largest value


class Level:
    def __init__(
        self,
        number: int,
        operator: FiniteElementOperator,
        inputs: InputCoefficients,
        outputs: OutputCoefficients,
        refinement: float,
        is_double: bool,
    ) -> None:
        self.number, self.operator = number, operator
        self.inputs, self.is_double = inputs, is_double
        self.discretisation = discretisation = operator.discretisation
        self.linearise = cast(WholeSolver, operator.solver).linearise
        self.line = discretisation.line
        self.to_nodes = inputs.to_nodes(self.line)
        self.from_nodes = outputs.from_nodes(self.line, refinement)
        self._physical = inputs.field.physical(discretisation.coordinates)

    def physical(self, x: Array, decoded: Array, samples: Array) -> Array:
        """The inputs at the nodes, from their series there."""
        with np.errstate(over="ignore"):
            grids = self._physical(decoded.reshape(-1, *self.discretisation.shape))
            grids = grids if self.is_double else self.operator.rounded(grids)
        inputs = grids.reshape(decoded.shape)
        least, most = inputs.min(1), inputs.max(1)
        refuse_unless(np.isfinite(most - least), samples, "overflows; scale it down")
        least = np.minimum(least, self.inputs.least_given(x))
        if self.discretisation.problem.input_floor is not None and not (least > 0).all():
            flaw = (
                f"falls to {least[least <= 0][0]:.3g}, and the equation needs a positive input; "
                "raise it, or smooth it if it swings below zero between its points"
            )
            refuse_unless(least > 0, samples, flaw)
        return inputs

    def solve(self, x: Array, decoded: Array, samples: Array) -> "OnMesh":
        inputs = self.physical(x, decoded, samples)
        try:
            solutions = self.operator.solve_nodal(inputs.reshape(-1, *self.discretisation.shape))
        except UnsolvedError as error:
            raise SolveError(
                f"The {error.solver} solver did not converge for sample {samples[error.position]}; "
                "check that the equation has a solution for it, or lower its contrast."
            ) from None
        return OnMesh(self, x, inputs, solutions.reshape(inputs.shape))


@dataclass(frozen=True)
class OnMesh:
    """Solved inputs."""

    level: Level
    x: Array
    inputs: Array
    solutions: Array

    @property
    def nbytes(self) -> int:
        return self.x.nbytes + self.inputs.nbytes + self.solutions.nbytes

    def __getitem__(self, chosen: slice | Array) -> Self:
        return replace(
            self, x=self.x[chosen], inputs=self.inputs[chosen], solutions=self.solutions[chosen]
        )

    @property
    def y(self) -> Array:
        outputs = self.level.discretisation.outputs(self.solutions)
        return self.level.from_nodes.apply(outputs.astype(float, copy=False))

    @cached_property
    def _equation(self) -> Linearised:
        return self.level.linearise(self.inputs, self.solutions)

    @cached_property
    def _held(self) -> Array | None:
        if not self.level.discretisation.problem.is_bounded:
            return None
        slack = TOUCHING * np.abs(self.inputs).max(1, keepdims=True)
        return np.asarray(self.solutions - self.inputs <= slack)

    @cached_property
    def _slopes(self) -> tuple[Array, Array, Array]:
        """Of the series by x, of the input by its series, and of the output by u."""
        ends, discretisation = self.level.inputs, self.level.discretisation
        of_output = discretisation.link.slope(discretisation.outputs(self.solutions))
        slopes = ends.slope(self.x), ends.field.link.slope(self.inputs), of_output
        first, second, third = (slope[:, None] for slope in slopes)
        return first, second, third

    def jvp(self, directions: Array) -> Array:
        level, equation, held = self.level, self._equation, self._held
        of_series, of_input, of_output = self._slopes
        da = of_input * level.to_nodes.apply(of_series * directions)
        loads = equation.by_input(da)
        if held is None:
            du = -equation.solve(loads)
        else:
            pushed = da * held[:, None]
            du = pushed - equation.solve(loads + equation.by_solution(pushed), held)
        return level.from_nodes.apply(of_output * level.discretisation.centred(du))

    def vjp(self, directions: Array) -> Array:
        level, equation, held = self.level, self._equation, self._held
        of_series, of_input, of_output = self._slopes
        by_output = of_output * level.from_nodes.transposed(directions)
        # Twice, since a direction that is nearly constant leaves rounding, which has a mean again.
        centred = level.discretisation.centred
        by_u = centred(centred(by_output, transposed=True), transposed=True)
        adjoint = equation.solve(-by_u, held, transposed=True)
        by_a = equation.by_input(adjoint, transposed=True)
        if held is not None:
            by_a += held[:, None] * (by_u + equation.by_solution(adjoint, transposed=True))
        return of_series * level.to_nodes.transposed(of_input * by_a)

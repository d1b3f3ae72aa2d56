"""A scalar equation as a function. A familiar input stays on the recipe's mesh."""

import math
from dataclasses import replace
from functools import cache, cached_property
from typing import cast

import numpy as np

from opbench.base.limits import most_refined_side, require_memory
from opbench.recipes.resolved import Errors, rounded
from opbench.spaces import Basis, Side
from opbench.store.origin import Generated
from opbench.values import Array
from opbench_generators.function.base import Options, Residual, as_errors, goal_of, trusts_probes
from opbench_generators.function.familiar import FAINT, Envelope, typical_solution
from opbench_generators.function.level import Level, OnMesh
from opbench_generators.function.residual import ResidualNorm
from opbench_generators.operators.base import BYTES_PER_NUMBER
from opbench_generators.operators.finite_element import FiniteElementOperator, discretise
from opbench_generators.operators.ladder import DOUBLE_TOLERANCE, TIGHTER, Ladder, Part, Solved
from opbench_generators.resolution.probe import truncation_error
from opbench_generators.resolution.richardson import with_cells
from opbench_generators.solvers.ends import InputCoefficients, OutputValues, input_end, output_end

ROUNDING = 1e-15  # times a mesh's condition, is as closely as it can be solved on
POINTS_AT_ONCE = 2**23
TIGHTEST = 1e-13


class FiniteElementFunction(Ladder):
    def __init__(self, origin: Generated, options: Options, is_double: bool) -> None:
        self.resolved, self.options, self.is_double = origin.resolved, options, is_double
        x_grid = options.x_grid or self.resolved.x.own_grid
        self.inputs = input_end(self.resolved.input.field, x_grid, self.resolved.tolerance)
        self.outputs = output_end(self.resolved.output.field, options.y_grid)
        self.goal, self.trusts_probes = goal_of(origin), trusts_probes(origin, options)
        self.progress = options.progress
        if not self.inputs.has_modes:
            # The recipe's mesh is fine for the sake of sharp interfaces, which a grid has blurred.
            self.resolved = with_cells(self.resolved, self.mesh(-1).cells)
        self.level = cache(self._level)
        operator, dim = self.level(0).operator, self.resolved.dim
        points = [math.prod(grid.shape) for grid in (options.x_grid, options.y_grid) if grid]
        self.batch = min(operator.batch, max(1, POINTS_AT_ONCE // max(points, default=1)))
        self.most_cells = most_refined_side(dim) // self.mesh(0).degree
        most_nodes = (2 * most_refined_side(dim)) ** dim
        self.bytes_per_thread = BYTES_PER_NUMBER * most_nodes if operator.threaded else None

    def _level(self, number: int) -> Level:
        mesh = self.mesh(number)
        resolved = with_cells(self.resolved, mesh.cells)
        require_memory(
            FiniteElementOperator.memory_per_thread(resolved, None),
            f"Solving with {mesh.describe(resolved.dim)}",
            "smooth the inputs, or loosen the tolerance",
        )
        discretisation = discretise(resolved)
        tolerance = discretisation.tolerance / (TIGHTER if number > 0 else 1)
        if self.is_double:
            condition = mesh.degree * discretisation.line.size**2
            tolerance = min(tolerance, max(DOUBLE_TOLERANCE, ROUNDING * condition))
        tolerance = max(TIGHTEST, min(tolerance, self.options.solver_tolerance or tolerance))
        operator = FiniteElementOperator(
            resolved,
            self.options.solver,
            discretisation=replace(discretisation, tolerance=tolerance),
        )
        refinement = mesh.cells / self.mesh(0).cells
        return Level(number, operator, self.inputs, self.outputs, refinement, self.is_double)

    @cached_property
    def norm(self) -> ResidualNorm:
        return ResidualNorm(self.level(0), self.outputs, self.typical)

    @cached_property
    def typical(self) -> float:
        return typical_solution(self.level(0).operator)

    @cached_property
    def envelope(self) -> Envelope:
        level = self.level(0)
        to_nodes = InputCoefficients(self.resolved.input.field).to_nodes(level.line)
        return Envelope(
            self.resolved.input, to_nodes, level.discretisation.nodes, self.resolved.tolerance
        )

    def _is_familiar(self, series: Array, decoded: Array) -> Array:
        if not (self.inputs.has_modes and self.trusts_probes):
            return np.zeros(len(series), bool)
        coefficients, is_whole = self.inputs.in_modes(series)
        return np.asarray(is_whole & self.envelope.holds(coefficients, decoded, self.inputs.centre))

    def solve(self, x: Array, samples: Array, measure: bool = False) -> list[Part]:
        level, series = self.level(0), self.inputs.series(x, samples)
        decoded = level.to_nodes.apply(series)
        solved = level.solve(x, decoded, samples)
        if not self.options.refines:
            return [Part(samples, solved)]
        norms = np.sqrt(np.vecdot(solved.solutions, solved.solutions) / level.discretisation.nodes)
        is_familiar = self._is_familiar(series, decoded) & (norms >= FAINT * self.typical)
        return (self.checked if measure else self.refined)(solved, samples, is_familiar)

    def solve_on(self, number: int, x: Array, samples: Array) -> OnMesh:
        level = self.level(number)
        return level.solve(x, level.to_nodes.apply(self.inputs.series(x, samples)), samples)

    def norms(self, y: Array) -> Array:
        return self.outputs.norms(y)[None]

    def is_seen(self, number: int, x: Array, samples: Array) -> Array:
        return self.inputs.is_seen(self.inputs.series(x, samples), self.level(number).line)

    def residuals(self, x: Array, y: Array, samples: Array) -> list[Residual]:
        """No fixed norm tracks the error for a foreign input, so that is solved."""
        level, series = self.level(0), self.inputs.series(x, samples)
        decoded = level.to_nodes.apply(series)
        is_usual = self._is_familiar(series, decoded) | self.inputs.has_its_levels(x)
        residuals = []
        if is_usual.any():
            residuals.append(self.norm(x[is_usual], y[is_usual], samples[is_usual]))
        if not is_usual.all():
            parts = self.solve(x[~is_usual], samples[~is_usual])
            residuals += as_errors(parts, y, samples, self.outputs.in_l2(level.discretisation))
        return residuals

    def check(self, x: Array, samples: Array) -> None:
        level = self.level(0)
        level.physical(x, level.to_nodes.apply(self.inputs.series(x, samples)), samples)

    def nodal(self, solved: Solved) -> Array:
        field, own = self.resolved.output.field, cast(OnMesh, solved)
        assert field.nodal
        from_nodes = OutputValues(field, field.nodal.nodes).from_nodes(own.level.line, 1)
        return from_nodes.apply(own.solutions.astype(float))

    def stored_errors(self, x: Array, samples: Array, y: Side) -> dict[str, Errors]:
        finest = max(cast(OnMesh, part.solved).level.number for part in self.solve(x, samples))
        solved, (field,) = self.solve_on(finest + 1, x, samples), y.fields
        discretisation = solved.level.discretisation
        side = cast(Basis, self.resolved.drawn.space).side
        solutions = solved.solutions.reshape(-1, *discretisation.shape)
        beyond = truncation_error(discretisation, solutions, field.space.span, side)
        return {field.name: Errors(label=rounded(self.goal), truncation=rounded(beyond.rms))}

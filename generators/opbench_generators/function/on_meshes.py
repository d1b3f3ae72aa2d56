"""An equation as a function: each input is solved on the coarsest mesh that meets the tolerance.

Level 0 is the recipe's mesh, and each further level is finer. A familiar input stays on level 0.
Any other is also solved on the levels on either side, which gives its error, and moves up until
that is small enough.
"""

import math
from dataclasses import replace
from functools import cache, cached_property
from typing import cast

import numpy as np

from opbench.base.limits import most_refined_side, require_memory
from opbench.errors import SolveError
from opbench.recipes import Mesh
from opbench.recipes.resolved import Errors, rounded
from opbench.spaces import Basis, Side
from opbench.store.origin import Generated
from opbench.values import Array
from opbench_generators.function.base import Options, Part, Residual, Solved, as_error, over
from opbench_generators.function.ends import OutputValues, ends
from opbench_generators.function.familiar import FAINT, Envelope, typical_solution
from opbench_generators.function.level import Level, OnMesh
from opbench_generators.function.residual import ResidualNorm
from opbench_generators.operators.base import BYTES_PER_NUMBER
from opbench_generators.operators.finite_element import FiniteElementOperator, discretise
from opbench_generators.resolution.probe import truncation_error
from opbench_generators.resolution.refine import RMS_SHARE
from opbench_generators.resolution.richardson import (
    coarser_cells,
    finer_cells,
    hidden_factor,
    with_cells,
)

TIGHTER = 10  # than on level 0, are the solves on finer ones
# Inputs in double precision are solved so closely that finite differences can be taken, as far as
# rounding allows on their mesh.
DOUBLE_TOLERANCE, ROUNDING = 1e-11, 1e-15
POINTS_AT_ONCE = 2**23
TIGHTEST = 1e-13


class FiniteElementFunction:
    def __init__(self, origin: Generated, options: Options, is_double: bool) -> None:
        self.resolved, self.options, self.is_double = origin.resolved, options, is_double
        self.inputs, self.outputs = ends(origin.resolved, options)
        # A pinned mesh may miss the tolerance on its own measure, and so may pinned modes.
        (errors,) = origin.errors.values()
        self.goal = max(origin.resolved.tolerance, errors.label / RMS_SHARE)
        self.trusts_probes = not (options.y_grid and errors.truncation > self.goal)
        if not self.inputs.has_modes:
            # The recipe's mesh is fine for the sake of sharp interfaces, which a grid has blurred.
            self.resolved = with_cells(self.resolved, self._mesh(-1).cells)
        self.level = cache(self._level)
        operator, dim = self.level(0).operator, self.resolved.dim
        points = [math.prod(grid.shape) for grid in (options.x_grid, options.y_grid) if grid]
        self.batch = min(operator.batch, max(1, POINTS_AT_ONCE // max(points, default=1)))
        most_nodes = (2 * most_refined_side(dim)) ** dim
        self.bytes_per_thread = BYTES_PER_NUMBER * most_nodes if operator.threaded else None

    def _mesh(self, number: int) -> Mesh:
        assert self.resolved.mesh
        if number == 0:
            return self.resolved.mesh
        below = self._mesh(max(0, number - 1))
        cells = finer_cells(below) if number > 0 else coarser_cells(below)
        return Mesh.model_construct(degree=below.degree, cells=cells)

    def _level(self, number: int) -> Level:
        mesh = self._mesh(number)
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
        refinement = mesh.cells / self._mesh(0).cells
        return Level(number, operator, self.inputs, self.outputs, refinement, self.is_double)

    @cached_property
    def norm(self) -> ResidualNorm:
        return ResidualNorm(self.level(0), self.outputs, self.typical)

    @cached_property
    def typical(self) -> float:
        return typical_solution(self.level(0).operator)

    @cached_property
    def envelope(self) -> Envelope:
        return Envelope(self.level(0).operator)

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
        if measure:
            return self._checked(solved, samples, is_familiar)
        if is_familiar.all():
            return [Part(samples, solved)]
        foreign = ~is_familiar
        parts = self._checked(solved[foreign], samples[foreign], is_familiar[foreign])
        return (
            [*parts, Part(samples[is_familiar], solved[is_familiar])]
            if is_familiar.any()
            else parts
        )

    def solve_on(self, number: int, x: Array, samples: Array) -> OnMesh:
        level = self.level(number)
        return level.solve(x, level.to_nodes.apply(self.inputs.series(x, samples)), samples)

    def _checked(self, solved: OnMesh, samples: Array, is_familiar: Array) -> list[Part]:
        parts, number, norms = [], 0, self.outputs.norms
        coarser = self.solve_on(-1, solved.x, samples).y
        while len(samples):
            finer = self.solve_on(number + 1, solved.x, samples)
            own, reference = solved.y, finer.y
            far, near = norms(coarser - reference), norms(own - reference)
            below, mesh, above = (self._mesh(number + step) for step in (-1, 0, 1))
            cells = below.cells, mesh.cells, above.cells
            errors = over(near * hidden_factor(far, near, cells, mesh.degree)[0], norms(reference))
            series = self.inputs.series(solved.x, samples)
            is_seen = self.inputs.is_seen(series, finer.level.line)
            is_done = is_familiar | (is_seen & (errors <= self.goal))
            if is_done.any():
                parts.append(Part(samples[is_done], solved[is_done], errors[is_done]))
            left = ~is_done
            if left.any():
                self._require_hope(number, series[left], samples[left], errors[left])
            coarser, solved = own[left], finer[left]
            samples, is_familiar, number = samples[left], is_familiar[left], number + 1
        return parts

    def _require_hope(self, number: int, series: Array, samples: Array, errors: Array) -> None:
        """Refuse at the last mesh, or once the elements' best order could not meet the goal."""
        mesh, dim = self._mesh(number), self.resolved.dim
        most = max(most_refined_side(dim) // mesh.degree, self._mesh(1).cells)
        # The error has no order until the mesh sees the input.
        is_seen = self.inputs.is_seen(series, self.level(number).line)
        is_too_slow = is_seen & ~(errors * (mesh.cells / most) ** (2 * mesh.degree) <= self.goal)
        is_hopeless = is_too_slow | (self._mesh(number + 1).cells > most)
        if is_hopeless.any():
            first = is_hopeless.argmax()
            flaw = (
                f"gives an error of {errors[first]:.1e}" if is_seen[first] else "misses its details"
            )
            raise SolveError(
                f"Sample {samples[first]} is too rough for a tolerance of {self.goal:.2g}: "
                f"{mesh.describe(dim)} {flaw}, and refinement stops at {most} cells; smooth the "
                "input, or set a looser tolerance."
            )

    def residuals(self, x: Array, y: Array, samples: Array) -> list[Residual]:
        """No fixed norm tracks the error for a foreign input, so that is solved."""
        level, series = self.level(0), self.inputs.series(x, samples)
        decoded = level.to_nodes.apply(series)
        is_usual = self._is_familiar(series, decoded) | self.inputs.has_its_levels(x)
        residuals = (
            [self.norm(x[is_usual], y[is_usual], samples[is_usual])] if is_usual.any() else []
        )
        for part in self.solve(x[~is_usual], samples[~is_usual]) if not is_usual.all() else ():
            own = y[np.searchsorted(samples, part.samples)]
            residuals.append(as_error(part, own, self.outputs.in_l2(level.discretisation)))
        return residuals

    def check(self, x: Array, samples: Array) -> None:
        level = self.level(0)
        level.physical(x, level.to_nodes.apply(self.inputs.series(x, samples)), samples)

    def nodal(self, solved: Solved) -> Array:
        field, own = self.resolved.output.field, cast(OnMesh, solved)
        assert field.nodal
        from_nodes = OutputValues(field, field.nodal.nodes).from_nodes(own.level.line, 1)
        return from_nodes.apply(own.solutions)

    def stored_errors(self, x: Array, samples: Array, y: Side) -> dict[str, Errors]:
        finest = max(cast(OnMesh, part.solved).level.number for part in self.solve(x, samples))
        solved, (field,) = self.solve_on(finest + 1, x, samples), y.fields
        discretisation, side = (
            solved.level.discretisation,
            cast(Basis, self.resolved.drawn.space).side,
        )
        solutions = solved.solutions.reshape(-1, *discretisation.shape)
        beyond = truncation_error(discretisation, solutions, field.space.span, side)
        return {field.name: Errors(label=rounded(self.goal), truncation=rounded(beyond.rms))}

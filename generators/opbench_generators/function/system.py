"""A system as a function. Its residual is the error against its solution, which it solves for."""

import itertools
from functools import cached_property
from typing import cast

import numpy as np

from opbench.base.progress import SILENT
from opbench.errors import InputError
from opbench.recipes.resolved import Errors, rounded
from opbench.spaces import Field, Side
from opbench.store.origin import Generated
from opbench.values import Array
from opbench_generators.function.base import (
    Options,
    Residual,
    as_errors,
    goal_of,
    on_grid,
    orthonormal,
    trusts_probes,
)
from opbench_generators.function.familiar import FAINT, SOLVED_PROBES, Envelope
from opbench_generators.operators.ladder import DOUBLE_TOLERANCE, Part, Solved
from opbench_generators.operators.samples import PROBE
from opbench_generators.operators.system import SOLVER_SHARE, SystemLadder, SystemOperator
from opbench_generators.problems import make_problem
from opbench_generators.resolution.system_probe import truncation_error
from opbench_generators.solvers import FASTEST
from opbench_generators.solvers.batched.lanes import groups
from opbench_generators.solvers.ends import InputCoefficients, input_end, output_end
from opbench_generators.systems import stage
from opbench_generators.systems.layout import Ends
from opbench_generators.systems.nodal_inputs import InputAtNodes


def _input_end(field: Field, options: Options, tolerance: float) -> InputCoefficients:
    if options.mesh:
        return InputAtNodes(field, options.mesh)
    return input_end(field, options.x_grid, tolerance)


class SystemFunction(SystemLadder):
    bytes_per_thread: int | None

    def __init__(self, origin: Generated, options: Options, is_double: bool) -> None:
        resolved, self.options = origin.resolved, options
        problem = make_problem(resolved.problem, resolved.dim)
        solver = SystemOperator.choose_solver(problem, resolved.dim, options.solver, SILENT)
        tolerance = DOUBLE_TOLERANCE if is_double else SOLVER_SHARE * resolved.tolerance
        ends = Ends(
            [_input_end(each, options, resolved.tolerance) for each in resolved.drawn.fields],
            [output_end(each, options.y_grid) for each in resolved.y.fields],
        )
        super().__init__(resolved, solver, min(tolerance, options.solver_tolerance or 1), ends)
        self.goal, self.trusts_probes = goal_of(origin), trusts_probes(origin, options)
        self.batch, self.progress = self.stage(0).batch, options.progress
        most = 4 * SystemOperator.memory_per_thread(resolved, None)
        self.bytes_per_thread = most if solver == FASTEST else None

    @cached_property
    def envelopes(self) -> list[Envelope]:
        elements, tolerance = self.stage(0).elements, self.resolved.tolerance
        return [
            Envelope(
                each,
                elements.decoder(InputCoefficients(each.field)),
                len(elements.nodes),
                tolerance,
            )
            for each in self.resolved.inputs
        ]

    @cached_property
    def typical(self) -> Array:
        """The usual size of each output."""
        resolved, own, samples = self.resolved, self.stage(0), np.arange(SOLVED_PROBES)
        if self.options.x_grid:
            own = stage.Stage(resolved, self.equation, own.mesh, own.tolerance)
        solved = own.solve(resolved.draw(0, PROBE, samples).astype(float), samples)
        return np.asarray(np.median(self._sizes(solved), axis=0))

    def _sizes(self, solved: stage.Solved) -> Array:
        """Of each output of each sample."""
        squares = np.square(solved.carriers).mean(2)
        return np.sqrt(
            np.column_stack([squares[:, own].sum(1) for own in self.resolved.y.layers.values()])
        )

    def _is_familiar(self, solved: stage.Solved, samples: Array, decoded: list[Array]) -> Array:
        if not (self.trusts_probes and all(end.has_modes for end in self.ends.inputs)):
            return np.zeros(len(samples), bool)
        is_familiar = self.is_calm(solved) & (self._sizes(solved) >= FAINT * self.typical).all(1)
        parts = self.envelopes, self.ends.inputs, solved.stage.series(solved.x, samples), decoded
        for envelope, end, series, at_nodes in zip(*parts, strict=True):
            coefficients, is_whole = end.in_modes(series)
            is_familiar &= is_whole & envelope.holds(coefficients, at_nodes, end.centre)
        return np.asarray(is_familiar)

    def solve(self, x: Array, samples: Array, measure: bool = False) -> list[Part]:
        decoded = self.stage(0).decoded(x, samples)
        solved = self.stage(0).solve(x, samples, decoded=decoded)
        if not self.options.refines:
            return [Part(samples, solved)]
        is_familiar = self._is_familiar(solved, samples, decoded)
        return (self.checked if measure else self.refined)(solved, samples, is_familiar)

    def check(self, x: Array, samples: Array) -> None:
        own = self.stage(0)
        inputs = own.at_nodes(x, samples)
        for group in groups(len(x), own.width):
            own.require_sound(
                own.state([rows[group] for rows in inputs], own.width), samples[group]
            )

    def nodal(self, solved: Solved) -> Array:
        raise InputError("A system stores no nodal values beside its outputs.")

    def stored_errors(self, x: Array, samples: Array, y: Side) -> dict[str, Errors]:
        used = [cast(stage.Solved, part.solved).stage for part in self.solve(x, samples)]
        cells = max(own.mesh.cells for own in used)
        finest = next(number for number in itertools.count() if self.mesh(number).cells > cells)
        solved = self.solve_on(finest, x, samples)
        return {
            field.name: Errors(
                label=rounded(self.goal), truncation=rounded(truncation_error(solved, field).rms)
            )
            for field in y.fields
        }

    def residuals(self, x: Array, y: Array, samples: Array) -> list[Residual]:
        in_l2 = orthonormal(on_grid(self.resolved.y, self.options.y_grid))
        return as_errors(self.solve(x, samples), y, samples, in_l2)

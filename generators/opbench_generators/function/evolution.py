"""An equation in time as a function. It has no derivatives, and its residual is its error."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NoReturn, Self

import numpy as np

from opbench.base.progress import SILENT
from opbench.errors import InputError
from opbench.recipes.resolved import Errors, rounded
from opbench.spaces import Side
from opbench.store.origin import Generated
from opbench.values import Array
from opbench_generators.evolution.levels import RATIO, Levels, Solutions, differences
from opbench_generators.evolution.trajectories import norms_of
from opbench_generators.function.base import Options, Residual, as_errors, on_grid, orthonormal
from opbench_generators.function.familiar import Envelope
from opbench_generators.operators.evolution import EvolutionOperator, batch_of
from opbench_generators.operators.ladder import Part, Solved
from opbench_generators.resolution.evolution_probe import Tails
from opbench_generators.solvers.linear_maps import Linear, decoding

NO_DERIVATIVE = (
    "An equation in time has no derivative in opbench; take finite differences of op(x), with a "
    "small tolerance."
)


@dataclass(frozen=True)
class _Frames:
    y: Array

    @property
    def nbytes(self) -> int:
        return self.y.nbytes

    def __getitem__(self, chosen: slice | Array) -> Self:
        return replace(self, y=self.y[chosen])

    def jvp(self, directions: Array) -> NoReturn:
        raise InputError(NO_DERIVATIVE)

    vjp = jvp


class EvolutionFunction:
    bytes_per_thread: int | None

    def __init__(self, origin: Generated, options: Options, is_double: bool) -> None:
        resolved = origin.resolved
        assert resolved.scheme
        EvolutionOperator.choose_solver(None, resolved.dim, options.solver, SILENT)
        if options.solver_tolerance:
            raise InputError("An equation in time has no solver_tolerance; set its tolerance.")
        x, y = on_grid(resolved.x, options.x_grid), on_grid(resolved.y, options.y_grid)
        self.levels, self.resolved = Levels(resolved, x, y), resolved
        self.batch, self.goal = batch_of(resolved), resolved.tolerance
        self.bytes_per_thread = 4 * EvolutionOperator.memory_per_thread(resolved, None)
        # From here on, what lies beyond the grid cannot exceed the tolerance on any input.
        self.careful_level = max(1, math.ceil(math.log(resolved.scheme.grid / self.goal, RATIO)))

    @cached_property
    def _envelopes(self) -> list[tuple[Envelope, Linear]]:
        envelopes = []
        for each in self.resolved.inputs:
            space = each.field.space.on_box()
            grid = space.grid(space.natural_shape)
            to_nodes = decoding(space.decoder(grid.axes))
            envelopes.append((Envelope(each, to_nodes, math.prod(grid.shape), self.goal), to_nodes))
        return envelopes

    def _is_familiar(self, x: Array) -> Array:
        if not self.levels.takes_drawn_inputs:
            return np.zeros(len(x), bool)
        parts = zip(self._envelopes, self.resolved.drawn.split(x), strict=True)
        holds = [envelope.holds(rows, nodes.apply(rows), 0) for (envelope, nodes), rows in parts]
        return np.asarray(np.all(holds, 0))

    def solve(self, x: Array, samples: Array, measure: bool = False) -> list[Part]:
        is_familiar, parts = self._is_familiar(x), []
        carefully = partial(self.levels.carefully, self.careful_level)
        for chosen, solve in ((is_familiar, self.levels.as_drawn), (~is_familiar, carefully)):
            if chosen.any():
                rows, own = x[chosen], samples[chosen]
                solutions = solve(rows, own)
                errors = self._errors(solutions, rows, own) if measure else None
                parts.append(Part(own, _Frames(solutions.y.reshape(len(rows), -1)), errors))
        return parts

    def _errors(self, solutions: Solutions, x: Array, samples: Array) -> Array:
        """In each sample's worst frame."""
        errors = np.empty(len(x))
        for level in np.unique(solutions.levels).tolist():
            own = solutions.levels == level
            coarser = solutions.of(own)
            finer = self.levels.solve_on(level + 1, x[own], samples[own], coarser)
            errors[own] = differences(coarser, finer).max(1)
        return errors

    def check(self, x: Array, samples: Array) -> None:
        self.levels.trajectories(self.levels.limits(self.careful_level), x, samples)

    def nodal(self, solved: Solved) -> Array:
        raise InputError("An equation in time stores no nodal values beside its outputs.")

    def stored_errors(self, x: Array, samples: Array, y: Side) -> dict[str, Errors]:
        tails, limits = Tails(len(y.fields)), self.levels.limits(self.careful_level)
        for states in self.levels.trajectories(limits, x, samples).frames():
            tails.add(states, norms_of(states))
        label, (beyond, _) = rounded(self.goal), tails.outside(y.space)
        return {
            name: Errors(label=label, truncation=rounded(own), frames=(label,) * len(y.times))
            for name, own in zip(y.columns, beyond, strict=True)
        }

    def residuals(self, x: Array, y: Array, samples: Array) -> list[Residual]:
        return as_errors(self.solve(x, samples), y, samples, orthonormal(self.levels.y))

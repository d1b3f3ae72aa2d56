"""A system on one mesh, from rows of inputs to rows of outputs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from opbench.base.limits import MAX_NODES_PER_AXIS, MAX_UNKNOWNS
from opbench.errors import InputError, SolveError
from opbench.recipes import Mesh, Resolved
from opbench.values import Array
from opbench_generators import solvers
from opbench_generators.solvers.base import refuse_unless
from opbench_generators.solvers.batched.lanes import MOST_LANES, groups
from opbench_generators.systems.columns import as_columns, put_rows
from opbench_generators.systems.contact import solve_above
from opbench_generators.systems.derivatives import Derivative
from opbench_generators.systems.discrete import Discrete
from opbench_generators.systems.domains import make_elements, most_cells
from opbench_generators.systems.equation import Equation
from opbench_generators.systems.layout import Ends
from opbench_generators.systems.leading import keeps_its_sign, leading_coefficients
from opbench_generators.systems.pointwise import State
from opbench_generators.systems.statement import MAIN

TOUCHING = 1e-9  # a gap that is rounding, relative to the obstacle's largest value


class Stage:
    def __init__(
        self,
        resolved: Resolved,
        equation: Equation,
        mesh: Mesh,
        tolerance: float,
        solver: str = solvers.FASTEST,
        ends: Ends | None = None,
    ) -> None:
        assert resolved.mesh
        if mesh.cells > most_cells(resolved, mesh.degree, len(equation.scalars)):
            raise InputError(
                f"{resolved.describe_mesh(mesh)} is needed, which is more than can be solved on "
                f"({MAX_UNKNOWNS[resolved.dim]:,} unknowns, or {2 * MAX_NODES_PER_AXIS:,} nodes "
                "along an edge); use a coarser mesh, a lower --degree, fewer input modes or a "
                "looser tolerance."
            )
        self.mesh, self.tolerance, self.solver = mesh, tolerance, solver
        self.ends, refinement = ends or Ends.as_stored(resolved), mesh.cells / resolved.mesh.cells
        degrees = {mesh.degree, *(mesh.degree - each.lower_degree for each in equation.scalars)}
        self.elements = elements = make_elements(resolved, mesh, degrees)
        self.discrete = discrete = Discrete(equation, elements)
        self.decoders = [elements.decoder(end) for end in self.ends.inputs]
        self.encoders = [elements.encoder(end, refinement) for end in self.ends.outputs]
        self._physical = [end.field.physical([*elements.nodes.T]) for end in self.ends.inputs]
        # Between the nodes, the elements may overshoot a coefficient that jumps.
        self._leading = [
            (discrete.at_nodes(each.terms, np.arange(len(elements.nodes))), each.flaw)
            for each in leading_coefficients(equation)
        ]
        self.residual: Callable[[State], Array] = discrete.residual
        self.width = discrete.width if solver == solvers.FASTEST else 1
        # How many samples are best given at once. Probes depend on it, so no processor may.
        self.batch = 4 * (MOST_LANES if self.width > 1 else 1)
        if solver != solvers.FASTEST:
            self.residual = solvers.load_solver(f"{solver}.system").Residual(discrete)
        if equation.has_no_start:
            self._start_at_the_centre()

    def _start_at_the_centre(self) -> None:
        """The samples' solutions are nearer to that of the measure's centre than to zero."""
        count, pairs = len(self.elements.nodes), zip(self.ends.inputs, self._physical, strict=True)
        centre = [physical(np.full((1, count), end.centre)) for end, physical in pairs]
        u, is_solved, _ = self.discrete.solve(self.state(centre, 1), 1e-6, self.discrete.residual)
        if is_solved.all():
            self.discrete.usual = u

    def state(self, inputs: Sequence[Array], width: int) -> State:
        pairs = zip(self.ends.inputs, inputs, strict=True)
        return State({end.field.name: as_columns(rows, width) for end, rows in pairs})

    def series(self, x: Array, samples: Array) -> list[Array]:
        pairs = zip(self.ends.inputs, self.ends.of_inputs(x), strict=True)
        return [end.series(rows, samples) for end, rows in pairs]

    @np.errstate(over="ignore")
    def decoded(self, x: Array, samples: Array) -> list[Array]:
        """The inputs' series at the nodes."""
        pairs = zip(self.decoders, self.series(x, samples), strict=True)
        return [decoder.apply(series) for decoder, series in pairs]

    def at_nodes(self, x: Array, samples: Array, decoded: Sequence[Array] = ()) -> list[Array]:
        """The physical inputs."""
        inputs, has_floor = [], self.discrete.equation.problem.input_floor is not None
        decoded = decoded or self.decoded(x, samples)
        parts = self.ends.inputs, self.ends.of_inputs(x), decoded, self._physical
        for end, rows, series, physical in zip(*parts, strict=True):
            with np.errstate(over="ignore"):
                values = physical(series.astype(float, copy=False))
            refuse_unless(np.isfinite(values).all(1), samples, "overflows; scale it down")
            if has_floor and end.field.name == MAIN:
                is_positive = np.minimum(values.min(1), end.least_given(rows)) > 0
                refuse_unless(is_positive, samples, f"has a value of {MAIN} below zero; raise it")
            inputs.append(values)
        return inputs

    def require_sound(self, state: State, samples: Array) -> None:
        discrete, count = self.discrete, len(samples)
        if discrete.volume:
            flaw = "turns a cell inside out; lower the radius of the input that moves the nodes"
            refuse_unless(discrete.volume(state)[0].min(0)[:count] > 0, samples, flaw)
        for coefficient, flaw in self._leading:
            refuse_unless(keeps_its_sign(coefficient(state)[0])[:count], samples, flaw)
        if discrete.equation.problem.is_bounded:
            bound, walls = state.functions[MAIN], ~discrete.is_free
            gaps = (discrete.start(state) - bound)[walls] + TOUCHING * np.abs(bound).max(0)
            flaw = "has an obstacle above the values on its walls; lower input.offset"
            refuse_unless((gaps >= 0).all(0)[:count], samples, flaw)

    def solve(
        self, x: Array, samples: Array, keep: bool = True, decoded: Sequence[Array] = ()
    ) -> "Solved":
        """The outputs have the precision of x. Without `keep`, they have no derivatives.

        A caller that has `decoded` x already may pass that on.
        """
        inputs, discrete = self.at_nodes(x, samples, decoded), self.discrete
        channels = sum(end.field.functions for end in self.ends.outputs)
        carriers = np.empty((channels, len(x), self.elements.carriers), x.dtype)
        u, sensitivity = np.empty((len(x), discrete.starts[-1] * keep)), np.zeros(len(x))

        method = solve_above if discrete.equation.problem.is_bounded else Discrete.solve

        def solve(group: slice, width: int) -> Array:
            state, count = self.state([rows[group] for rows in inputs], width), len(samples[group])
            self.require_sound(state, samples[group])
            solutions = method(discrete, state, self.tolerance, self.residual)
            outputs = discrete.outputs(discrete.state(state, solutions.u))
            for columns, rows in zip(outputs, carriers, strict=True):
                put_rows(columns, rows[group])
            if keep:
                put_rows(solutions.u, u[group])
            if discrete.equation.can_resonate:
                sensitivity[group] = discrete.sensitivity(solutions)[:count]
            return solutions.is_solved[:count]

        is_solved = np.hstack([solve(group, self.width) for group in groups(len(x), self.width)])
        for sample in np.flatnonzero(~is_solved):
            # Single precision, or the lack of pivots, may be to blame.
            if self.width == 1 or not solve(slice(sample, sample + 1), 1).all():
                raise SolveError(
                    f"Sample {samples[sample]} has no solution that Newton's method could find; "
                    "check that the equation has just one, lower the inputs' radius, or set "
                    "problem.first_guess."
                )
        is_finite = np.isfinite(carriers.sum((0, 2)))
        refuse_unless(is_finite, samples, "has an output that is not finite; check the outputs")
        return Solved(self, x, inputs, u, carriers.swapaxes(0, 1), sensitivity)

    def encoded(self, carriers: Array) -> Array:
        """From (samples, channels, carriers) to rows."""
        cuts = np.cumsum([end.field.functions for end in self.ends.outputs])[:-1]
        parts = zip(self.encoders, np.split(carriers, cuts, axis=1), strict=True)
        return np.hstack([each.apply(own).reshape(len(own), -1) for each, own in parts])


@dataclass(frozen=True)
class Solved:
    stage: Stage
    x: Array
    inputs: list[Array]
    u: Array
    carriers: Array
    sensitivity: Array

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in (self.x, *self.inputs, self.u, self.carriers))

    def __getitem__(self, chosen: slice | Array) -> Self:
        inputs = [rows[chosen] for rows in self.inputs]
        others = {key: getattr(self, key)[chosen] for key in ("x", "u", "carriers", "sensitivity")}
        return replace(self, inputs=inputs, **others)

    @cached_property
    def y(self) -> Array:
        return self.stage.encoded(self.carriers)

    def _slopes(self) -> Iterator[tuple[Array, Array]]:
        """Of each input's series by its rows, and of its nodal values by that series there."""
        ends = self.stage.ends
        for end, rows, nodal in zip(ends.inputs, ends.of_inputs(self.x), self.inputs, strict=True):
            yield end.slope(rows), end.field.link.slope(nodal)

    def _through(
        self,
        given: Array,
        shape: tuple[int, int],
        apply: Callable[[Derivative, list[Array]], list[Array]],
    ) -> Array:
        """From (samples, functions, nodes), to the same with another `shape` for each sample."""
        stage, out = self.stage, np.empty((shape[0], len(given), shape[1]))

        def fill(group: slice, width: int) -> None:
            state = stage.state([rows[group] for rows in self.inputs], width)
            u, *own = (
                as_columns(rows, width) for rows in (self.u[group], *given[group].swapaxes(0, 1))
            )
            results = apply(Derivative(stage.discrete, state, u, stage.tolerance), own)
            for columns, rows in zip(results, out, strict=True):
                put_rows(columns, rows[group])

        width = stage.discrete.width
        for group in groups(len(given), width):
            fill(group, width)
        for sample in np.flatnonzero(np.isnan(out.sum((0, 2))) & (width > 1)):
            fill(slice(sample, sample + 1), 1)
        return out.swapaxes(0, 1)

    def _paired(self, directions: Array) -> tuple["Solved", Array]:
        """Each direction takes a lane, with a copy of its sample."""
        count, (_, each, size) = len(self.x), directions.shape
        rows = np.broadcast_to(directions, (count, each, size)).reshape(-1, size)
        return self[np.repeat(np.arange(count), each)], rows

    def jvp(self, directions: Array) -> Array:
        (pairs, dx), stage = self._paired(directions), self.stage
        parts = zip(pairs._slopes(), stage.decoders, stage.ends.of_inputs(dx), strict=True)
        changes = [linked * decoder.apply(slope * own) for (slope, linked), decoder, own in parts]
        names = [end.field.name for end in stage.ends.inputs]

        def tangent(derivative: Derivative, columns: list[Array]) -> list[Array]:
            return derivative.tangent(dict(zip(names, columns, strict=True)))

        carriers = pairs._through(np.stack(changes, 1), self.carriers.shape[1:], tangent)
        return stage.encoded(carriers).reshape(len(self.x), directions.shape[1], -1)

    def vjp(self, directions: Array) -> Array:
        (pairs, dy), stage = self._paired(directions), self.stage
        parts = zip(stage.encoders, stage.ends.of_outputs(dy), strict=True)
        shape = len(dy), -1, stage.elements.carriers
        weights = np.hstack([each.transposed(own).reshape(shape) for each, own in parts])

        def adjoint(derivative: Derivative, columns: list[Array]) -> list[Array]:
            return list(derivative.adjoint(columns).values())

        gradients = pairs._through(weights, (len(self.inputs), len(stage.elements.nodes)), adjoint)
        each = zip(pairs._slopes(), stage.decoders, gradients.swapaxes(0, 1), strict=True)
        by_x = [slope * decoder.transposed(linked * own) for (slope, linked), decoder, own in each]
        return np.hstack(by_x).reshape(len(self.x), directions.shape[1], -1)

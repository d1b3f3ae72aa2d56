"""A system on one mesh: its residual, its solution and its outputs, for a few samples at once."""

import itertools
from collections.abc import Callable
from functools import cache, cached_property, partial, reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from opbench.base import formulas
from opbench.values import Array
from opbench_generators.solvers.batched.lanes import LANES
from opbench_generators.solvers.batched.sparse import Sparse
from opbench_generators.systems.columns import norms
from opbench_generators.systems.elements import Elements, Parts, Rule, Tables
from opbench_generators.systems.equation import Equation, Prescribed
from opbench_generators.systems.lowering import Symbol
from opbench_generators.systems.matrices import LaneMatrices, Matrices, Solve
from opbench_generators.systems.newton import newton
from opbench_generators.systems.pointwise import Functions, Points, Pointwise, State
from opbench_generators.systems.statement import MAIN
from opbench_generators.systems.terms import Integral, Terms


class Assembled(NamedTuple):
    """An integral's share of the residual is `testing` times its terms."""

    terms: Pointwise
    testing: Sparse


class Given(NamedTuple):
    """The unknowns with these numbers are its terms, one after another."""

    terms: Pointwise
    unknowns: Array


class Solutions(NamedTuple):
    u: Array
    is_solved: Array
    solve: Solve  # with a matrix at or near them


class Discrete:
    def __init__(self, equation: Equation, elements: Elements) -> None:
        self.equation, self.elements = equation, elements
        self.degrees = [elements.degree - each.lower_degree for each in equation.scalars]
        self.starts = np.cumsum([0, *map(elements.count, self.degrees)])
        self.rows = list(itertools.starmap(slice, itertools.pairwise(self.starts)))
        self.along = {
            field.name: np.array(
                [formulas.evaluate(own, [*elements.nodes.T]) for own in field.along]
            )
            for field in equation.inputs
        }
        self.points, self._testing = cache(self._points), cache(self._new_testing)
        self.dirichlet = [self._given(each) for each in equation.dirichlet]
        self.guess = [self._given(equation.guess)] if equation.guess else []
        self.derived = {
            name: Pointwise(output.terms, self.points(None))
            for name, output in equation.outputs.items()
            if output.scalars is None
        }
        self.carrying = [Sparse(elements.carrying(degree)) for degree in self.degrees]
        self.volume = Pointwise(equation.volume, self.points(None)) if equation.volume else None

        cells = elements.cells
        self.weights = np.hstack([cells.weights @ cells.tables[own, None] for own in self.degrees])
        scalars = zip(equation.scalars, self.rows, strict=True)
        self.floating = [rows for scalar, rows in scalars if scalar.mean_zero]
        self.is_free = np.ones(self.starts[-1], bool)
        for each in self.dirichlet:
            self.is_free[each.unknowns] = False
        # One node holds each scalar that could float, and its mean is removed afterwards.
        free = np.setdiff1d(np.flatnonzero(self.is_free), [rows.start for rows in self.floating])
        self.matrices = Matrices(equation.integrals, self.points, self.starts, free)
        self.usual = np.zeros((self.starts[-1], 1))  # where Newton's method starts, without a guess
        self._constant: dict[int, Solve] = {}

    def _degree_of(self, function: str | int) -> int:
        return self.degrees[function] if isinstance(function, int) else self.elements.degree

    def _points(self, parts: Parts | None) -> Points:
        rule = self.elements.facets(parts) if parts else self.elements.cells
        return Points(rule, self._degree_of, self.along)

    def _new_testing(self, parts: Parts | None, *tests: Symbol) -> Sparse:
        points, blocks = self.points(parts), []
        for test in tests:
            own = (points.table(test).matrix * points.rule.weights[:, None]).tocoo()
            places = own.col + self.starts[test.function], own.row
            blocks.append(sparse.coo_array((own.data, places), (self.starts[-1], own.shape[0])))
        return Sparse(sparse.hstack(blocks))

    def _assembled(self, integral: Integral) -> Assembled:
        parts, tests, terms = integral
        return Assembled(Pointwise(terms, self.points(parts)), self._testing(parts, *tests))

    @cached_property
    def integrals(self) -> list[Assembled]:
        """Whole, as only the derivatives need them."""
        return [self._assembled(each) for each in self.equation.integrals]

    def at_nodes(self, terms: Terms, nodes: Array) -> Pointwise:
        """For terms that have no slopes."""
        elements, count = self.elements, len(self.elements.nodes)
        tables: Tables = {(elements.degree, None): sparse.eye_array(count, format="csr")[nodes]}
        rule = Rule(elements.nodes[nodes], np.ones(len(nodes)), tables)
        return Pointwise(terms, Points(rule, self._degree_of, self.along))

    def _given(self, prescribed: Prescribed) -> Given:
        elements, count = self.elements, len(self.elements.nodes)
        nodes = elements.nodes_on(prescribed.parts) if prescribed.parts else np.arange(count)
        unknowns = self.starts[prescribed.scalars, None] + nodes
        return Given(self.at_nodes(prescribed.terms, nodes), unknowns.ravel())

    @cached_property
    def _trial(self) -> State:
        """One sample of arbitrary functions."""
        random, count = np.random.default_rng(0), len(self.elements.nodes)
        inputs = {each.name: 1 + random.random((count, 1)) for each in self.equation.inputs}
        return self.state(State(inputs), np.asarray(1 + random.random(self.usual.shape)) / 10)

    @cached_property
    def in_lanes(self) -> LaneMatrices | None:
        return self.matrices.in_lanes(self._trial)

    @cached_property
    def stiffness(self) -> float:
        """The usual size of the matrix's diagonal."""
        return float(np.median(self.matrices.assembled(self._trial).diagonal()))

    @property
    def width(self) -> int:
        """How many samples are solved at once."""
        return LANES if self.in_lanes else 1

    def scalars(self, u: Array) -> Functions:
        return {number: u[rows] for number, rows in enumerate(self.rows)}

    def state(self, inputs: State, u: Array) -> State:
        return inputs.beside(self.scalars(u))

    def residual(self, state: State) -> Array:
        # Most solves begin at zero, where little of it is left.
        is_zero = not any(norms(state.functions[k]).any() for k in range(len(self.rows)))
        shared, varying = self._at_zero if is_zero else self._anywhere
        loads = [testing @ terms(state).reshape(-1, state.width) for terms, testing in varying]
        if not loads:
            return np.repeat(shared, state.width, axis=1)
        total: Array = reduce(np.add, loads)
        return total + shared if shared.any() else total

    def _split(self, integrals: list[Integral]) -> tuple[Array, list[Assembled]]:
        """The load of the terms that are the same for all samples, and the other terms."""
        shared, varying = np.zeros(self.usual.shape), []
        for integral in integrals:
            fixed, others = integral.parted()
            varying += [self._assembled(others)] if others.tests else []
            if fixed.tests:
                terms, testing = self._assembled(fixed)
                shared += testing @ terms(self._trial).reshape(-1, 1)
        return shared, varying

    @cached_property
    def _anywhere(self) -> tuple[Array, list[Assembled]]:
        return self._split(self.equation.integrals)

    @cached_property
    def _at_zero(self) -> tuple[Array, list[Assembled]]:
        return self._split([integral.at_zero() for integral in self.equation.integrals])

    def centred(self, u: Array, transposed: bool = False) -> Array:
        """Without the means that are left open. Transposed, it takes them from a load."""
        u = u.copy() if self.floating else u
        for rows in self.floating:
            shares = self.weights[rows] / self.weights[rows].sum()
            u[rows] -= np.outer(shares, u[rows].sum(0)) if transposed else shares @ u[rows]
        return u

    def start(self, inputs: State) -> Array:
        u = np.repeat(self.usual, inputs.width, axis=1)
        for terms, unknowns in (*self.guess, *self.dirichlet):
            u[unknowns] = terms(inputs).reshape(-1, inputs.width)
        return u

    def factorised(self, state: State, springs: Array | None = None) -> Solve:
        lanes = self.in_lanes if state.width > 1 else None
        factorise = lanes.factorised if lanes else self.matrices.pivoted
        if self.equation.in_matrix or springs is not None:
            return factorise(state, springs)
        if state.width not in self._constant:
            self._constant[state.width] = factorise(state, None)
        return self._constant[state.width]

    def solve(
        self,
        inputs: State,
        tolerance: float,
        residual: Callable[[State], Array],
        start: Array | None = None,
        springs: Array | None = None,
    ) -> Solutions:
        """`residual` is this class's own, or the same from another assembler.

        `springs` pull each node to the obstacle, of which nothing else here knows.
        """
        latest: list[Solve] = []

        def left(u: Array) -> Array:
            loads = self.centred(residual(self.state(inputs, u)), transposed=True)
            return loads if springs is None else loads + springs * (u - inputs.functions[MAIN])

        def inverse_at(u: Array) -> Callable[[Array], Array]:
            latest[:] = [self.factorised(self.state(inputs, u), springs)]
            return partial(latest[0], transposed=False)

        start = self.start(inputs) if start is None else start
        u, is_solved = newton(
            left, inverse_at, start, self.rows, tolerance, self.equation.is_linear
        )
        return Solutions(self.centred(u), is_solved, *latest)

    def sensitivity(self, solutions: Solutions) -> Array:
        """How much the inverse matrix magnifies a load like the solution: one over the distance
        from the nearest resonance that it excites."""
        u = solutions.u
        response = solutions.solve(self.centred(self.weights[:, None] * u, transposed=True), False)
        return np.asarray(norms(self.centred(response)) / norms(u).clip(1e-300))

    def outputs(self, state: State) -> list[Array]:
        return self.carried(state.functions, lambda name: self.derived[name](state))

    def carried(self, unknowns: Functions, derived: Callable[[str], Array]) -> list[Array]:
        """Each channel at the carriers. `derived` gives an output at the cells' points."""
        channels = []
        for name, output in self.equation.outputs.items():
            if output.scalars is None:
                channels += [self.elements.projection.apply(values) for values in derived(name)]
            else:
                channels += [self.carrying[k] @ unknowns[k] for k in output.scalars]
        return channels

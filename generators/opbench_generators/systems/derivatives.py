"""The exact derivative of a discrete system, from its nodal inputs to its outputs' carriers.

The tangent solves (dF/du) du = -(dF/da) da at the free unknowns. The others follow their Dirichlet
values, or the obstacle that they touch. The adjoint is its transpose.
"""

from collections.abc import Callable

import numpy as np

from opbench.values import Array
from opbench_generators.systems.contact import rigid_springs
from opbench_generators.systems.discrete import Discrete
from opbench_generators.systems.newton import newton
from opbench_generators.systems.pointwise import Functions, State
from opbench_generators.systems.statement import MAIN


class Derivative:
    """A sample whose linear equation could not be solved gets NaN."""

    def __init__(self, discrete: Discrete, inputs: State, u: Array, tolerance: float) -> None:
        self.discrete, self.inputs = discrete, inputs
        self.shape, self.tolerance = u.shape, tolerance
        state = discrete.state(inputs, u)
        self.integrals = [
            (terms.linearised(state), testing) for terms, testing in discrete.integrals
        ]
        self.dirichlet = [(terms.linearised(state), rows) for terms, rows in discrete.dirichlet]
        self.derived = {name: terms.linearised(state) for name, terms in discrete.derived.items()}
        self.held = springs = None
        if discrete.equation.problem.is_bounded:
            self.held = (u <= inputs.functions[MAIN]) & discrete.is_free[:, None]
            springs = rigid_springs(discrete, self.held)
        self.solve = discrete.factorised(state, springs)

    def _root(self, affine: Callable[[Array], Array], transposed: bool) -> Array:
        def inverse(loads: Array) -> Array:
            return self.solve(loads if self.held is None else loads * ~self.held, transposed)

        root, is_solved = newton(
            affine,
            lambda _: inverse,
            np.zeros(self.shape),
            self.discrete.rows,
            self.tolerance,
            is_linear=True,
        )
        return np.where(is_solved, root, np.nan)

    def _of_residual(self, changes: Functions) -> Array:
        parts = (
            testing @ slopes.apply(changes).reshape(-1, self.shape[1])
            for slopes, testing in self.integrals
        )
        return self.discrete.centred(np.asarray(sum(parts)), transposed=True)

    def _add_through_residual(self, weights: Array, gradients: Functions) -> None:
        weights = self.discrete.centred(weights)
        for slopes, testing in self.integrals:
            slopes.add_transposed((testing.transposed @ weights).reshape(slopes.shape), gradients)

    def tangent(self, changes: Functions) -> list[Array]:
        discrete, given = self.discrete, np.zeros(self.shape)
        for slopes, rows in self.dirichlet:
            given[rows] = slopes.apply(changes).reshape(-1, self.shape[1])
        if self.held is not None:
            given = np.where(self.held, changes[MAIN], given)
        load = self._of_residual(changes | (discrete.scalars(given) if given.any() else {}))

        def residual(du: Array) -> Array:
            return load + self._of_residual(discrete.scalars(du)) if du.any() else load

        du = self._root(residual, False)
        changes = {**changes, **discrete.scalars(discrete.centred(given + du))}
        return discrete.carried(changes, lambda name: self.derived[name].apply(changes))

    def adjoint(self, weights: list[Array]) -> Functions:
        discrete, by_u, left = self.discrete, np.zeros(self.shape), iter(weights)
        by_inputs = {name: np.zeros(own.shape) for name, own in self.inputs.functions.items()}
        gradients = {**by_inputs, **discrete.scalars(by_u)}
        for name, output in discrete.equation.outputs.items():
            for scalar in output.scalars or ():
                gradients[scalar] += discrete.carrying[scalar].transposed @ next(left)
            if name in self.derived:
                slopes, back = self.derived[name], discrete.elements.projection.transposed
                slopes.add_transposed(
                    np.array([back(next(left)) for _ in range(slopes.shape[0])]), gradients
                )
        by_u = discrete.centred(by_u, transposed=True)

        def whole(z: Array, of_inputs: Functions) -> Array:
            total = by_u.copy()
            self._add_through_residual(z, {**of_inputs, **discrete.scalars(total)})
            return total

        by_given = whole(self._root(lambda z: whole(z, {}), True), by_inputs)
        if self.held is not None:
            by_inputs[MAIN] += by_given * self.held
        for slopes, rows in reversed(self.dirichlet):  # a later part overrides an earlier one
            slopes.add_transposed(by_given[rows].reshape(slopes.shape), by_inputs)
            by_given[rows] = 0
        return by_inputs

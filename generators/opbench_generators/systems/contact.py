"""A solution that must lie above an obstacle, by springs that grow stiff and then hold their nodes.

With rigid ones alone, the contact set would shrink by only one layer of nodes in each step.
"""

from collections.abc import Callable

import numpy as np

from opbench.values import Array
from opbench_generators.systems.columns import choose
from opbench_generators.systems.discrete import Discrete, Solutions
from opbench_generators.systems.pointwise import State
from opbench_generators.systems.statement import MAIN

STIFFENING = 3
RIGID = 1e14  # times the matrix's diagonal
MAX_STEPS = 2000


def rigid_springs(discrete: Discrete, held: Array) -> Array:
    return np.asarray(RIGID * discrete.stiffness * held)


def solve_above(
    discrete: Discrete, inputs: State, tolerance: float, residual: Callable[[State], Array]
) -> Solutions:
    bound, is_free = inputs.functions[MAIN], discrete.is_free[:, None]
    u = np.where(is_free, bound, discrete.start(inputs))
    # The softest is felt across the whole domain.
    share, is_pressed = len(u) ** (-2 / discrete.equation.statement.dim), is_free & (u <= bound)
    while share < 1:
        u = discrete.solve(
            inputs, tolerance, residual, u, share * discrete.stiffness * is_pressed
        ).u
        share, is_pressed = STIFFENING * share, is_free & (u < bound)

    held, is_open, is_solved = is_pressed, np.ones(inputs.width, bool), np.zeros(inputs.width, bool)
    for _ in range(MAX_STEPS):
        start = np.where(held, bound, u)
        solutions = discrete.solve(
            inputs, tolerance, residual, start, rigid_springs(discrete, held)
        )
        u = choose(is_open, np.where(held, bound, solutions.u), u)
        # A node is let go once the obstacle would have to pull it.
        now = np.where(held, residual(discrete.state(inputs, u)) >= 0, u < bound) & is_free
        is_solved |= is_open & solutions.is_solved & (now == held).all(0)
        held, is_open = now, is_open & solutions.is_solved & ~is_solved
        if not is_open.any():
            break
    return Solutions(u, is_solved, solutions.solve)

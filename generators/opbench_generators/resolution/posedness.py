"""Refusing a system that has no solution, or more than one."""

import numpy as np

from opbench.errors import InputError
from opbench.values import Array
from opbench_generators.resolution.stability import SAMPLES, require_decay
from opbench_generators.systems.pointwise import State
from opbench_generators.systems.stage import Solved, Stage

SINGULAR = 1e13  # a condition number, once the rows are scaled alike
IMBALANCE = 1e-3  # of the loads, that quadrature may leave


def require_regular(stage: Stage, x: Array) -> None:
    """Test the matrix where Newton's method starts, for the first of these inputs."""
    discrete, first = stage.discrete, np.zeros(1, int)
    inputs = stage.state(stage.at_nodes(x[:1], first), 1)
    stage.require_sound(inputs, first)
    if not discrete.is_free.any():
        return
    state, matrices = discrete.state(inputs, discrete.start(inputs)), discrete.matrices
    matrix = matrices.assembled(state)
    if not (np.isfinite(matrix.data).all() and np.isfinite(discrete.residual(state)).all()):
        raise InputError(
            "The equation or its derivative is not finite where solving starts; check its formulas "
            "and the inputs' range, or set problem.first_guess."
        )
    sizes = np.zeros(discrete.usual.shape)
    sizes[matrices.free, 0] = abs(matrix).max(1).toarray().ravel()
    solve, v = matrices.pivoted(state), np.random.default_rng(0).normal(size=sizes.shape)
    with np.errstate(all="ignore"):
        for _ in range(2):
            v = np.sqrt(sizes) * solve(np.sqrt(sizes) * v / np.linalg.norm(v), False)
    if not np.linalg.norm(v) < SINGULAR:
        guess = "" if discrete.equation.is_linear else ", or set problem.first_guess"
        raise InputError(
            "The problem is ill-posed: something, such as a constant or a rigid motion, can be "
            "added to a solution; give problem.dirichlet on each piece of the domain, or declare "
            f"an unknown with mean_zero{guess}."
        )


def require_meant(solved: Solved) -> None:
    """Test the first of these solutions."""
    stage, discrete = solved.stage, solved.stage.discrete
    equation = discrete.equation
    for sample in range(min(SAMPLES, len(solved.x))):
        inputs = stage.state([rows[sample : sample + 1] for rows in solved.inputs], 1)
        u = solved.u[sample, :, None]
        if discrete.floating:
            left, loads = (
                np.abs(discrete.residual(discrete.state(inputs, own))[discrete.is_free]).sum()
                for own in (u, discrete.start(inputs) * ~discrete.is_free[:, None])
            )
            if left > IMBALANCE * loads:
                raise InputError(
                    f"The problem is ill-posed: no solution has mean zero, and {left / loads:.1e} "
                    "of the load is left over; balance the sources and the fluxes, as by "
                    "inputs.f.mean_zero, or let the unknown have a mean."
                )
        if equation.has_no_start and len(equation.scalars) == 1:
            _require_stable(stage, discrete.state(inputs, u))


def _require_stable(stage: Stage, state: State) -> None:
    discrete, matrices = stage.discrete, stage.discrete.matrices
    matrix = matrices.assembled(state)
    solve, weights = matrices.pivoted(state), np.abs(discrete.weights)

    def product(v: Array) -> Array:
        return np.bincount(matrices.free, matrix @ v[matrices.free], len(v))

    def inverse(v: Array) -> Array:
        loads = discrete.centred((weights * v)[:, None], transposed=True)
        return discrete.centred(solve(loads, False))[:, 0]

    require_decay(product, inverse, discrete.is_free)

"""The transforms and the integrator, against NumPy and a manufactured solution."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from equations_in_time import Manufactured
from opbench.spaces import Fourier
from opbench_generators.evolution.equation import Equation
from opbench_generators.evolution.grids import sides
from opbench_generators.evolution.states import resized
from opbench_generators.evolution.trajectories import Grids, Limits, Trajectories
from opbench_generators.problems import Evolution
from opbench_generators.problems.navier_stokes import NavierStokes


def fixed_steps(problem, states, dim, time, steps, grid, fixed=None):
    """With limits that nothing reaches, and on the grid of this number."""
    grids = Grids(Equation(problem, problem.unknowns, {"forcing": "0.0"} | (fixed or {})), dim)
    samples, below = np.arange(len(states)), np.full((len(states), 1), grid - 1)
    run = Trajectories(grids, Limits(1e9, 1e9, 1, steps), states.copy(), samples, [0, time], below)
    return next(run.frames())


def values(states, points):
    waves = Fourier.model_construct(dim=1, modes=states.shape[-1])
    matrix = waves.factors(0, np.arange(points) / points)
    return states[..., 0, :] @ matrix.T if states.shape[-2] == 1 else matrix @ states @ matrix.T


class Square(Evolution):
    def rate(self, u, fields):
        return (u * u).dx() / 100 + u * u


@pytest.mark.parametrize(("dim", "grid"), [(1, k) for k in range(14)] + [(2, k) for k in range(7)])
def test_a_product_has_the_waves_that_numpy_gives_on_every_grid(dim, grid):
    points = int(sides(dim)[grid])
    highest, step = (points - 1) // 3, 1e-7
    side, axes = 2 * highest + 1, tuple(range(-dim, 0))
    u = np.random.default_rng(grid).normal(size=(19 if dim == 1 else 2, 1, side ** (dim - 1), side))
    u /= side ** (dim / 2)
    rate = values(fixed_steps(Square(), u, dim, step, 1, grid) - u, 2 * points) / step

    k = np.ix_(*[np.fft.fftfreq(2 * points, 1 / (2 * points))] * dim)
    is_kept = np.all(np.abs(np.broadcast_arrays(*k)) <= highest, 0)
    squares = np.fft.fftn(values(u, 2 * points) ** 2, axes=axes)
    exact = np.fft.ifftn((2j * np.pi * k[0] / 100 + 1) * is_kept * squares, axes=axes).real
    assert np.abs(rate - exact).max() < 2e-5 * np.abs(exact).max()


def test_a_manufactured_solution_converges_at_order_four_in_time():
    sine = np.zeros((1, 2, 1, 3))
    sine[..., 1] = np.sqrt(0.5)
    errors = []
    for steps in (20, 40, 80, 160):
        u = fixed_steps(Manufactured(), sine, 1, 1, steps, 0, {"s": "sin(2 * pi * x)"})
        errors.append(np.linalg.norm(u - np.cos(3) * resized(sine[:, :1], u.shape[-1], 1)))
    assert np.log2(errors[:-1]) - np.log2(errors[1:]) == pytest.approx(4, abs=0.25)
    assert errors[-1] < 1e-7


@settings(max_examples=8)
@given(st.integers(0, 2**32), st.integers(2, 10))
def test_advection_keeps_energy_and_enstrophy(seed, highest):
    w = np.random.default_rng(seed).normal(size=(1, 1, *[2 * highest + 1] * 2)) / highest
    w[..., 0, 0] = 0
    later = fixed_steps(NavierStokes(viscosity=1e-30), w, 2, 0.5, 200, 0)
    w, k = resized(w, later.shape[-1], 2), (np.arange(later.shape[-1]) + 1) // 2
    assert np.linalg.norm(later - w) > 0.02 * np.linalg.norm(w)
    for weights in (1, 1 / np.maximum(1, np.add.outer(k**2, k**2))):
        assert (weights * later**2).sum() == pytest.approx((weights * w**2).sum(), rel=1e-8)

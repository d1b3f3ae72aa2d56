import numpy as np
import pytest
import ufl

import opbench
from manufactured import at_nodes, discretise, position, solve
from support import SMALL, assert_same_data, order, rms

SOLVERS = ["batched", "dolfinx"]


def table(nonlinearity=0, **keys):
    return {"kind": "obstacle", "nonlinearity": nonlinearity, **keys}


def residual(u, nonlinearity=0, source=-4):
    """A u - f at the nodes, as the gradient of the energy with the trapezoid rule in each cell."""
    axes, size = range(1, u.ndim), u.shape[-1]
    total = u - source
    for signs in np.ndindex((2,) * len(axes)):
        shifts = [2 * sign - 1 for sign in signs]
        slopes = [
            (np.roll(u, shift, axis) - u) * size for shift, axis in zip(shifts, axes, strict=True)
        ]
        k = 1 + nonlinearity / (1 + sum(slope**2 for slope in slopes))
        for shift, axis, slope in zip(shifts, axes, slopes, strict=True):
            total = total + (np.roll(k * slope, -shift, axis) - k * slope) * size / 2 ** len(axes)
    return total


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("nonlinearity", [0, 1])
@pytest.mark.parametrize(
    ("dim", "cells", "finest_error"),
    [(1, (16, 24, 40, 64, 100, 160, 256), 4e-5), (2, (12, 20, 32, 48), 1e-3)],
)
def test_a_closed_form_free_boundary_is_reached_at_second_order(
    solver, nonlinearity, dim, cells, finest_error
):
    x = position(dim)
    g = 0.2 * (sum(ufl.cos(2 * np.pi * x[k] + k + 1) for k in range(dim)) + 0.3)
    # With a law, only a flat obstacle keeps the source continuous across the free boundary g = 0.
    phi = 0.1 + 0.2 * (1 - nonlinearity) * ufl.sin(2 * np.pi * x[0]) + 1e-30 * x[0]

    def A(u):
        k = 1 + nonlinearity / (1 + ufl.inner(ufl.grad(u), ufl.grad(u)))
        return -ufl.div(k * ufl.grad(u)) + u

    force = 2 * (1 + nonlinearity) * ufl.inner(ufl.grad(g), ufl.grad(g)) - g
    errors = []
    for count in cells:
        mesh = discretise(table(nonlinearity), dim, count, tolerance=1e-8)
        gap, obstacle = np.maximum(0, at_nodes(g, mesh)) ** 2, at_nodes(phi, mesh)
        source = np.where(gap > 0, at_nodes(A(phi + g**2), mesh), at_nodes(A(phi) - force, mesh))
        errors.append(rms(solve(solver, mesh, obstacle, source) - obstacle - gap))
    assert order(cells, errors) == pytest.approx(2, abs=0.3)
    assert errors[-1] < finest_error


@pytest.mark.parametrize(
    ("recipe", "keys"),
    [
        ("obstacle", {}),
        ("obstacle-1d", {}),
        ("obstacle-nonlinear", {}),
        ("obstacle", {"cells": 45}),
        ("obstacle-nonlinear", {"dim": 3, "cells": 16}),
        ("obstacle", {"cells": 32, "problem.nonlinearity": 6}),
        ("obstacle", {"cells": 32, "problem.nonlinearity": -0.9}),
        ("obstacle", {"cells": 64, "input.kind": "fourier", "output.kind": "fourier"}),
    ],
)
def test_every_sample_is_feasible_and_complementary(recipe, keys, few_probes):
    fields = opbench.load(recipe, n=200, set=keys).on_grid()
    u, phi = fields.y_clean[:, 0].astype(float), fields.x[:, 0]
    assert (u >= phi).all()
    # The force is scaled by the Laplacian's diagonal, which makes it a displacement.
    force = residual(u, fields.metadata.origin.resolved.problem["nonlinearity"])
    force /= 2 * (u.ndim - 1) * u.shape[-1] ** 2
    assert np.abs(np.minimum(u - phi, force)).max() < 1e-5


@pytest.mark.parametrize("recipe", ["obstacle", "obstacle-1d", "obstacle-nonlinear"])
def test_the_two_solvers_write_the_same_obstacle_data(recipe):
    for solver in SOLVERS:
        opbench.generate(recipe, n=8, out=solver, solver=solver, **SMALL)
    assert_same_data("./dolfinx", "./batched", tolerance=2e-5)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("nonlinearity", [0, 1])
def test_degenerate_contact_solves(solver, nonlinearity):
    mesh = discretise(table(nonlinearity), 2, 32, tolerance=1e-5)
    x, y = np.broadcast_arrays(*mesh.coordinates)
    bump = 0.01 * np.sin(2 * np.pi * x) * np.cos(2 * np.pi * y)
    cases = {
        "no contact": (bump - 1000, -4),
        "full contact": (bump, bump),
        "zero force everywhere": (0 * bump - 4, -4),
        "zero force on a region": (np.minimum(bump, 0) - 4, -4),
        "zero force at points": (bump - 4.01, -4),
    }
    for name, (obstacle, expected) in cases.items():
        u = solve(solver, mesh, obstacle).reshape(32, 32)
        np.testing.assert_allclose(u, np.broadcast_to(expected, u.shape), atol=5e-5, err_msg=name)
    unloaded = discretise(table(nonlinearity, source=0), 2, 32, tolerance=1e-5)
    assert np.abs(solve(solver, unloaded, [np.minimum(bump, 0), 0 * bump])).max() < 1e-7


def test_a_mesh_is_solved_whatever_its_parity():
    for cells in (2, 3, 17, 1001):
        mesh = discretise(table(), 1, cells, tolerance=1e-8)
        phi = 0.3 * np.cos(2 * np.pi * mesh.line.nodes)
        np.testing.assert_allclose(
            solve("batched", mesh, phi), solve("dolfinx", mesh, phi), atol=1e-7
        )


@pytest.mark.parametrize(
    ("recipe", "constant"), [("obstacle", 1), ("obstacle-nonlinear", 2 / (7 / 8))]
)
def test_the_solution_is_lipschitz_in_the_finite_element_h1_norm(recipe, constant):
    def norm(values):
        """Of the bilinear interpolant, integrated exactly."""
        cosine = np.cos(2 * np.pi * np.fft.fftfreq(128))
        mass, stiffness = (2 + cosine) / 3, 128**2 * (2 - 2 * cosine)
        symbol = np.outer(mass, mass) + np.outer(stiffness, mass) + np.outer(mass, stiffness)
        return np.sqrt((symbol * np.abs(np.fft.fft2(values[:, 0])) ** 2).sum((1, 2)))

    fields = opbench.load(recipe, n=200).on_grid()
    assert (norm(np.diff(fields.y, axis=0)) <= constant * norm(np.diff(fields.x, axis=0))).all()


def test_the_contact_set_covers_about_an_eighth_of_the_torus(obstacle):
    fields = opbench.load(obstacle, noisy=True).on_grid(128)
    assert fields.contact.shape == fields.y.shape
    assert fields.contact.mean() == pytest.approx(0.12, abs=0.02)
    np.testing.assert_array_equal(fields.contact, fields.y_clean - fields.x <= 1e-4)


@pytest.mark.parametrize(
    "keys",
    [
        {"reaction": 0},
        {"nonlinearity": 8},
        {"nonlinearity": -1},
        {"diffusion": 0},
        {"diffusion": 0.1, "nonlinearity": 1},
    ],
)
def test_an_operator_that_is_not_strongly_monotone_is_refused(keys):
    with pytest.raises(opbench.InputError, match="not strongly monotone, since"):
        opbench.generate("obstacle", set={"problem": keys})


@pytest.mark.parametrize("solver", SOLVERS)
def test_zero_boundary_values_reach_the_published_solution_of_the_ball_problem(solver):
    """Bueler, PETSc for Partial Differential Equations, chapter 12, scaled to the unit square."""
    touching, A, B = 0.697965148223374, 0.680259411891719, 0.471519893402112
    cells, errors = (16, 32, 64, 128), []
    for count in cells:
        mesh = discretise(table(reaction=0, boundary="dirichlet"), 2, count, tolerance=1e-7)
        r = np.hypot(*(4 * axis - 2 for axis in mesh.coordinates)).ravel()
        ball = np.sqrt(1 - np.minimum(r, 0.9) ** 2) - np.maximum(0, r - 0.9) * 0.9 / np.sqrt(0.19)
        exact = np.where(r < touching, ball, B - A * np.log(np.maximum(r, touching)))
        # The boundary values are lifted by the outer solution, continued smoothly inside r = 2.
        t = np.minimum(r**2 / 4 - 1, 0)
        lift = B - A * np.log(np.maximum(r, 2)) - A / 2 * (t - t**2 / 2 + t**3 / 3 - t**4 / 4)
        source = 16 * 2 * A * t**3  # the Laplacian of the lift
        errors.append(rms(solve(solver, mesh, ball - lift, source) + lift - exact))
    assert order(cells, errors) == pytest.approx(2, abs=0.3)
    assert errors[-1] < 1e-4

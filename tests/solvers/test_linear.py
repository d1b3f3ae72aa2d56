import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
import ufl

import opbench
from manufactured import at_nodes, discretise, position, solve
from opbench.spaces.elements import Line
from opbench.spaces.transform import along_axes
from opbench_generators.problems.darcy import Darcy
from opbench_generators.problems.obstacle import Obstacle
from opbench_generators.solvers import choose, make_solver
from opbench_generators.solvers.base import LOOSE_TOLERANCE, Discretisation
from opbench_generators.solvers.dolfinx.domain import Domain
from support import SMALL, assert_same_data, order, relative_errors

DARCY = {"kind": "darcy"}


@pytest.mark.parametrize("solver", ["batched", "dolfinx"])
@pytest.mark.parametrize(
    ("dim", "degree", "cells", "finest_error"),
    [
        (1, 1, (16, 32, 64), 2e-3),
        (1, 6, (8, 12, 16), 5e-10),
        (2, 2, (6, 12, 24), 2e-4),
        (2, 6, (6, 8, 10), 1e-8),
        (3, 2, (4, 6, 9), 4e-3),
    ],
)
def test_manufactured_solutions_converge_at_order_degree_plus_one(
    solver, dim, degree, cells, finest_error
):
    x = position(dim)
    a = 1 + 0.4 * ufl.sin(2 * np.pi * sum(x[k] for k in range(dim)))
    u = np.prod([ufl.sin(2 * np.pi * x[k] + k + 1) for k in range(dim)])
    errors = []
    for count in cells:
        mesh = discretise(DARCY, dim, count, degree, tolerance=1e-12)
        nodal = solve(solver, mesh, at_nodes(a, mesh), at_nodes(-ufl.div(a * ufl.grad(u)), mesh))
        points, weights = mesh.line.gauss(degree + 3)
        centred = (nodal - nodal @ mesh.weights).reshape(1, *mesh.shape)
        values = along_axes([mesh.line.basis(points)] * dim, centred)[0]
        axes = np.meshgrid(*[points] * dim, indexing="ij")
        exact = np.prod([np.sin(2 * np.pi * axis + k + 1) for k, axis in enumerate(axes)], axis=0)
        errors.append(
            np.sqrt(along_axes([weights[None]] * dim, (values - exact)[None] ** 2).item())
        )
    # At degree 6 the quadrature's error, which is one order higher, shows down to rounding.
    assert degree + 0.8 < order(cells, errors) < degree + (2 if degree == 6 else 1.35)
    assert errors[-1] < finest_error


@pytest.mark.parametrize(
    ("degree", "cells", "contrast", "unit", "load"),
    [(1, 96, 1e6, 1, 1), (6, 8, 1e4, 1e-15, 1e-22), (6, 8, 2, 1e12, 1e20), (2, 24, 2, 1, 1e-25)],
)
def test_single_precision_costs_little_of_the_tolerance_at_any_contrast_and_in_any_units(
    degree, cells, contrast, unit, load
):
    mesh = discretise({"kind": "darcy", "boundary": "dirichlet", "source": load}, 2, cells, degree)
    x, y = mesh.coordinates
    islands = unit * contrast ** (np.sin(3 * np.pi * x) * np.sin(2 * np.pi * y)) ** 2
    tight = replace(mesh, low_contrast=contrast < 10)
    loose = replace(tight, tolerance=LOOSE_TOLERANCE)
    single, double, exact = (
        solve("batched", each, islands) for each in (loose, replace(loose, sobolev=2), tight)
    )
    assert (single.dtype, double.dtype) == (np.float32, np.float64)
    of_single, of_double = relative_errors(single, exact), relative_errors(double, exact)
    assert of_single < of_double + LOOSE_TOLERANCE / 4


class ReactionDiffusion(opbench.Problem):
    """Every coefficient of the batched class depends on the input."""

    anisotropic: bool

    def forms(self, u, v, fields, dx):
        a, f = fields.input, fields.source
        stiffness = ufl.inner(ufl.grad(u), ufl.grad(v))
        if self.anisotropic:
            wind = ufl.as_vector([1, -0.7, 0.4][: len(ufl.grad(u))])
            stiffness += 2 * ufl.dot(wind, ufl.grad(u)) * ufl.dot(wind, ufl.grad(v))
        return ((0.5 + 2 * a) * stiffness + (3 + a) * u * v) * dx, (f - 7 * a + 1) * v * dx


@pytest.mark.parametrize(
    ("dim", "degree", "cells"), [(1, 6, 1), (1, 6, 3), (2, 2, 2), (2, 2, 3), (3, 2, 2)]
)
@pytest.mark.parametrize(
    ("anisotropic", "periodic"), [(False, True), (True, True), (True, False), (False, False)]
)
def test_the_tensor_from_ffcx_gives_the_system_that_dolfinx_assembles(
    dim, degree, cells, anisotropic, periodic
):
    problem = ReactionDiffusion(source="sin(x)", anisotropic=anisotropic)
    mesh = Discretisation(problem, Line(cells, degree, periodic), dim, 1e-13)
    field = np.random.default_rng(0).uniform(0.5, 2, mesh.nodes)
    domain = Domain(mesh)
    domain.put(field, domain.input)
    a, L = mesh.problem.forms(
        ufl.TrialFunction(domain.V), ufl.TestFunction(domain.V), domain.fields, domain.dx
    )
    A = domain.matrix(domain.compile(a)).convert("dense").getDenseArray()
    expected, unknown = np.zeros(mesh.nodes), ~domain.is_given
    expected[domain.node_of[unknown]] = np.linalg.solve(
        A, domain.assemble(domain.compile(L)).array
    )[unknown]
    for solver in ("batched", "dolfinx"):
        np.testing.assert_allclose(solve(solver, mesh, field)[0], expected, atol=1e-10)


def test_a_form_outside_the_batched_class_is_refused():
    class Squared(Darcy):
        def forms(self, u, v, fields, dx):
            return super().forms(u, v, fields._replace(input=fields.input**2), dx)

    with pytest.raises(opbench.InputError, match="dolfinx"):
        choose(Squared(source="0"), 2, "batched")


def test_the_two_solvers_write_the_same_darcy_data():
    for solver in ("batched", "dolfinx"):
        opbench.generate("darcy", n=40, out=solver, solver=solver, **SMALL)
    assert_same_data("./dolfinx", "./batched", tolerance=3e-7)


def test_a_failed_solve_stops_the_run_and_names_the_sample(monkeypatch):
    from opbench.recipes import Resolved

    def inputs(self, seed, split, samples):
        return np.where(samples[:, None] == 77, np.nan, original(self, seed, split, samples))

    original = Resolved.draw
    monkeypatch.setattr(Resolved, "draw", inputs)
    with pytest.raises(opbench.SolveError, match="train sample 77;"):
        opbench.generate("darcy", n=100, **SMALL)
    with pytest.raises(opbench.IncompleteError):
        opbench.load("darcy.zarr")


@pytest.mark.parametrize("problem", [Darcy(source="sin(2*pi*x)"), Obstacle(source="-1")])
def test_a_dolfinx_solver_is_freed_and_with_it_its_communicators(problem):
    mesh = Discretisation(problem, Line(6, 1), 2, 1e-8)
    solver = weakref.ref(make_solver("dolfinx", mesh))
    gc.collect()
    assert solver() is None

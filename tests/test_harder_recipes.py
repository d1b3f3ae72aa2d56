"""Each harder dataset against a solver or a published figure of its own."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import fft, sparse
from scipy.sparse.linalg import spsolve

import opbench
import spectral
from opbench.recipes import read_recipe, shipped_resolution
from opbench_generators.operators.finite_element import FiniteElementOperator
from opbench_generators.operators.samples import clean_samples
from opbench_generators.solvers import make_solver
from support import relative_errors, rms


def resolved(name):
    return shipped_resolution(read_recipe(name)).resolved


@pytest.mark.parametrize(("name", "least"), [("darcy-rough", 10), ("darcy-lognormal", 1000)])
def test_high_contrast_labels_match_a_spectral_solution(name, least):
    train = opbench.load(name, n=300)
    a = train.on_grid(64).x.reshape(300, -1)
    assert np.median(a.max(1) / a.min(1)) >= least
    first = train.subset(slice(12))
    fields = first.on_grid(135)
    source = spectral.default_source(*np.indices((135, 135)) / 135)
    truth = fields.encode([spectral.solve(a[0].astype(float), source, 1e-7) for a in fields.x])
    error = rms(relative_errors(first.y, truth))
    assert error < train.metadata.origin.resolved.tolerance
    assert 0.3 < error / train.metadata.label_error < 2


def test_multigrid_iterations_stay_bounded_as_contrast_and_mesh_grow():
    counts = {}
    for radius, cells in [(0.05, 14), (0.62, 14), (1.3, 28), (0.62, 56)]:
        base = resolved("darcy-lognormal")
        measure = base.input.measure.model_copy(update={"radius": radius})
        inputs = (base.input.model_copy(update={"measure": measure}),)
        mesh = base.mesh.model_copy(update={"cells": cells})
        operator = FiniteElementOperator(base.but(inputs=inputs, mesh=mesh))
        clean_samples(operator, 0, "train", np.arange(32))
        counts[radius, cells] = operator.solver.iterations
    assert max(counts.values()) <= 30, counts


@pytest.mark.parametrize("name", ["darcy-lognormal", "darcy-dirichlet", "darcy-rough"])
def test_both_preconditioners_and_dolfinx_agree(name):
    operator = FiniteElementOperator(resolved(name).model_copy(update={"tolerance": 1e-9}))
    expected = clean_samples(operator, 0, "train", np.arange(3))["y_clean"]
    for solver, low_contrast in (
        ("batched", not operator.discretisation.low_contrast),
        ("dolfinx", True),
    ):
        operator.solver = make_solver(
            solver, replace(operator.discretisation, low_contrast=low_contrast)
        )
        assert (
            relative_errors(
                clean_samples(operator, 0, "train", np.arange(3))["y_clean"], expected
            ).max()
            < 2e-7
        )


def test_dirichlet_labels_match_a_spectral_solution_of_the_reflected_problem():
    train = opbench.load("darcy-dirichlet", n=8)
    x, y = np.indices((129, 129)) * 2 / 129
    sines = np.sin(np.pi * x) * np.sin(np.pi * y) + 2 * np.sin(2 * np.pi * x) * np.sin(np.pi * y)
    source = (
        4 * 4 * np.pi**2 * (sines + np.sin(np.pi * x) * np.sin(3 * np.pi * y))
    )  # on a torus of side 2
    waves = [np.sqrt(2) * np.sin(np.pi * np.outer(x[:, 0], j)) for j in train.y_space.index.T]
    bumps = [
        np.where(j, np.sqrt(2), 1) * np.cos(np.pi * np.outer(x[:, 0], j))
        for j in train.x_space.index.T
    ]
    inputs = [1 + (bumps[0] * c) @ bumps[1].T for c in train.x * train.x_space.weight]
    truth = np.array(
        [((spectral.solve(a, source) @ waves[1]) * waves[0]).sum(0) / 129**2 for a in inputs]
    )
    error = rms(relative_errors(train.y, truth))
    assert error < 2e-7
    assert 0.5 < error / train.metadata.label_error < 2
    assert np.abs(train.at_points([[0, 0.3], [1, 0.6], [0.2, 1]]).y).max() < 1e-12


def test_fno_inputs_have_the_papers_covariance_and_two_values():
    train = opbench.load("darcy-fno", n=16)
    assert train.on_grid().x.shape == (16, 1, 85, 85)
    assert set(np.unique(train.x)) == {3, 12}
    assert np.mean(train.x == 12) == pytest.approx(0.5, abs=0.05)
    assert train.metadata.x.own_grid  # the Gaussian field is not stored

    recipe = train.metadata.origin.resolved
    space = recipe.drawn.space.with_side(8)
    draws = space.decoder([(np.arange(16) + 0.5) / 16] * 2).decode(
        recipe.input.measure.draw(recipe.input.field.but(space=space), 0, "train", np.arange(4000))
    )
    variances = (fft.dctn(draws, axes=(1, 2), norm="ortho")[:, :5, :5] / 16).var(0)
    expected = (np.pi**2 * (np.indices((5, 5)) ** 2).sum(0) + 9) ** -2.0
    expected[0, 0] = 0
    np.testing.assert_allclose(variances, expected, rtol=0.1, atol=1e-15)


def test_fno_labels_are_the_five_point_scheme_of_that_paper():
    keys = {"cells": 84, "input.modes": 1000}
    fields = opbench.load("darcy-fno", n=2, set=keys).on_grid()
    step = sparse.diags([-1.0, 1.0], [0, -1], (84, 83)) * 84
    for a, u in zip(fields.x[:, 0].astype(float), fields.y[:, 0], strict=True):
        A = 0
        for D, edges in (
            (sparse.kron(step, sparse.eye(83)), (a[1:, 1:-1] + a[:-1, 1:-1]) / 2),
            (sparse.kron(sparse.eye(83), step), (a[1:-1, 1:] + a[1:-1, :-1]) / 2),
        ):
            A = A + D.T @ sparse.diags(edges.ravel()) @ D
        expected = np.pad(spsolve(A.tocsc(), np.ones(83**2)).reshape(83, 83), 1)
        assert relative_errors(u[None], expected[None]) < 1e-6


def test_a_recipe_may_give_its_own_mean_coefficient_and_source():
    keys = {"input.offset": "2 + cos(2*pi*y)", "problem.source": "sin(2*pi*(x + y))"}
    fields = opbench.load("darcy", n=3, set=keys).on_grid(65)
    x, y = np.indices((65, 65)) / 65
    assert np.abs(fields.x - 2 - np.cos(2 * np.pi * y)).max() < 0.9
    truth = [spectral.solve(a[0].astype(float), np.sin(2 * np.pi * (x + y))) for a in fields.x]
    assert relative_errors(fields.y[:, 0], np.array(truth)).max() < 1e-6

"""`opbench.operator` gives any input its solution to the tolerance, or refuses it."""

import pickle
import tracemalloc

import numpy as np
import pytest
import torch

import opbench
from opbench.recipes import built_in
from opbench_generators.function import operator as module
from support import relative_errors

GRID = np.meshgrid(*[np.arange(96) / 96] * 2, indexing="ij")


@pytest.mark.parametrize("recipe", built_in())
def test_a_recipes_own_inputs_get_their_stored_labels_and_no_residual(recipe):
    data, op = opbench.load(recipe, n=1 if "stokes" in recipe else 3), opbench.operator(recipe)
    y = op(data.x)
    assert (y.shape, y.dtype) == (data.y.shape, data.y.dtype)
    # darcy-fno stores less of its inputs than it solved for, and float64 is solved more closely.
    share = {"darcy-fno": 1, "darcy-smooth": 0.5, "poisson": 0.1}.get(recipe, 0.01)
    # A warm input has no law to be familiar from, so it is solved more closely too.
    share = 3 if recipe == "kuramoto-sivashinsky" else share
    assert relative_errors(y, data.y).max() < share * op.tolerance
    assert op.residual(data.x, data.y).mean() < 2 * op.tolerance


@pytest.mark.parametrize("recipe", ["darcy", "darcy-dirichlet", "obstacle"])
@pytest.mark.parametrize("placement", [{}, {"centred": True}, {"endpoint": True}])
def test_on_a_grid_it_gives_what_the_view_has(recipe, placement):
    fields, op = opbench.load(recipe, n=3).on_grid(50, **placement), opbench.operator(recipe)
    u = op.on_grid(50, **placement)(fields.x)
    assert u.shape == fields.y.shape
    assert relative_errors(u, fields.y).max() < op.tolerance
    assert (opbench.operator(fields)(fields.x) == u).all()


def test_one_sample_a_tensor_a_list_or_no_channel_give_the_same_in_their_shape(darcy):
    data, op = opbench.load(darcy, n=2), opbench.operator(darcy)
    y, fields = op(data.x), data.on_grid(40)
    for form in (data.x[1], torch.tensor(data.x[1], requires_grad=True), data.x[1].tolist()):
        np.testing.assert_allclose(op(form), y[1], atol=1e-7)
    on_grid = op.on_grid(40)
    for index in (np.s_[:, 0], np.s_[1], np.s_[1, 0], np.s_[:1]):
        assert on_grid(fields.x[index]).shape == fields.y[index].shape
    assert op(data.x[:0]).shape == (0, 835)
    assert op.error(data.x[0]).shape == on_grid.residual(fields.x[0], fields.y[0]).shape == ()
    assert (pickle.loads(pickle.dumps(op))(data.x) == y).all()


def layered(a):
    """The solution on a line for f = 4 pi^2 cos(2 pi x), by integrating twice."""
    x, k = np.arange(len(a)) / len(a), 2j * np.pi * np.arange(1, len(a) // 2 + 1)
    flux = -2 * np.pi * np.sin(2 * np.pi * x)
    slope = (flux - np.mean(flux / a) / np.mean(1 / a)) / a
    return np.fft.irfft(np.append(0, np.fft.rfft(slope)[1:] / k))


@pytest.mark.parametrize(
    "permeability",
    [
        lambda x: 1 + 0.98 * np.sin(2 * np.pi * x + 1),
        lambda x: 1 + 0.3 * np.sin(2 * np.pi * 21 * x),  # as many waves as the mesh has node pairs
        lambda x: 1e-4 * np.exp(3 * np.cos(2 * np.pi * (x - 0.3))),
        lambda x: 1 + 2 * np.exp(-(((x - 0.4) / 0.03) ** 2)),
    ],
)
def test_a_foreign_input_is_solved_to_the_tolerance(permeability):
    keys = {"problem.source": "4*pi**2 * cos(2*pi*x)", "tolerance": 1e-5}
    op = opbench.operator(opbench.load("darcy", n=1, set=keys)).on_grid(96)
    a, truth = permeability(GRID[0]), layered(permeability(np.arange(96 * 16) / 96 / 16))[::16]
    error = np.linalg.norm(op(a) - truth[:, None]) / np.linalg.norm(truth) / np.sqrt(96)
    assert error < 1e-5
    assert error / 3 < op.error(a) <= 1e-5


def test_rougher_and_larger_coefficients_meet_the_tolerance_and_their_error_is_known():
    data, op = opbench.load("darcy", n=4), opbench.operator("darcy")
    corners = np.sign(data.x) * data.metadata.x_scale
    x = np.concatenate([data.x, corners, data.x * data.x_space.frequency**1.5 / 2])
    fine = opbench.load("darcy", n=1, set={"tolerance": 1e-8, "output.modes": 835})
    errors = relative_errors(op(x), opbench.operator(fine)(x))
    assert errors.max() < 1e-6
    np.testing.assert_allclose(np.log(op.error(x)), np.log(errors), atol=np.log(1.5))


def test_a_spike_between_the_meshs_nodes_still_lifts_the_membrane():
    op, obstacle = opbench.operator("obstacle-1d").on_grid(1024), np.full((1, 1024), -10.0)
    obstacle[0, 301] = 1
    distance = np.abs((np.arange(1024) - 301 + 512) % 1024 - 512) / 1024
    truth = -4 + 5 * np.cosh(0.5 - distance) / np.cosh(0.5)
    assert relative_errors(op(obstacle), truth[None]) < op.tolerance


def test_an_input_beyond_any_mesh_is_refused_by_its_number():
    op, a = opbench.operator("darcy", set={"dim": 1}).on_grid(2048), np.ones((3, 2048))
    a[2] = np.random.default_rng(0).uniform(1, 2, 2048)
    with pytest.raises(opbench.SolveError, match="Sample 2 is too rough for a tolerance of 1e-06"):
        op(a)


@pytest.mark.parametrize(
    ("recipe", "value", "message"),
    [
        ("darcy", -1, "Sample 70 falls to -1, and the equation needs a positive input"),
        ("darcy", 0, "Sample 70 falls to"),
        ("darcy", np.nan, "Sample 70 has a NaN or an infinity in x"),
        ("darcy-lognormal", 0, "Sample 70 has a value that is not positive"),
        ("obstacle", np.inf, "Sample 70 has a NaN or an infinity in x"),
    ],
)
def test_a_bad_value_is_refused_and_its_sample_named(recipe, value, message):
    a = np.ones((72, 1, 16, 16), np.float32)
    a[70] = value
    with pytest.raises(opbench.InputError, match=message):
        opbench.operator(recipe).on_grid(16)(a)


def test_one_value_below_zero_is_refused_though_no_node_sees_it():
    a = np.ones((256, 256))
    a[100, 101] = -1e-3
    with pytest.raises(opbench.InputError, match=r"Sample 0 falls to -0\.001"):
        opbench.operator("darcy").on_grid(256)(a)


def test_wrong_shapes_and_requests_are_refused(darcy):
    op, x = opbench.operator(darcy), np.zeros((2, 835))
    for call, message in [
        (lambda: op(x[:, :32]), r"shape \(2, 32\); give \(n, 835\)"),
        (lambda: op(np.ones((2, 1, 64, 64))), "use on_grid for values"),
        (lambda: op.on_grid(8)(np.ones((2, 5, 8, 8))), r"give \(n, 1, 8, 8\)"),
        (lambda: op(x + 1j), "give an array of real numbers"),
        (lambda: op("inputs.npy"), "give an array of real numbers"),
        (lambda: op.vjp(x, x[0]), "give each sample its own"),
        (
            lambda: op.jvp(x, x * np.array([[1], [np.nan]])),
            "Sample 1 has a NaN or an infinity in dx",
        ),
        (lambda: op.residual(x, x[:1]), "give one y for each x"),
        (lambda: op.jacobian(x, 1000), "x_modes cannot be 1000"),
        (lambda: op.on_grid(4096), "at most 2,048 steps along an axis"),
        (lambda: opbench.operator(darcy, set={"dim": 1}), "recipe is fixed"),
        (lambda: opbench.operator("regression").on_grid(8), "have no grid"),
    ]:
        with pytest.raises(opbench.InputError, match=message):
            call()


def test_memory_is_flat_in_the_batchs_length(monkeypatch):
    monkeypatch.setattr(module, "REMEMBERED_BYTES", 2**20)
    op, x = opbench.operator("darcy"), opbench.load("darcy", n=4000).x
    op.vjp(x[:1], x[:1])

    def beyond_the_result(count):
        tracemalloc.start()
        size = op.vjp(x[:count], x[:count]).nbytes
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak - size

    assert beyond_the_result(4000) < 1.1 * beyond_the_result(400)


@pytest.mark.parametrize(
    ("recipe", "least", "most"),
    [
        ("darcy", 0.9, 1.15),
        ("darcy-dirichlet", 0.9, 1.15),
        ("darcy-rough", 0.6, 1.5),
        ("darcy-fno", 0.5, 2),
        ("darcy-lognormal", 0.3, 5),
        ("obstacle", 0.05, 3),
        ("obstacle-nonlinear", 0.05, 3),
    ],
)
def test_the_residual_tracks_the_error_within_the_stated_factors(recipe, least, most):
    data, op = opbench.load(recipe, n=8), opbench.operator(recipe)
    space, size = data.y_space, data.metadata.signal
    if not recipe.startswith("obstacle"):
        size = np.linalg.norm(space.to_orthonormal(data.y), axis=1, keepdims=True)
    noise = space.from_orthonormal(np.random.default_rng(0).normal(size=data.y.shape))
    for direction in (data.y, -data.y, np.roll(data.y, 1, 0) - data.y, noise):
        unit = direction / np.linalg.norm(space.to_orthonormal(direction), axis=1, keepdims=True)
        for error in (0.1, 10 * op.tolerance):
            wrong = (data.y + error * size * unit).astype(np.float32)
            ratios = op.residual(data.x, wrong) / error
            assert least < ratios.min() <= ratios.max() < most


def test_the_residual_feels_a_mean_a_wall_and_a_foreign_contrast():
    fields = opbench.load("darcy-lognormal", n=2).on_grid(64)
    op, lifted = opbench.operator(fields), fields.y + fields.y.std()
    assert (op.residual(fields.x, lifted) > 0.3 * relative_errors(lifted, fields.y)).all()
    a = np.where(np.hypot(GRID[0] - 0.5, GRID[1] - 0.5) < 0.2, 1e4, 1e3)[::6, ::6]
    op = op.on_grid(16)
    assert op.residual(a, 1.01 * op(a)) == pytest.approx(0.01)

    fields = opbench.load("darcy-dirichlet", n=2).on_grid(41, endpoint=True)
    raised = fields.y + (np.arange(41) == 0)
    found = opbench.operator(fields).residual(fields.x, raised)
    np.testing.assert_allclose(found, relative_errors(raised, fields.y) / 2**0.5, 0.1)


@pytest.mark.parametrize("unit", [1e-15, 1e9])
def test_the_permeabilitys_unit_does_not_matter(unit):
    op = opbench.operator("darcy").on_grid(96)
    a = 2 + np.sin(2 * np.pi * GRID[0]) * np.cos(2 * np.pi * GRID[1])
    assert relative_errors(unit * op(unit * a)[None], op(a)[None]) < 1e-6


def test_a_score_reports_the_residual_of_values_on_a_grid(darcy, obstacle):
    test = opbench.load(darcy, "test")
    for grid in (24, 64):
        score = opbench.score(0.99 * test.on_grid(grid).y, test)
        assert score.residual == pytest.approx(0.01, rel=0.15)
        assert score.residual_floor < (1e-6 if grid == 64 else 1e-4)
    assert "Residual" in str(score)
    assert opbench.score(0.99 * test.y, test).residual is None
    framed = test.in_frame("pyramid")
    asked = opbench.score(0.99 * framed.y, framed, residual=True)
    assert asked.residual == pytest.approx(score.residual, rel=1e-3)
    lifted = opbench.score(opbench.load(obstacle, "test").on_grid().y + 0.01, obstacle)
    assert lifted.residual_floor < 1e-5
    assert 1 / 3 < lifted.residual / lifted.relative_l2 < 3

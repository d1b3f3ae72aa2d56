"""The direct solver, Newton's method and the derivatives, for any form."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import opbench
from equations import WAVE, recipe, stage_of
from opbench_generators.solvers.batched import direct, lanes
from opbench_generators.solvers.batched.elimination import MAX_WIDTH, Elimination
from opbench_generators.systems.affine import affine_map
from opbench_generators.systems.newton import newton
from support import OPBENCH, PROJECT, SMALL, assert_same_data, relative_errors, run

EXAMPLES = PROJECT / "examples/systems"
FEW = "input.modes = 6\nmeasure.radius = 0.2\n"
COARSE = {"domain.shape": "plate", "domain.divisions": 8, "degree": 2, "input.modes": 5}
CASES = {
    "channel": lambda: ("darcy-channel", {"input.modes": 6}),
    "helmholtz": lambda: ("helmholtz", {"input.modes": 6, "problem.omega": 9}),
    "shape": lambda: ("elasticity", COARSE),
    "stokes": lambda: (EXAMPLES / "stokes.toml", {}),
    "robin": lambda: (EXAMPLES / "heat_sink.toml", {}),
    "advection": lambda: (
        recipe("Manufactured", f'{FEW}problem.cube = 5\nproblem.dirichlet.left = "{WAVE[2]}"'),
        {},
    ),
    "complex": lambda: (recipe("Saturating", f'{FEW}problem.boundary = "natural"'), {}),
    "random walls": lambda: (
        recipe("darcy", f'{FEW}inputs = {{ a = "random", g = "random" }}'),
        {"problem.dirichlet": {"left": "g", "top": "x + g**2 * a"}},
    ),
    "torus": lambda: (
        recipe("darcy", f"{FEW}inputs = {{ a = {{}}, f.mean_zero = true }}"),
        {"measure.radius": 0.1},
    ),
    "obstacle": lambda: (
        recipe("obstacle", f'{FEW}problem.boundary = "dirichlet"\nproblem.nonlinearity = 1'),
        {"output.kind": "nodal", "output.grid": 9, "input.offset": -0.1},
    ),
}


def case(name, **options):
    file, keys = CASES[name]()
    resolved, stage = stage_of(file, keys, **options)
    return stage, resolved.draw(0, "val", np.arange(3)).astype(float)


@given(st.integers(1, 70), st.floats(0.02, 0.6), st.booleans(), st.integers(0, 99))
def test_each_lane_solves_its_own_sparse_matrix(size, density, is_symmetric, seed):
    random = np.random.default_rng(seed)
    pattern = random.random((size, size)) < density
    pattern = pattern | pattern.T | np.eye(size, dtype=bool)
    matrices = random.normal(size=(lanes.LANES, size, size)) * pattern
    matrices = matrices + matrices.mT if is_symmetric else matrices
    matrices += 3 * size * np.diag(random.choice([-1, 1], size))
    elimination = Elimination(sparse.csr_array(pattern * 1.0))
    panels, order = elimination.panels(), np.argsort(elimination.place)
    ordered = matrices[:, order][:, :, order]
    rows, columns = np.tril(ordered[0]).nonzero()
    factors = np.zeros((2 - is_symmetric, elimination.entries, lanes.LANES), np.float32)
    for factor, triangle in zip(factors, (ordered, ordered.mT), strict=False):
        factor[elimination.address(rows, columns)] = triangle[:, rows, columns].T
    inverses, work = np.zeros((2, size, lanes.LANES), np.float32)
    direct.factorise(
        panels, factors, inverses, np.zeros((MAX_WIDTH * (size + 4), lanes.LANES), np.float32)
    )
    b, x = random.normal(size=(2, size, lanes.LANES))
    direct.solve(panels, factors[0], factors[-1], inverses, order.astype(np.uint32), b, work, x)
    np.testing.assert_allclose(np.einsum("lij,jl->il", matrices, x), b, atol=1e-5)


def test_newton_damps_a_step_that_overshoots_and_reports_a_lane_without_a_root():
    targets = np.array([[0.5, -1.2, 2.0, 0.0]])

    def solved(chosen):
        return newton(
            lambda u: np.arctan(u) - targets[:, chosen],
            lambda at: lambda loads: loads * (1 + at**2),
            np.full((1, 4), 9.0)[:, chosen],
            [slice(None)],
            1e-12,
            is_linear=False,
        )

    u, is_solved = solved(slice(None))
    assert is_solved[:3].tolist() == [True, True, False]
    np.testing.assert_allclose(u[0, :2], np.tan(targets[0, :2]), rtol=1e-11)
    assert solved(slice(1, 2))[0] == u[0, 1]


def test_newton_does_not_take_the_small_steps_of_a_stiff_matrix_for_convergence():
    targets, start = np.array([[1.4], [np.arctan(-1)]]), np.array([[0.0], [-1.0]])

    def wall(u):
        return np.exp(200 * (u - 1.5))

    def inverse_at(u):
        return lambda loads: loads / (1 / (1 + u**2) + 200 * wall(u))

    u, is_solved = newton(
        lambda u: np.arctan(u) + wall(u) - targets, inverse_at, start, [slice(None)], 1e-6, False
    )
    assert is_solved.all()
    np.testing.assert_allclose(np.arctan(u) + wall(u), targets, atol=1e-3)


@pytest.mark.parametrize("name", CASES)
def test_dolfinx_assembles_the_same_equation(name):
    (ours, x), (theirs, _) = case(name), case(name, solver="dolfinx")
    assert (ours.width, theirs.width) == (lanes.LANES, 1)
    y = [stage.solve(x, np.arange(3)).y for stage in (ours, theirs)]
    assert relative_errors(*y).max() < 1e-8


@pytest.mark.parametrize("name", CASES)
def test_the_derivatives_leave_a_remainder_of_order_two_and_are_each_others_transposes(name):
    stage, x = case(name)
    samples, random = np.arange(3), np.random.default_rng(0)
    solved, dx = stage.solve(x, samples), np.roll(x, 1, 0)
    tangent = solved.jvp(dx[:, None])[:, 0]
    remainders = [
        np.linalg.norm(stage.solve(x + step * dx, samples).y - solved.y - step * tangent)
        for step in (2e-3, 1e-3)
    ]
    assert remainders[0] / remainders[1] == pytest.approx(4, abs=0.1)
    assert remainders[1] < 1e-5 * np.linalg.norm(tangent)
    dy = random.normal(size=solved.y.shape)
    adjoint = solved.vjp(dy[:, None])[:, 0]
    np.testing.assert_allclose(np.vecdot(adjoint, dx), np.vecdot(dy, tangent), rtol=1e-8)


def test_a_mesh_too_large_for_the_lanes_gives_the_same_one_sample_at_a_time(monkeypatch):
    stage, x = case("stokes")
    monkeypatch.setattr("opbench_generators.systems.matrices.MAX_ENTRIES", 10)
    alone, _ = case("stokes")
    both = [each.solve(x, np.arange(3)) for each in (stage, alone)]
    assert alone.width == 1
    assert relative_errors(*(each.y for each in both)).max() < 1e-9
    assert relative_errors(*(each.jvp(x[:, None]) for each in both)).max() < 1e-8


def test_a_contrast_beyond_single_precision_is_still_solved():
    keys = {"dim": 1, "inputs.f": "0", "input.modes": 2, "problem.kind": "darcy"}
    _, stage = stage_of(
        "darcy-channel", keys | {"problem.dirichlet": {"left": 1, "right": 0}}, 8, 60
    )
    swing = np.array([[0, 0.1], [0, -11]])
    u, (x,) = stage.solve(swing, np.arange(2)).u, stage.elements.nodes.T
    fine = np.linspace(0, 1, 200_001)
    for solution, (_, size) in zip(u, swing, strict=True):
        resistance = np.exp(-size * np.sqrt(2) * np.cos(np.pi * fine))
        through = np.append(0, np.cumsum(resistance[1:] + resistance[:-1]))
        np.testing.assert_allclose(
            solution, 1 - np.interp(x, fine, through / through[-1]), atol=1e-6
        )


@pytest.mark.parametrize("name", ["reaction-diffusion", "darcy-lshape"])
def test_threads_ranks_and_resuming_give_the_same_store(name):
    sizes = {"n_val": 3, "n_test": 5, "progress": False}
    whole = opbench.generate(name, n=150, out="whole.zarr", threads=1, **sizes)
    opbench.generate(name, n=37, out="parts.zarr", threads=2, **sizes)
    flags = "--n", 150, "--n-val", 3, "--n-test", 5, "--out", "parts.zarr"
    run(*OPBENCH, "generate", name, *flags, ranks=2)
    assert_same_data("parts.zarr", whole, 2e-6)
    verdict = opbench.verify("parts.zarr", samples=1)
    assert verdict
    assert "with dolfinx" in str(verdict)


def test_a_foreign_input_is_refined_until_it_meets_the_tolerance():
    data, op = opbench.load("darcy-channel", n=2), opbench.operator("darcy-channel")
    x = data.x.astype(float)
    x[1, 250:300] *= 20
    _, fine = stage_of("darcy-channel", degree=8, cells=24)
    for end, field in zip(fine.ends.outputs, data.metadata.y.fields, strict=True):
        end.field = field
    fine.encoders = [fine.elements.encoder(end, 1) for end in fine.ends.outputs]
    exact, flux = fine.solve(x, np.arange(2)).y, data.metadata.y.columns["flux"]
    errors = relative_errors(op(x)[:, flux], exact[:, flux])
    assert errors.max() < op.tolerance
    assert op.error(x) == pytest.approx(errors, rel=0.7)


def test_the_operator_works_on_grids_with_channels_and_labels_a_file_of_them():
    fields = opbench.load("darcy-channel", n=3).on_grid(48, centred=True)
    op = opbench.operator(fields)
    assert relative_errors(op(fields.x), fields.y).max() < 2 * op.tolerance
    assert op.vjp(fields.x[0], fields.y[0]).shape == (2, 48, 48)
    assert op.residual(fields.x, 1.1 * fields.y) == pytest.approx(0.1, rel=0.02)
    np.save("mine.npy", fields.x)
    store = opbench.generate("darcy-channel", inputs="mine.npy", centred=True, **SMALL)
    assert relative_errors(opbench.load(store).on_grid().y, fields.y).max() < 2 * op.tolerance
    assert opbench.verify(store, samples=1, solver="batched")


def test_an_unstable_branch_is_refused_and_a_first_guess_chooses_another():
    file = recipe("AllenCahn", f'{FEW}problem.boundary = "natural"\ninputs.f = "random"')
    with pytest.raises(opbench.InputError, match=r"unstable.*first_guess"):
        opbench.load(file, n=2)
    fields = opbench.load(file, n=2, set={"problem.first_guess": -1}).on_grid(8)
    assert np.abs(fields.y + 1).max() < 0.01


def test_refinement_stops_when_the_error_does(monkeypatch):
    monkeypatch.setattr("opbench_generators.resolution.system_probe.MAX_PROBES", 64)
    keys = 'problem.dirichlet.left = 0\ninputs.a.kind = "scalar"\ninputs.a.radius = 0.1\n'
    keys += 'output = { kind = "nodal", grid = 9 }'
    with pytest.raises(opbench.InputError, match=r"stopped falling"):
        opbench.load(recipe("Rounded", f"dim = 1\ntolerance = 1e-6\n{keys}"), n=1)


@pytest.mark.parametrize("boundary", ["dirichlet", "periodic"])
def test_an_affine_maps_blocks_give_what_solving_gives(boundary):
    keys = {"problem.boundary": boundary, "input.modes": 40}
    resolved, stage = stage_of(recipe("darcy", "inputs = { a = 1, f.mean_zero = true }"), keys)
    x = resolved.draw(0, "val", np.arange(5)).astype(float)
    blocks = affine_map(stage, resolved, 1e-7, float)
    assert relative_errors(blocks(x), stage.solve(x, np.arange(5)).y).max() < 1e-7

"""Systems against what is known of their solutions."""

from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import quad

import opbench
from equations import WAVE, kirsch, nodal, recipe, stage_of, swirl, wave
from opbench.access.describe import describe
from opbench.recipes import built_in, read_recipe
from opbench.spaces.elements import Line
from ship_results import shipped_board
from support import PROJECT, SMALL, relative_errors, rms

NUMBER = 'inputs.a = { kind = "scalar", radius = 0.5 }\n'
FIXTURES = PROJECT / "tests/fixtures"
DOMAINS = {
    "square": (2, "", "left", "right"),
    "cube": (3, "", "front", "top"),
    "triangles": (2, 'domain = { shape = "lshape", divisions = 4 }', "notch", "bottom"),
    "curved": (2, 'domain = { shape = "plate", divisions = 8 }', "left", "hole"),
    "tetrahedra": (3, f'domain.file = "{FIXTURES}/block.msh"', "foot", "7"),
}


def order(errors):
    return np.log2(errors[0] / errors[1])


@pytest.mark.parametrize(
    ("domain", "degree", "cells", "cube", "most"),
    [
        ("square", 1, 8, 0, 3e-3),
        ("square", 4, 2, 5, 1e-7),
        ("cube", 3, 2, 0, 1e-4),
        ("triangles", 1, 4, 0, 2e-3),
        ("triangles", 3, 2, 5, 1e-5),
        ("curved", 3, 2, 0, 1e-5),
        ("tetrahedra", 2, 2, 0, 3e-3),
    ],
)
def test_three_kinds_of_condition_converge_at_the_elements_order(domain, degree, cells, cube, most):
    dim, table, held, robin = DOMAINS[domain]
    keys = f'problem.dirichlet.{held} = "{WAVE[dim]}"\nproblem.robin = "{robin}"\n'
    file = recipe("Manufactured", f"dim = {dim}\nproblem.cube = {cube}\n{keys}{NUMBER}{table}")
    solutions = (nodal(file, [0.3], degree=degree, cells=k * cells) for k in (1, 2))
    errors = [rms(u - wave(x)) for x, u in solutions]
    assert order(errors) > degree + 0.7
    assert errors[1] < most


@pytest.mark.parametrize("table", ["", 'domain = { shape = "square", divisions = 4 }'])
def test_taylor_hood_elements_converge_to_a_stokes_flow(table):
    walls = 'problem.dirichlet.all = ["sin(x) * cos(y)", "-cos(x) * sin(y)"]\n'
    file, errors = recipe("Swirl", walls + NUMBER + table), []
    for cells in (2, 4) if table else (8, 16):
        resolved, stage = stage_of(file, degree=2, cells=cells)
        points, y = np.random.default_rng(0).random((50, 2)), stage.solve(np.zeros((1, 1)), [0]).y
        points = resolved.y.own_mesh.points if table else points
        velocity, pressure = (
            resolved.y.space.evaluate(y.reshape(3, -1), points)[:2],
            y[0, -resolved.y.space.modes :],
        )
        exact = swirl(points.T)
        errors.append(
            [rms(velocity - exact[0]), rms(resolved.y.space.evaluate(pressure, points) - exact[1])]
        )
    assert (order(np.array(errors)) > [2.7, 1.7]).all()
    assert (np.array(errors[1]) < [2e-5, 8e-3]).all()


def test_poisson_is_the_sine_series_of_its_source():
    data = opbench.load("poisson", n=64, dtype="float64")
    points, weights = Line(64).gauss(8)
    sines = data.y_space.with_side(256)
    source = data.x_space.decoder([points] * 2).decode(data.x)
    integrals = sines.factors(0, points).T * weights
    exact = (integrals @ source @ integrals.T).reshape(64, -1)[:, sines.slots] / sines.eigenvalues
    stored, (stated,) = exact[:, : data.y_space.modes], data.metadata.origin.errors.values()
    assert 0.5 < stated.label / rms(relative_errors(data.y, stored)) < 2
    assert 0.5 < stated.truncation / rms(relative_errors(sines.rows(stored)[0], exact)) < 2


def test_what_flows_along_the_channel_grows_by_what_its_source_puts_in():
    data, (points, weights) = opbench.load("darcy-channel", n=32), Line(8).gauss(8)
    across = np.stack(np.meshgrid(0.25 + points / 2, points, indexing="ij"), -1)
    sources = data.at_points(across.reshape(-1, 2)).x[:, 1] @ np.outer(weights / 2, weights).ravel()
    before, after = (
        data.at_points(np.insert(points[:, None], 0, x, 1)).y[:, 1] @ weights for x in (0.25, 0.75)
    )
    assert (np.abs(after - before - sources) < 1e-3 * data.metadata.y["flux"].unit).all()
    inlet, outlet = data.field("u").on_grid(33, endpoint=True).y[:, 0, [0, -1]].swapaxes(0, 1)
    assert max(rms(inlet - 1), rms(outlet)) < 2e-3
    assert abs(np.corrcoef(*np.split(data.x_unit.T.ravel(), 2))[0, 1]) < 0.04


def test_reaction_diffusion_converges_to_a_manufactured_solution():
    u = "(y + sin(pi * y) * cos(pi * x))"
    keys = {"inputs.f": f"2 * pi**2 * sin(pi * y) * cos(pi * x) + {u}**3", "input.modes": 1}
    solutions = (nodal("reaction-diffusion", [0], keys=keys, degree=3, cells=k) for k in (3, 6))
    errors = [rms(u - y - np.sin(np.pi * y) * np.cos(np.pi * x)) for (x, y), u in solutions]
    assert order(errors) > 3.7
    assert errors[1] < 1e-5


def test_the_cube_matters_in_reaction_diffusion():
    fields = opbench.load("reaction-diffusion", n=64).on_grid(32, centred=True)
    assert np.mean(fields.y**3) > 0.3 * fields.source.mean()


def test_helmholtz_on_a_line_is_the_outgoing_greens_function():
    keys = {"dim": 1, "inputs.f": "exp(-(20 * x - 8)**2)", "input.modes": 1}
    k, errors = 38 / np.exp(0.1), []
    for cells in (16, 32):
        (x,), u = nodal("helmholtz", [0.1], keys=keys, degree=4, cells=cells)
        chosen = np.arange(len(x))[::cells]

        def exact(at):
            def green(y):
                return 0.5j / k * np.exp(1j * k * abs(at - y) - (20 * y - 8) ** 2)

            return quad(green, 0, 1, points=[at], complex_func=True, epsabs=1e-13)[0]

        real, imag = u.reshape(2, -1)[:, chosen]
        errors.append(
            relative_errors((real + 1j * imag)[None], np.array([[*map(exact, x[chosen])]]))[0]
        )
    assert order(errors) > 4.7
    assert errors[1] < 1e-5


def test_at_the_corner_of_the_l_the_solution_grows_like_r_to_two_thirds():
    keys = {"domain.divisions": 128, "input.modes": 1}
    resolved, stage = stage_of("darcy-lshape", keys | {"domain.shape": "lshape"})
    x, y = resolved.y.own_mesh.points.T
    u, r = stage.solve(np.zeros((1, 1)), [0]).y[0], np.hypot(x - 0.5, y - 0.5)
    near = (x == y) & (r > 2e-3) & (r < 2e-2)
    assert near.sum() >= 3
    assert np.polyfit(np.log(r[near]), np.log(u[near]), 1)[0] == pytest.approx(2 / 3, abs=0.02)
    # The L of side 2 has a largest value of 0.1494, and this one is half its size.
    assert 4 * u.max() == pytest.approx(0.1494, abs=2e-4)


@pytest.mark.parametrize(("radius", "most"), [(0.2, 6e-3), (0.15, 1e-2)])
def test_the_stress_at_a_round_hole_is_kirschs(radius, most):
    along = list(read_recipe("elasticity").inputs["position"].along)
    text = f'problem.radius = {radius}\ninputs.r = {{ kind = "scalar", along = {along} }}\n'
    errors = []
    for divisions in (24, 48):
        file = recipe("Kirsch", f'{text}domain = {{ shape = "plate", divisions = {divisions} }}')
        resolved, stage = stage_of(file)
        mesh, x = resolved.y.own_mesh, np.array([[radius - 0.2]])
        stress = stage.solve(x, [0]).y.reshape(3, -1)[2]
        places = resolved.input.field.shown(list(mesh.points.T))(np.full((1, len(stress)), x))[0]
        xx, yy, xy = kirsch(places, radius)
        exact = np.sqrt(xx**2 - xx * yy + yy**2 + 3 * xy**2)
        errors.append(np.sqrt((stress - exact) ** 2 @ mesh.weights / (exact**2 @ mesh.weights)))
    assert order(errors) > 1.5
    assert errors[1] < most
    assert stress.max() == pytest.approx(3, rel=0.02)


def test_an_obstacle_between_walls_is_touched_where_a_parabola_leaves_it():
    text = """dim = 1
        problem = { kind = "obstacle", boundary = "dirichlet", reaction = 0, source = -8 }
        inputs.a = { kind = "scalar", offset = -0.36, radius = 0.1 }"""
    Path("walls.toml").write_text(text)
    fields = opbench.load("walls.toml", n=20).on_grid()
    (x,), depth = fields.coordinates, -fields.x[:, 0]
    free = np.maximum(0, np.sqrt(depth / 4) - np.minimum(x, 1 - x))
    errors = relative_errors(fields.y[:, 0], 4 * free**2 - depth)
    assert errors.max() < 1e-4
    assert (fields.y >= fields.x - 1e-7).all()


@pytest.mark.parametrize("probes", [32, 4096])
def test_a_sample_near_a_resonance_is_solved_to_the_tolerance_too(probes, monkeypatch):
    monkeypatch.setattr("opbench_generators.resolution.remembered._code", lambda: probes)
    monkeypatch.setattr("opbench_generators.resolution.system_probe.MAX_PROBES", probes)
    monkeypatch.setattr("opbench_generators.resolution.system_probe.RESONANT_PROBES", 32)
    keys = 'problem.boundary = "dirichlet"\ninputs.k = { kind = "scalar", offset = 3, radius = 1 }'
    file = recipe("Resonant", f"dim = 1\ntolerance = 1e-4\nmesh.degree = 2\n{keys}")
    data = opbench.load(opbench.generate(file, n=3000, **SMALL), dtype="float64")
    fields = data.on_grid(64)
    (x,), k = fields.coordinates, 3 + data.x
    errors = relative_errors(fields.y[:, 0], (np.cos(k * (x - 0.5)) / np.cos(k / 2) - 1) / k**2)
    assert np.abs(k - np.pi).min() < 1e-3
    assert errors.max() < 3e-4


def test_two_random_inputs_on_the_torus_give_what_one_and_a_formula_give(darcy):
    data, source = opbench.load(darcy, n=3), read_recipe("darcy")
    measure = data.metadata.origin.resolved.input.measure
    text = f"""tolerance = 1e-5
        inputs.a = {{ modes = {data.x.shape[1]}, radius = {measure.radius}, smoothness = 4 }}
        inputs.f = {{ modes = 30, mean_zero = true }}"""
    op, fields = opbench.operator(recipe(source.problem.kind, text)), data.on_grid(40)
    both = np.concatenate([fields.x, np.broadcast_to(fields.source, fields.x.shape)], 1)
    assert relative_errors(op.on_grid(40)(both), fields.y).max() < 2e-5


@pytest.mark.parametrize(
    "name", ["darcy-channel", "reaction-diffusion", "helmholtz", "darcy-lshape"]
)
def test_the_stated_label_error_is_the_distance_from_a_far_finer_solution(name):
    data = opbench.load(name, n=32, dtype="float64")
    resolved = data.metadata.origin.resolved
    _, stage = stage_of(
        name, degree=resolved.mesh.degree + 1, cells=int(1.5 * resolved.mesh.cells + 0.5)
    )
    carriers = stage.solve(data.x, np.arange(32)).carriers
    for field, end in zip(resolved.y.fields, stage.ends.outputs, strict=True):
        end.field = field
        exact = stage.elements.encoder(end, 1).apply(carriers[:, resolved.y.layers[field.name]])
        stored = data.field(field.name).y.reshape(exact.shape)
        errors = relative_errors(*map(field.space.to_orthonormal, (stored, exact)))
        stated = data.metadata.origin.errors[field.name]
        assert stated.label / 5 < rms(errors) < 1.5 * stated.label
        assert errors.max() < 3 * resolved.tolerance


@pytest.mark.parametrize(
    "name", [name for name in built_in() if describe(name).origin.resolved.domain]
)
def test_a_systems_labels_are_five_times_closer_than_its_best_baseline(name):
    board = shipped_board(name)
    errors = {result.model: result.score.relative_l2 for result in board.results}
    network = "transolver" if board.metadata.y.own_mesh else "unet"
    assert {"framenet-relu", "framenet-repu", "ridge", "kernel-ridge", network} <= errors.keys()
    assert min(errors.values()) > 5 * board.metadata.origin.resolved.tolerance


@pytest.mark.parametrize("unit", [1, 1e-6, 1e-14])
def test_an_unknown_is_solved_for_beside_a_far_larger_one(unit):
    """c'' = 6 k c^2 has the solution 1 / (k (1 + x)^2)."""
    text = f"""dim = 1
        tolerance = 1e-5
        problem.unit = {unit}
        problem.dirichlet.left = {{ T = 300, c = "{unit} / k" }}
        problem.dirichlet.right = {{ T = "300 + 1e-3 * k", c = "{unit} / k / 4" }}
        inputs.k = {{ kind = "scalar", link = "exp" }}"""
    fields = opbench.load(recipe("Trace", text), n=20, dtype="float64").on_grid(16, centred=True)
    (x,), k = fields.coordinates, fields.x[:, 0]
    assert relative_errors(fields.y[:, 0], 1e-3 * k * x).max() < 1e-5
    assert relative_errors(fields.y[:, 1], 1 / k / (1 + x) ** 2).max() < 3e-5

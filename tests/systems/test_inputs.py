"""Inputs at a mesh's nodes, inputs by name, and inputs that have no accurate solution."""

import numpy as np
import pytest
import torch

import opbench
from equations import recipe, stage_of
from opbench import InputError
from opbench.base.progress import Progress
from opbench_generators.operators import ladder
from opbench_generators.systems.shapes import SHAPES
from support import relative_errors

WALLS = 'problem.boundary = "dirichlet"\n'


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("disk")
    text = f"""{WALLS}tolerance = 0.01
        domain = {{ shape = "disk", divisions = 8 }}
        inputs.a = {{ link = "exp", modes = 4, radius = 0.3 }}
        inputs.f = {{ offset = "3 + x", modes = 3 }}"""
    file = recipe("darcy", text, folder / "disk.toml")
    sizes = {"n": 2, "n_val": 0, "n_test": 0}
    return opbench.load(opbench.generate(file, **sizes, out=folder / "disk.zarr", progress=False))


def test_rows_decode_to_the_values_of_a_view_in_numpy_and_in_torch(disk):
    shaped, boxed = opbench.load("elasticity", n=2), opbench.load("darcy-channel", n=2)
    for data, view in [
        (disk, disk.on_mesh()),
        (shaped, shaped.on_mesh()),
        (boxed, boxed.on_grid(9)),
    ]:
        for key in "xy":
            rows, values = getattr(data, key), getattr(view, key)
            np.testing.assert_allclose(view.decode(rows, key), values, atol=1e-4)
            decoded = opbench.nn.Decoder(view, key)(torch.tensor(rows))
            np.testing.assert_allclose(decoded, values, atol=1e-4)
    view = disk.on_mesh()
    assert (view.encode(view.y) == disk.y).all()
    x = torch.tensor(disk.x[:1], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(opbench.nn.Decoder(view, "x"), x, fast_mode=True)


def test_rough_nodal_inputs_are_solved_to_the_tolerance_and_differentiated(disk):
    view, op = disk.on_mesh(), opbench.operator(disk).on_mesh()
    assert relative_errors(op(view.x), view.y).max() < op.tolerance
    random = np.random.default_rng(0)
    x = view.x[:1] * np.exp(random.normal(size=view.x[:1].shape))
    finest = op._function(True).solve_on(3, x.reshape(1, -1), np.arange(1)).y
    assert relative_errors(op(x)[:, 0], finest) < op.tolerance
    dx, dy = random.normal(size=x.shape), random.normal(size=view.y[:1].shape)
    change = op.jvp(x, dx)
    np.testing.assert_allclose(change, (op(x + 1e-6 * dx) - op(x - 1e-6 * dx)) / 2e-6, atol=1e-6)
    assert np.vdot(change, dy) == pytest.approx(np.vdot(dx, op.vjp(x, dy)))


def test_a_linear_input_is_the_same_at_the_nodes_as_by_its_formula():
    text = f'{WALLS}domain = {{ shape = "square", divisions = 4 }}\nmesh.cells = 3\n'
    op = opbench.operator(recipe("darcy", f'{text}inputs.a = {{ offset = "1 + x", modes = 1 }}'))
    values = 1 + SHAPES["square"].stored(4).points[:, 0]
    np.testing.assert_allclose(op.on_mesh()(values), op(np.zeros(1)), atol=1e-9)


def test_each_refusal_on_a_mesh_names_a_call_that_works(disk):
    view, op, shaped = disk.on_mesh(), opbench.operator(disk), opbench.operator("elasticity")
    assert op.x_columns == {"a": slice(0, 4), "f": slice(4, 7)}
    for refused, remedy in [
        (lambda: op(view.x), r"use on_mesh\(\)"),
        (lambda: op.on_grid(8), r"use on_mesh\(\)"),
        (lambda: op.residual(disk.x, view.y), "encode"),
        (lambda: op.x_space, r"x_columns\[name\]"),
        (lambda: view.decode(disk.x), 'key="x"'),
        (lambda: view.encode(view.x), "operator takes their values"),
        (lambda: disk.decode(disk.y), "call on_mesh"),
        (lambda: op.on_mesh()(-view.x), "not positive"),
        (shaped.on_mesh, "only as coefficients"),
        (lambda: shaped(np.ones((1, 2, 864))), "use coefficients"),
    ]:
        with pytest.raises(InputError, match=remedy):
            refused()


def test_a_sensor_may_lie_on_the_curved_wall(disk):
    angles = np.linspace(0, 6, 50)
    rim = np.column_stack([np.cos(angles), np.sin(angles)])
    assert np.abs(disk.at_points(0.5 + 0.5 * rim).y).max() < 0.05 * np.abs(disk.y).max()
    with pytest.raises(InputError, match="outside the mesh"):
        disk.at_points(0.5 + 0.53 * rim[:1])


@pytest.mark.parametrize(
    ("kind", "conductivity"),
    [
        ("Conducting", "-1 - fields.k**2"),
        ("Conducting", "fields.x[0] * (1 + fields.k**2)"),
        ("Lossy", "fields.k + 1j"),
    ],
)
def test_a_coefficient_may_be_negative_touch_zero_or_pass_round_it(kind, conductivity):
    text = f'{WALLS}dim = 1\ninputs.k.modes = 2\nproblem.conductivity = "{conductivity}"'
    _, stage = stage_of(recipe(kind, text))
    assert stage.solve(np.array([[0.0, 1.0]]), np.arange(1)).y.any()


def test_a_pinned_mesh_whose_error_is_no_estimate_is_refused():
    text = f"{WALLS}dim = 1\ninputs.k = {{ offset = 40, modes = 1 }}\nmesh = {{ cells = 4 }}"
    with pytest.raises(InputError, match="say nothing of the solutions"):
        opbench.info(recipe("Resonant", text))


class Scripted(ladder.Ladder):
    """Its solution on each level has a given error."""

    goal, most_cells = 1e-3, 19

    def __init__(self, resolved, errors):
        self.resolved, self.errors, self.finest = resolved, errors, 0

    def solve_on(self, number, x, samples):
        self.finest = max(self.finest, number)
        return np.rec.fromarrays([x, 1 + 0 * x + self.errors[max(number, 0)]], names="x,y")

    def norms(self, y):
        return np.abs(y)[None]

    def is_seen(self, number, x, samples):
        return np.ones(len(x), bool)


def test_a_stalled_refinement_is_given_up_before_the_finest_meshes(monkeypatch, capsys):
    def refined(errors):
        own = Scripted(resolved, errors)
        own.progress, one = Progress(shown=True), np.zeros(1)
        try:
            own.checked(own.solve_on(0, one, one), one.astype(int), one > 0)
        except opbench.SolveError:
            return own.finest, False
        return own.finest, True

    resolved, _ = stage_of("darcy-lshape", {"domain.divisions": 4})
    monkeypatch.setattr(ladder, "QUIET_SECONDS", 0)
    assert refined([0.1, 0.03, 0.02, 0.013, 0.009, 0.006]) == (3, False)
    assert "Refining for sample 0" in capsys.readouterr().err
    assert refined([0.1, 0.05, 0.016, 0.004, 0.0005, 0]) == (5, True)

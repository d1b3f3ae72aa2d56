"""Users' meshes, and data on meshes through every interface."""

import json
import re
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import meshio
import numpy as np
import pytest
import xarray
from hypothesis import given
from hypothesis import strategies as st

import opbench
from equations import recipe, stage_of
from opbench import InputError
from opbench.spaces.grid import Grid
from opbench.spaces.legendre import Legendre
from opbench.spaces.meshed import MeshNodes
from opbench_generators.systems.gmsh import read_gmsh
from opbench_generators.systems.shapes import SHAPES
from support import PROJECT, SMALL, cli, python, run

FIXTURES, EXAMPLES = PROJECT / "tests/fixtures", PROJECT / "examples/systems"
SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1), (0.5, 0.5)]
FAN = [(1, 2, 5), (2, 3, 5), (3, 4, 5), (4, 1, 5)]


def gmsh_file(points=SQUARE, cells=FAN, kind=2):
    nodes = [f"{k} {' '.join(map(str, (*point, 0)[:3]))}" for k, point in enumerate(points, 1)]
    elements = [f"{k} {kind} 2 1 1 {' '.join(map(str, cell))}" for k, cell in enumerate(cells, 1)]
    lines = ["$MeshFormat", "2.2 0 8", "$EndMeshFormat", "$Nodes", len(nodes), *nodes, "$EndNodes"]
    lines += ["$Elements", len(elements), *elements, "$EndElements", ""]
    Path("mine.msh").write_text("\n".join(map(str, lines)))
    return Path("mine.msh")


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    out = tmp_path_factory.mktemp("plate") / "plate.zarr"
    return opbench.generate("elasticity", n=48, n_val=0, n_test=8, out=out, progress=False)


def test_each_format_that_gmsh_writes_gives_the_same_mesh():
    mesh = read_gmsh(EXAMPLES / "heat_sink.msh", 2)
    assert list(mesh.boundaries) == ["base", "bore", "fins"]
    assert mesh.weights.sum() == pytest.approx(2 - np.pi / 16, rel=2e-3)
    Path("windows.msh").write_bytes(
        (EXAMPLES / "heat_sink.msh").read_bytes().replace(b"\n", b"\r\n")
    )
    for path in (
        FIXTURES / "heat_sink-2.2.msh",
        FIXTURES / "heat_sink-binary.msh",
        Path("windows.msh"),
    ):
        other = read_gmsh(path, 2)
        np.testing.assert_allclose(other.points, mesh.points, atol=1e-14)
        assert (other.cell_data, other.facet_data) == (mesh.cell_data, mesh.facet_data)


def test_a_facet_in_two_groups_is_in_both_and_a_group_without_a_name_has_its_number():
    parts = read_gmsh(FIXTURES / "block.msh", 3).boundaries
    assert list(parts) == ["7", "ends", "foot"]
    assert len(parts["ends"]) == len(parts["7"]) + len(parts["foot"])


def test_a_group_inside_the_domain_takes_values_and_no_flux():
    text = gmsh_file().read_text().replace("$Elements\n4\n", "$Elements\n5\n9 1 2 7 7 1 5\n")
    Path("mine.msh").write_text(text)
    keys = 'domain.file = "mine.msh"\nproblem.dirichlet = { all = 0, 7 = 1 }\ninputs.a.modes = 1\n'
    _, stage = stage_of(recipe("darcy", keys))
    assert stage.solve(np.zeros((1, 1)), [0]).y.tolist() == [[1, 0, 0, 0, 1]]
    with pytest.raises(InputError, match="inside the domain"):
        stage_of(recipe("Flawed", f'{keys}problem.term = "v * fields.ds(7)"'))


def test_a_dented_quadrilateral_is_split_inside_and_spare_nodes_are_dropped():
    points = [(9, 9), (0, 0), (1, 0), (0.2, 0.2), (0, 1)]
    for turn in range(4):
        mesh = read_gmsh(gmsh_file(points, [np.roll([2, 3, 4, 5], turn)], kind=3), 2)
        assert (len(mesh.points), mesh.weights.sum()) == (4, pytest.approx(0.2))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: gmsh_file([*SQUARE[:4], (1.5, 0.5)]), r"inverted cell.* near \("),
        (lambda: gmsh_file([*SQUARE[:4], (0.5, 0)]), "without volume"),
        (lambda: gmsh_file([*SQUARE, (1, 1), (0, 0)], [(1, 2, 3), (7, 6, 4)]), "not joined"),
        (lambda: gmsh_file([*SQUARE[:4], (0.5, 0.5, 0.1)]), "plane"),
        (lambda: gmsh_file([*SQUARE[:4], ("nan", 0)]), "not finite"),
        (lambda: gmsh_file(cells=[(1, 2), (2, 3)], kind=1), "Physical Surface"),
        (lambda: gmsh_file([*SQUARE, (2, 2)], [(1, 2, 3, 4, 5, 6)], kind=9), "first-order"),
        (lambda: gmsh_file(cells=[(1, 2, 9)]), "not a whole Gmsh mesh"),
        (lambda: FIXTURES / "block.msh", "change the recipe's dim"),
        (lambda: EXAMPLES / "heat_sink.geo", "not a whole Gmsh mesh"),
        (lambda: "nowhere.msh", "No such file"),
    ],
)
def test_a_bad_mesh_is_refused_in_one_line(make, cause, capsys):
    status, _, error = cli(capsys, "generate", "darcy-lshape", "--set", f"domain.file={make()}")
    assert (status, len(error.splitlines())) == (2, 1)
    assert re.search(cause, error)
    assert not list(Path().glob("*.zarr"))


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9, 0.98])
def test_a_file_that_was_cut_short_is_refused(share):
    for path in (
        EXAMPLES / "heat_sink.msh",
        FIXTURES / "heat_sink-2.2.msh",
        FIXTURES / "heat_sink-binary.msh",
    ):
        content = path.read_bytes()
        Path("cut.msh").write_bytes(content[: int(share * len(content))])
        with pytest.raises(InputError, match="not a whole"):
            read_gmsh(Path("cut.msh"), 2)


PLATE = 'domain = { shape = "square", divisions = 8 }\n'
WALLS = 'problem.boundary = "dirichlet"\n'


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("darcy", "problem.dirichlet.Left = 0", "Unknown boundary 'Left'; did you mean left"),
        ("darcy", 'domain.shape = "disk"\nproblem.dirichlet.top = 0', "choose from rim, all"),
        ("darcy", 'domain.shape = "circle"', "Unknown shape"),
        ("darcy", 'problem.boundary = "natural"', "ill-posed: something"),
        ("darcy", 'domain.shape = "disk"', "ill-posed: something"),
        ("darcy", 'inputs = { a = "random", f = "random" }', "ill-posed: no solution"),
        ("darcy", f'{WALLS}inputs = {{ a = "random", g = 1 }}', "does not use the input g"),
        ("darcy", f'{WALLS}inputs.k = "random"', "give the recipe inputs.a"),
        ("darcy", f"{WALLS}inputs.a = 1", "No input is random"),
        ("darcy", f'{WALLS}inputs = {{ a = "x - 1", f = "random" }}', "not positive"),
        ("darcy", f"{WALLS}inputs.a.smothness = 1", "did you mean smoothness"),
        ("darcy", f"{WALLS}inputs.a.radius = 0.1\nmeasure.radius = 0.2", "would change nothing"),
        ("darcy", f'{WALLS}inputs.a = {{}}\noutput.kind = "fourier"', "stored in legendre"),
        ("darcy", f"{WALLS}inputs = {{ a = {{}}, f = 0 }}", "always zero"),
        ("darcy", 'problem.dirichlet.left = "log(a - 5)"', "not finite"),
        ("darcy", "problem.dirichlet.left = [1, 2]", "a formula for each of u"),
        ("darcy", 'problem.dirichlet.left = "exp(-1e12 * (y - 0.3)**2)"', "too narrow"),
        ("darcy", f'{WALLS}inputs = {{ a = {{}}, f = "exp(-1e12 * (x - 0.3)**2)" }}', "too narrow"),
        (
            "elasticity",
            f'{PLATE}problem.dirichlet.bottom.displacement_y = 0\ninputs.s.along = [0, "0.1 * y"]',
            "rigid motion",
        ),
        (
            "elasticity",
            f'{PLATE}problem.dirichlet.bottom = 0\ninputs.s = {{ along = [0, "y"], radius = 3 }}',
            "inside out",
        ),
        ("obstacle", f"{WALLS}input.offset = 1", "obstacle above"),
        ("Flawed", f'{WALLS}inputs.a = {{}}\nproblem.term = "v * ds"', "UFL's own ds"),
        ("Flawed", f'{WALLS}inputs.a = {{}}\nproblem.term = "v * v * dx"', "not linear in v"),
        ("Flawed", f'{WALLS}inputs.a = {{}}\nproblem.term = "(1 + v) * dx"', "not linear in v"),
        ("Flawed", f'{WALLS}inputs.a = {{}}\nproblem.term = "1j * v * dx"', "is complex"),
        ("Flawed", f'{WALLS}inputs.a = {{}}\nproblem.term = "v * dx(1)"', "subdomain"),
        (
            "Flawed",
            f'{WALLS}inputs.a = {{}}\nproblem.term = "div(grad(u)) * v * dx"',
            "second derivative",
        ),
        ("Flawed", 'problem.term = "v * fields.ds()"', "set problem.dirichlet"),
        (
            "Flawed",
            f'{WALLS}inputs.a = {{}}\nproblem.term = "v * fields.ds() + v * ds(1)"',
            "UFL's own ds",
        ),
        ("Flawed", f'{WALLS}inputs.a = {{}}\nproblem.term = "1 / 0"', "failed at line"),
        (
            "Flawed",
            f"{WALLS}inputs.a = {{}}\nproblem.term = \"__import__('numpy').sin(fields.x[0])\"",
            "use UFL's functions",
        ),
        ("Difference", f"{WALLS}inputs.a = {{}}", "as a pair"),
        ("Difference", "", "as a pair"),
        ("darcy", 'problem.dirichlet.left = "atan2(y, x)"', "problem.dirichlet.left cannot be"),
        ("darcy", 'problem.dirichlet.left.u = ["atan(y)"]', "Unknown function 'atan'"),
        ("darcy", f"{WALLS}problem.neumann.left = 1", "fields.ds"),
        ("Conducting", f"{PLATE}{WALLS}inputs.k.offset = 0.1", "changes sign with the input k"),
        (
            "Conducting",
            f'{WALLS}inputs.k = {{}}\nproblem.conductivity = "fields.x[0] - 0.3"',
            "changes sign; correct the formula",
        ),
    ],
)
def test_a_system_that_cannot_be_meant_is_refused_in_one_line(kind, text, cause, capsys):
    status, _, error = cli(capsys, "generate", recipe(kind, text))
    *progress, refusal = error.splitlines()
    assert status == 2
    assert cause in refusal
    assert all(line.startswith(("Compiling", "probes")) for line in progress if line.strip())
    assert not list(Path().glob("*.zarr"))


@pytest.mark.parametrize(
    ("shape", "area", "rim"),
    [
        ("square", 1, 4),
        ("lshape", 0.75, 4),
        ("disk", np.pi / 4, np.pi),
        ("plate", 1 - 0.04 * np.pi, 4 + 0.4 * np.pi),
    ],
)
def test_the_elements_of_a_shape_follow_its_boundary(shape, area, rim):
    _, stage = stage_of("darcy-lshape", {"domain.shape": shape, "domain.divisions": 8}, 4, 2)
    boundary = stage.elements.facets(("all",))
    assert stage.elements.cells.weights.sum() == pytest.approx(area, rel=1e-7)
    assert boundary.weights.sum() == pytest.approx(rim, rel=1e-7)
    assert np.vecdot(boundary.points, boundary.normals) @ boundary.weights == pytest.approx(
        2 * area
    )
    assert (np.linalg.det(SHAPES[shape].stored(32).sides) > 0).all()


@given(st.sampled_from(list(SHAPES)), st.integers(0, 99))
def test_a_linear_function_is_itself_at_any_point_of_a_mesh(shape, seed):
    mesh, random = SHAPES[shape].stored(8), np.random.default_rng(seed)
    shares = random.dirichlet([0.3] * 3, len(mesh.cells))
    points, slope = np.einsum("ck,cki->ci", shares, mesh.points[mesh.cells]), random.normal(size=2)
    values = MeshNodes.of(mesh).evaluate(mesh.points @ slope, points)
    np.testing.assert_allclose(values, points @ slope, atol=1e-12)


@given(st.integers(1, 200), st.sampled_from(["left", "vertex", "centre"]))
def test_legendre_modes_are_orthonormal_and_come_back_from_a_fine_grid(modes, placement):
    space, x = Legendre(dim=2, modes=modes), np.random.default_rng(modes).normal(size=(1, modes))
    points, weights = np.polynomial.legendre.leggauss(space.side)
    values = space.decoder([(points + 1) / 2] * 2).decode(x)[0]
    assert weights @ values**2 @ weights / 4 == pytest.approx(np.vdot(x, x))
    grid = Grid((512, 512), placement)
    np.testing.assert_allclose(space.encoder(grid).encode(space.decode(x, grid)), x, atol=2e-3)


def test_a_coarse_grid_is_scored_with_what_it_leaves_out():
    test = opbench.load("helmholtz", "test", 4)
    coarse, fine = (opbench.score(test.on_grid(size).y, test, residual=False) for size in (6, 96))
    assert coarse.relative_l2 == pytest.approx(coarse.relative_l2_floor, rel=1e-3)
    assert coarse.relative_l2 > 0.5
    assert fine.relative_l2 < 1e-3


def test_the_view_on_a_mesh_has_the_moved_nodes_and_the_graph(plate):
    data = opbench.load(plate, n=4)
    view, nodes = data.on_mesh(), data.y_space.modes
    assert data.channels == {
        "x": ["position_x", "position_y"],
        "y": ["displacement_x", "displacement_y", "von_mises"],
    }
    assert (view.x.shape, view.y.shape) == ((4, 2, nodes), (4, 3, nodes))
    np.testing.assert_allclose(view.positions, view.x, atol=1e-7)
    hole, top = view.boundaries["hole"], view.boundaries["top"]
    radii = 0.2 + data.x_space.evaluate(data.x, view.coordinates.T[hole])
    np.testing.assert_allclose(np.linalg.norm(view.x[:, :, hole] - 0.5, axis=1), radii, atol=1e-6)
    assert np.abs(view.x[:, 1, top] - 1).max() < 1e-6
    assert not view.y[:, :2, view.boundaries["bottom"]].any()
    assert nodes - view.edges.shape[1] // 2 + len(view.cells) == 0  # Euler's formula, with one hole
    assert view.weights.sum() == pytest.approx(1 - 0.04 * np.pi, rel=1e-3)
    np.testing.assert_allclose(data.at_points(view.coordinates.T[:9]).y, view.y[..., :9], atol=1e-4)
    assert (view.field("von_mises").y[:, 0] == view.y[:, 2]).all()
    assert view.to_xarray().y.dims == ("sample", "y_channel", "point")
    assert data.to_xarray()["y.von_mises"].shape == (4, nodes)
    for refused, cause in [
        (data.on_grid, "use on_mesh"),
        (lambda: data.at_points([[0.5, 0.5]]), "outside the mesh"),
        (lambda: data.cells, "call on_mesh"),
        (lambda: opbench.load(plate, noise="bounded", sigma=1), "white or pointwise"),
        (opbench.load("poisson", n=1).on_mesh, "no mesh"),
    ]:
        with pytest.raises(InputError, match=cause):
            refused()


def test_a_store_holds_its_mesh_once_and_needs_no_solver(plate):
    text = (plate / "zarr.json").read_text()
    assert text.count("point_data") == 1
    assert "point_data" not in json.dumps(opbench.info(plate))
    view, stored = opbench.load(plate).on_mesh(), xarray.open_zarr(plate, group="train")
    assert (stored.mesh_cells.values == view.cells).all()
    code = (
        f"import opbench, sys; d = opbench.load({str(plate)!r}).on_mesh(); opbench.score(d.y, d)\n"
    )
    python(code + "assert not {'numba', 'ufl', 'scipy', 'meshio'} & sys.modules.keys()")


def test_scores_weigh_the_nodes_and_take_the_channels_first_or_last(plate):
    view = opbench.load(plate, "test").on_mesh()
    guess = view.y.astype(float)
    guess[:, 2, 5] += 1
    score = opbench.score(guess, view, residual=True)
    norms = np.sqrt(view.y[:, 2] ** 2 @ view.weights)
    assert score.fields["von_mises"].relative_l2 == pytest.approx(
        np.mean(view.weights[5] ** 0.5 / norms)
    )
    assert score.fields["displacement"].relative_l2 == 0
    assert score.residual == pytest.approx(score.relative_l2, rel=0.01)
    assert (
        opbench.score(guess.mT, plate).mse
        == opbench.score(guess.reshape(8, -1), plate).mse
        == score.mse
    )
    with pytest.raises(InputError, match=r"give \(3, 864\)"):
        opbench.score(guess[:, :2], view)


def test_a_users_model_and_the_baselines_are_ranked_on_a_mesh(plate):
    Path("mine.py").write_text(
        "def fit(train):\n"
        "    mean = train.on_mesh().y.mean(0)\n"
        "    return lambda test: mean + 0 * test.on_mesh().x[:, :1]\n"
    )
    names = ["mean", "kernel-ridge", "transolver"]
    options = {"baselines": names, "sizes": 48, "sigma": 0, "budget": "quick", "progress": False}
    board = opbench.leaderboard(plate, models="mine.py:fit", **options)
    errors = {result.model: result.score.relative_l2 for result in board.results}
    assert errors.pop("kernel-ridge") < 0.5 * errors["mean"]
    assert errors.pop("transolver") < errors["mean"]
    assert len(errors) == 2
    assert np.ptp(list(errors.values())) < 1e-6
    assert list(Path("plate-leaderboard").glob("examples*.png"))
    assert "unet" not in opbench.baselines.suited_to(board.metadata)


def test_a_saved_model_of_a_mesh_refuses_another(plate):
    train = opbench.load(plate)
    opbench.baselines.get("ridge")(train).save("ridge.npz")
    model = opbench.baselines.load("ridge.npz")
    np.testing.assert_allclose(model(train), model(train.x), atol=1e-6)
    with pytest.raises(InputError):
        model(opbench.load("darcy-lshape", n=1))


def test_paraview_gets_each_samples_own_nodes(plate, capsys):
    assert cli(capsys, "export", plate, "plate.pvd")[0] == 0
    steps = [each.get("file") for each in ElementTree.parse("plate.pvd").iter("DataSet")]
    view, file = opbench.load(plate).on_mesh(), meshio.read(steps[3])
    assert len(steps) == 16
    np.testing.assert_allclose(file.points[:, :2], view.x[3].T, atol=1e-7)
    assert (file.point_data["displacement"][:, :2] == view.y[3, :2].T).all()
    assert (file.point_data["von_mises"] == view.y[3, 2]).all()
    assert (file.cells[0].data == view.cells).all()
    assert "exists" in cli(capsys, "export", plate, "plate.pvd")[2]
    assert "on a mesh" in cli(capsys, "export", plate, "plate.h5", "--grid", 8)[2]


@pytest.mark.parametrize(
    ("name", "kind"),
    [("obstacle-1d", "line"), ("darcy-channel", "quad"), ("darcy-3d", "hexahedron")],
)
def test_paraview_gets_the_cells_of_a_grid(name, kind):
    opbench.export(name, "out.pvd", n=1, grid=5)
    file, view = meshio.read("out/000000.vtu"), opbench.load(name, n=1).on_grid(5, endpoint=True)
    corners = file.points[file.cells_dict[kind]]
    assert (file.point_data["u"] == view.y[0, 0].ravel()).all()
    assert (np.linalg.norm(np.diff(corners[:, :4], axis=1), axis=2) == 0.25).all()


def test_an_export_of_mesh_data_is_imported_with_its_mesh(plate):
    opbench.export(plate, "plate.h5")
    again = opbench.load(opbench.import_fields("plate.h5", out="again.zarr")).on_mesh()
    view = opbench.load(plate).on_mesh()
    assert (again.x == view.x).all()
    assert (again.y == view.y).all()


def test_a_recipe_follows_the_content_of_its_mesh_and_its_store_needs_no_file():
    shutil.copytree(EXAMPLES, "mine")
    text = 'domain.file = "mine/heat_sink.msh"\nproblem.dirichlet.base = 0\nproblem.source = 1\n'
    text += "input.modes = 3\ntolerance = 0.01"
    store = opbench.generate(recipe("darcy", text), n=2, **SMALL)
    assert "mine/" not in (store / "zarr.json").read_text()
    shutil.copy(FIXTURES / "heat_sink-2.2.msh", "mine/heat_sink.msh")
    with pytest.raises(InputError, match=r"another recipe \(domain.file"):
        opbench.generate("recipe.toml", n=3, **SMALL)
    shutil.rmtree("mine")
    assert (
        "sound"
        in run(sys.executable, "-m", "opbench", "verify", store, "--solver", "batched").stdout
    )


def test_a_solid_is_solved_and_drawn():
    text = f'dim = 3\ntolerance = 0.02\ndomain.file = "{FIXTURES}/block.msh"\ninput.modes = 4\n'
    file = recipe(
        "darcy-flux", f"{text}problem.source = 0\nproblem.dirichlet = {{ foot = 1, 7 = 0 }}"
    )
    data = opbench.load(file, n=2)
    assert data.on_mesh().cells.shape[1] == 4
    assert len(opbench.plot(data, "solid.png").subfigs[0].axes) >= 2 * 5


@pytest.mark.parametrize(
    ("example", "arguments", "most"), [("graph", (16, 12), 0.25), ("gino", (64, 5), 0.5)]
)
def test_a_network_of_another_library_learns_on_a_mesh(example, arguments, most):
    ran = run(sys.executable, PROJECT / f"examples/{example}_on_mesh.py", *arguments)
    assert float(ran.stdout.split()[-1]) < most


def test_a_spike_inside_a_mesh_is_seen_whatever_its_formula_does_outside():
    singular = "1 / ((x - 0.75)**2 + (y - 0.75)**2)"
    spike = "1e4 * exp(-((x - 0.2317)**2 + (y - 0.3129)**2) / 1e-8)"
    keys = {"domain.divisions": 4, "tolerance": 0.05}
    assert len(opbench.load("darcy-lshape", n=1, set=keys | {"inputs.f": singular})) == 1
    with pytest.raises(InputError, match="too narrow"):
        opbench.load("darcy-lshape", n=1, set=keys | {"inputs.f": f"{singular} + {spike}"})


@pytest.mark.parametrize("x", [0.499, 0.5])
def test_a_spike_at_a_wall_within_the_bounding_box_is_seen(x):
    keys = {"domain.divisions": 4, "tolerance": 0.05}
    spike = f"1 + 1e4 * exp(-((x - {x})**2 + (y - 0.713)**2) / 1e-8)"
    with pytest.raises(InputError, match="too narrow"):
        opbench.load("darcy-lshape", n=1, set=keys | {"inputs.f": spike})

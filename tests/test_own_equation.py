import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import ufl

import opbench
from opbench.recipes import read_recipe
from opbench_generators.operators.finite_element import FiniteElementOperator
from opbench_generators.operators.samples import clean_samples
from opbench_generators.problems.obstacle import Obstacle
from opbench_generators.resolution.defaults import with_defaults
from opbench_generators.solvers import choose
from support import OPBENCH, PROJECT, SMALL, assert_same_data, python, run

EXAMPLES = PROJECT / "examples/own_equation"


def derivatives(values):
    """The spectral gradient of fields on an odd grid."""
    k = 2j * np.pi * np.fft.fftfreq(values.shape[-1], 1 / values.shape[-1])
    return [np.fft.ifft2(np.fft.fft2(values) * wave).real for wave in (k[:, None], k)]


def strong_form(store):
    """The input, u, grad u and f of a store, in float64."""
    train = opbench.load(store)
    fields = train.on_grid(65)
    u = fields.decode(train.y)
    return fields.x.astype(float), u, derivatives(u), fields.source


def divergence(flux):
    return derivatives(flux[0])[0] + derivatives(flux[1])[1]


def test_the_tutorials_reaction_diffusion_runs_batched_and_solves_its_equation():
    assert sum(len(path.read_text().splitlines()) for path in EXAMPLES.glob("reaction*")) < 30
    recipe = EXAMPLES / "reaction_diffusion.toml"
    store = opbench.generate(recipe, n=40, n_val=0, n_test=8, progress=False)
    c, u, slopes, f = strong_form(store)
    assert np.std(-divergence(slopes) + 50 * c * u - f) < 1e-3 * np.std(f)
    assert opbench.info(store)["solver"] == "batched"
    assert opbench.info(store)["noise_level"] == pytest.approx(0.03)
    board = opbench.leaderboard(recipe, baselines="ridge", sizes=30, progress=False)
    assert board.results[0].score.relative_l2 < 0.3

    flags = ["--n-val", 0, "--n-test", 8, "--out", "ranks.zarr"]
    for n in (20, 40):
        run(*OPBENCH, "generate", recipe, "--n", n, *flags, ranks=2)
    assert_same_data("ranks.zarr", store, tolerance=1e-9)


def test_the_tutorials_advection_runs_on_dolfinx_and_says_why(capsys):
    store = opbench.generate(EXAMPLES / "advection_diffusion.toml", n=4, n_val=0, n_test=0)
    assert (
        "Solving with dolfinx: the batched solver cannot run this form, since it is not a symmetric"
        in capsys.readouterr().err
    )
    a, u, slopes, f = strong_form(store)
    residual = -divergence([a * slope for slope in slopes]) + 8 * slopes[0] + 3 * slopes[1] + u - f
    assert np.std(residual) < 1e-3 * np.std(f)


def write(form, name="mine"):
    lines = [
        "import opbench",
        "from ufl import *",
        "class Mine(opbench.Problem):",
        "    def forms(self, u, v, fields, dx):",
    ]
    Path(f"{name}.py").write_text("\n".join([*lines, f"        return {form}", ""]))
    Path(f"{name}.toml").write_text(
        f'problem = "{name}.py:Mine"\ntolerance = 1e-4\nmeasure.radius = 0.1'
    )
    return f"{name}.toml"


def test_a_semilinear_form_runs_on_dolfinx():
    recipe = write(
        "(dot(grad(u), grad(v)) + 20*(fields.input*u + u**3)*v) * dx, fields.source*v * dx"
    )
    c, u, slopes, f = strong_form(opbench.generate(recipe, n=2, **SMALL))
    assert np.std(-divergence(slopes) + 20 * (c * u + u**3) - f) < 1e-2 * np.std(f)


@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        (lambda u, v, dx: u * v * dx, None),
        (lambda u, v, dx: 3 * u.dx(1) * v.dx(1) * dx, None),
        (lambda u, v, dx: (u.dx(0) * v.dx(1) + u.dx(1) * v.dx(0)) / 9 * dx, None),
        (lambda u, v, dx: u.dx(0) * v * dx, "not a symmetric"),
        (lambda u, v, dx: ufl.sin(u) * v * dx, "nonlinear"),
        (lambda u, v, dx: -u * v * dx, "not positive"),
        (lambda u, v, dx: u * v * dx(degree=4), "quadrature rule of its own"),
        (lambda u, v, dx: u.dx(0, 0) * v.dx(0, 0) * dx, "second derivatives"),
        (
            lambda u, v, dx: (
                ufl.sin(np.pi * ufl.SpatialCoordinate(dx.ufl_domain())[0]) * u * v * dx
            ),
            "position",
        ),
    ],
)
def test_only_forms_that_it_can_run_go_to_the_batched_solver(extra, reason):
    class Mine(opbench.Problem):
        @property
        def mean_zero(self):
            return True

        def forms(self, u, v, fields, dx):
            return fields.input * ufl.inner(ufl.grad(u), ufl.grad(v)) * dx + extra(
                u, v, dx
            ), fields.source * v * dx

    solver, given = choose(Mine(source="1"), 2, None)
    assert (solver, given) == ("batched", None) if reason is None else reason in given


def test_a_law_outside_the_diffusion_is_not_left_out():
    class Mine(Obstacle):
        def forms(self, u, v, fields, dx):
            a, L = super().forms(u, v, fields, dx)
            return a + fields.law * u * v * dx, L

    reason = "its law is in a term that is no diffusion"
    assert choose(Mine(source="-4", nonlinearity=1), 2, None) == ("dolfinx", reason)


@pytest.mark.parametrize(
    ("expression", "function"),
    [
        ("abs(c - 1)", lambda c: np.abs(c - 1)),
        ("max_value(c, 1.0)", lambda c: np.maximum(c, 1)),
        ("conditional(gt(c, 0.99), 12.0, 3.0)", lambda c: np.where(c > 0.99, 12, 3)),
    ],
)
def test_a_form_with_a_kink_is_not_taken_for_an_affine_one(expression, function):
    load = expression.replace("(c", "(fields.input")
    recipe = write(f"(dot(grad(u), grad(v)) + u * v) * dx, {load} * v * dx")
    store = opbench.generate(recipe, n=4, dim=1, degree=1, cells=512, **SMALL)
    fields = opbench.load(store).on_grid(512)
    # Testing with v = 1 shows that u and the load have the same mean.
    np.testing.assert_allclose(fields.y.mean(2), function(fields.x).mean(2), rtol=1e-4)
    assert opbench.info(store)["solver"] == "dolfinx"


def test_a_store_never_runs_the_file_that_made_it_and_an_edited_file_is_another_recipe():
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True)
    with open("reaction_diffusion.py", "a") as file:
        file.write("open('ran', 'w').close()\n")
    store = opbench.generate("reaction_diffusion.toml", n=4, n_val=0, n_test=2, progress=False)
    Path("ran").unlink()
    code = f"""
import opbench
store = {str(store)!r}
opbench.info(store), opbench.plot(store), opbench.export(store, "a.npz")
opbench.leaderboard(store, baselines="mean", sizes=4)
print(opbench.verify(store))
try:
    opbench.stream(store)
except opbench.InputError as error:
    print(error)
try:
    opbench.leaderboard(store, repeats=2)
except opbench.InputError as error:
    print(error)
"""
    out = python(code).stdout
    assert "Nothing was solved again" in out
    assert "sound" not in out
    assert out.count("give its recipe, not the store") == 2
    assert "leave out --repeats" in out
    assert not Path("ran").exists()

    with open("reaction_diffusion.py", "a") as file:
        file.write("edited = True\n")
    with pytest.raises(opbench.InputError, match=r"problem\.kind is ReactionDiffusion@"):
        opbench.generate("reaction_diffusion.toml", n=4)


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("u +", "SyntaxError"),
        ("1 / 0", "forms failed"),
        ("u * dx, v * dx", "must return"),
        ("dot(grad(u), grad(v)) * dx, v * dx", "mean_zero"),
        ("u * v * dx, v * dx + v * ds", "the torus has no boundary"),
        ("u * v * dx + jump(u) * jump(v) * dS, v * dx", "on facets"),
        ("u * v * dx, v * dx + v * dP", "at points"),
        ("u * v * dx, v * dx + v * dx(1)", "subdomain"),
        ("1j * u * v * dx, v * dx", "is complex"),
        ("u * v * dx, 1j * v * dx", "is complex"),
        ("div(u) * div(v) * dx, v * dx", "real scalars"),
        ("inner(sym(grad(u)), sym(grad(v))) * dx, v * dx", "real scalars"),
        ("u * v * v * dx, v * dx", "linear in v"),
        ("Constant(dx.ufl_domain()) * u * v * dx, v * dx", "has no value"),
        ("fields.law * u * v * dx, v * dx", "property law"),
    ],
)
def test_a_broken_problem_file_gets_one_message(form, cause):
    with pytest.raises(opbench.InputError, match=cause):
        opbench.generate(write(form))


def test_a_flux_on_walls_where_u_is_zero_is_refused():
    recipe = write("dot(grad(u), grad(v)) * dx, v * dx + 50 * v * ds")
    with pytest.raises(opbench.InputError, match="v = 0 on the walls"):
        opbench.generate(recipe, solver="dolfinx", set={"problem.boundary": "dirichlet"})


def test_a_failed_solve_recommends_only_a_solver_that_can_run_the_form(monkeypatch):
    def failure(recipe, solver):
        operator = FiniteElementOperator(with_defaults(read_recipe(recipe, {"dim": 1})), solver)
        monkeypatch.setattr(operator, "solver", lambda inputs: (inputs, np.zeros(1, bool)))
        with pytest.raises(opbench.SolveError) as caught:
            clean_samples(operator, 0, "train", np.arange(1))
        return str(caught.value)

    assert "--solver dolfinx" in failure("darcy", "batched")
    assert "--solver" not in failure(
        write("(u.dx(0) * v.dx(0) + u**3 * v) * dx, v * dx"), "dolfinx"
    )


def test_a_package_registers_problems_and_baselines_by_entry_point():
    shutil.copy(EXAMPLES / "reaction_diffusion.py", "plugin_problem.py")
    shutil.copy(PROJECT / "examples/my_model.py", "plugin_model.py")
    Path("plugin-1.dist-info").mkdir()
    Path("plugin-1.dist-info/METADATA").write_text("Name: plugin\nVersion: 1\n")
    Path("plugin-1.dist-info/entry_points.txt").write_text(
        "[opbench.problems]\nreacting = plugin_problem:ReactionDiffusion\n"
        "[opbench.baselines]\nquadratic = plugin_model:fit\n"
    )
    Path("mine.toml").write_text('problem = "reacting"\ndim = 1\nn_test = 9\nmeasure.radius = 0.2')
    out = run(
        sys.executable,
        "-m",
        "opbench",
        "leaderboard",
        "mine.toml",
        "--baselines",
        "quadratic,mean",
        "--sizes",
        100,
    ).stdout
    assert out.index("quadratic") < out.rindex("mean")


ALLEN_CAHN = (
    "(0.05 * fields.input * dot(grad(u), grad(v)) + (u**3 - u) * v) * dx, fields.source*v * dx"
)


@pytest.mark.parametrize("sign", ["", "-"])
def test_an_unstable_solution_is_refused_until_a_first_guess_chooses_one(sign):
    recipe, keys = write(sign + ALLEN_CAHN), {"dim": 1, "problem.source": 0.1 if not sign else -0.1}
    with pytest.raises(opbench.InputError, match=r"unstable .* rate 0\.97.*problem.first_guess"):
        opbench.generate(recipe, n=2, set=keys, **SMALL)
    # With a constant source, the solutions are the roots of u^3 - u = 0.1.
    for guess, root in zip(
        [-1, 0, "40 + sin(2*pi*x)"], np.sort(np.roots([1, 0, -1, -0.1])), strict=True
    ):
        data = opbench.load(recipe, n=2, set=keys | {"problem.first_guess": guess})
        np.testing.assert_allclose(data.on_grid(8).y, root, rtol=1e-4)


def test_a_first_guess_that_would_do_nothing_is_refused():
    with pytest.raises(opbench.InputError, match="Only a nonlinear equation"):
        opbench.generate("darcy", set={"problem.first_guess": 1})

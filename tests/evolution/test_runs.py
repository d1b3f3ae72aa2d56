"""Generating in time: the same samples however they are made, and clear refusals."""

import re
from pathlib import Path

import h5py
import numpy as np
import pytest

import opbench
from opbench.access.describe import describe
from opbench.errors import InputError, SolveError
from opbench_generators.evolution.levels import Levels, differences
from support import OPBENCH, PROJECT, SMALL, cli, contents, in_time, relative_errors, run


@pytest.mark.parametrize(("recipe", "n"), [("burgers", 1100), ("navier-stokes", 20)])
def test_threads_ranks_and_extending_give_the_same_bits(recipe, n):
    whole = contents(opbench.generate(recipe, n=n, out="whole.zarr", threads=1, **SMALL))
    opbench.generate(recipe, n=3, out="parts.zarr", threads=2, **SMALL)
    sizes = "--n", n, "--n-val", 0, "--n-test", 0
    run(*OPBENCH, "generate", recipe, *sizes, "--out", "parts.zarr", ranks=2)
    for name, array in contents("parts.zarr").items():
        assert np.array_equal(array, whole[name])
    assert opbench.verify("parts.zarr", progress=False)


def test_the_error_is_stated_for_each_frame(capsys):
    errors = opbench.info("kuramoto-sivashinsky")["origin"]["errors"]["u"]
    assert len(errors["frames"]) == 50
    assert 1000 * errors["frames"][0] < max(errors["frames"]) == errors["label"] < 1e-4
    assert "By frame" in cli(capsys, "info", "kuramoto-sivashinsky")[1]


def test_a_sample_that_magnifies_errors_is_refined_by_itself():
    resolved = describe("kuramoto-sivashinsky").origin.resolved
    loose = resolved.scheme.model_copy(update={"step": 1e-6, "grid": 1e-5, "cut": 1e-6})
    levels = Levels(resolved.but(scheme=loose), resolved.x, resolved.y)
    data, samples = opbench.load("kuramoto-sivashinsky", n=4), np.arange(4)
    plain, settled = levels.solve_on(0, data.x, samples), levels.as_drawn(data.x, samples)
    exact = plain._replace(y=data.y.reshape(plain.y.shape))
    assert differences(plain, exact).max() > 1e-3
    assert differences(settled, exact).max() < 3e-4


def test_a_horizon_that_chaos_defeats_is_refused_with_one_that_works(monkeypatch):
    monkeypatch.setattr("opbench_generators.resolution.evolution.SMALLEST", 2**-22)
    keys = {"problem.horizon": 400, "problem.frames": 1, "problem.warm_up": 30}
    with pytest.raises(InputError, match="Chaos defeats") as refusal:
        opbench.generate("kuramoto-sivashinsky", set=keys, n=1, **SMALL)
    longest = float(re.search(r"is about ([\d.]+),", str(refusal.value))[1])
    assert 10 < longest < 100
    assert not list(Path().glob("*.zarr"))
    data = opbench.load("kuramoto-sivashinsky", n=1, set=keys | {"problem.horizon": longest})
    assert data.metadata.label_error < 1e-4


def test_a_blow_up_names_its_sample_and_its_time():
    recipe = in_time("Explosive", "", "[input]\nmodes = 3\n[measure]\nradius = 0.1")
    u = np.ones((3, 1, 8)) * np.array([0.1, 0.2, 4])[:, None, None]
    with pytest.raises(SolveError, match=r"Sample 2 blows up, .* at t = 0\.250?1?;"):
        opbench.operator(recipe).on_grid(8)(u)
    with pytest.raises(SolveError, match=r"Probe sample \d+ blows up"):
        opbench.generate(recipe, set={"measure.radius": 5}, **SMALL)


def test_frames_that_have_all_died_away_are_refused():
    with pytest.raises(InputError, match="died away"):
        opbench.generate(in_time("Heat", "frames = 1", "[inputs.u]\nmean_zero = true"), **SMALL)


def test_a_shock_is_refused():
    with pytest.raises(SolveError, match="needs more than 16,384 points a side at t = "):
        opbench.generate(in_time("Inviscid"), **SMALL)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Nested", "product rule"),
        ("Branching", "cannot branch"),
        ("Complex", "real function complex"),
        ("TooFew", "one expression for each"),
        ("Misspelt", "Misspelt.rate failed.*dz"),
        ("Manufactured", "give the recipe inputs.s"),
    ],
)
def test_a_mistake_in_an_equation_is_named(name, message):
    with pytest.raises(InputError, match=message):
        opbench.generate(in_time(name), **SMALL)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--dim 2", "set dim to 1"),
        ("--cells 8", "mesh.cells does not apply"),
        ("--solver dolfinx", "one solver"),
        ("--set problem.viscosity=-1", "problem.viscosity cannot be"),
        ("--set problem.frames=0", "problem.frames cannot be"),
        ("--set problem.forcing=x", "not periodic"),
        ("--set problem.forcing=sin(y)", "Unknown name"),
        ("--set inputs.g=random", "does not use fields.g"),
        ("--set output.kind=wavelet", "fourier modes or as nodal"),
        ("--set input.grid=64", "input.grid does not apply"),
        ("--set input.link=threshold --set input.levels=[1,2]", "too rough"),
    ],
)
def test_a_bad_key_gets_one_line(arguments, message, capsys):
    status, _, error = cli(capsys, "generate", "burgers", *arguments.split())
    assert status == 2
    assert message.lower() in error.splitlines()[-1].lower()
    assert not Path("burgers.zarr").exists()


def test_derivatives_are_refused():
    op, data = opbench.operator("burgers"), opbench.load("burgers", n=1)
    with pytest.raises(InputError, match="no derivative"):
        op.vjp(data.x, data.y)


def test_given_inputs_are_labelled_into_a_store():
    data = opbench.load("burgers", n=5).on_grid(128)
    np.save("given.npy", data.x)
    store = opbench.generate("burgers", inputs="given.npy", progress=False)
    assert relative_errors(opbench.load(store).on_grid().y, data.y).max() < 1e-5
    assert opbench.verify(store, progress=False)


def test_a_random_forcing_is_an_input_that_every_window_has():
    keys = {"inputs.forcing": "random", "problem.frames": 4, "tolerance": 1e-3}
    data = opbench.load("burgers", n=2, set=keys).on_grid(64)
    windows = data.windows(2, 1)
    assert (data.channels["x"], windows.shape("x")) == (["u", "forcing"], (4, 2, 2, 64))
    assert windows.x[3, 1, 1] == pytest.approx(data.x[1, 1], abs=1e-6)
    store = opbench.generate("burgers", n=2, set=keys, **SMALL)
    opbench.export(store, "forced.h5", "pdebench", grid=64, endpoint=False)
    with h5py.File("forced.h5") as file:
        assert np.array_equal(file["inputs/forcing"], data.x[:, 1])


@pytest.mark.parametrize("name", ["gray_scott", "waves"])
def test_an_example_of_two_fields_verifies(name):
    keys = {"problem.horizon": {"gray_scott": 100, "waves": 0.2}[name], "tolerance": 1e-2}
    store = opbench.generate(PROJECT / f"examples/time/{name}.toml", set=keys, n=2, **SMALL)
    assert opbench.load(store).on_grid(16).shape("y")[1] == 2
    assert opbench.verify(store, progress=False)

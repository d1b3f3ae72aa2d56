import numpy as np
import pytest

import opbench
import spectral
from opbench.base.progress import Progress
from opbench.recipes import built_in, read_recipe, shipped_resolution
from opbench.store.formats import data_hash
from opbench_generators.evolution.levels import Levels, differences
from opbench_generators.operators.finite_element import FiniteElementOperator
from opbench_generators.operators.samples import clean_samples
from opbench_generators.resolution.plan import plan
from opbench_generators.resolution.resolve import resolve
from support import SMALL, relative_errors, rms


# Resolving the turbulent flow takes minutes, so one of its samples is checked by itself below.
@pytest.mark.parametrize("name", [name for name in built_in() if name != "navier-stokes-fno"])
def test_a_built_in_recipe_ships_what_resolving_it_gives(name):
    recipe = read_recipe(name)
    shipped, measured = shipped_resolution(recipe), resolve(recipe)
    assert data_hash(shipped.resolved) == data_hash(measured.resolved)
    assert (shipped.kappa, shipped.symmetries) == (measured.kappa, measured.symmetries)
    assert shipped.signal == pytest.approx(measured.signal, rel=0.05)
    for field, errors in shipped.errors.items():
        figures = [(each.label, each.truncation) for each in (errors, measured.errors[field])]
        assert figures[0] == pytest.approx(figures[1], rel=0.05)
        # A mesh's nodes are given, and what lies between them is not held to the tolerance.
        held = figures[0][:1] if shipped.resolved.y.own_mesh else figures[0]
        assert max(held) <= shipped.resolved.tolerance


def test_a_turbulent_sample_is_within_the_tolerance_of_a_far_finer_solution():
    resolved = shipped_resolution(read_recipe("navier-stokes-fno")).resolved
    levels, samples = Levels(resolved, resolved.x, resolved.y), np.arange(1)
    x = resolved.draw(0, "train", samples)
    label = levels.as_drawn(x, samples)
    assert differences(label, levels.solve_on(1, x, samples, label)).max() < resolved.tolerance


def test_every_default_label_is_within_the_tolerance_of_a_spectral_solution(darcy):
    labels, truth, tails = spectral.reference(darcy, 100, 65)
    errors, stated = relative_errors(labels, truth), opbench.info(darcy)
    assert errors.max() < 1e-6
    assert 0.5 < stated["label_error"] / rms(errors) < 2
    assert 0.5 < stated["truncation_error"] / rms(tails) < 2


@pytest.mark.parametrize(
    ("keys", "grid", "dtype"),
    [
        ({"smoothness": 2.5}, 129, "float32"),
        ({"tolerance": 1e-8}, 97, "float64"),
        ({"tolerance": 1e-11, "dim": 1}, 257, "float64"),
        ({"output.sobolev": 1}, 97, "float32"),
        ({"dim": 1}, 129, "float32"),
        ({"dim": 3, "smoothness": 5}, 33, "float32"),
        ({"degree": 2}, 65, "float32"),
    ],
)
def test_a_harder_request_is_met_by_refining(keys, grid, dtype):
    # In one dimension, a few samples in a thousand have most of the error.
    count = {1: 1000, 2: 24, 3: 8}[keys.get("dim", 2)]
    path = opbench.generate("darcy", n=count, set=keys, **SMALL)
    labels, truth, tails = spectral.reference(path, count, grid)
    error, stated = rms(relative_errors(labels, truth)), opbench.info(path)
    assert max(error, rms(tails)) <= keys.get("tolerance", 1e-6)
    assert 0.5 < stated["label_error"] / error < 2
    assert labels.dtype == dtype


@pytest.mark.parametrize(("degree", "cells"), [(1, 16), (1, 64), (2, 3), (6, 2)])
def test_a_pinned_mesh_is_kept_and_its_error_is_stated(degree, cells):
    path = opbench.generate("darcy", n=12, degree=degree, cells=cells, **SMALL)
    labels, truth, _ = spectral.reference(path, 12, 65)
    stated = opbench.info(path)
    assert stated["resolved"]["mesh"] == {"degree": degree, "cells": cells}
    assert 0.5 < stated["label_error"] / rms(relative_errors(labels, truth)) < 2


@pytest.mark.parametrize("name", ["obstacle", "obstacle-1d", "obstacle-nonlinear"])
def test_obstacle_label_errors_are_stated_within_a_factor_of_two(name):
    train = opbench.load(name, n=32)
    resolved = train.metadata.origin.resolved
    finer = resolved.mesh.model_copy(update={"cells": 4 * resolved.mesh.cells})
    truth = clean_samples(
        FiniteElementOperator(resolved.but(mesh=finer)), 0, "train", np.arange(32)
    )
    error = rms(relative_errors(train.y, truth["y_clean"]))
    assert error <= 1e-3
    assert 0.5 < train.metadata.label_error / error < 2


def test_darcy_in_wavelets_is_the_same_function():
    keys = {"tolerance": 1e-4}
    in_wavelets = opbench.load("darcy", n=8, set=keys | {"output.kind": "wavelet"}).on_grid(50)
    in_fourier = opbench.load("darcy", n=8).on_grid(50)
    assert relative_errors(in_wavelets.y, in_fourier.y).max() < 1e-4


def test_wavelet_permeabilities_match_a_spectral_solution():
    fields = opbench.load("darcy", n=4, set={"input.kind": "wavelet", "tolerance": 1e-4}).on_grid(
        129
    )
    source = spectral.default_source(*fields.coordinates.astype(float))
    truth = np.array([spectral.solve(a[0].astype(float), source) for a in fields.x])
    assert relative_errors(fields.y[:, 0], truth).max() < 1.5e-4


@pytest.mark.parametrize(
    ("recipe", "keys", "reason"),
    [
        ("darcy", {"tolerance": 1e-15}, "rounding error"),
        ("darcy", {"degree": 1, "tolerance": 1e-7}, "falling at order 2.0"),
        ("obstacle", {"tolerance": 1e-6}, "out of reach"),
        ("darcy", {"cells": 3, "tolerance": 1e-8}, "above the tolerance"),
    ],
)
def test_a_tolerance_out_of_reach_is_refused_with_the_reason(recipe, keys, reason):
    with pytest.raises(opbench.InputError, match=reason):
        opbench.generate(recipe, **keys)


@pytest.mark.parametrize(
    ("keys", "r0", "kappa"),
    [
        ({}, 1.05, 1),
        ({"smoothness": 6, "output.sobolev": 1}, 3, 2),
        ({"smoothness": 4, "output.sobolev": 1}, 1.05, None),
        ({"smoothness": 3}, 0, None),
        ({"dim": 1}, 0, None),
        ({"smoothness": 3.5, "measure.law": "ball"}, 1.05, 0.5),
        ({"smoothness": 6, "measure.law": "ball"}, 2, 2),
        ({"output.hoelder": 0.5, "output.modes": 50}, 1.05, None),
        ({"input.link": "exp"}, 1.05, None),
        ({"problem.source": "sin(2*pi*x) * exp(cos(2*pi*y))"}, 1.05, 1),
        ({"problem.source": "sign(sin(2*pi*x))"}, 1.05, None),
        ({"problem.source": "y - 0.5"}, 1.05, None),
        ({"input.offset": "1 + abs(x - 0.5)"}, 1.05, None),
    ],
)
def test_a_rate_is_claimed_only_where_the_theorem_gives_one(keys, r0, kappa):
    resolution = resolve(read_recipe("darcy", keys | {"cells": 3}))
    assert (resolution.resolved.drawn.space.sobolev, resolution.kappa) == (r0, kappa)


def test_resolving_shows_each_mesh_and_is_done_once(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("OPBENCH_CACHE", str(tmp_path / "cache"))

    def said(**keys):
        origin = plan("mine", read_recipe("darcy", {"dim": 1} | keys), Progress(shown=True)).origin
        return origin.resolved, origin.errors, capsys.readouterr().err

    *first, lines = said(tolerance=1e-9)
    assert "Q6 on 7 cells, 33 modes: " in lines
    assert lines.endswith(f" modes: {first[1]['u'].label:.1e}\n")
    assert said(tolerance=1e-9, seed=4, n=3) == (*first, "")
    assert said(tolerance=1e-8)[2]
    for path in (tmp_path / "cache").rglob("*.json"):
        path.write_text("{")
    assert said(tolerance=1e-9) == (*first, lines)
    opbench.cache.clear()
    assert said(tolerance=1e-9)[2]

import contextlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opbench
from opbench import InputError
from opbench.base import formulas
from opbench.recipes import built_in, read_recipe, shipped_resolution
from opbench.recipes.files import BUILT_IN, parse_assignment
from opbench.recipes.schema import KEYS
from opbench.store.formats import data_hash
from opbench_generators.resolution.defaults import with_defaults
from opbench_generators.resolution.resolve import resolve
from support import SMALL, cli, memory_capped

TEXT = (BUILT_IN / "darcy" / "recipe.toml").read_text()


def from_bytes(content):
    Path("mine.toml").write_bytes(content)
    return read_recipe("mine.toml")


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.replace("10_000", "1e4").replace("smoothness = 4", 'smoothness = "4.0"').encode(),
        TEXT.replace('[problem]\nkind = "darcy"', 'problem = "darcy"').encode(),
    ],
)
def test_a_recipe_reads_the_same_however_it_was_saved(content):
    assert from_bytes(content) == read_recipe("darcy")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TEXT.replace("1e-3", "0,001").encode(), "decimal point"),
        (TEXT.replace("10_000", "10.000").encode(), "ambiguous"),
        (TEXT.replace("smoothness", "Smoothness").encode(), "did you mean measure.smoothness"),
        (TEXT.replace("[noise]", "[Noise]").encode(), "did you mean noise.kind"),
        (TEXT.replace('"white"', '"White"').encode(), "did you mean white"),
        (TEXT.encode("utf-16"), "UTF-8"),
        (TEXT.replace("dim = 2", "dim = true").encode(), "write a number"),
        (b"", "problem is missing"),
        (b"#" * 100_000, "too large"),
    ],
)
def test_a_recipe_that_cannot_be_read_names_the_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        from_bytes(content)


def test_flags_and_keys_go_on_top():
    changes = dict(map(parse_assignment, ["problem.source = sin(2*pi*x)", "measure.radius=.1"]))
    recipe = read_recipe("darcy", changes | {"n": "1e3", "noise_level": 0.03, "cells": 4})
    assert (recipe.n, recipe.measure.radius, recipe.mesh.cells) == (1000, 0.1, 4)
    assert (recipe.noise.sigma, recipe.noise.level, recipe.tolerance) == (None, 0.03, None)
    assert with_defaults(recipe).problem["source"] == "sin(2 * pi * x)"


def test_only_sizes_seeds_and_noise_leave_a_recipe_resolved():
    assert shipped_resolution(
        read_recipe("darcy", {"n": 5, "seed": 3, "sigma": 1, "smoothness": "4"})
    )
    assert not shipped_resolution(read_recipe("darcy", {"measure.radius": 0.1}))


def test_a_formula_means_what_it_says():
    x, y = np.linspace(0, 1, 5)[:, None], np.linspace(0, 1, 3)
    values = formulas.evaluate("-2**x * cos(pi*y) / (1 + exp(x))", [x, y])
    np.testing.assert_allclose(values, -(2**x) * np.cos(np.pi * y) / (1 + np.exp(x)))


@pytest.mark.parametrize(
    "text", ["open('made', 'w')", "x.real", "(lambda: 1)()", "[x]", "1,5", "9" * 400]
)
def test_a_formula_is_never_executed(text):
    with pytest.raises(InputError):
        read_recipe("darcy", {"input.offset": text})
    assert not Path("made").exists()


VALUES = st.one_of(
    st.text(max_size=12),
    st.floats().map(str),
    st.integers(-5, 10**20).map(str),
    st.sampled_from(
        ["wavelet", "exp", "normal", "obstacle", "[1]", "{a=1}", "1979-05-27", "z", "1/0", "3"]
    ),
)


@settings(max_examples=300)
@given(st.sampled_from([*KEYS, "problem.source", "problem.a_min", "input", "a.b.c"]), VALUES)
@memory_capped()
def test_any_assignment_gives_a_recipe_or_one_of_our_errors(key, value):
    with contextlib.suppress(InputError):
        assert data_hash(
            with_defaults(read_recipe("darcy", dict([parse_assignment(f"{key}={value}")])))
        )


@settings(max_examples=300)
@given(st.integers(0, len(TEXT)), st.integers(0, 12), st.binary(max_size=6))
@memory_capped()
def test_any_damaged_recipe_gives_a_recipe_or_one_of_our_errors(at, removed, inserted):
    with contextlib.suppress(InputError):
        assert data_hash(
            with_defaults(from_bytes(TEXT.encode()[:at] + inserted + TEXT.encode()[at + removed :]))
        )


def test_only_another_mesh_drops_a_recipes_tolerance():
    assert read_recipe("darcy-smooth", {"degree": 8}).tolerance == 1e-8
    assert read_recipe("darcy-fno", {"cells": "420", "input.grid": 43}).tolerance == 5e-3
    assert read_recipe("darcy-smooth", {"cells": 3}).tolerance is None


@pytest.mark.parametrize("name", built_in())
def test_writing_out_any_default_keeps_the_data_hash(name):
    resolved = shipped_resolution(read_recipe(name)).resolved
    written = {
        key: value
        for key, value in resolved.as_keys().items()
        if key in KEYS or key.startswith("problem.")
    }
    for keys in [*({key: value} for key, value in written.items()), written]:
        recipe = read_recipe(name, keys)
        resolution = shipped_resolution(recipe) or resolve(recipe)
        assert data_hash(resolution.resolved) == data_hash(resolved), keys


def test_a_written_default_keeps_the_hash_of_a_recipe_of_ones_own_and_extends_its_store():
    keys = {"dim": 1, "tolerance": 1e-3}
    store = opbench.generate("darcy", n=2, set=keys, **SMALL)
    before = opbench.info(store)["data_hash"]
    opbench.generate(
        "darcy", n=3, set=keys | {"problem.boundary": "periodic", "degree": 6}, **SMALL
    )
    assert (opbench.info(store)["data_hash"], len(opbench.load(store))) == (before, 3)
    with pytest.raises(InputError, match=r"mesh\.degree is unset there and 5 here"):
        opbench.generate("darcy", n=4, set=keys | {"degree": 5}, **SMALL)


def test_info_states_the_whole_law_of_a_thresholded_input(capsys):
    text = cli(capsys, "info", "darcy-fno")[1]
    for fact in ("link threshold (3 below zero, and else 12)", "tau 3", "34,837 cosine modes"):
        assert fact in text
    assert "identity" not in text

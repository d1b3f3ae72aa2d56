"""Stores as format 1 wrote them. They must open for good, so never write these files again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import opbench
from opbench.store import Store
from support import PROJECT, assert_same_data, contents, rms

FIXTURES = PROJECT / "tests/fixtures"
GENERATED = ["fourier", "float64", "wavelet", "sine", "nodal"]


def unpacked(kind):
    shutil.unpack_archive(FIXTURES / f"format-1-{kind}.zip", "old.zarr")
    return "old.zarr"


@pytest.mark.parametrize("kind", [*GENERATED, "imported"])
def test_a_stored_fixture_opens_with_the_same_values(kind):
    store = unpacked(kind)
    assert opbench.verify(store, samples=0)
    fields = opbench.load(store, noise_level=0.1, noise="subgaussian").on_grid(5)
    with np.load(FIXTURES / "format-1-values.npz") as file:
        x, y, y_clean = file[kind]
    np.testing.assert_allclose([fields.x, fields.y_clean], [x, y_clean], rtol=1e-5, atol=1e-7)
    # The file's noise on a grid lies in the first nodes, and was drawn on loading, not stored.
    if not fields.noise.in_waves:
        np.testing.assert_allclose(fields.y, y, rtol=1e-5, atol=1e-7)


def test_noise_that_was_stored_node_by_node_opens_unchanged_and_states_its_true_level():
    store = unpacked("noise-on-nodes")
    stored = contents(store)["train/y_noisy"]
    np.testing.assert_array_equal(opbench.load(store, noisy=True).y, stored)
    assert opbench.verify(store, solver="batched")
    keys = Store(store).metadata.origin.recipe.model_dump(exclude_none=True)
    opbench.generate("darcy-fno", out=store, set=keys | {"n": 2000, "cells": 32}, progress=False)
    train = opbench.load(store, noisy=True)
    np.testing.assert_array_equal(train.y[:3], stored)
    noise = np.linalg.norm(train.y_space.to_orthonormal(train.y - train.y_clean), axis=1)
    level = rms(noise) / train.metadata.signal
    assert opbench.info(store)["noise_level"] == pytest.approx(level, rel=0.03)
    assert level < 0.03


def test_a_new_store_keeps_to_the_keys_of_format_1(darcy):
    def attribute(store):
        return json.loads(Path(store, "zarr.json").read_text())["attributes"]["opbench"]

    def keys_of(table):
        inner = {
            f"{name}.{key}"
            for name, own in table.items()
            if isinstance(own, dict)
            for key in keys_of(own)
        }
        return {key for key in table.keys() | inner if not key.startswith("versions.")}

    old, new = attribute(unpacked("fourier")), attribute(darcy)
    assert keys_of(new) == keys_of(old)


def test_saved_models_predict_as_they_did():
    shutil.unpack_archive(FIXTURES / "format-1-models.zip")
    expected = np.load("predictions.npz")
    store = opbench.import_fields("fields.npz", "in.zarr", placement="left", periodic=True)
    for name in ("kernel-ridge", "fno"):
        predictions = opbench.baselines.load(f"{name}.npz")(opbench.load(store))
        np.testing.assert_allclose(predictions, expected[name], atol=1e-5)

    keys = {"dim": 1, "tolerance": 1e-4, "input.modes": 9, "output.modes": 17, "cells": 8}
    train = opbench.load("darcy", n=40, set=keys)
    with pytest.warns(UserWarning, match="fitted_to=train"):
        predictions = opbench.baselines.load("ridge.npz")(train)
    np.testing.assert_allclose(predictions, expected["ridge"], atol=1e-6)
    opbench.baselines.load("ridge.npz", fitted_to=train).save("upgraded.npz")
    mild = opbench.load("darcy", n=40, set=keys | {"measure.radius": 0.05})
    np.testing.assert_allclose(
        opbench.baselines.load("upgraded.npz")(mild),
        opbench.baselines.get("ridge")(train)(mild),
        atol=1e-5,
    )


@pytest.mark.parametrize(
    "name", ["framenet-repu-sparse", "pca-net", "deeponet", "lipschitz-nestnet"]
)
def test_saved_networks_predict_as_they_did(name):
    shutil.unpack_archive(FIXTURES / "format-1-networks.zip")
    train = opbench.load("obstacle-1d", n=40)
    predictions = opbench.baselines.load(f"{name}.npz", fitted_to=train)(train.subset(slice(3)))
    np.testing.assert_allclose(predictions, np.load("predictions.npz")[name], atol=1e-5)


@pytest.mark.parametrize("kind", GENERATED)
def test_a_fixtures_recipe_still_generates_it_and_extends_it(kind):
    store = unpacked(kind)
    metadata, before = Store(store).metadata, contents(store)
    keys = metadata.origin.recipe.model_dump(exclude_none=True)
    with open("old.toml", "w") as file:
        file.write(f'problem = "{metadata.origin.recipe.problem.kind}"')
    new = opbench.generate("old.toml", out="new.zarr", set=keys, progress=False)
    assert Store(new).metadata.data_hash == metadata.data_hash
    assert_same_data(new, store, tolerance=metadata.origin.resolved.tolerance / 10 + 1e-9)

    opbench.generate("old.toml", out=store, set=keys | {"n": 5}, progress=False)
    np.testing.assert_array_equal(opbench.load(store).y[:3], before["train/y_clean"])

"""Stores as format 1 wrote them. They must open for good, so never write these files again."""

import shutil

import numpy as np
import pytest

import opbench
from opbench.store import Store
from support import PROJECT, assert_same_data, contents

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
    with np.load(FIXTURES / "format-1-values.npz") as expected:
        np.testing.assert_allclose(
            [fields.x, fields.y, fields.y_clean], expected[kind], rtol=1e-5, atol=1e-7
        )


@pytest.mark.parametrize("kind", GENERATED)
def test_a_fixtures_recipe_still_generates_it_and_extends_it(kind):
    store = unpacked(kind)
    metadata, before = Store(store).metadata, contents(store)
    keys = metadata.recipe.model_dump(exclude_none=True)
    with open("old.toml", "w") as file:
        file.write(f'problem = "{metadata.recipe.problem.kind}"')
    new = opbench.generate("old.toml", out="new.zarr", set=keys, progress=False)
    assert Store(new).metadata.data_hash == metadata.data_hash
    assert_same_data(new, store, tolerance=metadata.resolved.tolerance / 10 + 1e-9)

    opbench.generate("old.toml", out=store, set=keys | {"n": 5}, progress=False)
    np.testing.assert_array_equal(opbench.load(store).y[:3], before["train/y_clean"])

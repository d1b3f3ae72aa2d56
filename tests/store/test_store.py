import contextlib
import json
import shutil
import warnings

import numpy as np
import pytest
import xarray
import zarr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import opbench
from opbench.store import Sizes, Store
from opbench.store.metadata import sealed
from support import assert_same_data, contents, memory_capped


def test_xarray_opens_a_store_by_itself(darcy, obstacle):
    for path in (darcy, obstacle):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            tree = xarray.open_datatree(path, engine="zarr")
            train = xarray.open_zarr(path, group="train")
        for name, values in contents(path).items():
            np.testing.assert_array_equal(tree[name].values, values)
        assert train.y_clean.dims == ("sample", "y_mode")
        assert "y_noisy" not in tree["test"]
        assert isinstance(tree.attrs["opbench"]["label_error"], float)
    assert train.y_field.shape == (80, 128, 128)
    assert (train.x_scale * train.x_weight).values == pytest.approx(np.arange(1, 257) ** -1.5)


def test_a_missing_chunk_is_nan_to_plain_zarr(darcy_copy):
    (darcy_copy / "train/y_clean/c.1.0").unlink()
    values = zarr.open_group(darcy_copy)["train/y_clean"][:]
    np.testing.assert_array_equal(np.flatnonzero(np.isnan(values).all(1)), np.arange(512, 1024))


def test_default_stores_are_of_the_stated_sizes(darcy):
    metadata = Store(darcy).metadata
    files = [file for file in darcy.rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) == pytest.approx(
        metadata.bytes_on_disk(metadata.sizes), rel=0.02
    )
    assert opbench.info("darcy")["bytes"] < 124e6
    assert opbench.info("obstacle")["bytes"] < 1.29e9
    assert len(files) + 4 * metadata.blocks(10**6 + 2000) < 10_000


def flip(path, at):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)


def transplant(root, source):
    for name in ("train/x", "train/y_clean", "train/y_noisy", "records/train"):
        shutil.copy(root / name.replace("train", source[0]) / source[1], root / name / "c.1.0")


DAMAGE = {
    "missing": lambda root: (root / "train/y_clean/c.1.0").unlink(),
    "truncated": lambda root: (root / "train/x/c.1.0").write_bytes(b"\0" * 1000),
    "altered": lambda root: flip(root / "train/y_clean/c.1.0", 12345),
    "swapped array": lambda root: shutil.copy(
        root / "train/y_noisy/c.1.0", root / "train/y_clean/c.1.0"
    ),
    "swapped block": lambda root: transplant(root, ("train", "c.0.0")),
    "swapped split": lambda root: transplant(root, ("val", "c.0.0")),
    "no record": lambda root: (root / "records/train/c.1.0").unlink(),
    "altered record": lambda root: flip(root / "records/train/c.1.0", 0),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_named_by_the_loader_and_repaired_by_generate(darcy, darcy_copy, damage):
    DAMAGE[damage](darcy_copy)
    assert len(opbench.load(darcy_copy, n=512)) == 512
    with pytest.raises(opbench.DamageError, match="train samples 512 to 1023"):
        opbench.load(darcy_copy)
    untouched = (darcy_copy / "train/x/c.0.0").stat().st_ino
    opbench.generate("darcy", out=darcy_copy, n=1, n_val=0, n_test=0, progress=False)
    assert (darcy_copy / "train/x/c.0.0").stat().st_ino == untouched
    assert_same_data(darcy_copy, darcy)


def test_a_block_from_another_seed_is_noticed(darcy_copy):
    other = opbench.generate("darcy", n=512, n_val=0, n_test=0, seed=1, progress=False)
    shutil.copytree(other / "records/train", darcy_copy / "records/train", dirs_exist_ok=True)
    shutil.copytree(other / "train", darcy_copy / "train", dirs_exist_ok=True)
    with pytest.raises(opbench.DamageError):
        opbench.load(darcy_copy)


def test_a_row_that_changes_after_its_block_was_checked_is_noticed(darcy_copy):
    store = Store(darcy_copy)
    store.read("train", "x", np.array([3]))
    flip(darcy_copy / "train/x/c.0.0", 5 * 835 * 4)
    with pytest.raises(opbench.DamageError):
        store.read("train", "x", np.array([5]))


def edit(path, seal=sealed, **fields):
    root = json.loads((path / "zarr.json").read_text())
    root["attributes"]["opbench"] = seal(root["attributes"]["opbench"] | fields)
    (path / "zarr.json").write_text(json.dumps(root))


def test_an_unfinished_store_gives_its_complete_samples_only_when_asked(darcy_copy):
    edit(darcy_copy, sizes=Sizes().model_dump())
    (darcy_copy / "records/train/c.2.0").unlink()
    assert len(opbench.load(darcy_copy, n=1024)) == 1024
    for n in (None, 1025):
        with pytest.raises(opbench.IncompleteError, match=r"unfinished.*again, or load n=1024"):
            opbench.load(darcy_copy, n=n)


def test_a_newer_format_asks_for_an_upgrade(darcy_copy):
    edit(darcy_copy, format=3, something_new=1)
    with pytest.raises(opbench.InputError, match="upgrade opbench"):
        opbench.load(darcy_copy)


def leaves(tree, path=()):
    for key, value in tree.items():
        yield (*path, key)
        if isinstance(value, dict):
            yield from leaves(value, (*path, key))


JUNK = st.one_of(
    st.none(),
    st.integers(-2, 2000),
    st.integers(),
    st.floats(),
    st.text(max_size=5),
    st.just([]),
    st.just({}),
)


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
@memory_capped()
def test_any_edit_of_the_metadata_gives_the_stored_values_or_one_of_our_errors(
    darcy, darcy_copy, data
):
    fields = json.loads((darcy / "zarr.json").read_text())["attributes"]["opbench"]
    *tables, key = data.draw(st.sampled_from(list(leaves(fields))))
    table = fields
    for name in tables:
        table = table[name]
    table[key] = data.draw(JUNK)
    # Sealed again, as by another program, it may mean anything, but it must not crash us.
    edit(darcy_copy, **fields)
    with contextlib.suppress(opbench.OpbenchError):
        assert repr(opbench.load(darcy_copy, n=3, noisy=True).on_grid(4))
        assert opbench.info(darcy_copy)
    edit(darcy_copy, seal=dict, **fields)
    with contextlib.suppress(opbench.OpbenchError):
        assert Store(darcy_copy).metadata == Store(darcy).metadata

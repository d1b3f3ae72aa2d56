import numpy as np

import opbench
from opbench.store import Store, writer
from support import cli


def test_a_sound_store_passes_with_the_independent_solver(darcy, obstacle, capsys):
    for store in (darcy, obstacle):
        status, out, _ = cli(capsys, "verify", store, "--samples", 2)
        assert status == 0
        assert "with dolfinx" in out
        assert out.endswith("The store is sound.\n")


def test_damage_is_named_and_generate_repairs_it(darcy_copy, capsys):
    for name in ("train/y_noisy/c.2.0", "test/x/c.0.0", "val/x_scale/c.0", "val/x/zarr.json"):
        (darcy_copy / name).write_bytes(b"")
    status, out, error = cli(capsys, "verify", darcy_copy)
    assert status == 1
    assert [line for line in out.splitlines() if line.startswith("Damaged")] == [
        "Damaged: the description of val/x",
        "Damaged: val/x_scale",
        "Damaged: train samples 1024 to 1099",
        "Damaged: test samples 0 to 49",
    ]
    assert "opbench generate" in error
    opbench.generate("darcy", out=darcy_copy, n=1100, n_val=40, n_test=50)
    assert "126/126" in capsys.readouterr().err
    assert opbench.verify(darcy_copy)


def test_wrong_labels_with_valid_digests_are_found_by_solving_again(darcy_copy):
    store = Store(darcy_copy)
    arrays = writer.empty_block(store.metadata, "test")
    for name, chunk in arrays.items():
        chunk[:50] = store.read("test", name, np.arange(50)) * (1.00001 if name == "y_clean" else 1)
    writer.write_block(darcy_copy, store.metadata, "test", 0, arrays, 50)
    verdict = opbench.verify(darcy_copy, solver="batched")
    assert not verdict
    assert all(finding.startswith("Wrong: test sample") for finding in verdict.findings)

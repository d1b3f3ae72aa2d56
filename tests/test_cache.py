import itertools
import os
import shutil
import sys

import numpy as np
import pytest

import opbench
import spectral
from opbench import cache
from opbench.store import Store
from support import cli, contents, python, relative_errors, run, unprivileged


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OPBENCH_CACHE", str(tmp_path / "cache"))


def test_a_name_is_generated_once_and_extended_when_more_is_asked(darcy, capsys):
    expected = opbench.load(darcy)
    np.testing.assert_array_equal(opbench.load("darcy", n=64).y, expected.y[:64])
    assert "64/64" in capsys.readouterr().err
    np.testing.assert_array_equal(opbench.load("darcy", n=600).y, expected.y[:600])
    assert "536/536" in capsys.readouterr().err
    assert len(opbench.load("darcy", n=10)) == 10
    assert not capsys.readouterr().err
    (path,) = cache.stores()
    assert Store(path).metadata.sizes.model_dump() == {"train": 600, "val": 0, "test": 0}


def test_the_default_size_is_the_recipes_whatever_is_cached():
    for cached in (5, 1500):
        opbench.load("darcy", "test", cached)
        assert len(opbench.load("darcy", "test")) == 1000


def test_processes_that_ask_at_once_share_one_generation_and_never_touch_mpi():
    code = """
import hashlib, sys, opbench
digest = hashlib.sha256(opbench.load("darcy", n=3000, noisy=True).y).hexdigest()
sys.stdout.write(f"{digest},{'mpi4py' in sys.modules}\\n")
"""
    result = python(code, ranks=3)
    assert len(result.stdout.split()) == 3
    (line,) = set(result.stdout.split())
    assert line.endswith("False")
    assert result.stderr.count("| 0/3000") == 1


def test_a_read_only_cache_serves_what_it_has():
    opbench.load("darcy", n=20)
    for path in (cache.folder(), *cache.folder().rglob("*")):
        path.chmod(0o555)
    code = """
import opbench
print(len(opbench.load("darcy", n=20)))
try:
    opbench.load("darcy", n=21)
except opbench.InputError as error:
    print(error)
"""
    count, message = run(*unprivileged(), sys.executable, "-c", code).stdout.splitlines()
    assert count == "20"
    assert "set OPBENCH_CACHE" in message


def test_the_cache_is_filled_listed_and_cleared_and_nothing_else_in_it_is(darcy, capsys):
    assert cli(capsys, "cache", "fill", "darcy", "--n", 7, "--n-val", 0, "--n-test", 3)[0] == 0
    opbench.load("obstacle-1d", n=2)
    shutil.copytree(darcy, cache.folder() / "mine.zarr")
    assert "7 train, 3 test" in cli(capsys, "cache", "list")[1]
    assert cli(capsys, "cache", "clear", "obstacle")[1] == "There was nothing to delete.\n"
    assert cli(capsys, "cache", "clear", "darcyy")[0] == 2
    cli(capsys, "cache", "clear", "darcy")
    assert [path.name[:11] for path in cache.stores()] == ["obstacle-1d"]
    cli(capsys, "cache", "clear")
    assert [name for name in os.listdir(cache.folder()) if name[0] != "."] == ["mine.zarr"]


def test_a_stream_never_repeats_itself_another_rank_or_a_split(darcy):
    streams = [opbench.stream("darcy", 50, rank=rank, world_size=2) for rank in range(2)]
    fresh = [batch["x"] for stream in streams for batch in itertools.islice(stream, 5)]
    stored = [values for name, values in contents(darcy).items() if name.endswith("/x")]
    everything = np.concatenate(fresh + stored)
    assert len(np.unique(everything[:, :3], axis=0)) == len(everything) == 500 + 1190
    np.testing.assert_array_equal(next(opbench.stream(darcy))["x"], fresh[0][0])
    assert not cache.stores()


def test_streamed_samples_solve_the_equation_and_carry_the_noise_asked_for():
    clean, noisy = (next(opbench.stream("darcy", 4, grid=65, sigma=s)) for s in (0, 0.01))
    source = spectral.default_source(*np.indices((65, 65)) / 65)
    truth = np.array([spectral.solve(a[0].astype(float), source) for a in clean["x"]])
    assert relative_errors(clean["y"][:, 0], truth).max() < 1e-6
    assert np.std(noisy["y"] - clean["y"]) == pytest.approx(0.01 * np.sqrt(835), rel=0.05)


@pytest.mark.parametrize("begun", [False, True])
def test_the_workers_of_a_dataloader_share_a_stream(begun):
    code = f"""
import itertools, numpy as np, opbench, torch
stream = opbench.stream("regression", 128)
first = [next(stream)["x"]] if {begun} else []
class Fresh(torch.utils.data.IterableDataset):
    def __iter__(self):
        return stream if {begun} else opbench.stream("regression", 128)
loader = torch.utils.data.DataLoader(Fresh(), None, num_workers=2, multiprocessing_context="fork")
rows = np.concatenate(first + [batch["x"] for batch in itertools.islice(loader, 9)])
print(len(rows) - len(np.unique(rows, axis=0)))
"""
    assert python(code).stdout == "0\n"

import os
import shutil

import numpy as np
import pytest

import opbench
from opbench.store.destination import Destination
from support import OPBENCH, SMALL, assert_same_data, contents, python, run

SIZES = {"n": 1100, "n_val": 40, "n_test": 50, "progress": False}
FLAGS = ["--n", 1100, "--n-val", 40, "--n-test", 50]


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_threads_do_not_change_the_data(darcy, threads):
    assert_same_data(opbench.generate("darcy", threads=threads, **SIZES), darcy)


@pytest.mark.parametrize("ranks", [2, 3, 8])
def test_ranks_do_not_change_the_data(darcy, ranks):
    result = run(*OPBENCH, "generate", "darcy", *FLAGS, ranks=ranks)
    assert_same_data("darcy.zarr", darcy)
    assert result.stdout.count("The data is in") == 1
    assert ("3 of the 8 ranks are idle" in result.stderr) == (ranks == 8)


@pytest.mark.parametrize(
    ("recipe", "solver", "tolerance"),
    [
        ("darcy", "dolfinx", 3e-7),
        ("obstacle", "batched", 0),
        ("obstacle-nonlinear", "dolfinx", 2e-5),
    ],
)
def test_each_solver_gives_the_data_of_one_process_under_mpi(recipe, solver, tolerance):
    flags = ["--n", 20, "--n-val", 4, "--n-test", 4, "--solver", solver, "--out", "ranks.zarr"]
    run(*OPBENCH, "generate", recipe, *flags, ranks=2)
    alone = opbench.generate(recipe, n=20, n_val=4, n_test=4, progress=False)
    assert_same_data("ranks.zarr", alone, tolerance)


def test_training_sets_are_nested_and_the_test_set_never_moves(darcy):
    small = contents(opbench.generate("darcy", n=70, n_val=3, n_test=50, progress=False))
    reseeded = contents(opbench.generate("darcy", **SIZES, seed=1, out="reseeded.zarr"))
    for name, values in contents(darcy).items():
        np.testing.assert_allclose(small[name], values[: len(small[name])], rtol=0, atol=1e-12)
        assert np.array_equal(reseeded[name], values) == name.startswith("test")
    firsts = [small[f"{split}/x"][0, 0] for split in ("train", "val", "test")]
    assert len(set(firsts)) == 3


def test_a_larger_n_extends_a_store_and_a_smaller_one_leaves_it_whole(darcy):
    for n in (70, 600, 1100, 5):
        opbench.generate("darcy", **SIZES | {"n": n})
    assert_same_data("darcy.zarr", darcy, tolerance=1e-12)


def test_another_recipe_is_refused_with_the_keys_that_differ(darcy, darcy_copy):
    with pytest.raises(
        opbench.InputError, match=r"noise\.sigma is 0\.001 there and 0\.1 here, seed is 0"
    ):
        opbench.generate("darcy", out=darcy_copy, sigma=0.1, seed=2)
    assert_same_data(darcy_copy, darcy)


def test_overwrite_keeps_the_old_store_until_the_new_one_is_complete(
    darcy, darcy_copy, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(Destination, "finish", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            opbench.generate("darcy", out=darcy_copy, n=9, seed=2, overwrite=True, **SMALL)
    assert_same_data(darcy_copy, darcy)
    opbench.generate("darcy", out=darcy_copy, n=9, seed=2, overwrite=True, **SMALL)
    assert (len(opbench.load(darcy_copy)), os.listdir()) == (9, ["copy.zarr"])


def test_an_overwrite_killed_between_its_two_moves_is_completed(darcy):
    shutil.copytree(darcy, ".darcy.zarr.new")
    shutil.copytree(darcy, ".darcy.zarr.old")
    opbench.generate("darcy", n=1, **SMALL)
    assert os.listdir() == ["darcy.zarr"]
    assert_same_data("darcy.zarr", darcy)


def test_a_second_writer_is_refused(darcy_copy):
    with Destination(darcy_copy, overwrite=False).locked():
        result = run(*OPBENCH, "generate", "darcy", "--out", darcy_copy, check=False)
    assert result.returncode == 2
    assert "Another process is writing" in result.stderr


@pytest.mark.parametrize(
    ("prelude", "cause"),
    [("", "mpi4py sees only one"), ("sys.modules['mpi4py'] = None", "without mpi4py")],
)
def test_a_launcher_that_does_not_match_mpi4py_is_refused(prelude, cause):
    code = f"import sys; from opbench.cli import main\n{prelude}\n"
    code += "sys.exit(main(['generate', 'darcy']))"
    result = python(code, check=False, OMPI_COMM_WORLD_SIZE="4", OMPI_COMM_WORLD_RANK="0")
    assert (result.returncode, os.listdir()) == (2, [])
    assert cause in result.stderr


def test_bad_input_under_mpi_gets_one_message():
    result = run(*OPBENCH, "generate", "darcy", "--n", 0, ranks=3, check=False)
    assert (result.returncode, result.stderr.count("opbench:")) == (2, 1)


def test_an_error_on_one_rank_ends_them_all_with_one_message():
    code = """
import os, sys
from opbench.cli import main
from opbench.store import writer
if os.environ["PMI_RANK"] == "1":
    writer.write_block = lambda *_: 1 / 0
sys.exit(main("generate darcy --n 1e6".split()))
"""
    result = python(code, ranks=3, check=False)
    assert (result.returncode, result.stderr.count("opbench:")) == (1, 1)
    assert "Rank 1 failed: ZeroDivisionError" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("recipe", "keys", "ranks", "tolerance"),
    [("darcy", {}, 4, 3e-7), ("obstacle-nonlinear", {"cells": 32}, 2, 2e-5)],
)
def test_a_mesh_split_over_ranks_gives_the_data_of_one_process(recipe, keys, ranks, tolerance):
    keys = {"n": 5, "n_val": 0, "n_test": 2, **keys}
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in keys.items()]
    split = ["--solver", "dolfinx", "--ranks-per-sample", 2, "--out", "split.zarr"]
    run(*OPBENCH, "generate", recipe, *flags, *split, ranks=ranks)
    assert_same_data("split.zarr", opbench.generate(recipe, progress=False, **keys), tolerance)


def test_a_slow_rank_is_given_less_work():
    code = """
import time
from opbench_generators.run.ranks import launched_ranks
team, done = launched_ranks(), []
def work(items):
    for item in items:
        for _ in range(4):
            time.sleep(0.02 if team.rank == 0 else 0.002)
            yield 1
        done.append(item)
team.distribute(list(range(120)), work, lambda _: None)
everything = team.gather(done)
if team.rank == 0:
    print(len(done), sorted(everything) == list(range(120)))
"""
    count, each_once = python(code, ranks=2).stdout.split()
    assert each_once == "True"
    assert int(count) < 45


def test_dolfinx_runs_more_samples_than_mpi_has_communicators_in_flat_memory():
    code = """
import numpy as np, psutil
from opbench.recipes import read_recipe
from opbench_generators.resolution.defaults import with_defaults
from opbench_generators.operators.finite_element import FiniteElementOperator
from opbench_generators.operators.samples import clean_samples
for name, keys in {"darcy": {"cells": 2}, "obstacle-nonlinear": {"dim": 1, "cells": 32}}.items():
    operator, memory = FiniteElementOperator(with_defaults(read_recipe(name, keys)), "dolfinx"), []
    for samples in np.arange(3200).reshape(32, 100):
        clean_samples(operator, 0, "train", samples)
        memory.append(psutil.Process().memory_info().rss)
    print(memory[-1] - memory[3])
"""
    assert [int(growth) < 3e6 for growth in python(code).stdout.split()] == [True, True]


def test_a_batch_spans_blocks_that_are_shorter_than_it(monkeypatch, few_probes):
    whole = opbench.generate("obstacle", n=21, n_val=3, n_test=0, cells=16, progress=False)
    monkeypatch.setattr("opbench.store.metadata.MAX_BLOCK_LENGTH", 2)
    for n in (5, 21):
        opbench.generate(
            "obstacle", n=n, n_val=3, n_test=0, cells=16, out="short.zarr", progress=False
        )
    assert opbench.info("short.zarr")["block_length"] == 2
    assert_same_data("short.zarr", whole, tolerance=1e-12)


@pytest.mark.parametrize(("other", "key"), [("--seed 2", "seed"), ("--out b.zarr", "--out")])
def test_ranks_with_different_arguments_are_refused(other, key):
    command = ["-n", 1, *OPBENCH, "generate", "regression", "--n", 8]
    result = run("mpiexec", *command, ":", *command, *other.split(), check=False)
    assert (result.returncode, result.stderr.count("opbench"), os.listdir()) == (2, 1, [])
    assert f"{key} is " in result.stderr


def test_an_error_on_a_later_rank_alone_is_reported():
    ranks = [["-n", 1, *OPBENCH, "info", name] for name in ("darcy", "absent.zarr")]
    result = run("mpiexec", *ranks[0], ":", *ranks[1], check=False)
    assert result.returncode == 2
    assert "opbench, rank 1: There is no dataset at absent.zarr" in result.stderr

import gc
import os
import shutil

import pytest
from hypothesis import settings

import opbench

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["OPBENCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module", autouse=True)
def _collected():
    """A command makes collections rare, and dolfinx's garbage holds MPI's few communicators."""
    yield
    gc.collect()


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def few_probes(monkeypatch):
    """For tests on a pinned mesh, which would spend most of their time on its label error."""
    monkeypatch.setattr("opbench_generators.resolution.probe.MAX_PROBES", 32)
    monkeypatch.setattr("opbench_generators.resolution.remembered._code", lambda: "few probes")


def _generated(tmp_path_factory, recipe, **keys):
    out = tmp_path_factory.mktemp("stores") / f"{recipe}.zarr"
    return opbench.generate(recipe, out=out, progress=False, **keys)


@pytest.fixture(scope="session")
def darcy(tmp_path_factory):
    """Three blocks of training samples, the last one short. Tests must not change it."""
    return _generated(tmp_path_factory, "darcy", n=1100, n_val=40, n_test=50)


@pytest.fixture(scope="session")
def obstacle(tmp_path_factory):
    return _generated(tmp_path_factory, "obstacle", n=80, n_val=8, n_test=16)


@pytest.fixture
def darcy_copy(darcy, tmp_path):
    return shutil.copytree(darcy, tmp_path / "copy.zarr")

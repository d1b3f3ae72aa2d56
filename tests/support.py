"""What several test modules need."""

import contextlib
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil

from opbench.cli import main
from opbench.spaces import Field, Side
from opbench.store import SPLITS, Store

PROJECT = Path(__file__).parent.parent
OPBENCH = [sys.executable, "-m", "opbench"]
SMALL = {"n_val": 0, "n_test": 0, "progress": False}

# Tests that import dolfinx initialise MPI, which leaves variables that confuse a new launcher.
ENVIRONMENT = dict(os.environ)


def environment(**extra):
    return ENVIRONMENT | {"OPBENCH_CACHE": os.environ["OPBENCH_CACHE"]} | extra


def run(*command, ranks=None, check=True, **variables):
    launcher = ["mpiexec", "-n", str(ranks)] if ranks else []
    result = subprocess.run(
        [*launcher, *map(str, command)],
        capture_output=True,
        text=True,
        timeout=300,
        env=environment(**variables),
        check=False,
    )
    assert not check or result.returncode == 0, result.stderr
    return result


def python(code, **options):
    return run(sys.executable, "-c", code, **options)


def cli(capsys, *arguments):
    """A command in this process: its exit status, stdout and stderr."""
    status = main(list(map(str, arguments)))
    return status, *capsys.readouterr()


def contents(path):
    """Every array of samples in a store."""
    store = Store(path)
    return {
        f"{split}/{name}": store.read(split, name, np.arange(store.metadata.sizes[split]))
        for split in SPLITS
        for name in store.metadata.arrays(split)
    }


def assert_same_data(path, reference, tolerance=0):
    """Inputs to the bit, and the rest within `tolerance`."""
    ours, theirs = contents(path), contents(reference)
    assert ours.keys() == theirs.keys()
    for name, values in ours.items():
        allowed = 0 if name.endswith("/x") else tolerance
        np.testing.assert_allclose(values, theirs[name], rtol=0, atol=allowed, err_msg=name)


def side_of(space):
    return Side.of(Field(name="u", space=space))


def relative_errors(values, truth):
    rows = len(truth)
    difference = np.reshape(values - truth, (rows, -1))
    return np.linalg.norm(difference, axis=1) / np.linalg.norm(truth.reshape(rows, -1), axis=1)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def order(cells, errors):
    return -np.polyfit(np.log(cells), np.log(errors), 1)[0]


def unprivileged():
    """A command prefix under which file permissions bind, as they do not for root."""
    return ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


@contextlib.contextmanager
def memory_capped():
    """Asking for two gigabytes more raises MemoryError. pytest's timeout caps the time."""
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**31, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def stop_training_at(step, monkeypatch):
    """Interrupt that step, once, and save after every other. Returns the steps' learning rates."""
    from opbench.baselines import descent

    take, taken = descent._Optimiser.step, []

    def stopping(self, share):
        taken.append(share)
        if len(taken) == step:
            raise KeyboardInterrupt
        take(self, share)

    monkeypatch.setattr(descent._Optimiser, "step", stopping)
    monkeypatch.setattr(descent, "SECONDS_PER_CHECKPOINT", 0)
    return taken


def in_time(name, problem="", rest="", dim=1):
    """The path of a new recipe for a class of equations_in_time.py."""
    kind = f"{PROJECT}/tests/equations_in_time.py:{name}"
    Path(f"{name}.toml").write_text(f'dim = {dim}\n[problem]\nkind = "{kind}"\n{problem}\n{rest}\n')
    return f"{name}.toml"

"""Kills, full disks and signals. OPBENCH_KILLS sets the number of kills; `make faults` uses 100."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import opbench
from opbench.store import Store
from support import OPBENCH, assert_same_data, contents, environment, run, unprivileged

KILLS = int(os.environ.get("OPBENCH_KILLS", 6))
SIZES = {"darcy": 5000, "obstacle": 400}
WORKERS = [(None, 1), (None, 2), (2, 1), (3, 1)]  # ranks and threads
STORE = Path("data.zarr")


def command(recipe, *flags, n=None):
    sizes = ["--n", n or SIZES[recipe], "--n-val", 16, "--n-test", 16]
    return [*OPBENCH, "generate", recipe, *sizes, "--out", STORE, *flags]


def start(arguments, ranks=None, **variables):
    launcher = ["mpiexec", "-n", ranks] if ranks else []
    words = list(map(str, [*launcher, *arguments]))
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(words, env=environment(**variables), **streams)


def wait_for(condition, process):
    while process.poll() is None and not condition():
        time.sleep(0.002)


def kill(process):
    """Without warning, as a scheduler does. Says whether there was anything left to kill."""
    if process.poll() is not None:
        return False
    victims = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    for victim in victims:
        with contextlib.suppress(psutil.NoSuchProcess):
            victim.kill()
    process.communicate()
    return process.returncode != 0


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    sizes = {"n_val": 16, "n_test": 16, "progress": False}
    return {
        name: opbench.generate(name, n=n, out=folder / name, **sizes) for name, n in SIZES.items()
    }


def assert_nothing_wrong_loads(reference):
    """Whatever the store admits to holding is right, and it holds all that it says is finished."""
    if not STORE.exists():
        return
    store, expected = Store(STORE), contents(reference)
    for name, values in expected.items():
        split, array = name.split("/")
        held = np.arange(store.available(split, len(values)))
        assert len(held) >= store.metadata.sizes[split]
        np.testing.assert_array_equal(store.read(split, array, held), values[held], err_msg=name)


@pytest.mark.parametrize("trial", range(KILLS))
def test_a_run_killed_at_any_moment_resumes_to_the_undisturbed_data(undisturbed, trial):
    random = np.random.default_rng(trial)
    recipe, job = list(SIZES)[trial % 2], ("new", "extend", "overwrite")[trial % 3]
    (ranks, threads), (later_ranks, later_threads) = (
        WORKERS[k] for k in random.integers(4, size=2)
    )
    flags = ["--overwrite"] * (job == "overwrite")
    for longest in (0.6, 0.3, 0.1, 0):  # a run that ends before its kill is tried again
        shutil.rmtree(STORE, ignore_errors=True)
        if job != "new":
            opbench.generate(recipe, n=48, n_val=16, n_test=0, out=STORE, progress=False)
        process = start(command(recipe, "--threads", threads, *flags), ranks)
        # One kill in five lands in the start-up, and the others after the first write.
        trigger = ".data.zarr.lock" if trial % 5 == 4 else "**/records/train/c.[1-9].0"
        wait_for(lambda trigger=trigger: any(Path().glob(trigger)), process)
        time.sleep(random.uniform(0, longest))
        if kill(process):
            break
    else:
        pytest.fail("the run always ended before it could be killed")
    assert_nothing_wrong_loads(undisturbed[recipe])
    if job != "new":
        assert len(opbench.load(STORE, n=48)) == 48
    run(*command(recipe, "--threads", later_threads, *flags), ranks=later_ranks)
    assert_same_data(STORE, undisturbed[recipe])
    assert os.listdir() == [STORE.name]
    assert not list(STORE.rglob("*.partial"))
    shutil.rmtree(STORE)


@pytest.mark.parametrize(
    ("number", "ranks"), [(signal.SIGINT, None), (signal.SIGTERM, None), (signal.SIGTERM, 2)]
)
def test_a_signal_stops_the_run_promptly_and_says_how_to_go_on(number, ranks):
    process = start(command("darcy", n=500_000), ranks)
    wait_for((STORE / "records/train/c.0.0").exists, process)
    process.send_signal(number)
    _, error = process.communicate(timeout=5)
    assert process.returncode != 0
    assert error.count("run the same command to go on") == 1
    assert "Traceback" not in error
    assert len(opbench.load(STORE, n=512)) == 512


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_full_disk_loses_nothing(undisturbed, ranks):
    opbench.generate("darcy", n=640, n_val=16, n_test=16, out=STORE, progress=False)
    (STORE / "train/y_noisy/.c.1.0.partial").symlink_to("/dev/full")
    result = run(*command("darcy"), ranks=ranks, check=False)
    assert (result.returncode, result.stderr.count("opbench: No space left on device")) == (1, 1)
    assert len(opbench.load(STORE, noisy=True)) == 640
    assert_nothing_wrong_loads(undisturbed["darcy"])
    run(*command("darcy"))
    assert_same_data(STORE, undisturbed["darcy"])


def test_a_read_only_folder_is_refused_and_left_as_it_was(undisturbed):
    opbench.generate("darcy", n=640, n_val=16, n_test=16, out=STORE, progress=False)
    for folder in (Path(), STORE):
        folder.chmod(0o555)
        result = run(*unprivileged(), *command("darcy"), check=False)
        folder.chmod(0o755)
        assert result.returncode == 2
        assert "not a folder that you can write to" in result.stderr
    run(*command("darcy"))
    assert_same_data(STORE, undisturbed["darcy"])


@pytest.mark.parametrize(("solver", "sign"), [("batched", "*.nbi"), ("dolfinx", "*.c")])
def test_a_kill_while_compiling_leaves_nothing_in_the_way(tmp_path, solver, sign):
    caches = {name: str(tmp_path / "compiled") for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    arguments = command("darcy", "--solver", solver, n=16)
    process = start(arguments, **caches)
    wait_for(lambda: any(tmp_path.rglob(sign)), process)
    assert kill(process)
    run(*arguments, **caches)
    expected = opbench.generate("darcy", n=16, n_val=16, n_test=16, progress=False)
    assert_same_data(STORE, expected, tolerance=3e-7)

"""Running measurements in fresh processes, on chosen cores."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
OPBENCH = ["-m", "opbench"]
CORES = sorted(os.sched_getaffinity(0))
ONE_BLAS_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
ROUNDS = 3


def start(command, cores=1, first_core=0, folder=None, **variables):
    def pin():
        os.sched_setaffinity(0, CORES[first_core : first_core + cores])

    environment = os.environ | ONE_BLAS_THREAD | variables
    words, log = list(map(str, command)), tempfile.TemporaryFile("w+")  # noqa: SIM115
    streams = {"stdout": subprocess.PIPE, "stderr": log, "text": True}
    process = subprocess.Popen(words, preexec_fn=pin, cwd=folder, env=environment, **streams)
    process.log = log
    return process


def _require_success(process, status):
    with process.log as log:
        log.seek(0)
        if status:
            raise RuntimeError(f"{process.args} failed:\n{log.read()}")


def result(process):
    """The JSON on the last line of a process's output."""
    output, _ = process.communicate()
    _require_success(process, process.returncode)
    return json.loads(output.splitlines()[-1])


def script(name, *arguments, ranks=1, **options):
    launcher = ["mpiexec", "-n", ranks] if ranks > 1 else []
    return start([*launcher, sys.executable, HERE / name, *arguments], **options)


def generation(recipe, n, cores=1, ranks=1, **keywords):
    """The milliseconds a sample, and the label error, of a warm `opbench.generate`."""
    arguments = recipe, n, tempfile.mkdtemp(), json.dumps(keywords)
    return result(script("time_generation.py", *arguments, cores=cores, ranks=ranks))


def timed(*arguments, **options):
    """Seconds and peak megabytes of a Python command on two cores, start-up included."""
    began = time.perf_counter()
    process = start([sys.executable, *arguments], cores=2, **options)
    process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    _require_success(process, status)
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6


def medians(measurements):
    """The machine's speed drifts, so the measurements take turns."""
    rounds = [[measure() for measure in measurements.values()] for _ in range(ROUNDS)]
    return dict(zip(measurements, map(statistics.median, zip(*rounds, strict=True)), strict=True))

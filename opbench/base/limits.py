"""The largest requests that opbench accepts. `docs/limits.md` lists them for users."""

import shutil
from pathlib import Path

import numpy as np

from opbench.errors import InputError

MAX_SAMPLES = 10**9
MAX_MODES = 2**18
MAX_MODES_PER_AXIS = 2048
MAX_PYRAMID_SPAN = 2**13
MAX_MATRIX_SIDE = 256
MAX_DEGREE = 16
MAX_NODES = 2**24
MAX_REFINED_NODES = 2**18  # where refinement by itself stops
MAX_NODES_PER_AXIS = 2048
MAX_MESH_NODES = 2**17
MAX_MESH_BYTES = 2 * 10**8
MAX_UNKNOWNS = {1: 2**16, 2: 2**20, 3: 2**17}  # that a direct solver takes, by dimension
MAX_POINTS_IN_TIME = {1: 2**14, 2: 2**10}  # a side, by dimension
MAX_FRAMES = 10**4
MAX_NUMBERS_IN_TIME = 2**25  # of one trajectory
MAX_STEPS = 2**20
MAX_IMPORTED_POINTS = 2**24
MAX_GRID_POINTS = 2**27
MAX_GRID_POINTS_PER_AXIS = 2**16
MAX_SENSORS = 2**12
MAX_RECIPE_BYTES = 2**16
MAX_PROBLEM_BYTES = 2 * 10**6
MAX_FORMULA_LENGTH = 1000
MAX_THREADS = 1024
MIN_TOLERANCE = 1e-12


def power_of_two_within(most: int) -> int:
    return 1 << (most.bit_length() - 1)


def most_refined_side(dim: int) -> int:
    return min(MAX_NODES_PER_AXIS, round(MAX_REFINED_NODES ** (1 / dim)))


def readable(size: float) -> str:
    from humanize import naturalsize

    return naturalsize(size)


def reuse_freed_memory() -> None:
    """Stop glibc from returning temporaries to the system, only to fault them in again.

    It keeps as much as the largest block that was ever freed, so free a large one.
    """
    np.empty(30 * 2**20, np.uint8)


def require_memory(size: float, job: str, remedy: str) -> None:
    from opbench.base.memory import available_memory  # loading by path has no need of psutil

    available = available_memory()
    if size > available:
        raise InputError(
            f"{job} needs about {readable(size)} of memory and {readable(available)} is free; "
            f"{remedy}."
        )


def require_disk(size: float, path: Path) -> None:
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    free = shutil.disk_usage(folder).free
    if size > free:
        raise InputError(
            f"{path} needs {readable(size)} and {readable(free)} is free; "
            "ask for fewer samples or write to another disk."
        )

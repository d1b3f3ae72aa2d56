"""Whole trajectories, from the initial state on, for those who draw or export them."""

from collections.abc import Iterator

import numpy as np

from opbench.loader import Dataset
from opbench.values import Array


def _starts(data: Dataset) -> list[int]:
    """The input channel that each output starts from, if they all have one."""
    x, y = data.channels["x"], data.channels["y"]
    is_known = set(y) <= set(x) and not data.metadata.x.times
    return [x.index(name) for name in y] if is_known else []


def constant_channels(data: Dataset) -> dict[str, int]:
    """The inputs that are in no frame, such as a random forcing, by name."""
    x, y, starts = data.channels["x"], data.channels["y"], _starts(data)
    names = (f"initial_{name}" if name in y else name for name in x)
    return {name: channel for channel, name in enumerate(names) if channel not in starts}


def times_of(data: Dataset) -> Array:
    return np.append([0] * bool(_starts(data)), data.times).astype(data.dtype)


def in_parts(data: Dataset) -> Iterator[tuple[slice, Array, Array]]:
    """Some samples with their inputs, and their outputs at those times."""
    step, starts = data.metadata.block_length, _starts(data)
    for start in range(0, len(data), step):
        rows = slice(start, min(start + step, len(data)))
        x, y = data[rows].values()
        yield rows, x, np.concatenate([x[:, starts, None], y], 2) if starts else y

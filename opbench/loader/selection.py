"""Some samples in some view: held in memory if they are small, and else read as needed."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from opbench.base.limits import power_of_two_within, require_memory, reuse_freed_memory
from opbench.loader.observations import Rows
from opbench.loader.views import View
from opbench.recipes.resolved import Precision
from opbench.values import Array, checked

HELD_BYTES = 384 * 2**20
RENDERED_AT_ONCE = 2**17  # numbers; few enough for the temporaries to stay in cache

Batch = dict[str, Array]


class Selection:
    def __init__(self, view: View, samples: Array, dtype: str | None = None) -> None:
        reuse_freed_memory()
        self.view, self.samples, self.held = view, samples, Batch()
        self.metadata, self.keys = view.observations.metadata, view.observations.keys
        self.dtype = dtype or self.metadata.dtype
        self.is_small = sum(map(self._bytes, self.keys)) <= HELD_BYTES

    def __getstate__(self) -> dict[str, Any]:
        """A worker process reads for itself, which is faster than being sent the arrays."""
        return self.__dict__ | {"held": {}}

    def positions(self, index: int | slice | ArrayLike) -> Array:
        """Those that a user's index stands for, in its shape."""
        count = len(self.samples)
        if isinstance(index, slice):
            return np.arange(*index.indices(count))
        positions = np.asarray(index)
        if positions.dtype == bool and positions.shape == (count,):
            return np.flatnonzero(positions)
        if isinstance(index, tuple) or (positions.size and positions.dtype.kind not in "iu"):
            raise TypeError("Index a dataset by samples alone; for an array, use its .x or .y.")
        if positions.size and not -count <= int(positions.min()) <= int(positions.max()) < count:
            raise IndexError(f"The dataset has {count:,} samples, numbered from 0.")
        return positions.astype(np.int64) % count

    def subset(self, positions: Array) -> "Selection":
        subset = Selection(self.view, self.samples[positions], self.dtype)
        if self.is_small:
            subset.held = {key: read_only(array[positions]) for key, array in self.held.items()}
        return subset

    def whole(self, key: str) -> Array:
        if key == "y_clean" and "y" in self.held and not self.view.observations.noise.sigma:
            return self.held["y"]
        if key not in self.held:
            self.held[key] = read_only(self.read([key], np.arange(len(self.samples)))[key])
        return self.held[key]

    def take(self, positions: Array) -> Batch:
        if self.is_small:
            return {key: self.whole(key).take(positions, axis=0) for key in self.keys}
        return self.read(self.keys, positions)

    def read(self, keys: Sequence[str], positions: Array) -> Batch:
        """From the reader, one block at a time."""
        samples = self.samples[positions]
        size = sum(self._bytes(key, len(samples)) for key in keys)
        if size > HELD_BYTES:
            require_memory(
                size, f"An array of {len(samples):,} samples", "use batches(), or a smaller n"
            )
        batch = {key: self._empty(key, len(samples)) for key in keys}
        for chosen in self.metadata.by_block(samples):
            rows = self._fetch(keys, samples[chosen])
            for key, out in batch.items():
                if chosen[-1] - chosen[0] == len(chosen) - 1:
                    self._render(key, rows, out[chosen[0] : chosen[-1] + 1])
                else:
                    out[chosen] = self._render(key, rows, self._empty(key, len(chosen)))
        return batch

    def in_order(self, keys: Sequence[str]) -> Iterator[Batch]:
        """Every sample, in parts of a modest size."""
        fit = max(1, HELD_BYTES // 8 // sum(self._bytes(key, 1) for key in keys))
        step = min(self.metadata.block_length, power_of_two_within(fit))
        for start in range(0, len(self.samples), step):
            positions = np.arange(start, min(start + step, len(self.samples)))
            if all(key in self.held for key in keys):
                yield {key: self.held[key][positions] for key in keys}
            else:
                yield self.read(keys, positions)

    def batches(self, windows: list[Array], ends: Array) -> Iterator[Batch]:
        """The positions in the windows, one after another, cut into batches at `ends`."""
        if self.is_small:
            yield from map(self.take, np.split(np.concatenate(windows), ends[:-1]))
            return
        waiting: list[Batch] = []
        done, batch = 0, 0
        for window in windows:
            rows, start = self._fetch(self.keys, self.samples[window]), 0
            while start < len(window):
                stop = min(len(window), ends[batch] - done)
                part = _sliced(rows, start, stop)
                waiting.append(
                    {k: self._render(k, part, self._empty(k, stop - start)) for k in self.keys}
                )
                start = stop
                if done + stop == ends[batch]:
                    yield _joined(waiting)
                    waiting, batch = [], batch + 1
            done += len(window)
            del rows, part  # before the next window is read

    def _fetch(self, keys: Sequence[str], samples: Array) -> Rows:
        names = (name for key in keys for name in self.view.needs(key))
        return self.view.observations.fetch(names, samples)

    def _render(self, key: str, rows: Rows, out: Array) -> Array:
        step = max(1, RENDERED_AT_ONCE // math.prod(out.shape[1:]))
        step = min(step, RENDERED_AT_ONCE // 1024)
        for start in range(0, len(out), step):
            self.view.render(key, _sliced(rows, start, start + step), out[start : start + step])
        return out

    def _empty(self, key: str, count: int) -> Array:
        return np.empty((count, *self.view.shape(key)), self.dtype)

    def _bytes(self, key: str, count: int | None = None) -> int:
        numbers = (len(self.samples) if count is None else count) * math.prod(self.view.shape(key))
        return numbers * np.dtype(self.dtype).itemsize


def read_only(array: Array) -> Array:
    """Other views are made from the store, and would not see an edit."""
    array.flags.writeable = False
    return array


def precision_of(dtype: Any) -> str | None:
    """The name of a user's dtype, which may be text, or NumPy's, JAX's or torch's."""
    if dtype is None:
        return None
    name = getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    return str(checked(Precision, "dtype", "float64" if dtype is float else name))


def _sliced(rows: Rows, start: int, stop: int) -> Rows:
    return {name: array[start:stop] for name, array in rows.items()}


def _joined(parts: list[Batch]) -> Batch:
    if len(parts) == 1:
        return parts[0]
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}

"""A user's file of inputs: which array holds them, and whether as coefficients or on a grid."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from opbench.base.arrayfiles import listing, open_arrays, reading
from opbench.errors import InputError, unknown
from opbench.spaces import Side
from opbench.spaces.grid import Grid, Placement
from opbench.values import Array

USUAL_NAMES = ("x", "a", "input", "inputs", "coeff", "nu")


@dataclass(frozen=True)
class OpenInputs:
    path: Path
    array: Any
    grid: Grid | None

    def __len__(self) -> int:
        return int(self.array.shape[0])

    def rows(self, samples: Array, dtype: str) -> Array:
        """Rounded as a store keeps them, so that a label belongs to its stored input."""
        runs = np.split(samples, np.flatnonzero(np.diff(samples) != 1) + 1)
        with reading(self.path), np.errstate(over="ignore"):
            parts = [np.asarray(self.array[int(run[0]) : int(run[-1]) + 1], dtype) for run in runs]
        return np.concatenate(parts).reshape(len(samples), -1)


class GivenInputs(NamedTuple):
    path: Path
    key: str | None
    placement: Placement | None

    def open(self, x: Side, held: ExitStack) -> OpenInputs:
        array = self._chosen(open_arrays(self.path, held).arrays)
        if not array.shape[0]:
            raise InputError(f"{self.path} holds no samples; check how it was saved.")
        return OpenInputs(self.path, array, self._grid(tuple(array.shape), x))

    def _chosen(self, arrays: dict[str, Any]) -> Any:
        if self.key is not None:
            if self.key not in arrays:
                raise unknown("array", self.key, arrays)
            return arrays[self.key]
        # One axis alone is coordinates.
        usual = [k for k, array in arrays.items() if k.lower() in USUAL_NAMES and array.shape[1:]]
        if len(usual or arrays) != 1:
            raise InputError(f"{self.path} holds {listing(arrays)}; name the inputs with --x-key.")
        return arrays[next(iter(usual or arrays))]

    def _grid(self, shape: tuple[int, ...], x: Side) -> Grid | None:
        sample, wanted = shape[1:], f"(n, {x.size}) for rows as in the recipe's store"
        if sample == (x.size,):
            if self.placement:
                raise InputError(f"{self.path} holds no grid; leave out --centred and --endpoint.")
            return None
        if x.has_grids and x.functions > 1:
            if sample[:1] == x.value_axes and len(sample) == x.box.dim + 1:
                return x.box.grid(Grid(sample[1:], self.placement or x.box.usual_placement))
            wanted += f", or (n, {x.functions}, {', '.join('N' * x.box.dim)}) for values on a grid"
        elif x.has_grids:
            space = x.box
            sides = tuple(side for side in sample if side > 1)
            # On a line, only the channel's axis tells a grid from too few coefficients.
            if len(sides) == space.dim and 1 < len(sample) <= space.dim + 1:
                _require_samples_first(self.path, shape[0], sides)
                return space.grid(Grid(sides, self.placement or space.usual_placement))
            wanted += f", or (n, 1, {', '.join('N' * space.dim)}) for values on a grid"
        raise InputError(f"The inputs in {self.path} have shape {shape}; give {wanted}.")


def _require_samples_first(path: Path, count: int, sides: tuple[int, ...]) -> None:
    *others, last = sides
    if others and set(others) == {count} and last != count:
        raise InputError(
            f"The inputs in {path} look like {last} samples along the last axis; put the samples "
            "first. If they are first, save one more or one fewer."
        )

"""The axes of each array of a pair, as the user, the file or the arrays' shapes give them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from opbench.base.limits import MAX_IMPORTED_POINTS, require_memory
from opbench.errors import InputError
from opbench.importing import axes, coordinates, guessing
from opbench.importing.axes import Fields
from opbench.importing.dialects import Content
from opbench.importing.pairing import Keys, Named
from opbench.spaces.grid import Placement

BYTES_PER_NUMBER = 48  # of one sample, while it is read, judged and written


@dataclass(frozen=True)
class Hints:
    """What the user says, where a file does not."""

    keys: Keys | None
    placement: Placement | None
    periodic: bool | None
    axes: tuple[str, str] | None  # of the inputs, and of the solutions
    shape: tuple[int, ...] | None
    has_many_files: bool


def mismatch(arrays: dict[str, Any], first: str, second: str) -> InputError:
    return InputError(
        f"{first} has shape {tuple(arrays[first].shape)} and {second} has "
        f"{tuple(arrays[second].shape)}; give the same number of samples of each, on one grid of 1 "
        "to 3 axes, and name any channels and times with --axes."
    )


class Arrangement:
    """`fields` has each array but a DeepONet's branch, where that has sensors of its own."""

    def __init__(self, content: Content, named: Named, hints: Hints) -> None:
        self.content, self.named, self.hints = content, named, hints
        self.inputs, self.solutions = named.names
        self.arrays = {name: self._for_each_sample(name) for name in self.solutions + self.inputs}
        self.found = content.coordinates_of(named.split or "train")
        self.points = self._listed_points()
        self.shape = hints.shape or (self.found.listed_grid if self.points else None)
        self.fields = self._arranged()
        self.solution = self.fields[self.solutions[0]]
        self._check_shapes()
        self._check_grid()
        if self._is_first_frame():
            self.inputs = self.solutions

    def _for_each_sample(self, name: str) -> Any:
        """A further input, such as a mask, may be one field for them all."""
        array, solution = (self.content.arrays[each] for each in (name, self.solutions[0]))
        count, shape = solution.shape[0], tuple(array.shape)
        is_shared = shape[0] != count and shape == tuple(solution.shape[-len(shape) :])
        if is_shared and name in self.inputs and len(self.inputs) > 1:
            return np.broadcast_to(array[:], (count, *shape))
        return array

    def _listed_points(self) -> int | None:
        """How many points the file lists, if the solutions are given at them."""
        points, shape = self.found.points, self.arrays[self.solutions[0]].shape
        if points is None or self.hints.shape:
            return None
        is_curved_grid = points.shape[:2] == shape[1:]
        if points.ndim == 3 and set(points.shape[:2]) <= set(shape) and not is_curved_grid:
            raise InputError(
                "Each sample has points of its own; resample the fields on one mesh. If the points "
                "correspond, give those of one sample as `points`, and the others as an input."
            )
        return len(points) if points.ndim == 2 and len(points) in shape else None

    def _said_axes(self, name: str) -> str | None:
        if self.hints.axes:
            return self.hints.axes[name in self.solutions]
        return self.content.axes.get(name)

    def _has_own_sensors(self, name: str) -> bool:
        is_branch = self.points or self.named.keys[0] == ("branch",)
        own, theirs = (set(self.arrays[each].shape[1:]) for each in (name, self.solutions[0]))
        is_input = self.inputs == (name,) and name not in self.solutions
        return bool(is_branch and is_input and own & theirs <= {1})

    def _arranged(self) -> dict[str, Fields]:
        fields = {
            name: axes.arranged(name, array, self._said_axes(name), self.shape)
            for name, array in self.arrays.items()
            if not self._has_own_sensors(name)
        }
        if unsaid := {name: own for name, own in fields.items() if not self._said_axes(name)}:
            fields |= self._guessed(unsaid)
        if self.hints.axes or self.content.axes:
            return fields
        grid = fields[self.solutions[0]].stored_grid
        letters = coordinates.stored_letters(self.found.axes, grid)
        return {
            name: own.with_places(letters) if own.stored_grid == grid else own
            for name, own in fields.items()
        }

    def _guessed(self, fields: dict[str, Fields]) -> dict[str, Fields]:
        (first, plain), times = next(iter(fields.items())), self.found.times
        frames = None if times is None else len(times)
        if self.inputs == self.solutions and frames is None:
            return fields
        if len(fields) > 1 and len({own.sides for own in fields.values()}) == 1 and not self.shape:
            axes.check_samples_first(first, plain, self.hints.has_many_files)
        lengths = sorted(len(axis.points) for axis in self.found.axes.values())
        if self.points:
            grid = self.shape or (self.points,)
        elif sorted(plain.sides) == lengths:
            grid = plain.sides
        else:
            grid = guessing.grid_of([*fields.values()], frames)
        return {name: guessing.around_grid(name, own, grid, frames) for name, own in fields.items()}

    def _check_shapes(self) -> None:
        first, solution = self.solutions[0], self.solution
        count, *grid = solution.shape
        if not grid and self.named.keys[0] == ("branch",):
            raise InputError(
                f"Each row of {first} has the value at one point; save it as (samples, points), "
                "with each point once in the trunk."
            )
        for name in self.inputs + self.solutions:
            own = self.fields.get(name)
            if name in self.solutions:
                fits = own and (own.shape, own.frames) == (solution.shape, solution.frames)
            elif own:
                fits = own.shape in (solution.shape, (count,))
            else:
                fits = self.arrays[name].shape[0] == count
            if not (fits and count and grid):
                raise mismatch(self.arrays, name, first)
        if set(self.inputs) & set(self.solutions) and solution.frames < 2:
            shape = tuple(self.arrays[first].shape)
            raise InputError(
                f"{first} has shape {shape}, and no other side; if it holds trajectories, name its "
                f"axes, as --axes nt{'xyz'[: max(1, len(shape) - 2)]}. If the other side is in "
                "another file, give both, and name them with --x-key and --y-key."
            )

    def _check_grid(self) -> None:
        first, solution = self.solutions[0], self.solution
        if math.prod(solution.grid) > MAX_IMPORTED_POINTS:
            raise InputError(f"A field has more than {MAX_IMPORTED_POINTS:,} points; coarsen them.")
        numbers = sum(math.prod(own.sides) for own in self.fields.values())
        require_memory(BYTES_PER_NUMBER * numbers, "One sample", "coarsen it, or keep fewer frames")
        if self.points or self.found.axes:
            return
        if self.shape:
            axes.check_row_length(first, solution)
        else:
            axes.check_not_flattened(first, solution, self.fields.get(self.inputs[0], solution))

    def _is_first_frame(self) -> bool:
        """Whether the one input is the first frame of the one solution, saved again."""
        given = self.fields.get(self.inputs[0])
        if len(self.inputs + self.solutions) > 2 or not given or self.solution.frames < 2:
            return False
        first = slice(2)
        return np.array_equal(given.layers(first), self.solution.layers(first)[:, :, :1])

"""Recognising the pairs of fields in someone else's file, and the spaces that they lie in."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from opbench.base.limits import MAX_IMPORTED_POINTS, require_memory
from opbench.errors import InputError
from opbench.exchange.export_metadata import ExportMetadata
from opbench.importing import axes, coordinates, guessing
from opbench.importing.axes import Fields
from opbench.importing.grids import nodal_spaces
from opbench.importing.meshes import mesh_of
from opbench.importing.pairing import FNO, FNO_IN_TIME, PDEBENCH, Keys, Named, named_pairs
from opbench.importing.pairs import Pair, Part, field_name, fields_of
from opbench.importing.sources import Source, located
from opbench.importing.splitnames import split_of, splits_named
from opbench.recipes.resolved import rounded
from opbench.spaces import Euclidean, Side
from opbench.spaces.fields import INPUT, OUTPUT
from opbench.spaces.grid import Placement
from opbench.spaces.kinds import AnySpace
from opbench.spaces.meshed import MeshNodes
from opbench.values import explained

FNO_SIDES = (241, 421)  # of the paper's own files; taking every k-th point moves the grid
BYTES_PER_NUMBER = 48  # of one sample, while it is read, judged and written
TIME_DIGITS = 6


@dataclass(frozen=True)
class Hints:
    """What the user says, where a file does not."""

    keys: Keys | None
    placement: Placement | None
    periodic: bool | None
    axes: tuple[str, str] | None  # of the inputs, and of the solutions
    shape: tuple[int, ...] | None


def find_pairs(source: Source, hints: Hints) -> list[Pair]:
    given, content = source.files[0], source.content
    with located(source):
        places = set() if content.note else coordinates.find(content.arrays).names
        found = named_pairs(content, places, hints.keys)
    if given.split and len(found) > 1:
        found = [pair for pair in found if pair.split == given.split]
        if not found:
            raise InputError(f"{source} has several splits, and no {given.split}; give it plainly.")
    if content.note:
        return [_exported(source, named, content.note, hints) for named in found]
    pairs = []
    for named in found:
        split = given.split or named.split or _split_in_keys(named.names)
        split = split or split_of(given.path, given.short_name)
        with located(source), explained("fields"):
            pairs.append(_Layout(source, named, hints).pair(split))
    return pairs


def _split_in_keys(names: Keys) -> str | None:
    named = splits_named(" ".join(names[0] + names[1])) - {"?"}
    if len(named) > 1:
        listed = " and ".join(names[0] + names[1])
        raise InputError(f"{listed} are of two splits; correct --x-key or --y-key.")
    return named.pop() if named else None


def _mismatch(arrays: dict[str, Any], first: str, second: str) -> InputError:
    return InputError(
        f"{first} has shape {tuple(arrays[first].shape)} and {second} has "
        f"{tuple(arrays[second].shape)}; give the same number of samples of each, on one grid of 1 "
        "to 3 axes, and name any channels and times with --axes."
    )


def _exported(source: Source, named: Named, note: ExportMetadata, hints: Hints) -> Pair:
    """Our own exports say what their rows are."""
    arrays, ((x, *_), (y, *_)) = source.content.arrays, named.names
    written_as = named.split or note.splits[0]
    sides = note.sides(written_as)
    sizes = [math.prod(arrays[name].shape[1:]) for name in (x, y)]
    if sizes != [side.size for side in sides] or not arrays[x].shape[0] == arrays[y].shape[0] > 0:
        with located(source):
            raise _mismatch(arrays, x, y)
    is_moved = hints.placement and hints.placement != getattr(note.grid, "placement", None)
    if is_moved or hints.axes or hints.shape:
        raise InputError(
            f"{source} is an export that says where its points lie; drop --placement, --axes and "
            "--shape."
        )
    if note.noise.sigma and written_as != "test":
        raise InputError(
            f"{source} was exported with noise, and a store's labels are taken for the truth; "
            "export it without noise, and ask for noise when you load or rank the import."
        )
    inputs, solutions = (
        (Part(name, Fields(arrays[name], 0, (size,), "x"), range(1), size),)
        for name, size in zip((x, y), sizes, strict=True)
    )
    split, samples = source.files[0].split or written_as, range(arrays[x].shape[0])
    return Pair(source, split, (inputs, solutions), sides, samples, note.dataset.dtype)


class _Layout:
    """How the arrays of one pair are to be read."""

    def __init__(self, source: Source, named: Named, hints: Hints) -> None:
        self.source, self.content, self.named, self.hints = source, source.content, named, hints
        self.inputs, self.solutions = named.names
        self.found = coordinates.find(self.content.arrays, named.split or "train")
        self.suffix = source.files[0].path.suffix.lower()

    @cached_property
    def points(self) -> int | None:
        """How many points the file lists, if the solutions are given at them."""
        points, shape = self.found.points, self.content.arrays[self.solutions[0]].shape
        if points is None or self.hints.shape:
            return None
        if (
            points.ndim == 3
            and set(points.shape[:2]) <= set(shape)
            and points.shape[:2] != shape[1:]
        ):
            raise InputError(
                "Each sample has points of its own; resample the fields on one mesh. If the points "
                "correspond, give those of one sample as `points`, and the others as an input."
            )
        if len(points) == math.prod(shape):
            raise InputError(
                "Each row has one point and one value; save the values as (samples, points), and "
                "each point once."
            )
        return len(points) if points.ndim == 2 and len(points) in shape else None

    @cached_property
    def is_on_mesh(self) -> bool:
        return bool(self.points and not self.found.listed_grid)

    @cached_property
    def shape(self) -> tuple[int, ...] | None:
        """Of the grid of flattened fields."""
        return self.hints.shape or (self.found.listed_grid if self.points else None)

    def _said_axes(self, name: str) -> str | None:
        if self.hints.axes:
            return self.hints.axes[name in self.solutions]
        return self.content.axes.get(name)

    def _is_vector(self, name: str) -> bool:
        """DeepONet's branch holds an input at sensors of its own."""
        is_branch = self.points or self.named.keys[0] == ("branch",)
        array, grid = self.content.arrays[name], self.content.arrays[self.solutions[0]].shape[1:]
        is_elsewhere = not set(array.shape[1:]) & set(grid) - {1}
        return bool(is_branch and len(self.inputs) == 1 and is_elsewhere)

    @cached_property
    def arranged(self) -> dict[str, Fields]:
        arrays, first = self.content.arrays, self.solutions[0]
        names = [name for name in self.solutions + self.inputs if not self._is_vector(name)]
        fields = {
            name: axes.arranged(name, arrays[name], self._said_axes(name), self.shape)
            for name in names
        }
        if unsaid := [name for name in fields if not self._said_axes(name)]:
            fields |= self._guessed({name: fields[name] for name in unsaid})
        if not (self.hints.axes or self.content.axes):
            letters = coordinates.stored_letters(self.found.axes, fields[first].stored_grid)
            is_alike = {name: len(own.grid) == len(letters) for name, own in fields.items()}
            fields |= {name: fields[name].with_places(letters) for name in fields if is_alike[name]}
        self._check(fields)
        return fields

    def _guessed(self, fields: dict[str, Fields]) -> dict[str, Fields]:
        (first, plain), times = next(iter(fields.items())), self.found.times
        frames = None if times is None else len(times)
        if self.inputs == self.solutions and frames is None:
            return fields
        if len({own.sides for own in fields.values()}) == 1 and len(fields) > 1 and not self.shape:
            axes.check_samples_first(first, plain)
        if self.points:
            grid = self.shape or (self.points,)
        else:
            grid = guessing.grid_of([*fields.values()], frames)
        return {name: guessing.around_grid(name, own, grid, frames) for name, own in fields.items()}

    def _check(self, fields: dict[str, Fields]) -> None:
        first, arrays = self.solutions[0], self.content.arrays
        solution = fields[first]
        count, *grid = solution.shape
        for name in self.inputs + self.solutions:
            own = fields.get(name, solution)
            is_number = name not in self.solutions and not own.grid
            fits = own.shape == solution.shape or (is_number and own.shape == (count,))
            is_alike = name not in self.solutions or own.frames == solution.frames
            is_plain = name in fields or arrays[name].shape[0] == count
            if not (fits and is_alike and is_plain and count and grid):
                raise _mismatch(arrays, name, first)
            if name in self.inputs and name in self.solutions and own.frames < 2:
                raise InputError(
                    f"{name} has shape {tuple(arrays[name].shape)}, and no other side; if it holds "
                    "trajectories, name its axes, as --axes ntxy. If not, give the file of the "
                    "other side too, and name the two with --x-key and --y-key."
                )
        if math.prod(grid) > MAX_IMPORTED_POINTS:
            raise InputError(f"A field has more than {MAX_IMPORTED_POINTS:,} points; coarsen them.")
        numbers = sum(math.prod(own.sides) for own in fields.values())
        require_memory(BYTES_PER_NUMBER * numbers, "One sample", "coarsen it, or keep fewer frames")
        if self.points or self.found.axes:
            return
        if self.shape:
            axes.check_row_length(first, solution)
        else:
            axes.check_not_flattened(first, solution, fields.get(self.inputs[0], solution))

    def _spaces(self) -> tuple[AnySpace, AnySpace]:
        hints, solutions = self.hints, [self.arranged[name] for name in self.solutions]
        if self.is_on_mesh:
            assert self.found.points is not None
            if hints.placement or hints.periodic or solutions[0].grid != (self.points,):
                raise InputError(
                    f"The fields lie at {self.points:,} listed points; drop --placement and "
                    "--periodic, and write p for those points in --axes."
                )
            nodes = MeshNodes.of(mesh_of(self.found.points, self.found.cells))
            return nodes, nodes
        others = {k: own for k, own in self.content.arrays.items() if k not in self.found.names}
        coordinates.check_others(others, solutions[0])
        periodic = bool(hints.periodic or self.content.is_torus)
        usual = self._usual_placement(solutions[0].grid)
        return nodal_spaces(solutions, self.found.axes, hints.placement, usual, periodic)

    def _usual_placement(self, shape: tuple[int, ...]) -> Placement | None:
        keys = self.named.keys
        if keys == PDEBENCH or (keys == FNO and len(shape) == 2 and shape[0] in FNO_SIDES):
            return "centre"
        is_neuraloperator = self.suffix in (".pt", ".pth")
        return (
            "left" if is_neuraloperator or self.content.is_torus or self._is_fno_in_time else None
        )

    @property
    def _is_fno_in_time(self) -> bool:
        """There, a is the state that u starts from."""
        is_in_time = self.found.times is not None and self.arranged[self.solutions[0]].frames > 1
        return self.named.keys == FNO_IN_TIME and self.suffix == ".mat" and is_in_time

    def _times(self, frames: int, from_start: bool) -> tuple[float, ...]:
        """Of the outputs. Those of trajectories are counted from their first frame."""
        times = self.found.times
        if frames == 1:
            return ()
        if times is None:
            times = np.arange(frames) + (not from_start)
        if len(times) not in (frames, frames + 1):  # PDEBench lists one too many
            raise InputError(f"There are {len(times)} times and {frames} frames; correct --axes.")
        times = times[1:frames] - times[0] if from_start else times[-frames:]
        return tuple(rounded(float(time), TIME_DIGITS) for time in times)

    def _field_names(self) -> dict[str, str]:
        keys, names = (sum(sides, ()) for sides in (self.named.keys, self.named.names))
        named = {name: field_name(key) for name, key in zip(names, keys, strict=True)}
        if len(self.inputs) == 1:
            named[self.inputs[0]] = OUTPUT if self._is_fno_in_time else INPUT
        if len(self.solutions) == 1:
            named[self.solutions[0]] = OUTPUT
        if len(set(named.values())) + self._is_fno_in_time < len(named):
            named = {name: field_name(name.replace("/", "_")) for name in names}
        return named

    def pair(self, split: str) -> Pair:
        arranged, names, vectors = self.arranged, self._field_names(), self.content.vectors
        (x_space, y_space), solution = self._spaces(), arranged[self.solutions[0]]
        from_start = bool(set(self.inputs) & set(self.solutions))
        times = self._times(solution.frames, from_start)
        y_parts = [
            Part(name, arranged[name], range(from_start, solution.frames), y_space.modes)
            for name in self.solutions
        ]
        y_fields = [
            field
            for part in y_parts
            for field in fields_of(
                names[part.name], part.fields.channels, part.name in vectors, y_space, times
            )
        ]
        x_parts, x_fields = [], []
        for name in self.inputs:
            array, space = self.content.arrays[name], x_space
            if name not in arranged:
                space = Euclidean.on([math.prod(array.shape[1:])])
            own = arranged.get(name, Fields(array, 0, (space.modes,), "x"))
            # An input's frames become channels, since it could be a forcing as well as a past.
            frames = range(1 if name in self.solutions else own.frames)
            x_parts.append(part := Part(name, own, frames, space.modes))
            x_fields += fields_of(names[name], part.functions, name in vectors, space, ())
        sides = Side.of(*x_fields), Side.of(*y_fields)
        return Pair(
            self.source, split, (tuple(x_parts), tuple(y_parts)), sides, range(solution.shape[0])
        )

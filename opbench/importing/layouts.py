"""Recognising the pairs of fields in someone else's file, and the spaces that they lie in."""

import math
from dataclasses import replace

import numpy as np

from opbench.errors import InputError
from opbench.exchange.export_metadata import ExportMetadata
from opbench.importing import coordinates
from opbench.importing.arrangement import Arrangement, Hints, mismatch
from opbench.importing.axes import PLACES, Fields
from opbench.importing.grids import nodal_spaces
from opbench.importing.meshes import mesh_of
from opbench.importing.pairing import (
    FNO,
    FNO_IN_TIME,
    PDEBENCH,
    Keys,
    Named,
    arrays_in,
    named_pairs,
)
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
TIME_DIGITS = 6


def find_pairs(source: Source, hints: Hints) -> list[Pair]:
    given, content = source.files[0], source.content
    with located(source):
        found = named_pairs(content, hints.keys)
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
    used = arrays_in(found)
    unused = tuple(name for name in content.fields if name not in used)
    return [replace(pairs[0], unused=unused), *pairs[1:]]


def _split_in_keys(names: Keys) -> str | None:
    named = splits_named(" ".join(names[0] + names[1])) - {"?"}
    if len(named) > 1:
        listed = " and ".join(names[0] + names[1])
        raise InputError(f"{listed} are of two splits; correct --x-key or --y-key.")
    return named.pop() if named else None


def _exported(source: Source, named: Named, note: ExportMetadata, hints: Hints) -> Pair:
    """Our own exports say what their rows are."""
    arrays, ((x, *_), (y, *_)) = source.content.arrays, named.names
    written_as = named.split or note.splits[0]
    sides = note.sides(written_as)
    sizes = [math.prod(arrays[name].shape[1:]) for name in (x, y)]
    if sizes != [side.size for side in sides] or not arrays[x].shape[0] == arrays[y].shape[0] > 0:
        with located(source):
            raise mismatch(arrays, x, y)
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


class _Layout(Arrangement):
    """With the spaces, the times and the names that the arrays get in the store."""

    def __init__(self, source: Source, named: Named, hints: Hints) -> None:
        super().__init__(source.content, named, hints)
        self.source, self.suffix = source, source.files[0].path.suffix.lower()
        self.from_start = bool(set(self.inputs) & set(self.solutions))
        is_in_time = self.solution.frames > 1
        self.is_fno_in_time = is_in_time and (named.keys, self.suffix) == (FNO_IN_TIME, ".mat")
        self.input_is_start = self.is_fno_in_time or (is_in_time and named.keys[0] == ("u0",))

    def _spaces(self) -> tuple[AnySpace, AnySpace]:
        hints, found = self.hints, self.found
        if self.points and not found.listed_grid:
            assert found.points is not None
            if hints.placement or hints.periodic or self.solution.grid != (self.points,):
                raise InputError(
                    f"The fields lie at {self.points:,} listed points; drop --placement and "
                    "--periodic, and write p for those points in --axes."
                )
            nodes = MeshNodes.of(mesh_of(found.points, found.cells))
            return nodes, nodes
        others = {name: own for name, own in self.content.arrays.items() if name not in found.names}
        coordinates.check_others(others, self.solution)
        solutions = [self.fields[name] for name in self.solutions]
        periodic = bool(hints.periodic or self.content.is_torus)
        # The Well's coordinates on a torus are often off by one point.
        axes = {} if self.content.is_torus else found.axes
        return nodal_spaces(solutions, axes, hints.placement, self._usual_placement(), periodic)

    def _usual_placement(self) -> Placement | None:
        keys, shape = self.named.keys, self.solution.grid
        if keys == PDEBENCH or (keys == FNO and len(shape) == 2 and shape[0] in FNO_SIDES):
            return "centre"
        is_neuraloperator = self.suffix in (".pt", ".pth")
        return "left" if is_neuraloperator or self.content.is_torus or self.is_fno_in_time else None

    def _times(self) -> tuple[float, ...]:
        """Of the outputs. Those of trajectories are counted from their first frame."""
        times, frames = self.found.times, self.solution.frames
        if frames == 1:
            return ()
        if times is None:
            times = self.found.time_step * (np.arange(frames) + (not self.from_start))
        if len(times) not in (frames, frames + 1):  # PDEBench lists one too many
            raise InputError(f"There are {len(times)} times and {frames} frames; correct --axes.")
        times = times[1:frames] - times[0] if self.from_start else times[-frames:]
        return tuple(rounded(float(time), TIME_DIGITS) for time in times)

    def _field_names(self) -> dict[str, str]:
        """An input that has an output's name is the state that this starts from."""
        keys, names = (x + y for x, y in (self.named.keys, self.named.names))
        named = {name: field_name(key) for name, key in zip(names, keys, strict=True)}
        if len(self.inputs) == 1:
            named[self.inputs[0]] = OUTPUT if self.input_is_start else INPUT
        if len(self.solutions) == 1:
            named[self.solutions[0]] = OUTPUT
        if len(set(named.values())) < len(named) and not self.input_is_start:
            return {name: field_name(name.replace("/", "_")) for name in names}
        return named

    def _input(self, name: str, space: AnySpace) -> tuple[Part, AnySpace]:
        if name not in self.fields:
            vector = Euclidean.on([math.prod(self.arrays[name].shape[1:])])
            fields = Fields(self.arrays[name], 0, (vector.modes,), "x")
            return Part(name, fields, range(1), vector.modes), vector
        # An input's frames become channels, since it could be a forcing as well as a past.
        frames = range(1 if name in self.solutions else self.fields[name].frames)
        return Part(name, self.fields[name], frames, space.modes), space

    def pair(self, split: str) -> Pair:
        names, vectors, times = self._field_names(), self.content.vectors, self._times()
        (x_space, y_space), frames = self._spaces(), range(self.from_start, self.solution.frames)
        x_parts, x_fields, y_parts, y_fields = [], [], [], []
        for name in self.inputs:
            part, space = self._input(name, x_space)
            x_parts.append(part)
            x_fields += fields_of(names[name], part.functions, name in vectors, space, ())
        for name in self.solutions:
            own = self.fields[name]
            y_parts.append(Part(name, own, frames, y_space.modes))
            y_fields += fields_of(names[name], own.channels, name in vectors, y_space, times)
        parts, sides = (tuple(x_parts), tuple(y_parts)), (Side.of(*x_fields), Side.of(*y_fields))
        count, *grid = self.solution.shape
        axes = {key: axis for key, axis in self.found.axes.items() if key in PLACES[: len(grid)]}
        return Pair(self.source, split, parts, sides, range(count), axes=axes)

"""What the layouts of other projects say about their arrays. A new one is a function in DIALECTS.

Each returns None for a file that is not its own.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from opbench.base.arrayfiles import NOTE, ArrayFile
from opbench.errors import InputError
from opbench.exchange.export_metadata import ExportMetadata
from opbench.importing.coordinates import Coordinates, find, time_steps_in
from opbench.importing.splitnames import without_split
from opbench.sampling.noise import Noise
from opbench.store import SPLITS, formats
from opbench.values import Array

DIMENSIONS = {
    "n": r"n|samples?|batch|members?|realis?z?ations?|traj(ectory|ectories)?|sims?|runs?|cases?",
    "c": r"c|channels?|components?|variables?|var|fields?",
    "t": r"t|times?|frames?|steps?",
    "x": r"x|x1|lon(gitude)?|nodes?|points?",
    "y": r"y|x2|lat(itude)?",
    "z": r"z|x3",
}
SAMPLE_GROUP = r"(?i:sample|traj(?:ectory)?|sim)?[_-]?(\d+)/(.+)"


@dataclass(frozen=True)
class Content:
    """A file's arrays, and what its layout says of them."""

    arrays: dict[str, Any]
    axes: dict[str, str] = field(default_factory=dict)  # as --axes would name them
    vectors: frozenset[str] = frozenset()  # the arrays whose channels are components in space
    parameters: frozenset[str] = frozenset()  # numbers that are inputs, if other files' differ
    is_torus: bool = False
    holds_trajectories: bool = False  # whatever its arrays are called
    note: ExportMetadata | None = None
    passed_over: dict[str, str] = field(default_factory=dict)

    def with_arrays(self, arrays: dict[str, Any]) -> Self:
        """Its own stay, where the names are the same."""
        return replace(self, arrays=arrays | self.arrays) if arrays else self

    @cached_property
    def coordinates(self) -> Coordinates:
        if self.note:
            return Coordinates()
        return find({name: own for name, own in self.arrays.items() if name not in self.parameters})

    @property
    def fields(self) -> dict[str, Any]:
        """The arrays that are no coordinates."""
        places = self.coordinates.names
        return {name: own for name, own in self.arrays.items() if name not in places}

    def coordinates_of(self, split: str) -> Coordinates:
        """Without those that are named for another split."""
        own = {name for name in self.arrays if without_split(name)[0] in (None, split)}
        if self.coordinates.names <= own:
            return self.coordinates
        return find({name: array for name, array in self.arrays.items() if name in own})


@dataclass(frozen=True)
class _Stacked:
    """Arrays of one shape, along a new first axis."""

    parts: list[Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.parts), *self.parts[0].shape)

    def __getitem__(self, index: slice | tuple[slice]) -> Array:
        chosen = self.parts[index[0] if isinstance(index, tuple) else index]
        return np.array([part[:] for part in chosen])


@dataclass(frozen=True)
class _SideBySide:
    """The rows of several fields, as those of their side."""

    parts: list[Any]

    @property
    def shape(self) -> tuple[int, int]:
        return self.parts[0].shape[0], sum(np.prod(part.shape[1:]) for part in self.parts)

    def __getitem__(self, index: Any) -> Array:
        chosen = [part[index] for part in self.parts]
        return np.hstack([each.reshape(len(each), -1) for each in chosen])


def _export(file: ArrayFile) -> Content | None:
    if not isinstance(file.note, str):
        return None
    return Content(file.arrays, note=ExportMetadata.model_validate_json(file.note))


def _copied_store(file: ArrayFile) -> Content | None:
    """One of ours, after another program has written it again."""
    if not isinstance(file.note, dict) or NOTE not in file.note:
        if {"x_index", "y_index"} <= {name.partition(".")[0] for name in file.arrays}:
            raise InputError(
                "This is one split of a store, without the root that says what its coefficients "
                "mean; copy the whole store, as xarray.open_datatree(STORE).to_zarr(COPY) does."
            )
        return None
    attributes = (file.note[NOTE], file.note.get("opbench_details", {}))
    metadata = formats.read(*({k: own[k] for k in own if k != "checksum"} for own in attributes))
    arrays, splits = {}, []
    for split in SPLITS:
        for key, role in (("x", "x"), ("y", "y_clean")):
            names = [name for name, own in metadata.layout(split).items() if own.role == role]
            parts = [file.arrays.get(f"{split}/{name}") for name in names]
            if all(part is not None and part.shape[0] for part in parts):
                arrays[f"{split}/{key}"] = _SideBySide(parts)
                splits.append(split)
    note = ExportMetadata(dataset=metadata, noise=Noise(), grid=None, splits=splits)
    return Content(arrays, note=note)


def _well(file: ArrayFile) -> Content | None:
    named = {name: own for name, own in file.arrays.items() if re.match(r"t[012]_fields/", name)}
    if not named:
        return None
    root = next(iter(named.values())).file
    count, dimensions = int(root.attrs["n_trajectories"]), root["dimensions"]
    places = [dimensions[name] for name in dimensions.attrs["spatial_dims"]]
    times, grid = np.atleast_2d(dimensions["time"]), [own.shape[-1] for own in places]
    arrays: dict[str, Any] = {}
    axes, vectors = {}, set()
    for path, array in named.items():
        name, order, flags = path.partition("/")[2], int(path[1]), array.attrs
        frames = [times.shape[1]] * bool(flags["time_varying"])
        shape = (count, *frames, *grid, *[len(grid)] * order)
        # The Well leaves out, or shortens to one, each axis that a field is constant along.
        arrays[name] = array if array.shape == shape else np.broadcast_to(array[:], shape)
        axes[name] = "n" + "t" * len(frames) + "xyz"[: len(grid)] + "c" * order
        vectors |= {name} if order == 1 else set()
    scalars = {name: root["scalars"][name] for name in root["scalars"].attrs["field_names"]}
    scalars = {name: own for name, own in scalars.items() if not own.attrs["time_varying"]}
    arrays |= {name: np.broadcast_to(own[()], count) for name, own in scalars.items()}
    axes |= dict.fromkeys(scalars, "n")
    kinds = {str(own.attrs["bc_type"]).lower() for own in root["boundary_conditions"].values()}
    for letter, points in zip("xyz", places, strict=False):
        arrays[f"dimensions/{letter}"] = np.atleast_2d(points)[0]
    return Content(
        arrays | {"time": times},
        axes,
        vectors=frozenset(vectors),
        parameters=frozenset(scalars),
        is_torus=kinds == {"periodic"},
        holds_trajectories=True,
    )


def _group_for_each_sample(file: ArrayFile) -> Content | None:
    groups: dict[str, dict[int, Any]] = defaultdict(dict)
    for name, array in file.arrays.items():
        if match := re.fullmatch(SAMPLE_GROUP, name):
            groups[match[2]][int(match[1])] = array
    counts = {len(own) for own in groups.values()}
    if len(counts) != 1 or (counts == {1} and "grid/t" not in groups):
        return None
    arrays = {name: own for name, own in file.arrays.items() if not re.match(SAMPLE_GROUP, name)}
    for name, own in groups.items():
        parts = [own[number] for number in sorted(own)]
        if len({part.shape for part in parts}) > 1:
            raise InputError(f"The samples' {name} differ in shape; resample them on one grid.")
        arrays[name] = parts[0] if name.startswith("grid/") else _Stacked(parts)
    if "grid/t" not in arrays or "data" not in arrays:
        return Content(arrays)
    places = "xyz"[: len(arrays["data"].shape) - 3]
    axes = _constant_inputs(arrays, places) | {"data": f"nt{places}c"}
    return Content(arrays, axes, holds_trajectories=True)


def _constant_inputs(arrays: dict[str, Any], places: str) -> dict[str, str]:
    return {name: f"n{places}" for name in arrays if name.startswith("inputs/")}


def _pdebench_in_time(file: ArrayFile) -> Content | None:
    arrays = file.arrays
    if "t-coordinate" not in arrays or "nu" in arrays:
        return None
    places = "".join(axis for axis in "xyz" if f"{axis}-coordinate" in arrays)
    moving = {name: f"nt{places}" for name in arrays if len(arrays[name].shape) == 2 + len(places)}
    return Content(arrays, moving | _constant_inputs(arrays, places), holds_trajectories=True)


def _deepxde(file: ArrayFile) -> Content | None:
    """Its X_train is a pair, which people save as X_train0 and X_train1."""
    arrays = file.arrays
    for number, role in enumerate(["branch", "trunk"]):
        pattern = rf"^X_(train|val|test)_?{number}$"
        arrays = {re.sub(pattern, rf"{role}_\1", name): own for name, own in arrays.items()}
    return None if arrays.keys() == file.arrays.keys() else Content(arrays)


def _letters(dimensions: tuple[Any, ...]) -> str | None:
    """If the names say what each axis counts. One that is unknown may be that of the samples."""
    letters = "".join(
        next((key for key in DIMENSIONS if re.fullmatch(DIMENSIONS[key], str(name).lower())), "n")
        for name in dimensions
    )
    return letters if "n" in letters and len(set(letters)) == len(letters) else None


def _named_dimensions(file: ArrayFile) -> Content:
    axes = {name: _letters(own) for name, own in file.dimensions.items() if own != (name,)}
    known = {name: own for name, own in axes.items() if own and name in file.arrays}
    return Content(file.arrays, known, passed_over=file.passed_over)


DIALECTS: list[Callable[[ArrayFile], Content | None]] = [
    _export,
    _copied_store,
    _well,
    _group_for_each_sample,
    _pdebench_in_time,
    _deepxde,
]


def understood(file: ArrayFile) -> Content:
    content = next(filter(None, (dialect(file) for dialect in DIALECTS)), _named_dimensions(file))
    return content.with_arrays(time_steps_in(file.scalars))

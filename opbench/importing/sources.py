"""Opening the files of an import, and joining those that each hold only one side."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from opbench.base.arrayfiles import open_arrays, reading
from opbench.errors import InputError
from opbench.importing.coordinates import check_one_clock, check_one_domain, time_steps_in
from opbench.importing.dialects import Content, understood
from opbench.importing.pairing import Keys, arrays_in, candidates
from opbench.importing.splitnames import split_of, splits_named
from opbench.spaces.fields import OUTPUT
from opbench.values import Array

WORD = r"[^/_. -]+"
MOST_LISTED = 4


@dataclass(frozen=True)
class Given:
    """A file to import."""

    path: Path
    short_name: Path  # without the folders that all the files share
    split: str | None  # if the user named one


@dataclass(frozen=True)
class Source:
    """The arrays that pairs are found among."""

    files: tuple[Given, ...]
    content: Content

    def __str__(self) -> str:
        return listed([file.path for file in self.files])


def listed(paths: list[Path]) -> str:
    if len(paths) > MOST_LISTED:
        return f"{paths[0].as_posix()} and {len(paths) - 1:,} more files"
    return " and ".join(path.as_posix() for path in paths)


@contextmanager
def located(source: object) -> Iterator[None]:
    """Errors name the file."""
    with reading(str(source)):
        try:
            yield
        except InputError as error:
            raise InputError(f"In {source}: {error}") from None


def open_sources(files: list[Given], keys: Keys | None, held: ExitStack) -> list[Source]:
    whole, halves, shared_axes = [], {}, {}
    shared: dict[str, Any] = {}  # files of coordinates alone serve all the others
    for given in files:
        opened = open_arrays(given.path, held)
        with located(given.path):
            content = understood(opened)
            fields = list(content.fields)
        if content.arrays and not fields and len(files) > 1:
            shared |= content.arrays
            shared_axes[given.path] = content.coordinates.axes
        elif len(fields) == 1 and not content.note:
            halves[given] = content, fields[0]
        else:
            whole.append(Source((given,), content))
    check_one_domain(shared_axes.items())
    for split in dict.fromkeys(given.split for given in halves):
        whole += _joined({file: half for file, half in halves.items() if file.split == split}, keys)
    whole.sort(key=lambda source: files.index(source.files[0]))
    return [Source(source.files, source.content.with_arrays(shared)) for source in whole]


def _without_shared_words(stems: list[str]) -> list[str]:
    """Those of darcy_inputs and darcy_outputs are inputs and outputs."""
    shared = set.intersection(*(set(re.findall(WORD, stem)) for stem in stems))
    shared = {word for word in shared if not splits_named(word)}
    return ["_".join(w for w in re.findall(WORD, stem) if w not in shared) for stem in stems]


def _joined(halves: dict[Given, tuple[Content, str]], keys: Keys | None) -> list[Source]:
    """As one source, if the names of the arrays or of the files pair them. Or else each alone."""
    own = [name for _, name in halves.values()]
    stems = [given.short_name.with_suffix("").as_posix() for given in halves]
    for names in own, stems, _without_shared_words(stems):
        pairs = candidates(names, keys) if len(set(names)) == len(names) else []
        used = arrays_in(pairs)
        if len(used) < 2 or used != set(names):
            continue
        check_one_domain((file.path, half.coordinates.axes) for file, (half, _) in halves.items())
        check_one_clock({file.path: half.coordinates for file, (half, _) in halves.items()})
        arrays: dict[str, Any] = {}
        axes: dict[str, str] = {}
        for name, (content, key) in zip(names, halves.values(), strict=True):
            arrays |= {
                name if each == key else each: content.arrays[each] for each in content.arrays
            }
            axes |= {name: content.axes[key]} if key in content.axes else {}
        return [Source(tuple(halves), Content(arrays, axes))]
    return [Source((given,), content) for given, (content, _) in halves.items()]


def _open_sample(path: Path, held: ExitStack) -> Content:
    """The one array of a .npy file has the file's name, which its siblings do not share."""
    file = open_arrays(path, held)
    arrays = {OUTPUT if name == path.stem else name: own for name, own in file.arrays.items()}
    with located(path):
        return Content(arrays | time_steps_in(file.scalars))


class _SampleFiles:
    """Each is open only while it is read, since there may be thousands."""

    def __init__(self, paths: list[Path]) -> None:
        self.paths, self._samples = paths, slice(0)
        self._read: dict[str, Array] = {}

    def read(self, name: str, samples: slice) -> Array:
        """The arrays that were asked for before are read along with it, as they will be next."""
        if samples != self._samples or name not in self._read:
            names = {name, *self._read}
            each = [_read_sample(path, names) for path in self.paths[samples]]
            self._read = {key: np.array([sample[key] for sample in each]) for key in names}
            self._samples = samples
        return self._read[name]


def _read_sample(path: Path, names: set[str]) -> dict[str, Array]:
    with ExitStack() as held:
        arrays = _open_sample(path, held).arrays
        with located(path):
            return {name: np.array(arrays[name][:]) for name in names}


@dataclass(frozen=True)
class _AcrossFiles:
    """An array whose first axis counts the files."""

    files: _SampleFiles
    name: str
    shape: tuple[int, ...]

    def __getitem__(self, index: slice | tuple[slice]) -> Array:
        return self.files.read(self.name, index[0] if isinstance(index, tuple) else index)


class _Outline(NamedTuple):
    shapes: dict[str, tuple[int, ...]]  # of the fields
    places: dict[str, Array]  # the coordinates
    time_steps: dict[str, Array]

    @classmethod
    def of(cls, path: Path) -> Self:
        with ExitStack() as held:
            content = _open_sample(path, held)
            with located(path):
                found = content.coordinates
                places = {name: np.array(content.arrays[name][:]) for name in found.names}
        time_steps = {name: places.pop(name) for name in found.time_steps}
        shapes = {name: tuple(array.shape) for name, array in content.fields.items()}
        return cls(shapes, places, time_steps)

    def is_like(self, other: Self) -> bool:
        pairs = ((self.places.get(name, ()), theirs) for name, theirs in other.places.items())
        return self.shapes == other.shapes and all(np.array_equal(*pair) for pair in pairs)


def _stacked(paths: list[Path]) -> Content:
    first, files = _Outline.of(paths[0]), _SampleFiles(paths)
    arrays: dict[str, Any] = {
        name: _AcrossFiles(files, name, (len(paths), *shape))
        for name, shape in first.shapes.items()
    }
    arrays |= first.places | first.time_steps
    for number, path in enumerate(paths[1:]):
        outline = _Outline.of(path)
        if not outline.is_like(first):
            raise InputError(
                f"{path} has other arrays, shapes or coordinates than {paths[0]}; save every "
                "sample alike."
            )
        # Each keeps its own, since a solver's step may differ where the frames have their times.
        arrays |= {f"{number}/{name}": step for name, step in outline.time_steps.items()}
    return Content(arrays)


def open_samples(files: list[Given]) -> list[Source]:
    """Files that each hold one sample, as a source for each split."""
    by_split = defaultdict(list)
    for given in files:
        split = given.split or split_of(given.path, given.short_name)
        by_split[split].append(replace(given, split=split))
    return [Source(tuple(own), _stacked([file.path for file in own])) for own in by_split.values()]

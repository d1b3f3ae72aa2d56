"""Opening the files of an import, and joining those that each hold only one side."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from opbench.base.arrayfiles import open_arrays, reading
from opbench.errors import InputError
from opbench.importing import coordinates
from opbench.importing.dialects import Content, Stacked, understood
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

    def with_arrays(self, arrays: dict[str, Any]) -> Self:
        return replace(self, content=replace(self.content, arrays=arrays | self.content.arrays))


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
    whole, halves = [], {}
    shared: dict[str, Any] = {}  # files of coordinates alone serve all the others
    for given in files:
        opened = open_arrays(given.path, held)
        with located(given.path):
            content = understood(opened)
            fields = list(content.fields)
        if content.arrays and not fields and len(files) > 1:
            shared |= content.arrays
        elif len(fields) == 1 and not content.note:
            halves[given] = content, fields[0]
        else:
            whole.append(Source((given,), content))
    for split in dict.fromkeys(given.split for given in halves):
        whole += _joined({file: half for file, half in halves.items() if file.split == split}, keys)
    whole.sort(key=lambda source: files.index(source.files[0]))
    return [source.with_arrays(shared) for source in whole] if shared else whole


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
        arrays: dict[str, Any] = {}
        axes: dict[str, str] = {}
        for name, (content, key) in zip(names, halves.values(), strict=True):
            arrays |= {
                name if each == key else each: content.arrays[each] for each in content.arrays
            }
            axes |= {name: content.axes[key]} if key in content.axes else {}
        return [Source(tuple(halves), Content(arrays, axes))]
    return [Source((given,), content) for given, (content, _) in halves.items()]


@dataclass(frozen=True)
class _Reopened:
    """An array whose file is open only while it is read, since there may be thousands."""

    path: Path
    name: str
    shape: tuple[int, ...]
    dtype: Any

    def __getitem__(self, index: Any) -> Array:
        with ExitStack() as held, located(self.path):
            return np.array(open_arrays(self.path, held).arrays[self.name][index])


def _sample(given: Given) -> tuple[dict[str, _Reopened], dict[str, Array]]:
    """A file's fields and its coordinates. The one array of a .npy file has the file's name."""
    with ExitStack() as held:
        arrays = open_arrays(given.path, held).arrays
        with located(given.path):
            places = {name: np.array(arrays[name][:]) for name in coordinates.find(arrays).names}
    fields = {
        OUTPUT if name == given.path.stem else name: _Reopened(
            given.path, name, tuple(array.shape), array.dtype
        )
        for name, array in arrays.items()
        if name not in places
    }
    return fields, places


def open_samples(files: list[Given]) -> list[Source]:
    """Files that each hold one sample, as a source for each split."""
    by_split = defaultdict(list)
    for given in files:
        by_split[given.split or split_of(given.path, given.short_name)].append(given)
    sources = []
    for split, own in by_split.items():
        fields, places = zip(*map(_sample, own), strict=True)
        shapes = [{name: array.shape for name, array in each.items()} for each in fields]
        for given, own_shapes, own_places in zip(own, shapes, places, strict=True):
            is_alike = all(
                np.array_equal(own_places.get(key, ()), places[0][key]) for key in places[0]
            )
            if own_shapes != shapes[0] or not is_alike:
                raise InputError(
                    f"{given.path} has other arrays, shapes or coordinates than {own[0].path}; "
                    "save every sample alike."
                )
        stacked = {name: Stacked([each[name] for each in fields]) for name in fields[0]}
        named = tuple(replace(given, split=split) for given in own)
        sources.append(Source(named, Content(stacked | places[0])))
    return sources

"""Opening the files of an import, and joining those that each hold only one side."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from opbench.base.arrayfiles import open_arrays, reading
from opbench.errors import InputError
from opbench.importing import coordinates
from opbench.importing.dialects import Content, understood
from opbench.importing.pairing import Keys, candidates
from opbench.importing.splitnames import splits_named

WORD = r"[^/_. -]+"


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
        return " and ".join(str(file.path) for file in self.files)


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
            places = set() if content.note else coordinates.find(content.arrays).names
        fields = [name for name in content.arrays if name not in places]
        if content.arrays and not fields and len(files) > 1:
            shared |= content.arrays
        elif len(fields) == 1 and not content.note:
            halves[given] = content, fields[0]
        else:
            whole.append(Source((given,), content))
    for split in dict.fromkeys(given.split for given in halves):
        whole += _joined({file: half for file, half in halves.items() if file.split == split}, keys)
    whole.sort(key=lambda source: files.index(source.files[0]))
    return [
        replace(own, content=replace(own.content, arrays=shared | own.content.arrays))
        for own in whole
    ]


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
        used = {name for pair in pairs for side in pair.names for name in side}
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

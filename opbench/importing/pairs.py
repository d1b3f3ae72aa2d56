"""The inputs and the solutions of some samples, and reading them as rows."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from opbench.errors import InputError
from opbench.importing.axes import Fields
from opbench.importing.coordinates import Axis
from opbench.importing.sources import Source, located
from opbench.spaces import Field, Side
from opbench.spaces.fields import NAME
from opbench.spaces.kinds import AnySpace
from opbench.values import Array

SLAB_NUMBERS = 2**24  # read at once from each side


@dataclass(frozen=True)
class Part:
    """The frames of one array that go to a side."""

    name: str
    fields: Fields
    frames: range
    size: int  # of each function, which one number may stand for

    @property
    def functions(self) -> int:
        return self.fields.channels * len(self.frames)

    def rows(self, layers: Array) -> Array:
        chosen = layers[:, :, self.frames.start : self.frames.stop]
        values = chosen.reshape(len(layers), self.functions, -1)
        return np.broadcast_to(values, (*values.shape[:2], self.size)).reshape(len(layers), -1)


@dataclass(frozen=True)
class Pair:
    source: Source
    split: str
    parts: tuple[tuple[Part, ...], tuple[Part, ...]]
    sides: tuple[Side, Side]
    samples: range
    dtype: str = "float32"
    unused: tuple[str, ...] = ()  # the other arrays of its source
    axes: dict[str, Axis] = field(default_factory=dict)  # where its file has coordinates

    @property
    def names(self) -> tuple[str, str]:
        x, y = (", ".join(part.name for part in side) for side in self.parts)
        return x, y

    def slabs(self) -> Iterator[tuple[Array, Array]]:
        """Its x and y, a few flat samples at a time, as precise as the file has them."""
        step = max(1, SLAB_NUMBERS // max(side.size for side in self.sides))
        arrays = {part.name: part.fields for side in self.parts for part in side}
        for start in self.samples[::step]:
            samples = slice(start, min(start + step, self.samples.stop))
            with located(self.source):
                read = {name: fields.layers(samples) for name, fields in arrays.items()}
            x, y = ([part.rows(read[part.name]) for part in side] for side in self.parts)
            yield _side_by_side(x), _side_by_side(y)


def _side_by_side(rows: list[Array]) -> Array:
    return rows[0] if len(rows) == 1 else np.hstack(rows)


def field_name(key: str) -> str:
    """The nearest to an array's key that a field may have."""
    plain = re.sub(r"[^A-Za-z0-9_]", "_", key.rpartition("/")[2])[:60]
    return plain if re.match(NAME, plain) else f"f{plain}"


def fields_of(
    name: str, count: int, is_vector: bool, space: AnySpace, times: tuple[float, ...]
) -> list[Field]:
    """Channels may have different units, so each is a field. A vector's components share one."""
    if is_vector and count > 1:
        return [Field(name=name, space=space, times=times, components=tuple("xyz"[:count]))]
    names = [f"{name}_{number}" for number in range(count)] if count > 1 else [name]
    return [Field(name=each, space=space, times=times) for each in names]


def without_shared_parameters(pairs: list[Pair]) -> list[Pair]:
    """A parameter that is the same in every sample tells a model nothing."""
    values: dict[str, set[float]] = {}
    for pair in pairs:
        for name in pair.source.content.parameters:
            values.setdefault(name, set()).update(pair.source.content.arrays[name].tolist())
    shared = {name for name, own in values.items() if len(own) == 1}
    kept = []
    for pair in pairs:
        (x_parts, y_parts), (x, y) = pair.parts, pair.sides
        own = shared if len(x_parts) > len(shared) else set()
        parts = tuple(part for part in x_parts if part.name not in own)
        fields = (each for each in x.fields if each.name not in map(field_name, own))
        kept.append(replace(pair, parts=(parts, y_parts), sides=(Side.of(*fields), y)))
    return kept


def held_out(pairs: list[Pair], split: str, count: int) -> list[Pair]:
    """With the last training samples moved to a split. Each file gives its share of them."""
    if any(pair.split == split for pair in pairs):
        raise InputError(f"The files have {split} samples already; leave out --n-{split}.")
    train = [pair for pair in pairs if pair.split == "train"]
    ends = [0, *itertools.accumulate(len(pair.samples) for pair in train)]
    if count >= ends[-1]:
        raise InputError(
            f"There are {ends[-1]:,} samples to take {count:,} {split} samples from, and none "
            f"would be left to train on; lower --n-{split}."
        )
    divided = [pair for pair in pairs if pair.split != "train"]
    shares = np.diff([count * end // ends[-1] for end in ends])
    for pair, share in zip(train, shares, strict=True):
        kept = len(pair.samples) - share
        divided.append(replace(pair, samples=pair.samples[:kept]))
        divided.append(replace(pair, samples=pair.samples[kept:], split=split, unused=()))
    return [pair for pair in divided if pair.samples]

"""What a dataset says about itself. `formats` turns this into a store's attributes, and back."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field as Key

from opbench.base.formulas import COORDINATES
from opbench.base.limits import power_of_two_within
from opbench.recipes.resolved import Precision, fingerprint
from opbench.recipes.schema import Size
from opbench.sampling.noise import Noise
from opbench.spaces import Field, Nodal, Side
from opbench.store.origin import Origin
from opbench.values import Array, Count, Positive, Seed, Value

SPLITS = ("train", "val", "test")
MAX_BLOCK_BYTES = 2**23
MAX_BLOCK_LENGTH = 1024

BlockLength = Annotated[Count, Key(le=MAX_BLOCK_LENGTH)]


def sealed(fields: dict[str, Any]) -> dict[str, Any]:
    """The attribute with a checksum of its other fields, since they say what the numbers mean."""
    content = {key: value for key, value in fields.items() if key != "checksum"}
    return content | {"checksum": fingerprint(content)}


def axis_names(dim: int) -> list[str]:
    """Plain x and y are taken: they are the input and the output."""
    return [f"grid_{name}" for name in COORDINATES[:dim]]


def named(stem: str, field: Field, side: Side) -> str:
    """The name of a field's array or dimension. A lone field needs none of its own."""
    return stem if len(side.fields) == 1 else f"{stem}.{field.name}"


def on_other_grid(side: Side, shape: tuple[int, ...] | None) -> Side:
    """The same fields at other nodes, if they are stored at nodes and a shape is given."""
    if shape is None or not side.own_grid:
        return side
    kept = side.space.model_dump(exclude={"dim", "modes", "shape"})
    return side.with_spaces(lambda _: Nodal.on(shape, **kept))


class Sizes(Value):
    train: Size = 0
    val: Size = 0
    test: Size = 0

    def __getitem__(self, split: str) -> int:
        return int(getattr(self, split))


class StoredArray(NamedTuple):
    """One field's part of a sample's row of x, y_clean, y_noisy or y_field."""

    role: str
    columns: slice
    dimensions: dict[str, int]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.dimensions.values())


class Metadata(Value):
    name: str
    x: Side
    y: Side
    test_shape: tuple[Count, ...] | None = None  # where the test samples have their own grid
    origin: Origin
    dtype: Precision
    noise: Noise = Noise()
    seed: Seed = 0
    test_seed: Seed = 0
    signal: Positive  # the typical norm of a solution
    l2_signal: Positive | None = None  # the same in L2, where the output space has another norm
    data_hash: str
    block_length: BlockLength = 1
    sizes: Sizes = Sizes()  # the last that were finished
    versions: dict[str, str] = Key(default_factory=dict)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def of_split(self, split: str) -> Self:
        """With the sides that this split has."""
        if split != "test" or self.test_shape is None:
            return self
        x, y = (on_other_grid(side, self.test_shape) for side in (self.x, self.y))
        return self.but(x=x, y=y, test_shape=None)

    def with_block_length(self) -> Self:
        """Blocks of the largest power of two of samples that fits in a few megabytes."""
        largest = max(map(self.sample_bytes, SPLITS))
        most = min(MAX_BLOCK_LENGTH, max(1, MAX_BLOCK_BYTES // largest))
        return self.but(block_length=power_of_two_within(most))

    @property
    def x_scale(self) -> Array | None:
        """Half-widths or standard deviations, where the stored inputs are the measure's own."""
        scales = {field.name: self.origin.scale(field) for field in self.x.fields}
        if any(scale is None for scale in scales.values()):
            return None
        return self.x.tiled(lambda field: np.asarray(scales[field.name]))

    def _largest_error(self, kind: str) -> float | None:
        errors = [own for name, own in self.origin.errors.items() if name in self.y.columns]
        return max((getattr(own, kind) for own in errors), default=None)

    @property
    def label_error(self) -> float | None:
        """The largest among the outputs, if it is known."""
        return self._largest_error("label")

    @property
    def truncation_error(self) -> float | None:
        return self._largest_error("truncation")

    @property
    def label_mse(self) -> float:
        """The labels' own squared error, or zero if that is not known."""
        return ((self.label_error or 0) * self.signal) ** 2

    def signal_beside(self, noise: Noise) -> float:
        """The solutions' typical size, in the norm that this noise is drawn in."""
        return self.signal if noise.in_modes else self.l2_signal or self.signal

    def describe_noise(self, noise: Noise) -> str:
        return noise.describe(self.y, self.signal_beside(noise))

    def noise_level(self, noise: Noise) -> float:
        return noise.level(self.y, self.signal_beside(noise))

    def stores_noise(self, split: str) -> bool:
        return self.origin.can_be_drawn_again and split != "test"

    def layout(self, split: str) -> dict[str, StoredArray]:
        """The split's arrays of samples, by name."""
        own = self.of_split(split)
        roles = {"x": own.x, "y_clean": own.y}
        if self.stores_noise(split):
            roles["y_noisy"] = self.y
        arrays = {}
        for role, side in roles.items():
            for field, columns in zip(side.fields, side.columns.values(), strict=True):
                modes = {named(f"{role[0]}_mode", field, side): field.space.modes}
                dimensions = _leading(role[0], field, side) | modes
                arrays[named(role, field, side)] = StoredArray(role, columns, dimensions)
        if nodal := self.y.nodal:
            for field, columns in zip(nodal.fields, nodal.columns.values(), strict=True):
                shape = field.space.on_box().natural_shape
                grid = zip(axis_names(len(shape)), shape, strict=True)
                dimensions = _leading("y", field, self.y)
                dimensions |= {named(axis, field, self.y): points for axis, points in grid}
                name = named("y_field", field, self.y)
                arrays[name] = StoredArray("y_field", columns, dimensions)
        return arrays

    def arrays(self, split: str) -> dict[str, tuple[int, ...]]:
        """The same, with only the shape of one sample."""
        return {name: array.shape for name, array in self.layout(split).items()}

    def as_arrays(self, split: str, rows: Mapping[str, Array]) -> dict[str, Array]:
        """Some samples as they are stored, from their rows in each role."""
        return {
            name: rows[array.role][:, array.columns].reshape(-1, *array.shape)
            for name, array in self.layout(split).items()
        }

    def sample_bytes(self, split: str) -> int:
        return np.dtype(self.dtype).itemsize * sum(map(math.prod, self.arrays(split).values()))

    def blocks(self, samples: int) -> int:
        return -(-samples // self.block_length)

    def by_block(self, samples: Array) -> list[Array]:
        """Positions in `samples`, in groups that share a block."""
        blocks = samples // self.block_length
        order = np.argsort(blocks, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1) if len(order) else []

    def bytes_on_disk(self, sizes: Sizes) -> int:
        blocks = (self.blocks(sizes[split]) * self.sample_bytes(split) for split in SPLITS)
        return self.block_length * sum(blocks)

    def seed_of(self, split: str) -> int:
        return self.test_seed if split == "test" else self.seed


def _leading(key: str, field: Field, side: Side) -> dict[str, int]:
    names = {"component": named(f"{key}_channel", field, side), "time": f"{key}_time"}
    return {names[axis]: length for axis, length in field.axes.items()}

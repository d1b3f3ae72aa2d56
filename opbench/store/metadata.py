"""What a store says about itself, in its root attribute `opbench`. See docs/store-format.md."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field

from opbench.noise import Noise
from opbench.recipes import Recipe, Resolution, Resolved
from opbench.recipes.files import PROBLEM_FILES
from opbench.recipes.resolved import Precision, fingerprint
from opbench.recipes.schema import Size
from opbench.spaces import Nodal, Spaces
from opbench.symmetries import Symmetries
from opbench.values import Array, Count, NonNegative, Positive, Seed, Value

FORMAT = 1
SPLITS = ("train", "val", "test")
MAX_BLOCK_BYTES = 2**23
MAX_BLOCK_LENGTH = 1024


def sealed(fields: dict[str, Any]) -> dict[str, Any]:
    """The attribute with a checksum of its other fields, since they say what the numbers mean."""
    content = {key: value for key, value in fields.items() if key != "checksum"}
    return content | {"checksum": fingerprint(content)}


class Sizes(Value):
    train: Size = 0
    val: Size = 0
    test: Size = 0

    def __getitem__(self, split: str) -> int:
        return int(getattr(self, split))


class ImportedFile(Value):
    """Where some of an import's samples came from."""

    file: str
    arrays: tuple[str, str]
    split: str
    samples: Size
    grid: str


class Details(Value):
    """The root attribute `opbench_details`. Nothing in it is needed to read the samples."""

    model_config = ConfigDict(extra="ignore")
    worst_label_error: NonNegative | None = None
    symmetries: Symmetries = Symmetries()
    problem_files: dict[str, str] = Field(default_factory=dict)  # text, which is never run
    imported_files: tuple[ImportedFile, ...] = ()


class Metadata(Value):
    format: Literal[1] = 1
    name: str
    recipe: Recipe | None = None  # neither recipe exists for imported data
    resolved: Resolved | None = None
    spaces: Spaces
    dtype: Precision
    noise: Noise = Noise()
    seed: Seed = 0
    test_seed: Seed = 0
    label_error: NonNegative | None = None
    truncation_error: NonNegative | None = None
    signal: Positive
    l2_signal: Positive | None = None
    kappa: Positive | None = None
    data_hash: str
    block_length: Annotated[Count, Field(le=MAX_BLOCK_LENGTH)] = 1
    sizes: Sizes = Sizes()  # the last that were finished
    solver: str | None = None
    versions: dict[str, str] = Field(default_factory=dict)
    details: Details = Field(default_factory=Details, exclude=True)

    @classmethod
    def of_recipe(cls, name: str, recipe: Recipe, resolution: Resolution) -> "Metadata":
        resolved, asked = resolution.resolved, recipe.noise
        noise = Noise.on(resolved.spaces.y, asked.kind, asked.sigma or 0)
        if asked.level is not None:
            noise = Noise.at_level(asked.kind, asked.level, resolved.spaces.y, resolution.signal)
        measured, code = dict(resolution), PROBLEM_FILES.get(recipe.problem.kind)
        details = Details(
            worst_label_error=measured.pop("worst_label_error"),
            symmetries=measured.pop("symmetries"),
            problem_files=code.texts() if code else {},
        )
        return cls(
            name=name,
            recipe=recipe,
            spaces=resolved.stored_spaces,
            dtype=resolved.dtype,
            noise=noise,
            seed=recipe.seed,
            test_seed=recipe.test_seed,
            data_hash=resolved.data_hash,
            details=details,
            **measured,
        ).with_block_length()

    def with_block_length(self) -> "Metadata":
        """Blocks of the largest power of two of samples that fits in a few megabytes."""
        fit = min(MAX_BLOCK_LENGTH, max(1, MAX_BLOCK_BYTES // self.sample_bytes("train")))
        return self.model_copy(update={"block_length": 1 << fit.bit_length() - 1})

    @property
    def x_scale(self) -> Array | None:
        """Half-widths or standard deviations, where the stored inputs are the measure's own."""
        resolved = self.resolved
        return (
            resolved.measure.scale(resolved.spaces.x) if resolved and not resolved.shown else None
        )

    @property
    def label_mse(self) -> float:
        """The labels' own squared error, or zero if that is not known."""
        return ((self.label_error or 0) * self.signal) ** 2

    @property
    def contact(self) -> float | None:
        return self.resolved.contact if self.resolved else None

    @property
    def field_space(self) -> Nodal | None:
        """The space of y_field, if that is stored."""
        shape = self.resolved.field_shape if self.resolved else None
        return Nodal.on(shape) if shape else None

    def signal_beside(self, noise: Noise) -> float:
        """The solutions' typical size, in the norm that this noise is drawn in."""
        return self.signal if noise.in_modes else self.l2_signal or self.signal

    def describe_noise(self, noise: Noise) -> str:
        return noise.describe(self.spaces.y, self.signal_beside(noise))

    def arrays(self, split: str) -> dict[str, tuple[int, ...]]:
        """The split's arrays of samples, with the shape of one sample."""
        shapes: dict[str, tuple[int, ...]] = {
            "x": (self.spaces.x.modes,),
            "y_clean": (self.spaces.y.modes,),
        }
        if self.resolved and split != "test":
            shapes["y_noisy"] = shapes["y_clean"]
        if self.resolved and self.resolved.field_shape:
            shapes["y_field"] = self.resolved.field_shape
        return shapes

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

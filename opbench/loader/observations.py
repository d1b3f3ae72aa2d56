"""One split of some samples, as seen through some noise."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from opbench.errors import InputError
from opbench.sampling.noise import Noise, NoiseKind, Sigma
from opbench.store import Metadata
from opbench.values import Array, checked

# The rows of some samples, by role. "y" is the observation, "sample" their numbers.
Rows = dict[str, Array]
KEYS = ("x", "y")


class Reader(Protocol):
    """Where samples come from: a store, or memory."""

    metadata: Metadata

    def rows(self, split: str, role: str, samples: Array) -> Array: ...


@dataclass
class InMemory:
    """Consecutive samples, from number `first` on."""

    metadata: Metadata
    arrays: Mapping[str, Array]
    first: int = 0

    def rows(self, split: str, role: str, samples: Array) -> Array:
        return self.arrays[role][samples - self.first]


def choose_noise(
    metadata: Metadata,
    noisy: bool = False,
    sigma: float | None = None,
    noise_level: float | None = None,
    noise: str | None = None,
) -> Noise:
    """The noise that a user asks for. What they leave out is the recipe's."""
    kind = checked(NoiseKind, "noise", metadata.noise.kind if noise is None else noise)
    if not metadata.y.has_values and not Noise(kind=kind).in_modes:
        raise InputError("These samples have no points; white noise is the same for their entries.")
    if sigma is not None and noise_level is not None:
        raise InputError("Give sigma or noise_level, not both.")
    if noise_level is not None:
        level = checked(Sigma, "noise_level", noise_level)
        return Noise.at_level(kind, level, metadata.y, metadata.signal_beside(Noise(kind=kind)))
    if sigma is not None:
        return Noise.on(metadata.y, kind, checked(Sigma, "sigma", sigma))
    if not noisy and noise is None:
        return Noise()
    if not metadata.noise.sigma:
        raise InputError("This dataset has no noise of its own; give sigma or noise_level.")
    if noise is None:
        return metadata.noise
    return Noise.on(metadata.y, kind, metadata.noise.sigma)


@dataclass(frozen=True)
class Observations:
    reader: Reader
    split: str
    noise: Noise
    keys: tuple[str, ...] = KEYS
    redraw: int = 0  # added to the noise's seed

    @property
    def metadata(self) -> Metadata:
        return self.reader.metadata

    @property
    def noise_in_modes(self) -> bool:
        return bool(self.noise.sigma) and self.noise.in_modes

    @property
    def seed(self) -> int:
        return self.metadata.seed_of(self.split) + self.redraw

    def fetch(self, roles: Iterable[str], samples: Array) -> Rows:
        wanted = set(roles)
        rows = {role: self._read(role, samples) for role in wanted - {"y"}} | {"sample": samples}
        return rows | {"y": self._observe(rows)} if "y" in wanted else rows

    def _observe(self, rows: Rows) -> Array:
        metadata, samples = self.metadata, rows["sample"]
        if self.noise == metadata.noise and metadata.stores_noise(self.split):
            return self._read("y_noisy", samples)
        clean = rows["y_clean"] if "y_clean" in rows else self._read("y_clean", samples)
        return self.noise.observe(clean, metadata.y, self.seed, self.split, samples)

    def _read(self, role: str, samples: Array) -> Array:
        return self.reader.rows(self.split, role, samples)


@dataclass(frozen=True)
class Observed(Observations):
    """Observations that their reader gives with the noise already in them."""

    def _observe(self, rows: Rows) -> Array:
        return self.reader.rows(self.split, "y", rows["sample"])

"""Random numbers addressed by seed, split, field, purpose, sample and position.

Philox is a counter-based generator, so any draw can be made again on its own. The key holds the
seed, split, field and purpose. Counter word 1 numbers pages of 128 draws, and each sample owns 16
values of word 0 on every page. A run of samples is therefore one call per page, and asking for
more draws never changes the earlier ones. Only the raw output is used, which NumPy keeps stable.
"""

from dataclasses import dataclass

import numpy as np

from opbench.values import Array

# A name's position is part of the store format: append, and never reorder.
SPLITS = ("train", "val", "test", "probe", "stream")
PURPOSES = ("input", "noise", "pointwise")

PAGE = 128
DRAWS_PER_COUNTER = 8


@dataclass(frozen=True)
class Stream:
    seed: int
    split: str
    purpose: str
    field: int = 0

    def bits(self, samples: Array, count: int) -> Array:
        """`count` 32-bit integers for each of the numbered samples."""
        label = SPLITS.index(self.split) << 32 | self.field << 16 | PURPOSES.index(self.purpose)
        philox = np.random.Philox(key=np.array([self.seed, label], np.uint64))
        state = philox.state
        pages = -(-count // PAGE)
        bits = np.empty((len(samples), pages, PAGE), np.uint32)
        starts = np.flatnonzero(np.diff(samples, prepend=-2) != 1)
        for start, stop in zip(starts, [*starts[1:], len(samples)], strict=False):
            for page in range(pages):
                state["state"]["counter"][:2] = samples[start] * (PAGE // DRAWS_PER_COUNTER), page
                philox.state = state
                words = philox.random_raw((stop - start, PAGE // 2))
                bits[start:stop, page] = words.view(np.uint32)
        return bits.reshape(len(samples), pages * PAGE)[:, :count]

    def uniform(self, samples: Array, count: int) -> Array:
        """Independent draws from (-1, 1)."""
        draws = self.bits(samples, count) * 2.0**-31
        draws += 2.0**-32 - 1
        return draws

    def normal(self, samples: Array, count: int) -> Array:
        """Independent draws from N(0, 1), by the Box-Muller transform in single precision."""
        pairs = -(-count // 2)
        bits = self.bits(samples, 2 * pairs)
        radius, angle = bits[:, 0::2].astype(np.float32), bits[:, 1::2].astype(np.float32)
        radius = np.sqrt(-2 * np.log((radius + 0.5) * 2.0**-32))
        angle *= np.pi * 2.0**-31
        draws = np.empty((len(samples), 2 * pairs))
        np.multiply(radius, np.cos(angle), out=draws[:, 0::2])
        np.multiply(radius, np.sin(angle), out=draws[:, 1::2])
        return draws[:, :count]

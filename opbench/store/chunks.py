"""The bytes of a block: its Zarr chunks, and the completion record that vouches for them.

A chunk is a little-endian array followed by its CRC-32C, which is what Zarr's `bytes` and `crc32c`
codecs define. Blocks are read and written without Zarr's event loop, which can hang after a fork.
"""

import google_crc32c
import numpy as np
import xxhash

from opbench.store.metadata import Metadata
from opbench.values import Array

RECORD_DTYPE = "uint64"


def chunk_key(array: str, block: int, axes: int) -> str:
    """The file of a block of an array whose samples have `axes` axes."""
    return f"{array}/c.{block}" + ".0" * axes


def record_key(split: str, block: int) -> str:
    return chunk_key(f"records/{split}", block, 1)


def checksum(chunk: Array) -> bytes:
    data = chunk.reshape(-1).view(np.uint8)
    data.flags.writeable = False  # the library asks for that
    return int(google_crc32c.value(data)).to_bytes(4, "little")


def decode(content: bytes, shape: tuple[int, ...], dtype: str) -> Array | None:
    """A chunk's array, or None if its length or checksum is wrong."""
    if len(content) != np.prod(shape) * np.dtype(dtype).itemsize + 4:
        return None
    chunk = np.frombuffer(memoryview(content)[:-4], dtype).reshape(shape)
    return chunk if checksum(chunk) == content[-4:] else None


def digest(metadata: Metadata, split: str, name: str, block: int, rows: Array) -> int:
    """Covers a block's place as well as its samples, so that one from elsewhere is noticed."""
    place = [metadata.data_hash, metadata.seed_of(split), split, name, block]
    if name.startswith("y_noisy"):
        place += [metadata.noise.kind, f"{metadata.noise.sigma:.9e}"]
    hasher = xxhash.xxh3_64("/".join(map(str, place)).encode())
    hasher.update(rows.data)
    return hasher.intdigest()

"""Reading a store, wherever fsspec can reach it. No sample is returned unchecked."""

import copy
import json
import math
import os
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import xxhash

from opbench.errors import DamageError, InputError, OpbenchError
from opbench.store import chunks, formats
from opbench.store.files import Files
from opbench.store.metadata import SPLITS, Metadata, sealed
from opbench.values import Array, explained

MAX_METADATA_BYTES = 2**24
FEW_ROWS = 1 / 32  # of a block: below this share, single rows are cheaper than the whole


class Store:
    """A store by its path or URL, with its metadata."""

    def __init__(
        self, location: str | os.PathLike[str], options: Mapping[str, Any] | None = None
    ) -> None:
        self._files = Files(location, options)
        self.location, self.fetch = self._files.shown, self._files.fetch
        self._has_ranges = True
        self._row_digests: dict[tuple[str, str, int], Array] = {}
        self.metadata = self._read_metadata()
        self._layouts = {split: self.metadata.layout(split) for split in SPLITS}

    def of_split(self, split: str) -> Self:
        """The same store, for reading that split alone."""
        store = copy.copy(self)
        store.metadata = self.metadata.of_split(split)
        return store

    def complete(self, split: str, block: int) -> int:
        """How many samples the block's record vouches for."""
        return int(self._record(split, block)[0])

    def available(self, split: str, wanted: int) -> int:
        """How many of the first `wanted` samples are complete, an interrupted run's included."""
        length, count = self.metadata.block_length, self.metadata.sizes[split]
        while count < wanted:
            block = count // length
            reached = block * length + self.complete(split, block)
            if reached <= count:
                break
            count = reached
        return min(count, wanted)

    def intact(self, split: str, block: int) -> int:
        """How many of the block's samples are complete and undamaged. This reads them."""
        try:
            names = self._layouts[split]
            return min(len(self.read_block(split, name, block)) for name in names)
        except DamageError:
            return 0

    def read_block(self, split: str, name: str, block: int) -> Array:
        """The block's complete samples, read-only."""
        metadata, arrays = self.metadata, self._layouts[split]
        count, *digests = self._record(split, block).tolist()
        if not count:
            raise self._damage(split, block, "have no valid completion record")
        content = self.fetch(self._key(split, name, block))
        chunk = chunks.decode(content, (metadata.block_length, *arrays[name].shape), metadata.dtype)
        if chunk is None:
            state = "corrupt" if content else "missing"
            raise self._damage(split, block, f"have a {state} chunk of {name}")
        rows = chunk[:count]
        if chunks.digest(metadata, split, name, block, rows) != digests[list(arrays).index(name)]:
            raise self._damage(split, block, f"have other values of {name} than were written")
        return rows

    def read(self, split: str, name: str, samples: Array) -> Array:
        """The numbered samples of one array, in the order given. They may be read-only."""
        metadata = self.metadata
        blocks, rows = np.divmod(samples, metadata.block_length)
        groups = metadata.by_block(samples)
        if len(groups) == 1:
            return self._read_rows(split, name, int(blocks[0]), rows)
        out = np.empty((len(samples), *self._layouts[split][name].shape), metadata.dtype)
        for chosen in groups:
            out[chosen] = self._read_rows(split, name, int(blocks[chosen[0]]), rows[chosen])
        return out

    def rows(self, split: str, role: str, samples: Array) -> Array:
        """Their rows of x, y_clean, y_noisy or y_field, which hold all the fields."""
        names = [name for name, array in self._layouts[split].items() if array.role == role]
        parts = [self.read(split, name, samples) for name in names]
        rows = [part.reshape(len(samples), math.prod(part.shape[1:])) for part in parts]
        return rows[0] if len(rows) == 1 else np.hstack(rows)

    def _read_rows(self, split: str, name: str, block: int, rows: Array) -> Array:
        few = self._has_ranges and len(rows) <= FEW_ROWS * self.metadata.block_length
        known = self._row_digests.get((split, name, block), ())
        if few and rows.max() < len(known):
            return self._read_singly(split, name, block, rows, np.asarray(known))
        whole = self.read_block(split, name, block)
        if rows.max() >= len(whole):
            raise self._damage(split, block, "are not all complete")
        if few:
            # Random access will be back: remember enough to check single rows.
            digests = [xxhash.xxh3_64_intdigest(row.data) for row in whole]
            self._row_digests[split, name, block] = np.array(digests, np.uint64)
        return whole[rows[0] : rows[-1] + 1] if (np.diff(rows) == 1).all() else whole[rows]

    def _read_singly(self, split: str, name: str, block: int, rows: Array, digests: Array) -> Array:
        shape, dtype = self._layouts[split][name].shape, np.dtype(self.metadata.dtype)
        size, content, parts = math.prod(shape) * dtype.itemsize, b"", []
        for row in rows.tolist():
            if len(content) <= size:
                content = self.fetch(self._key(split, name, block), row * size, (row + 1) * size)
            is_whole = len(content) > size  # the server ignores ranges
            self._has_ranges &= not is_whole
            parts.append(content[row * size : (row + 1) * size] if is_whole else content)
            if xxhash.xxh3_64_intdigest(parts[-1]) != digests[row]:
                return self.read_block(split, name, block)[rows]
        return np.frombuffer(b"".join(parts), dtype).reshape(-1, *shape)

    def _key(self, split: str, name: str, block: int) -> str:
        return chunks.chunk_key(f"{split}/{name}", block, len(self._layouts[split][name].shape))

    def _record(self, split: str, block: int) -> Array:
        shape = (1 + len(self._layouts[split]),)
        content = self.fetch(chunks.record_key(split, block))
        record = chunks.decode(content, shape, chunks.RECORD_DTYPE)
        return np.zeros(shape, chunks.RECORD_DTYPE) if record is None else record

    @property
    def remedy(self) -> str:
        """How damage is repaired."""
        return f"{self.metadata.origin.repair} to repair them"

    def samples_of(self, split: str, block: int) -> str:
        first = block * self.metadata.block_length
        last = max(first, min(first + self.metadata.block_length, self.metadata.sizes[split]) - 1)
        return f"{split} samples {first} to {last}"

    def _damage(self, split: str, block: int, symptom: str) -> DamageError:
        samples = self.samples_of(split, block)
        return DamageError(
            f"In {self.location}, {samples} {symptom}; {self.remedy}. If another program wrote "
            "this copy, convert it with opbench import."
        )

    def _read_metadata(self) -> Metadata:
        try:
            content = self.fetch("zarr.json")
        except OpbenchError as error:
            raise InputError(str(error)) from error
        except OSError as error:
            raise InputError(f"Cannot open {self.location}: {error}") from error
        fields = opbench_attribute(content)
        if fields is None:
            raise InputError(
                f"{self.location} is not an opbench store; give a folder that opbench generate "
                "wrote, or convert other data with opbench import."
            )
        if isinstance(fields.get("format"), int) and fields["format"] > formats.LATEST:
            raise InputError(
                f"{self.location} has store format {fields['format']}, and this opbench reads up "
                f"to {formats.LATEST}; upgrade opbench."
            )
        details = opbench_attribute(content, "opbench_details") or sealed({})
        parts = fields, details
        if any(sealed(part)["checksum"] != part.pop("checksum", None) for part in parts):
            raise DamageError(
                f"The metadata of {self.location} has changed since it was written; restore its "
                "zarr.json, or make it again with --overwrite."
            )
        with explained(f"{self.location}: metadata"):
            return formats.read(fields, details)


def opbench_attribute(root_metadata: bytes, name: str = "opbench") -> dict[str, Any] | None:
    """Our attribute in the text of a root zarr.json, if it has one."""
    try:
        fields = json.loads(root_metadata[:MAX_METADATA_BYTES])["attributes"][name]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return fields if isinstance(fields, dict) else None

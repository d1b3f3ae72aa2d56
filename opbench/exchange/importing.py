"""`opbench.import_fields`: someone else's pairs of fields as a store."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import xxhash

from opbench.errors import InputError
from opbench.exchange.arrayfiles import open_arrays, reading
from opbench.exchange.layouts import Hints, Pair, find_pairs
from opbench.limits import require_disk
from opbench.noise import typical_norm
from opbench.spaces.grid import Placement
from opbench.store import SPLITS, Metadata, Sizes, writer
from opbench.store.destination import Destination
from opbench.values import Array, checked

Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

SLAB_NUMBERS = 2**24  # read at once from each array


def import_fields(
    files: Files,
    out: str | os.PathLike[str],
    *,
    val: Files = (),
    test: Files = (),
    x_key: str | None = None,
    y_key: str | None = None,
    placement: Placement | None = None,
    periodic: bool | None = None,
    overwrite: bool = False,
) -> Path:
    """Make a store, with an unknown label error, of pairs of fields on a uniform grid.

    Args:
        files: .mat, .pt, HDF5 or .npz. Samples go to train, unless the file's name or its arrays'
            names say val or test.
        out: The store to write.
        val: Files of validation samples.
        test: Files of test samples.
        x_key: The name of the array of inputs, where it is not a usual one.
        y_key: That of the solutions.
        placement: Where the N points of an axis lie, if the layout does not say: "left" at k/N,
            "vertex" at k/(N-1), or "centre" at (k+1/2)/N.
        periodic: The fields are periodic.
        overwrite: Replace the opbench store at `out`.
    """
    hints = Hints(x_key, y_key, checked(Placement | None, "placement", placement), periodic)
    destination = Destination(out, overwrite)
    with ExitStack() as held:
        pairs = [
            pair
            for path, split in _named_splits(files, val, test)
            for pair in find_pairs(path, open_arrays(path, held), split, hints)
        ]
        for path in dict.fromkeys(pair.path for pair in pairs if pair.is_noisy):
            notice = f"{path} was exported with noise, which is now part of its labels."
            print(notice, file=sys.stderr)
        metadata, sizes = _survey(pairs, destination.path.stem)
        require_disk(metadata.bytes_on_disk(sizes), destination.path)
        held.enter_context(destination.locked())
        begun = destination.begun()
        if begun is None or destination.replacing:
            destination.begin(metadata)
        elif begun.data_hash != metadata.data_hash:
            raise InputError(f"{out} holds other data; choose another --out, or pass --overwrite.")
        for split in SPLITS:
            _write_split(destination.working, metadata, split, pairs)
        destination.finish(sizes)
    return Path(out).expanduser()


def _named_splits(files: Files, val: Files, test: Files) -> list[tuple[Path, str | None]]:
    """A file named again under --val or --test, as after a wildcard, belongs there alone."""
    chosen: dict[Path, tuple[Path, str | None]] = {}
    for split, given in (None, files), ("val", val), ("test", test):
        for path in map(Path, [given] if isinstance(given, str | os.PathLike) else given):
            same = path.expanduser().resolve()
            if same in chosen and chosen[same][1] not in (None, split):
                raise InputError("A file is named under both --val and --test; give it to one.")
            chosen[same] = path, split
    return list(chosen.values())


def _slabs(pairs: list[Pair], split: str) -> Iterator[tuple[Array, Array]]:
    """The split's x and y, a few flat and finite samples at a time."""
    for pair in (pair for pair in pairs if pair.split == split):
        step = max(1, SLAB_NUMBERS // max(pair.spaces.x.modes, pair.spaces.y.modes))
        for start in range(0, pair.x.shape[0], step):
            slabs = []
            for name, array in zip(pair.names, (pair.x, pair.y), strict=True):
                with reading(pair.path), np.errstate(over="ignore"):
                    slab = np.ascontiguousarray(array[start : start + step], pairs[0].dtype)
                slabs.append(slab.reshape(len(slab), -1))
                for sample in np.flatnonzero(~np.isfinite(slabs[-1]).all(1)):
                    raise InputError(
                        f"In {pair.path}, sample {start + sample} of {name} holds NaN or infinity; "
                        "remove or repair it."
                    )
            yield slabs[0], slabs[1]


def _survey(pairs: list[Pair], name: str) -> tuple[Metadata, Sizes]:
    """Read everything once, so that bad data is refused before anything is written."""
    if not pairs:
        raise InputError("There is nothing to import; name at least one file.")
    spaces = pairs[0].spaces
    for pair in pairs:
        if pair.spaces != spaces:
            raise InputError(
                f"{pair.path} has another grid or boundary than {pairs[0].path}, with fields of "
                f"shape {tuple(pair.y.shape[1:])}; import it into a store of its own."
            )
    hasher, norms = xxhash.xxh3_64(spaces.model_dump_json().encode()), []
    sizes = dict.fromkeys(SPLITS, 0)
    for split in SPLITS:
        hasher.update(split.encode())
        for x, y in _slabs(pairs, split):
            hasher.update(x.data)
            hasher.update(y.data)
            norms.append(np.linalg.norm(spaces.y.to_orthonormal(y), axis=1))
            sizes[split] += len(x)
    if not any(part.any() for part in norms):
        raise InputError(f"Every {pairs[0].names[1]} is zero; check --y-key.")
    fields = {
        "name": name,
        "spaces": spaces,
        "dtype": pairs[0].dtype,
        "data_hash": hasher.hexdigest(),
    }
    metadata = Metadata.model_validate(fields | {"signal": typical_norm(np.concatenate(norms))})
    return metadata.with_block_length(), Sizes(**sizes)


def _write_split(path: Path, metadata: Metadata, split: str, pairs: list[Pair]) -> None:
    arrays, block, count = writer.empty_block(metadata, split), 0, 0
    for slabs in _slabs(pairs, split):
        for x, y in zip(*slabs, strict=True):
            arrays["x"][count], arrays["y_clean"][count] = x, y
            count += 1
            if count == metadata.block_length:
                writer.write_block(path, metadata, split, block, arrays, count)
                block, count = block + 1, 0
    if count:
        writer.write_block(path, metadata, split, block, arrays, count)

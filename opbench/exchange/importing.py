"""`opbench.import_fields`: someone else's pairs of fields as a store."""

import itertools
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from opbench.base.arrayfiles import open_arrays
from opbench.base.limits import require_disk
from opbench.errors import InputError
from opbench.exchange.layouts import Given, Hints, Pair, find_pairs
from opbench.exchange.splitnames import short_names
from opbench.exchange.survey import slabs, survey
from opbench.spaces.grid import Placement
from opbench.store import SPLITS, Metadata, writer
from opbench.store.destination import Destination
from opbench.values import Count, checked, several

Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def import_fields(
    files: Files,
    out: str | os.PathLike[str],
    *,
    train: Files = (),
    val: Files = (),
    test: Files = (),
    x_key: str | None = None,
    y_key: str | None = None,
    placement: Placement | None = None,
    periodic: bool | None = None,
    axes: str | None = None,
    shape: int | Sequence[int] | None = None,
    overwrite: bool = False,
) -> Path:
    """Make a store, with an unknown label error, of pairs of fields on a uniform grid.

    Args:
        files: .mat, .pt, HDF5 or .npz. Samples go to train, unless the name of the file, its
            folder or its arrays says val or test.
        out: The store to write.
        train: Files of training samples, whatever their names.
        val: Files of validation samples.
        test: Files of test samples.
        x_key: The name of the array of inputs, where it is not a usual one.
        y_key: That of the solutions.
        placement: Where the N points of an axis lie, if the layout does not say: "left" at k/N,
            "vertex" at k/(N-1), or "centre" at (k+1/2)/N.
        periodic: The fields are periodic.
        axes: The order of the arrays' axes, with n for the samples: "xyn" if those are last, or
            "nyx" for images.
        shape: The grid of fields that are flattened, in C order.
        overwrite: Replace the opbench store at `out`.
    """
    sides = None if shape is None else tuple(checked(Count, "shape", n) for n in several(shape))
    placement = checked(Placement | None, "placement", placement)
    if bool(x_key) != bool(y_key):
        raise InputError("Give both --x-key and --y-key, or neither.")
    keys = (x_key, y_key) if x_key and y_key else None
    hints = Hints(keys, placement, periodic, axes and axes.lower(), sides)
    destination = Destination(out, overwrite)
    with ExitStack() as held:
        pairs = [
            pair
            for given in _given(files, {"train": train, "val": val, "test": test})
            for pair in find_pairs(given, open_arrays(given.path, held), hints)
        ]
        metadata, sizes = survey(pairs, destination.path.stem)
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


def _given(files: Files, by_split: dict[str, Files]) -> list[Given]:
    """A file that is named again for a split, as after a wildcard, belongs there alone."""
    chosen: dict[Path, tuple[Path, str | None]] = {}
    for split, named in (None, files), *by_split.items():
        for path in map(Path, [named] if isinstance(named, str | os.PathLike) else named):
            same = path.expanduser().resolve()
            if same in chosen and (earlier := chosen[same][1]) not in (None, split):
                raise InputError(f"{path} follows both --{earlier} and --{split}; give it to one.")
            chosen[same] = path, split
    names = short_names([path for path, _ in chosen.values()])
    return [Given(path, names[path], split) for path, split in chosen.values()]


def _write_split(path: Path, metadata: Metadata, split: str, pairs: list[Pair]) -> None:
    arrays, block, count = writer.empty_block(metadata, split), 0, 0
    own = (pair for pair in pairs if pair.split == split)
    for slab in itertools.chain.from_iterable(map(slabs, own)):
        stored = metadata.as_arrays(split, dict(zip(["x", "y_clean"], slab, strict=True)))
        for sample in zip(*stored.values(), strict=True):
            for name, values in zip(stored, sample, strict=True):
                arrays[name][count] = values
            count += 1
            if count == metadata.block_length:
                writer.write_block(path, metadata, split, block, arrays, count)
                block, count = block + 1, 0
    if count:
        writer.write_block(path, metadata, split, block, arrays, count)

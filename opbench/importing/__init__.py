"""`opbench.import_fields`: someone else's pairs of fields as a store."""

import itertools
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from opbench.base.arrayfiles import READERS
from opbench.base.limits import require_disk
from opbench.errors import InputError
from opbench.importing.arrangement import Hints
from opbench.importing.axes import checked_axes
from opbench.importing.layouts import find_pairs
from opbench.importing.pairing import Keys
from opbench.importing.pairs import Pair, held_out, without_shared_parameters
from opbench.importing.sources import Given, open_samples, open_sources
from opbench.importing.splitnames import short_names
from opbench.importing.survey import survey
from opbench.spaces.grid import Placement
from opbench.store import SPLITS, Metadata, writer
from opbench.store.destination import Destination
from opbench.values import Count, Natural, checked, several

FEW_FILES = 4  # among more, each file may well be one sample
Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def import_fields(
    files: Files,
    out: str | os.PathLike[str],
    *,
    train: Files = (),
    val: Files = (),
    test: Files = (),
    n_val: int = 0,
    n_test: int = 0,
    x_key: str | Sequence[str] | None = None,
    y_key: str | Sequence[str] | None = None,
    placement: Placement | None = None,
    periodic: bool | None = None,
    axes: str | None = None,
    shape: int | Sequence[int] | None = None,
    overwrite: bool = False,
) -> Path:
    """Make a store, with an unknown label error, of fields on a uniform grid or on a mesh.

    Args:
        files: .mat, .pt, HDF5, NetCDF, .npz, .npy or Zarr, and a .msh or .vtu file for a mesh.
            Samples go to train, unless the name of the file, its folder or its arrays says val or
            test. The inputs, the solutions and the coordinates may be in separate files.
        out: The store to write.
        train: Files of training samples, whatever their names.
        val: Files of validation samples.
        test: Files of test samples.
        n_val: Take this many validation samples from the end of what is left for training.
        n_test: Take this many test samples from the end of the training files.
        x_key: The names of the arrays of inputs, where they are not usual ones. An array that is
            among the solutions too gives its first frame.
        y_key: Those of the solutions. Alone, it names trajectories.
        placement: Where the N points of an axis lie, if the layout does not say: "left" at k/N,
            "vertex" at k/(N-1), or "centre" at (k+1/2)/N.
        periodic: The fields are periodic.
        axes: The order of the arrays' axes: n for samples, c for channels, t for times, and x, y
            and z for the grid or p for points. So "xyn" has the samples last. Two orders with a
            comma between them are for the inputs and for the solutions. Without n, each file is one
            sample.
        shape: The grid of fields that are flattened, in C order.
        overwrite: Replace the opbench store at `out`.
    """
    sides = None if shape is None else tuple(checked(Count, "shape", n) for n in several(shape))
    placement = checked(Placement | None, "placement", placement)
    counts = {"test": checked(Natural, "n_test", n_test), "val": checked(Natural, "n_val", n_val)}
    given = _given(files, {"train": train, "val": val, "test": test})
    are_samples = axes is not None and "n" not in axes.lower()
    hints = Hints(
        _keys(x_key, y_key),
        placement,
        periodic,
        _orders(axes, are_samples),
        sides,
        len(given) > FEW_FILES,
    )
    destination = Destination(out, overwrite)
    if any(destination.path.resolve() == file.path.expanduser().resolve() for file in given):
        raise InputError(f"{out} is among the files to import; choose another --out.")
    with ExitStack() as held:
        sources = open_samples(given) if are_samples else open_sources(given, hints.keys, held)
        pairs = [pair for source in sources for pair in find_pairs(source, hints)]
        pairs = without_shared_parameters(pairs)
        for split, count in counts.items():
            pairs = held_out(pairs, split, count) if count else pairs
        metadata, sizes = survey(pairs, destination.path.stem)
        require_disk(metadata.bytes_on_disk(sizes), destination.path)
        held.enter_context(destination.locked())
        begun = destination.begun()
        if begun is None or destination.replacing:
            destination.begin(metadata)
        elif begun.data_hash != metadata.data_hash:
            raise InputError(f"{out} holds other data; choose another --out, or pass --overwrite.")
        else:
            metadata = begun
        for split in SPLITS:
            _write_split(destination.working, metadata, split, pairs)
        destination.finish(sizes)
    return Path(out).expanduser()


def _keys(x_key: str | Sequence[str] | None, y_key: str | Sequence[str] | None) -> Keys | None:
    x, y = (
        tuple(
            dict.fromkeys(name.strip() for each in several(key or ()) for name in each.split(","))
        )
        for key in (x_key, y_key)
    )
    if x and not y:
        raise InputError("Give both --x-key and --y-key, or neither.")
    return (x or y, y) if y else None


def _orders(axes: str | None, adds_samples: bool) -> tuple[str, str] | None:
    if axes is None:
        return None
    if axes.count(",") > 1:  # as in n,t,x,y. A single comma parts the two sides.
        axes = axes.replace(",", "").replace(" ", "")
    inputs, comma, solutions = axes.partition(",")
    x, y = ("n" * adds_samples + own.strip() for own in (inputs, solutions if comma else inputs))
    return checked_axes(x), checked_axes(y)


def _files_at(path: Path) -> list[Path]:
    """A folder, such as one of The Well's, stands for the files in it and below it."""
    folder = path.expanduser()
    if not folder.is_dir() or folder.suffix.lower() in READERS:
        return [path]
    files = (own for own in folder.rglob("[!.]*") if own.suffix.lower() in READERS)
    return sorted(files) or [path]


def _given(files: Files, by_split: dict[str, Files]) -> list[Given]:
    """A file that is named again for a split, as after a wildcard, belongs there alone."""
    chosen: dict[Path, tuple[Path, str | None]] = {}
    for split, named in (None, files), *by_split.items():
        paths = map(Path, [named] if isinstance(named, str | os.PathLike) else named)
        for path in itertools.chain.from_iterable(map(_files_at, paths)):
            same = path.expanduser().resolve()
            if same in chosen and (earlier := chosen[same][1]) not in (None, split):
                raise InputError(f"{path} follows both --{earlier} and --{split}; give it to one.")
            chosen[same] = path, split
    names = short_names([path for path, _ in chosen.values()])
    return [Given(path, names[path], split) for path, split in chosen.values()]


def _write_split(path: Path, metadata: Metadata, split: str, pairs: list[Pair]) -> None:
    arrays, block, count = writer.empty_block(metadata, split), 0, 0
    own = (pair for pair in pairs if pair.split == split)
    for slab in itertools.chain.from_iterable(map(Pair.slabs, own)):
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

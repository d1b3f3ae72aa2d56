"""`opbench.export`: a dataset in the layouts that other projects read."""

import math
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from opbench.access.load import Location, load, splits_of
from opbench.base.atomic import replacing
from opbench.base.extras import require
from opbench.base.limits import require_disk
from opbench.errors import InputError, unknown
from opbench.exchange import arrays, fno, pdebench, views, vtk, well
from opbench.exchange.arrays import Files, Splits
from opbench.loader import Dataset
from opbench.spaces.grid import GridSize, Placement, asked_placement


class Format(NamedTuple):
    files: Callable[[Splits, Path], Files]
    view: Callable[[Dataset, GridSize | None, Placement | None], Dataset] = views.on_grid
    suffixes: tuple[str, ...] = ()  # that suggest it
    split: str | None = None  # the default, if it holds only one
    samples: int | None = None  # the most, by default
    needs: tuple[str, ...] = ()


FORMATS = {
    "hdf5": Format(arrays.hdf5, views.as_stored, suffixes=(".h5", ".hdf5")),
    "npz": Format(arrays.npz, views.as_stored, suffixes=(".npz",)),
    "neuraloperator": Format(arrays.neuraloperator, needs=("torch",)),
    "pdebench": Format(pdebench.files, pdebench.view, split="train"),
    "fno": Format(fno.files, suffixes=(".mat",), split="train"),
    "well": Format(well.files),
    "vtk": Format(vtk.files, vtk.view, suffixes=(".pvd",), split="train", samples=16),
}


def _chosen_format(name: str | None, out: Path) -> Format:
    name = name or next(
        (key for key in FORMATS if out.suffix.lower() in FORMATS[key].suffixes), None
    )
    if name is None:
        raise InputError(f"The name {out} suggests no format; give --format {' | '.join(FORMATS)}.")
    if name not in FORMATS:
        raise unknown("format", name, FORMATS)
    for library in FORMATS[name].needs:
        require(library, f"The {name} format")
    return FORMATS[name]


def require_new(paths: Iterable[Path], overwrite: bool) -> None:
    for path in paths:
        if path.is_dir() or (path.exists() and not overwrite):
            remedy = "name a file" if path.is_dir() else "choose another name, or pass --overwrite"
            raise InputError(f"{path} exists; {remedy}.")


def _require_room(splits: Iterable[Dataset], out: Path) -> None:
    sizes = (
        math.prod(data.shape(key)) * np.dtype(data.dtype).itemsize
        for data in splits
        for key in "xy"
    )
    require_disk(sum(sizes), out)


def export(
    dataset: Location,
    out: str | os.PathLike[str],
    format: str | None = None,
    *,
    grid: GridSize | None = None,
    centred: bool = False,
    endpoint: bool | None = None,
    dtype: Any = None,
    split: str | None = None,
    n: int | None = None,
    overwrite: bool = False,
    **noise: Any,
) -> list[Path]:
    """Write a dataset's x and y to `out`. Returns the files written.

    Args:
        dataset: A store, or a recipe's name or file.
        out: A file, or for neuraloperator and well a folder.
        format: "hdf5", "npz", "neuraloperator", "pdebench", "fno", "well" or "vtk". The default
            follows `out`'s suffix, which is .mat for fno and .pvd for VTK.
        grid: Write values on this grid. Without it, hdf5 and npz hold coefficients. Data that
            is stored on a grid is written only at its own nodes.
        centred: As in `Dataset.on_grid`. It is PDEBench's default.
        endpoint: As in `Dataset.on_grid`.
        dtype: As in `load`.
        split: Write this one alone. PDEBench, fno and VTK hold one, train by default.
        n: Write only the first n samples of train, or of `split`. For VTK the default is 16.
        overwrite: Replace files that exist.
        **noise: `load`'s noisy, sigma, noise_level and noise. Without them, y is clean.
    """
    out = Path(out).expanduser()
    chosen, placement = _chosen_format(format, out), asked_placement(centred, endpoint)
    split = split or chosen.split
    if chosen.samples and n is None:
        n = min(chosen.samples, splits_of(dataset).get(str(split), 1))
    splits = {}
    for name in [split] if split else splits_of(dataset) or ["train"]:
        data = load(dataset, name, n if name in (split, "train") else None, dtype=dtype, **noise)
        splits[name] = chosen.view(data, grid, placement)
    if len({data.shape("y")[1:] for data in splits.values()}) > 1:
        raise InputError("The test samples have a grid of their own; export one --split at a time.")
    files = chosen.files(splits, out)
    require_new(files, overwrite)
    _require_room(splits.values(), out)
    for path, write in files.items():
        with replacing(path) as unfinished:
            write(unfinished)
    return [out] if out in files else list(files)

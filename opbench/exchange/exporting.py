"""`opbench.export`: a dataset in the layouts that other projects read."""

import math
import os
import zipfile
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from opbench.access.load import Location, load, splits_of
from opbench.base.arrayfiles import NOTE
from opbench.base.atomic import replacing
from opbench.base.extras import require
from opbench.base.limits import require_disk
from opbench.errors import InputError, unknown
from opbench.exchange.export_metadata import ExportMetadata
from opbench.exchange.vtk import sample_files, write_vtk
from opbench.loader import Dataset
from opbench.spaces import Nodal
from opbench.spaces.grid import GridSize, asked_placement
from opbench.values import Array

Splits = Mapping[str, Dataset]


def _plain_shape(data: Dataset, key: str) -> tuple[int, ...]:
    """Without the axis of a single channel."""
    shape = data.shape(key)
    return (shape[0], *shape[2:]) if data.is_on_grid and shape[1] == 1 else shape


def _copy(data: Dataset, key: str, file: Any, name: str, shape: tuple[int, ...]) -> None:
    target, start = file.create_dataset(name, shape, data.dtype), 0
    for part in data.parts(key):
        target[start : start + len(part)] = part.reshape(-1, *shape[1:])
        start += len(part)


def _hdf5(splits: Splits, note: ExportMetadata, path: Path) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        file.attrs[NOTE] = note.model_dump_json()
        for split, data in splits.items():
            for key in "xy":
                _copy(data, key, file, f"{split}/{key}", _plain_shape(data, key))


def _npz(splits: Splits, note: ExportMetadata, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        with archive.open(f"{NOTE}.npy", "w") as member:
            np.save(member, note.model_dump_json())
        for split, data in splits.items():
            for key in "xy":
                # Written in parts, since np.savez would need the whole array in memory.
                with archive.open(f"{split}_{key}.npy", "w", force_zip64=True) as member:
                    descr, shape = np.dtype(data.dtype).str, _plain_shape(data, key)
                    header = {"descr": descr, "fortran_order": False, "shape": shape}
                    np.lib.format.write_array_header_1_0(member, header)
                    member.writelines(part.tobytes() for part in data.parts(key))


def _neuraloperator(splits: Splits, note: ExportMetadata, path: Path) -> None:
    import torch

    (data,) = splits.values()
    tensors = {
        key: torch.tensor(getattr(data, key)).reshape(_plain_shape(data, key)) for key in "xy"
    }
    with path.open("wb") as file:
        torch.save(tensors | {NOTE: note.model_dump_json()}, file)


def _pdebench(splits: Splits, note: ExportMetadata, path: Path) -> None:
    import h5py

    (data,) = splits.values()
    source: Array = data.source if data.metadata.origin.problem else np.full(1, np.nan)
    with h5py.File(path, "w") as file:
        file.attrs[NOTE] = note.model_dump_json()
        # beta is PDEBench's constant source. One that varies has no such number.
        file.attrs["beta"] = float(source.flat[0]) if np.ptp(source) == 0 else np.nan
        for name, axis in zip("xy", data.grid.axes, strict=True):
            file[f"{name}-coordinate"] = axis.astype(data.dtype)
        _copy(data, "x", file, "nu", _plain_shape(data, "x"))
        _copy(data, "y", file, "tensor", data.shape("y"))


WRITERS: dict[str, Callable[[Splits, ExportMetadata, Path], None]] = {
    "hdf5": _hdf5,
    "npz": _npz,
    "neuraloperator": _neuraloperator,
    "pdebench": _pdebench,
}
FORMATS = [*WRITERS, "vtk"]
SUFFIXES = {".h5": "hdf5", ".hdf5": "hdf5", ".npz": "npz", ".pvd": "vtk"}
VTK_SAMPLES = 16


def _require_new(paths: Iterable[Path], overwrite: bool) -> None:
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


def _export_vtk(data: Dataset, out: Path, overwrite: bool) -> list[Path]:
    if out.suffix.lower() != ".pvd":
        raise InputError(f"ParaView opens a collection by its suffix; name it {out.stem}.pvd.")
    if out.with_suffix("").is_file():
        raise InputError(
            f"{out.with_suffix('')} is a file, where the samples would go; choose another name."
        )
    _require_new([out, *sample_files(data, out)], overwrite)
    _require_room([data], out)
    write_vtk(data, out)
    return [out]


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
        out: A file, or for neuraloperator a folder.
        format: "hdf5", "npz", "neuraloperator", "pdebench" or "vtk". The default follows `out`'s
            suffix, which is .pvd for VTK.
        grid: Write values on this grid. Without it, hdf5 and npz hold coefficients. Data that
            is stored on a grid is written only at its own nodes.
        centred: As in `Dataset.on_grid`. It is PDEBench's default.
        endpoint: As in `Dataset.on_grid`.
        dtype: As in `load`.
        split: Write this one alone. PDEBench and VTK hold one, train by default.
        n: Write only the first n samples of train, or of `split`. For VTK the default is 16.
        overwrite: Replace files that exist.
        **noise: `load`'s noisy, sigma, noise_level and noise. Without them, y is clean.
    """
    out = Path(out).expanduser()
    format = format or SUFFIXES.get(out.suffix.lower())
    if format is None:
        raise InputError(f"The name {out} suggests no format; give --format {' | '.join(FORMATS)}.")
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if format == "neuraloperator":
        require("torch", "The neuraloperator format")
    split = split or ("train" if format in ("pdebench", "vtk") else None)
    if format == "vtk" and n is None:
        n = min(VTK_SAMPLES, splits_of(dataset).get(str(split), 1))
    splits = {
        name: load(dataset, name, n if name in (split, "train") else None, dtype=dtype, **noise)
        for name in ([split] if split else splits_of(dataset) or ["train"])
    }
    first = next(iter(splits.values()))
    x, y = first.metadata.x, first.metadata.y
    if format == "pdebench" and (y.box.dim != 2 or max(x.functions, y.functions) > 1):
        raise InputError(
            "PDEBench's Darcy layout is two-dimensional, with one function a side; use another "
            "--format."
        )

    nodal, placement = None, asked_placement(centred, endpoint)
    if format == "vtk" and y.own_mesh and not (grid or placement):
        return _export_vtk(first.on_mesh(), out, overwrite)
    needs_grid = placement or format in ("neuraloperator", "pdebench", "vtk")
    if format == "vtk" and placement is None and not y.box.own_grid:
        endpoint = True  # so that the cells fill the box
    if grid is not None or needs_grid or y.own_grid:
        centred = centred or (format == "pdebench" and placement is None)
        fields = first.subset([0]).on_grid(grid, centred=centred, endpoint=endpoint)
        y.box.require_known_on(fields.grid)
        splits = {name: data.on_grid(fields.grid) for name, data in splits.items()}
        nodal = Nodal.of(y.box, fields.grid)
    if format == "vtk":
        return _export_vtk(splits[str(split)], out, overwrite)
    note = partial(ExportMetadata, dataset=first.metadata, noise=first.noise, grid=nodal)

    files = {out: splits}
    if format == "neuraloperator" and nodal:
        size = "x".join(map(str, nodal.shape if len(set(nodal.shape)) > 1 else nodal.shape[:1]))
        stem = Path(first.metadata.name).name
        files = {out / f"{stem}_{name}_{size}.pt": {name: data} for name, data in splits.items()}
    _require_new(files, overwrite)
    _require_room(splits.values(), out)

    for path, chosen in files.items():
        with replacing(path) as unfinished:
            WRITERS[format](chosen, note(splits=list(chosen)), unfinished)
    return list(files)

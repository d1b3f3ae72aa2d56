"""Exports that hold x and y as they are: HDF5, NumPy's archives, and neuraloperator's tensors."""

import zipfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from opbench.base.arrayfiles import NOTE
from opbench.exchange.export_metadata import ExportMetadata
from opbench.loader import Dataset
from opbench.spaces import Nodal

Splits = Mapping[str, Dataset]
Files = dict[Path, Callable[[Path], None]]  # each with the function that writes it to a given place


def note_of(splits: Splits) -> str:
    first = next(iter(splits.values()))
    grid = Nodal.of(first.metadata.y.box, first.grid) if first.is_on_grid else None
    note = ExportMetadata(dataset=first.metadata, noise=first.noise, grid=grid, splits=list(splits))
    return note.model_dump_json()


def plain_shape(data: Dataset, key: str) -> tuple[int, ...]:
    """Without the axis of a single channel."""
    shape = data.shape(key)
    return (shape[0], *shape[2:]) if data.is_on_grid and shape[1] == 1 else shape


def copy(data: Dataset, key: str, file: Any, name: str, shape: tuple[int, ...]) -> None:
    target, start = file.create_dataset(name, shape, data.dtype), 0
    for part in data.parts(key):
        target[start : start + len(part)] = part.reshape(-1, *shape[1:])
        start += len(part)


def _write_hdf5(splits: Splits, path: Path) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        file.attrs[NOTE] = note_of(splits)
        for split, data in splits.items():
            for key in "xy":
                copy(data, key, file, f"{split}/{key}", plain_shape(data, key))


def _write_npz(splits: Splits, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        with archive.open(f"{NOTE}.npy", "w") as member:
            np.save(member, note_of(splits))
        for split, data in splits.items():
            for key in "xy":
                # Written in parts, since np.savez would need the whole array in memory.
                with archive.open(f"{split}_{key}.npy", "w", force_zip64=True) as member:
                    descr, shape = np.dtype(data.dtype).str, plain_shape(data, key)
                    header = {"descr": descr, "fortran_order": False, "shape": shape}
                    np.lib.format.write_array_header_1_0(member, header)
                    member.writelines(part.tobytes() for part in data.parts(key))


def _write_tensors(splits: Splits, path: Path) -> None:
    import torch

    (data,) = splits.values()
    tensors = {
        key: torch.tensor(getattr(data, key)).reshape(plain_shape(data, key)) for key in "xy"
    }
    with path.open("wb") as file:
        torch.save(tensors | {NOTE: note_of(splits)}, file)


def hdf5(splits: Splits, out: Path) -> Files:
    return {out: partial(_write_hdf5, splits)}


def npz(splits: Splits, out: Path) -> Files:
    return {out: partial(_write_npz, splits)}


def neuraloperator(splits: Splits, out: Path) -> Files:
    first = next(iter(splits.values()))
    shape, stem = first.grid.shape, Path(first.metadata.name).name
    size = "x".join(map(str, shape if len(set(shape)) > 1 else shape[:1]))
    return {
        out / f"{stem}_{name}_{size}.pt": partial(_write_tensors, {name: data})
        for name, data in splits.items()
    }

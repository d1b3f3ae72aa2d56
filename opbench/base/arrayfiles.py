"""The named arrays in a file of any common kind. Nothing in a file is ever executed."""

import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from opbench.base.extras import require
from opbench.base.limits import require_memory
from opbench.errors import InputError, OpbenchError
from opbench.values import Array

NOTE = "opbench"  # the name under which our exports describe themselves


@dataclass(frozen=True)
class ArrayFile:
    """Each array has a `shape`, a `dtype`, and slices that can be read."""

    arrays: dict[str, Any]
    note: str | None = None


@dataclass(frozen=True)
class _Transposed:
    """MATLAB stores its arrays in HDF5 with the axes reversed."""

    stored: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.stored.shape[::-1])

    @property
    def dtype(self) -> Any:
        return self.stored.dtype

    def __getitem__(self, index: slice | tuple[slice, ...]) -> Array:
        slices = index if isinstance(index, tuple) else (index,)
        return np.asarray(self.stored[..., *slices[::-1]]).T


def _hdf5(path: Path, held: ExitStack) -> ArrayFile:
    import h5py

    file, found = held.enter_context(h5py.File(path, "r")), {}
    file.visititems(lambda name, item: found.update({name: item}))
    arrays = {name: item for name, item in found.items() if isinstance(item, h5py.Dataset)}
    # Such arrays keep their values in other files, which the user did not name.
    arrays = {name: item for name, item in arrays.items() if not (item.external or item.is_virtual)}
    arrays = {name: item for name, item in arrays.items() if item.shape}
    return ArrayFile(arrays, file.attrs.get(NOTE))


def _matlab(path: Path, held: ExitStack) -> ArrayFile:
    import h5py
    import scipy.io

    if h5py.is_hdf5(path):
        return ArrayFile(
            {name: _Transposed(item) for name, item in _hdf5(path, held).arrays.items()}
        )
    size = sum(8 * np.prod(shape, dtype=float) for _, shape, _ in scipy.io.whosmat(path))
    require_memory(size, f"Reading {path}", "save it in MATLAB's v7.3 format")
    return _picked(scipy.io.loadmat(path))


def _npz(path: Path, held: ExitStack) -> ArrayFile:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    require_memory(size, f"Reading {path}", "split it, or save it as HDF5")
    return _picked(dict(held.enter_context(np.load(path, allow_pickle=False))))


def _npy(path: Path, held: ExitStack) -> ArrayFile:
    return ArrayFile({path.stem: np.lib.format.open_memmap(path, mode="r")})


def _torch(path: Path, held: ExitStack) -> ArrayFile:
    require("torch", f"Reading {path}")
    import torch

    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # torch's own message advises turning the protection off
        raise InputError(
            f"{path} is damaged, or holds more than tensors, and other objects are never loaded; "
            "save plain tensors, or an .npz file."
        ) from None
    named = content if isinstance(content, dict) else {path.stem: content}
    return _picked({str(k): to_numpy(v) if torch.is_tensor(v) else v for k, v in named.items()})


def _zarr(path: Path, held: ExitStack) -> ArrayFile:
    import zarr

    # A chunk that is missing reads as the fill value, so the values may be NaN.
    node = zarr.open(path, mode="r")
    return ArrayFile({path.stem: node} if isinstance(node, zarr.Array) else dict(node.arrays()))


def _picked(content: dict[str, Any]) -> ArrayFile:
    arrays = {name: item for name, item in content.items() if isinstance(item, np.ndarray)}
    note = str(content[NOTE]) if NOTE in content else None
    return ArrayFile({name: item for name, item in arrays.items() if item.shape}, note)


READERS: dict[str, Callable[[Path, ExitStack], ArrayFile]] = {
    ".h5": _hdf5,
    ".hdf5": _hdf5,
    ".mat": _matlab,
    ".npy": _npy,
    ".npz": _npz,
    ".pt": _torch,
    ".pth": _torch,
    ".zarr": _zarr,
}


def to_numpy(values: Any) -> Array:
    """An array, from an array or a tensor of any precision, on any device."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if "bfloat" in str(values.dtype) else values
    return np.asarray(values)


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[None]:
    """Each library has exceptions of its own for a damaged file. Users get one."""
    try:
        yield
    except OpbenchError:
        raise
    except Exception as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot read {path}: {reason}; check that it is whole.") from error


def open_arrays(file: str | os.PathLike[str], held: ExitStack) -> ArrayFile:
    """The file's arrays of real numbers, which can be read until `held` closes."""
    path = Path(file).expanduser()
    if not path.exists():
        raise InputError(f"There is no file {file}; check the path.")
    if path.suffix.lower() not in READERS:
        raise InputError(f"{file} is of no known kind; give one of {', '.join(READERS)}.")
    with reading(file):
        content = READERS[path.suffix.lower()](path, held)
        arrays = {
            name: array for name, array in content.arrays.items() if array.dtype.kind in "biuf"
        }
    return ArrayFile(arrays, content.note)


def listing(arrays: dict[str, Any]) -> str:
    shown = [f"{name} {tuple(array.shape)}" for name, array in arrays.items()]
    return ", ".join(shown[:12]) or "no arrays of real numbers"

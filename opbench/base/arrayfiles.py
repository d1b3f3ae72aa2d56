"""The named arrays in a file of any common kind. Nothing in a file is ever executed."""

import math
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from opbench.base.extras import require
from opbench.base.limits import require_memory
from opbench.errors import InputError, OpbenchError
from opbench.values import Array

NOTE = "opbench"  # the name under which our exports describe themselves
UNUSABLE = {
    "c": "is complex; save its real and imaginary parts as two channels",
    "O": "holds pickled objects, which are never loaded; save each of its parts as a plain array",
}
MATLAB_NUMBERS = ("double", "single", "logical", "int", "uint")


@dataclass(frozen=True)
class ArrayFile:
    """Each array has a `shape`, a `dtype`, and slices that are read when they are asked for."""

    arrays: dict[str, Any]  # with slashes in the names of those in groups or structs
    note: Any = None
    dimensions: dict[str, tuple[Any, ...]] = field(default_factory=dict)  # names, where it has them
    passed_over: dict[str, str] = field(default_factory=dict)  # with the reason and the remedy
    scalars: dict[str, Any] = field(default_factory=dict)  # arrays without axes, and attributes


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


@dataclass(frozen=True)
class _Deferred:
    """An array that can only be read whole."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[], Array]

    @cached_property
    def values(self) -> Array:
        size = math.prod(self.shape) * self.dtype.itemsize
        require_memory(size, f"Reading {self.name}", "split it, or save it as HDF5 or MATLAB v7.3")
        if np.iscomplexobj(values := self.read()):
            raise InputError(f"{self.name} {UNUSABLE['c']}.")
        return values

    def __getitem__(self, index: Any) -> Array:
        return np.asarray(self.values[index])


def _hdf5(path: Path, held: ExitStack) -> ArrayFile:
    import h5py

    file, found = held.enter_context(h5py.File(path, "r")), {}
    file.visititems(lambda name, item: found.update({name: item}))
    arrays = {name: item for name, item in found.items() if isinstance(item, h5py.Dataset)}
    # Such arrays keep their values in other files, which the user did not name.
    arrays = {name: item for name, item in arrays.items() if not (item.external or item.is_virtual)}
    return ArrayFile(arrays, file.attrs.get(NOTE), scalars=_numbers(file.attrs))


def _matlab(path: Path, held: ExitStack) -> ArrayFile:
    import h5py
    import scipy.io

    if h5py.is_hdf5(path):
        stored = _hdf5(path, held).arrays.items()
        return ArrayFile({name: _Transposed(item) for name, item in stored if name[0] != "#"})

    def variable(name: str, **options: bool) -> Any:
        return scipy.io.loadmat(path, variable_names=[name], **options)[name]

    arrays: dict[str, Any] = {}
    structs = {}
    for name, shape, kind in scipy.io.whosmat(path):
        if kind.startswith(MATLAB_NUMBERS):
            arrays[name] = _Deferred(name, shape, np.dtype(float), partial(variable, name))
        elif kind in ("struct", "cell"):
            structs[name] = variable(name, simplify_cells=True)
            arrays |= _leaves({name: structs[name]})
    return ArrayFile(arrays, scalars=_numbers(structs))


def _numbers(tree: Mapping[Any, Any]) -> dict[str, Array]:
    """The plain numbers within nested dicts."""
    numbers: dict[str, Array] = {}
    for name, item in tree.items():
        if isinstance(item, Mapping):
            numbers |= {f"{name}/{inner}": number for inner, number in _numbers(item).items()}
        elif isinstance(item, Real):
            numbers[str(name)] = np.asarray(item)
    return numbers


def _leaves(tree: Mapping[Any, Any]) -> dict[str, Array]:
    """The arrays within nested dicts. A list of like arrays, or of like dicts, is stacked."""
    leaves: dict[str, Array] = {}
    for name, item in tree.items():
        if isinstance(item, list) or getattr(item, "dtype", None) == np.dtype(object):
            leaves |= _stacked([_leaves({name: each}) for each in item])
        elif isinstance(item, Mapping):
            leaves |= {f"{name}/{inner}": array for inner, array in _leaves(item).items()}
        elif hasattr(item, "shape"):
            leaves[str(name)] = to_numpy(item)
    return leaves


def _stacked(samples: list[dict[str, Array]]) -> dict[str, Array]:
    names = samples[0] if samples else {}
    columns = {name: [sample.get(name, np.empty(0)) for sample in samples] for name in names}
    return {name: np.array(own) for name, own in columns.items() if len({*map(np.shape, own)}) == 1}


def _npz(path: Path, held: ExitStack) -> ArrayFile:
    file = held.enter_context(path.open("rb"))
    archive: Any = held.enter_context(np.lib.npyio.NpzFile(file, allow_pickle=False))
    formats, arrays = np.lib.format, {}
    for member in (name for name in archive.zip.namelist() if name.endswith(".npy")):
        with archive.zip.open(member) as content:
            is_first = formats.read_magic(content) == (1, 0)
            header = formats.read_array_header_1_0 if is_first else formats.read_array_header_2_0
            shape, _, dtype = header(content)
        name = member.removesuffix(".npy")
        arrays[name] = _Deferred(name, shape, dtype, partial(archive.__getitem__, name))
    return ArrayFile(arrays, str(archive[NOTE]) if NOTE in arrays else None)


def _npy(path: Path, held: ExitStack) -> ArrayFile:
    return ArrayFile({path.stem: np.lib.format.open_memmap(path, mode="r")})


def _torch(path: Path, held: ExitStack) -> ArrayFile:
    require("torch", f"Reading {path}")
    import torch

    try:
        content = torch.load(
            path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path)
        )
    except Exception:  # torch's own message advises turning the protection off
        raise InputError(
            f"{path} is damaged, or holds more than tensors, and other objects are never loaded; "
            "save plain tensors, or an .npz file."
        ) from None
    named = content if isinstance(content, dict) else {path.stem: content}
    return ArrayFile(_leaves(named), named.get(NOTE), scalars=_numbers(named))


def _netcdf(path: Path, held: ExitStack) -> ArrayFile:
    import h5py
    import xarray

    engine = "h5netcdf" if h5py.is_hdf5(path) else "scipy"
    options: dict[str, Any] = {"decode_times": False, "decode_timedelta": False, "cache": False}
    file = held.enter_context(xarray.open_dataset(path, engine=engine, **options))
    arrays = {str(name): variable for name, variable in file.variables.items()}
    dimensions = {name: array.dims for name, array in arrays.items()}
    return ArrayFile(arrays, dimensions=dimensions, scalars=_numbers(file.attrs))


def _zarr(path: Path, held: ExitStack) -> ArrayFile:
    import zarr

    # A chunk that is missing reads as the fill value, so the values may be NaN.
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        return ArrayFile({path.stem: node}, scalars=_numbers(node.attrs))
    arrays = {name: item for name, item in node.members(None) if isinstance(item, zarr.Array)}
    dimensions = {
        name: getattr(array.metadata, "dimension_names", array.attrs.get("_ARRAY_DIMENSIONS"))
        for name, array in arrays.items()
    }
    named: dict[str, Any] = {name: own for name, own in dimensions.items() if own}
    return ArrayFile(arrays, dict(node.attrs), named, scalars=_numbers(node.attrs))


def _mesh(path: Path, held: ExitStack) -> ArrayFile:
    import meshio

    mesh = {".msh": meshio.gmsh, ".vtu": meshio.vtu}[path.suffix.lower()].read(path)
    points = mesh.points[:, np.ptp(mesh.points, 0) > 0]
    dim, highest = points.shape[1], max((block.dim for block in mesh.cells), default=0)
    if (dim, highest) == (3, 2):
        raise InputError(
            f"{path} is a surface in space, and opbench's meshes fill a region of the plane or of "
            "space; give the points in the surface's own two coordinates."
        )
    # A file may list the cells of its boundary too.
    cells = {block.type: mesh.cells_dict[block.type] for block in mesh.cells if block.dim == dim}
    if {"triangle", "quad"} <= cells.keys():
        # To share their array, a triangle is a quadrilateral whose last corner is given twice.
        cells = {"quad": np.vstack([cells["triangle"][:, [0, 1, 2, 2]], cells["quad"]])}
    for kind in ("tetra", "triangle", "quad"):
        if kind in cells:
            return ArrayFile({"points": points, "cells": cells[kind]})
    return ArrayFile({"points": points})


READERS: dict[str, Callable[[Path, ExitStack], ArrayFile]] = {
    ".h5": _hdf5,
    ".hdf5": _hdf5,
    ".mat": _matlab,
    ".msh": _mesh,
    ".nc": _netcdf,
    ".npy": _npy,
    ".npz": _npz,
    ".pt": _torch,
    ".pth": _torch,
    ".vtu": _mesh,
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
        kinds = {name: own.dtype.kind for name, own in content.arrays.items() if own.shape}
    arrays = {name: content.arrays[name] for name, kind in kinds.items() if kind in "biuf"}
    passed_over = {name: UNUSABLE[kind] for name, kind in kinds.items() if kind in UNUSABLE}
    scalars = content.scalars | {
        name: own for name, own in content.arrays.items() if own.shape == ()
    }
    return replace(content, arrays=arrays, passed_over=passed_over, scalars=scalars)


def listing(arrays: dict[str, Any]) -> str:
    shown = [f"{name} {tuple(array.shape)}" for name, array in arrays.items()]
    return ", ".join(shown[:12]) or "no arrays of real numbers"

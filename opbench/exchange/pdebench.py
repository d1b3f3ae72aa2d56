"""PDEBench's HDF5 layouts: that of its Darcy data, and that of its equations in time."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from opbench.base.arrayfiles import NOTE
from opbench.errors import InputError
from opbench.exchange.arrays import Files, Splits, copy, note_of, plain_shape
from opbench.exchange.views import on_grid
from opbench.loader import Dataset, trajectories
from opbench.spaces.grid import GridSize, Placement
from opbench.values import Array


def view(data: Dataset, size: GridSize | None, placement: Placement | None) -> Dataset:
    if not data.metadata.y.times:  # the readers of its Darcy layout assume cell centres
        placement = placement or "centre"
    return on_grid(data, size, placement, usual="centre")


def files(splits: Splits, out: Path) -> Files:
    (data,) = splits.values()
    x, y = data.metadata.x, data.metadata.y
    if not y.times and (y.box.dim != 2 or max(x.functions, y.functions) > 1):
        raise InputError(
            "PDEBench's Darcy layout is two-dimensional, with one function a side; use another "
            "--format."
        )
    return {out: partial(_write, splits)}


def _write(splits: Splits, path: Path) -> None:
    import h5py

    (data,) = splits.values()
    with h5py.File(path, "w") as file:
        if not len(data.times):
            file.attrs[NOTE] = note_of(splits)
            _darcy(data, file)
        elif len(data.channels["y"]) == 1:
            _one_tensor(data, file)
        else:
            _group_for_each_sample(data, file)


def _coordinates(data: Dataset, file: Any, pattern: str) -> None:
    axes = dict(zip("xyz", data.grid.axes, strict=False))
    axes |= {"t": trajectories.times_of(data)} if len(data.times) else {}
    for name, axis in axes.items():
        file[pattern.format(name)] = axis.astype(data.dtype)


def _darcy(data: Dataset, file: Any) -> None:
    source: Array = data.source if data.metadata.origin.problem else np.full(1, np.nan)
    # beta is PDEBench's constant source. One that varies has no such number.
    file.attrs["beta"] = float(source.flat[0]) if np.ptp(source) == 0 else np.nan
    _coordinates(data, file, "{}-coordinate")
    copy(data, "x", file, "nu", plain_shape(data, "x"))
    copy(data, "y", file, "tensor", data.shape("y"))


def _one_tensor(data: Dataset, file: Any) -> None:
    _coordinates(data, file, "{}-coordinate")
    shape = len(data), len(trajectories.times_of(data)), *data.grid.shape
    tensor = file.create_dataset("tensor", shape, data.dtype)
    constants = {
        channel: file.create_dataset(f"inputs/{name}", (len(data), *data.grid.shape), data.dtype)
        for name, channel in trajectories.constant_channels(data).items()
    }
    for rows, x, frames in trajectories.in_parts(data):
        tensor[rows] = frames[:, 0]
        for channel, values in constants.items():
            values[rows] = x[:, channel]


def _group_for_each_sample(data: Dataset, file: Any) -> None:
    digits = max(4, len(str(len(data) - 1)))  # its loader sorts the names
    for rows, x, frames in trajectories.in_parts(data):
        for number, (inputs, sample) in enumerate(zip(x, frames, strict=True), start=rows.start):
            group = file.create_group(f"{number:0{digits}}")
            group["data"] = np.moveaxis(sample, 0, -1)
            for name, channel in trajectories.constant_channels(data).items():
                group[f"inputs/{name}"] = inputs[channel]
            _coordinates(data, group, "grid/{}")

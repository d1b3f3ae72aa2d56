"""The Well's layout: an HDF5 file for each split under data/, and the statistics beside them."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from opbench.errors import InputError
from opbench.exchange.arrays import Files, Splits
from opbench.loader import Dataset, trajectories

FOLDERS = {"train": "train", "val": "valid", "test": "test"}
CONSTANT = {"sample_varying": False, "time_varying": False}


def files(splits: Splits, out: Path) -> Files:
    first = next(iter(splits.values()))
    if not (len(first.times) and first.metadata.y.box.is_periodic) or first.metadata.x.times:
        raise InputError("The well format holds trajectories on the torus; use another --format.")
    name = Path(first.metadata.name).name
    written: Files = {
        out / "data" / FOLDERS[split] / f"{name}.hdf5": partial(_write, data)
        for split, data in splits.items()
    }
    return written | {out / "stats.yaml": partial(_write_statistics, first)}


def _names(group: Any, key: str, names: Any) -> None:
    import h5py

    group.attrs.create(key, list(names), dtype=h5py.string_dtype())


def _parameters(data: Dataset) -> dict[str, float]:
    origin = data.metadata.origin
    problem = origin.solved_by("").resolved.problem if origin.problem else {}
    return {key: value for key, value in problem.items() if isinstance(value, float)}


def _write(data: Dataset, path: Path) -> None:
    import h5py

    axes, times = dict(zip("xyz", data.grid.axes, strict=False)), trajectories.times_of(data)
    with h5py.File(path, "w") as file:
        file.attrs.update(dataset_name=data.metadata.name, grid_type="cartesian")
        file.attrs.update(n_spatial_dims=len(axes), n_trajectories=len(data))
        file.attrs.update(parameters := _parameters(data))
        _names(file, "simulation_parameters", parameters)
        _names(file.create_group("scalars"), "field_names", parameters)
        for name, value in parameters.items():
            file["scalars"].create_dataset(name, data=np.float32(value)).attrs.update(CONSTANT)

        _names(file.create_group("dimensions"), "spatial_dims", axes)
        for name, axis in {"time": times, **axes}.items():
            file["dimensions"].create_dataset(name, data=axis, dtype="f4").attrs.update(CONSTANT)
        for name, axis in axes.items():
            boundary = file.create_group(f"boundary_conditions/{name}_periodic")
            boundary.attrs.update(CONSTANT, bc_type="PERIODIC")
            _names(boundary, "associated_dims", [name])
            _names(boundary, "associated_fields", [])
            boundary["mask"] = np.isin(axis, axis[[0, -1]])

        constant, moving = trajectories.constant_channels(data), data.channels["y"]
        for order in range(3):
            names = () if order else [*moving, *constant]
            _names(file.create_group(f"t{order}_fields"), "field_names", names)
        for name in [*moving, *constant]:
            shape = len(data), *[len(times)] * (name in moving), *data.grid.shape
            field = file["t0_fields"].create_dataset(name, shape, data.dtype)
            field.attrs.update(sample_varying=True, time_varying=name in moving)
            field.attrs["dim_varying"] = [True] * len(axes)
        for rows, x, frames in trajectories.in_parts(data):
            for channel, name in enumerate(moving):
                file["t0_fields"][name][rows] = frames[:, channel]
            for name, channel in constant.items():
                file["t0_fields"][name][rows] = x[:, channel]


def _write_statistics(data: Dataset, path: Path) -> None:
    """Of each field, and of its change from one frame to the next."""
    sums: dict[tuple[str, str], Any] = {}
    for _, x, frames in trajectories.in_parts(data):
        arrays = {
            ("", name): x[:, channel]
            for name, channel in trajectories.constant_channels(data).items()
        }
        for channel, name in enumerate(data.channels["y"]):
            arrays["", name] = own = frames[:, channel]
            arrays["_delta", name] = np.diff(own, axis=1)
        for key, values in arrays.items():
            moments = [values.size, values.sum(dtype=float), np.square(values, dtype=float).sum()]
            sums[key] = sums.get(key, 0) + np.array(moments)
    tables: dict[str, list[str]] = {}
    for (suffix, name), (count, first, second) in sums.items():
        mean, square = first / max(1, count), second / max(1, count)
        figures = {"mean": mean, "std": max(0, square - mean**2) ** 0.5, "rms": square**0.5}
        for figure, value in figures.items():
            tables.setdefault(figure + suffix, []).append(f'  "{name}": {value:.8e}\n')
    path.write_text("".join(f"{key}:\n{''.join(rows)}" for key, rows in tables.items()))

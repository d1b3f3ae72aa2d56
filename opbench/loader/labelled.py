"""A view's arrays as an xarray Dataset."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opbench.loader.views import AtPoints, OnGrid, View
from opbench.store.writer import axis_names, describe_modes
from opbench.values import Array


def to_xarray(view: View, samples: Array, arrays: Mapping[str, Array]) -> Any:
    import xarray

    observations = view.observations
    metadata = observations.metadata
    names = axis_names(metadata.spaces.x.dim)
    coordinates: dict[str, Any] = {"sample": samples}
    if isinstance(view, OnGrid):
        coordinates |= dict(zip(names, view.grid.axes, strict=True))
        variables = {key: (["sample", *names], array[:, 0]) for key, array in arrays.items()}
    elif isinstance(view, AtPoints):
        coordinates |= {
            name: ("point", axis) for name, axis in zip(names, view.places.T, strict=True)
        }
        variables = {key: (["sample", "point"], array[:, 0]) for key, array in arrays.items()}
    else:
        for name, (dimensions, values) in describe_modes(metadata).items():
            coordinates[name] = dimensions, values[: view.shape(name[0])[0]]
        variables = {key: (["sample", f"{key[0]}_mode"], array) for key, array in arrays.items()}
    attributes = {
        "name": metadata.name,
        "split": observations.split,
        "data_hash": metadata.data_hash,
        "label_error": np.nan if metadata.label_error is None else metadata.label_error,
        "noise": observations.noise.kind,
        "sigma": observations.noise.sigma,
    }
    return xarray.Dataset(variables, coordinates, attributes)

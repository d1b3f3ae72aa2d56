"""A view's arrays as an xarray Dataset."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opbench.loader import obstacle
from opbench.loader.views import AtPoints, Coefficients, OnGrid, Values, View
from opbench.store.metadata import axis_names, named
from opbench.store.writer import describe_modes
from opbench.values import Array

Variables = dict[str, Any]


def _coefficients(view: Coefficients, arrays: Mapping[str, Array]) -> tuple[Variables, Variables]:
    """A variable for each field, with the dimensions that it has in a store."""
    metadata = view.observations.metadata
    layout, variables, coordinates = metadata.layout("test"), {}, {}
    for key, rows in arrays.items():
        side, role = view.side(key), "x" if key == "x" else "y_clean"
        owners = side.tiled(lambda field: np.full(field.space.modes, field.name))[view.columns(key)]
        for field in side.fields:
            stored = layout[named(role, field, side)]
            own = rows if len(side.fields) == 1 else rows[:, owners == field.name]
            values = own.reshape(len(rows), *stored.shape[:-1], -1)
            variables[named(key, field, side)] = ["sample", *stored.dimensions], values
    for name, (dimensions, values) in describe_modes(metadata).items():
        is_of_modes = "_mode" in dimensions[0]
        coordinates[name] = dimensions, values[: view.modes(name[0])] if is_of_modes else values
    return variables, coordinates


def _values(view: Values, arrays: Mapping[str, Array]) -> tuple[Variables, Variables]:
    """A side of one channel has no dimension for it."""
    metadata = view.observations.metadata
    places = names = axis_names(metadata.y.fields[0].space.dim)
    coordinates: Variables = {}
    if isinstance(view, OnGrid):
        coordinates |= dict(zip(names, view.grid.axes, strict=True))
    elif isinstance(view, AtPoints):
        places = ["point"]
        coordinates |= {
            name: ("point", axis) for name, axis in zip(names, view.places.T, strict=True)
        }
    variables, masks = {}, obstacle.masks(metadata, arrays["x"], arrays["y_clean"])
    for name, values in {**arrays, **masks}.items():
        key = "x" if name == "x" else "y"
        side = view.side(key)
        labels = {f"{key}_channel": side.channels, f"{key}_time": list(side.times)}
        values = values[:, : len(side.channels)]
        if len(side.channels) == 1:
            labels[f"{key}_channel"], values = [], values[:, 0]
        axes = {dimension: along for dimension, along in labels.items() if along}
        variables[name] = ["sample", *axes, *places], values
        coordinates |= axes
    return variables, coordinates


def to_xarray(view: View, samples: Array, arrays: Mapping[str, Array]) -> Any:
    import xarray

    observations = view.observations
    metadata = observations.metadata
    labelled: Any = _values if isinstance(view, Values) else _coefficients
    variables, coordinates = labelled(view, arrays)
    coordinates["sample"] = samples
    attributes = {
        "name": metadata.name,
        "split": observations.split,
        "data_hash": metadata.data_hash,
        "label_error": np.nan if metadata.label_error is None else metadata.label_error,
        "noise": observations.noise.kind,
        "sigma": observations.noise.sigma,
    }
    return xarray.Dataset(variables, coordinates, attributes)

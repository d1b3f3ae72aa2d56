"""The grids and normalised fields that the grid models work with."""

import numpy as np

from opbench.baselines.model import Arrays
from opbench.loader import Dataset
from opbench.spaces import Nodal
from opbench.values import Array

GRIDS = {1: (32, 64, 128, 256), 2: (16, 32), 3: (8, 16)}
UNRESOLVED = 3e-3  # the share of the solutions' norm that a training grid may miss


def training_grid(train: Dataset) -> tuple[int, ...]:
    """The coarsest grid that holds what the observations show, up to what a CPU can train on."""
    space, y = train.y_space, train.as_coefficients().y
    if isinstance(space, Nodal):
        return tuple(min(side, 2 * GRIDS[space.dim][-1]) for side in space.shape)
    energy = np.mean(np.square(y, dtype=float), 0) - train.noise.variances(space.modes)
    doubt = 3 * np.sqrt(2 * (train.noise.variances(space.modes) ** 2).sum() / len(y))
    for side in GRIDS[space.dim]:
        missed = energy[~space.resolved_by([side] * space.dim)].sum()
        if missed <= UNRESOLVED**2 * energy.sum() + doubt and not train.metadata.field_space:
            break
    return (side,) * space.dim


def prediction_grid(arrays: Arrays, inputs: Dataset) -> tuple[int, ...]:
    """The inputs' own grid if they have one. A rough solution gets twice the training grid."""
    if isinstance(inputs.y_space, Nodal):
        return inputs.y_space.shape
    return tuple((arrays["grid"] * (2 if inputs.metadata.field_space else 1)).tolist())


def coordinate_channels(data: Dataset) -> str:
    return "periodic" if data.y_space.is_periodic else "linear"


def normalisation(fields: Dataset) -> Arrays:
    statistics = fields.statistics()._asdict()
    return statistics | {"grid": np.array(fields.grid.shape)}


def normalised(arrays: Arrays, key: str, values: Array) -> Array:
    return np.asarray((values - arrays[f"{key}_mean"]) / arrays[f"{key}_std"])

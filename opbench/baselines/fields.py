"""The grids and normalised fields that the grid models work with."""

import numpy as np

from opbench.baselines import fitted
from opbench.baselines.model import Arrays
from opbench.loader import Dataset
from opbench.spaces import Nodal
from opbench.values import Array

GRIDS = {1: (32, 64, 128, 256), 2: (16, 32), 3: (8, 16)}
UNRESOLVED = 3e-3  # the share of the solutions' norm that a training grid may miss


def training_grid(train: Dataset) -> tuple[int, ...]:
    """The coarsest grid that holds what the observations show, up to what a CPU can train on."""
    space = train.y_space.span
    sides = GRIDS[space.dim]
    if isinstance(space, Nodal):
        return tuple(min(side, 2 * sides[-1]) for side in space.shape)
    if train.metadata.field_space:
        return (sides[-1],) * space.dim
    y, noise = train.y_space.to_span(train.as_coefficients().y), train.noise.variances(space.modes)
    energy = np.mean(np.square(y, dtype=float), 0) - noise
    allowed = UNRESOLVED**2 * energy.sum() + 3 * np.sqrt(2 * (noise**2).sum() / len(y))
    enough = (n for n in sides if energy[~space.resolved_by([n] * space.dim)].sum() <= allowed)
    return (next(enough, sides[-1]),) * space.dim


def prediction_grid(arrays: Arrays, inputs: Dataset) -> tuple[int, ...]:
    """The inputs' own grid if they have one. A rough solution gets twice the training grid."""
    fitted.require_same_domain(arrays, inputs)
    if isinstance(inputs.y_space, Nodal):
        return inputs.y_space.shape
    return tuple((arrays["grid"] * (2 if inputs.metadata.field_space else 1)).tolist())


def coordinate_channels(data: Dataset) -> str:
    return "periodic" if data.y_space.is_periodic else "linear"


def normalisation(fields: Dataset) -> Arrays:
    statistics = fields.statistics()._asdict()
    return fitted.record(fields) | statistics | {"grid": np.array(fields.grid.shape)}


def normalised(arrays: Arrays, key: str, values: Array) -> Array:
    return np.asarray((values - arrays[f"{key}_mean"]) / arrays[f"{key}_std"])

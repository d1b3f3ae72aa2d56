"""The grids and normalised fields that the grid models work with."""

import numpy as np

from opbench.baselines import fitted
from opbench.baselines.model import Arrays
from opbench.loader import Dataset
from opbench.values import Array

GRIDS = {1: (32, 64, 128, 256), 2: (16, 32), 3: (8, 16)}
UNRESOLVED = 3e-3  # the share of the solutions' norm that a training grid may miss


def training_grid(train: Dataset) -> tuple[int, ...]:
    """The coarsest grid that holds what the observations show, up to what a CPU can train on."""
    side = train.metadata.y
    dim, sides = side.box.dim, GRIDS[side.box.dim]
    if side.box.own_grid:
        return tuple(min(points, 2 * sides[-1]) for points in side.natural_shape)
    if side.nodal:
        return (sides[-1],) * dim
    y, noise = side.to_orthonormal(train.as_coefficients().y), train.noise.variances_on(side)
    energy = np.mean(np.square(y, dtype=float), 0) - noise
    allowed = UNRESOLVED**2 * energy.sum() + 3 * np.sqrt(2 * (noise**2).sum() / len(y))

    def missed(points: int) -> float:
        is_held = side.tiled(lambda field: field.space.on_box().resolved_by([points] * dim))
        return float(energy[~is_held].sum())

    return (next((points for points in sides if missed(points) <= allowed), sides[-1]),) * dim


def prediction_grid(arrays: Arrays, inputs: Dataset) -> tuple[int, ...]:
    """The inputs' own grid if they have one. A rough solution gets twice the training grid."""
    fitted.require_same_domain(arrays, inputs)
    side = inputs.metadata.y
    if side.box.own_grid:
        return side.natural_shape
    return tuple((arrays["grid"] * (2 if side.nodal else 1)).tolist())


def coordinate_channels(data: Dataset) -> str:
    return "periodic" if data.metadata.y.box.is_periodic else "linear"


def normalisation(fields: Dataset) -> Arrays:
    statistics = fields.statistics()._asdict()
    return fitted.record(fields) | statistics | {"grid": np.array(fields.grid.shape)}


def normalised(arrays: Arrays, key: str, values: Array) -> Array:
    return np.asarray((values - arrays[f"{key}_mean"]) / arrays[f"{key}_std"])

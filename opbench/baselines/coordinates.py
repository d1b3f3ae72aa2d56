"""The vectors that coefficient models map between, for data in a basis and on a grid alike.

Inputs are S_r x where there is a measure, and else principal components scaled to [-1, 1]. Outputs
are orthonormal coordinates of the space Y, so that least squares minimises the Y-norm risk. Both
begin with their largest modes.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np

from opbench.baselines import fitted
from opbench.baselines.model import Arrays
from opbench.loader import Dataset
from opbench.loader.dataset import over_scale
from opbench.spaces import Euclidean, Nodal
from opbench.values import Array

MAX_COMPONENTS = 256
MAX_OUTPUTS = 1024
MAX_PCA_SAMPLES = 2000  # for fields, whose covariance would be too large to decompose


@dataclass(frozen=True)
class Regression:
    z: Array  # (n, inputs)
    size: Array  # each input's amplitude in L2, over the largest
    law: str
    y: Array  # (n, outputs)
    noise: Array  # its variance in each output
    arrays: Arrays  # what `inputs_of` and `outputs_of` need


def principal_axes(centred: Array, count: int) -> Array:
    """Orthonormal rows, by falling variance. Directions without any are left out."""
    centred = centred[:MAX_PCA_SAMPLES] if centred.shape[1] > MAX_PCA_SAMPLES else centred
    wide = centred.shape[1] > len(centred)
    values, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    kept = np.flatnonzero(values > 1e-13 * values[-1])[::-1][:count]
    if not len(kept):
        return np.eye(1, centred.shape[1])
    return (vectors[:, kept] / np.sqrt(values[kept])).T @ centred if wide else vectors[:, kept].T


def regression(train: Dataset) -> Regression:
    train, resolved = train.as_coefficients(), train.metadata.resolved
    arrays = fitted.record(train) | {"y_modes": np.array(train.y_space.span.modes)}
    law = "uniform"
    if resolved and (scale := train.metadata.x_scale) is not None:
        size, law = scale * train.x_space.weight, resolved.measure.law
        if isinstance(train.x_space, Euclidean):
            arrays["x_order"] = np.argsort(-size, kind="stable")
            size = size[arrays["x_order"]]
    else:
        x = train.x.astype(float)
        mean = x.mean(0)
        axes = principal_axes(x - mean, MAX_COMPONENTS)
        size = np.maximum(np.abs((x - mean) @ axes.T).max(0), 1e-30)
        arrays |= {"x_mean": mean, "x_axes": axes / size[:, None]}

    space = train.y_space.span
    noise = train.noise.variances(space.modes)
    if isinstance(space, Nodal):
        y = space.to_orthonormal(train.y.astype(float))
        axes = principal_axes(y, MAX_COMPONENTS)
        y, noise = y @ axes.T, train.noise.variances_along(axes, space)
        arrays |= {"y_axes": space.from_orthonormal(axes)}
    elif isinstance(space, Euclidean):
        order = arrays["y_order"] = np.argsort(space.frequency, kind="stable")[:MAX_OUTPUTS]
        y, noise = train.y[:, order].astype(float), noise[order]
    else:
        y = train.y_space.to_span(train.y)[:, :MAX_OUTPUTS].astype(float)
        noise = noise[:MAX_OUTPUTS]
    return Regression(inputs_of(arrays, train), size / size.max(), law, y, noise, arrays)


def inputs_of(arrays: Arrays, inputs: Dataset) -> Array:
    """The vectors z of any inputs, in the spaces and at the scale of the training data."""
    spaces = fitted.spaces_of(arrays)
    if "x_axes" not in arrays:
        unit = over_scale(inputs.x_in(spaces), arrays["x_scale"])
        return unit[:, arrays.get("x_order", slice(None))].astype(float)
    x = inputs.on_grid(spaces.x.nodes).x if isinstance(spaces.x, Nodal) else inputs.x_in(spaces)
    return np.asarray((x.reshape(len(inputs), -1) - arrays["x_mean"]) @ arrays["x_axes"].T)


def outputs_of(arrays: Arrays, y: Array) -> Array:
    """Predictions from the first few outputs. The others are zero."""
    if "y_axes" in arrays:
        shape = cast(Nodal, fitted.spaces_of(arrays).y).shape
        return (y @ arrays["y_axes"][: y.shape[1]]).reshape(len(y), 1, *shape)
    outputs = np.zeros((len(y), int(arrays["y_modes"])), y.dtype)
    outputs[:, arrays.get("y_order", np.arange(y.shape[1]))[: y.shape[1]]] = y
    return outputs

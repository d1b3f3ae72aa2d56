"""The vectors that coefficient models map between, for data in a basis and on a grid alike.

Inputs are S_r x where there is a measure, and else principal components scaled to [-1, 1]. Outputs
are orthonormal coordinates of the space Y, so that least squares minimises the Y-norm risk. Both
begin with their largest modes.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from opbench.baselines import fitted
from opbench.baselines.model import Arrays
from opbench.loader import Dataset
from opbench.loader.dataset import over_scale
from opbench.spaces import Euclidean, Nodal, Space
from opbench.symmetries import Shuffle, Symmetries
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
    train: Dataset
    moves: Sequence[tuple[Shuffle, Shuffle]]  # of the coefficients, beginning with the identity

    def moved(self, samples: slice = slice(None)) -> Iterator[tuple[Array, Array]]:
        """z and y of some samples, after each of the moves."""
        space = self.train.y_space
        x, y = self.train.x[samples], space.to_span(self.train.y[samples])
        for move_x, move_y in self.moves:
            outputs = _outputs(self.arrays, move_y(y), space.span, self.y.shape[1])
            yield _inputs(self.arrays, move_x(x)), outputs


def principal_axes(centred: Array, count: int) -> Array:
    """Orthonormal rows, by falling variance. Directions without any are left out."""
    centred = centred[:MAX_PCA_SAMPLES] if centred.shape[1] > MAX_PCA_SAMPLES else centred
    wide = centred.shape[1] > len(centred)
    values, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    kept = np.flatnonzero(values > 1e-13 * values[-1])[::-1][:count]
    if not len(kept):
        return np.eye(1, centred.shape[1])
    return (vectors[:, kept] / np.sqrt(values[kept])).T @ centred if wide else vectors[:, kept].T


def regression(train: Dataset, symmetric: bool = False, outputs: int = MAX_OUTPUTS) -> Regression:
    """With `symmetric`, the coordinates also suit the samples that symmetries have moved."""
    train, resolved = train.as_coefficients(), train.metadata.resolved
    space, symmetries = train.y_space.span, train.symmetries if symmetric else Symmetries()
    moves = symmetries.on_modes(train.x_space, space)
    first = slice(math.ceil(MAX_PCA_SAMPLES / len(moves)) if len(moves) > 1 else None)
    arrays = fitted.record(train) | {"y_modes": np.array(space.modes)}
    law = "uniform"
    if resolved and (scale := train.metadata.x_scale) is not None:
        size, law = scale * train.x_space.weight, resolved.measure.law
        if isinstance(train.x_space, Euclidean):
            arrays["x_order"] = np.argsort(-size, kind="stable")
            size = size[arrays["x_order"]]
    else:
        x = np.concatenate([move(train.x[first]) for move, _ in moves], dtype=float)
        mean = x.mean(0)
        axes = principal_axes(x - mean, MAX_COMPONENTS)
        size = np.maximum(np.abs((x - mean) @ axes.T).max(0), 1e-30)
        arrays |= {"x_mean": mean, "x_axes": axes / size[:, None]}

    noise = train.noise.variances(space.modes)
    if isinstance(space, Nodal):
        y = np.concatenate([move(train.y[first]) for _, move in moves], dtype=float)
        axes = principal_axes(space.to_orthonormal(y), min(outputs, MAX_COMPONENTS))
        noise = train.noise.variances_along(axes, space)
        arrays["y_axes"] = space.from_orthonormal(axes)
    elif isinstance(space, Euclidean):
        arrays["y_order"] = np.argsort(space.frequency, kind="stable")[:outputs]
        noise = noise[arrays["y_order"]]
    z, y = (
        _inputs(arrays, train.x),
        _outputs(arrays, train.y_space.to_span(train.y), space, outputs),
    )
    return Regression(z, size / size.max(), law, y, noise[: y.shape[1]], arrays, train, moves)


def _inputs(arrays: Arrays, x: Array) -> Array:
    if "x_axes" in arrays:
        return np.asarray((x - arrays["x_mean"]) @ arrays["x_axes"].T)
    return over_scale(x, arrays["x_scale"])[:, arrays.get("x_order", slice(None))].astype(float)


def _outputs(arrays: Arrays, y: Array, space: Space, count: int) -> Array:
    if "y_axes" in arrays:
        return np.asarray(space.to_orthonormal(y) @ space.to_orthonormal(arrays["y_axes"]).T)
    return y[:, arrays.get("y_order", slice(count))].astype(float)


def inputs_of(arrays: Arrays, inputs: Dataset) -> Array:
    """The vectors z of any inputs, in the spaces and at the scale of the training data."""
    spaces = fitted.spaces_of(arrays)
    x = inputs.on_grid(spaces.x.nodes).x if isinstance(spaces.x, Nodal) else inputs.x_in(spaces)
    return _inputs(arrays, x.reshape(len(inputs), -1))


def outputs_of(arrays: Arrays, y: Array) -> Array:
    """Predictions from the first few outputs. The others are zero."""
    if "y_axes" in arrays:
        shape = cast(Nodal, fitted.spaces_of(arrays).y).shape
        return (y @ arrays["y_axes"][: y.shape[1]]).reshape(len(y), 1, *shape)
    outputs = np.zeros((len(y), int(arrays["y_modes"])), y.dtype)
    outputs[:, arrays.get("y_order", np.arange(y.shape[1]))[: y.shape[1]]] = y
    return outputs

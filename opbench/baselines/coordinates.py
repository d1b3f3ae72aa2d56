"""The vectors that coefficient models map between, for data in a basis and on a grid alike.

Inputs are S_r x where there is a measure, and else principal components scaled to [-1, 1]. Outputs
are orthonormal coordinates of the space Y, so that least squares minimises the Y-norm risk. Both
begin with their largest modes.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from opbench.baselines import fitted
from opbench.baselines.model import Arrays
from opbench.loader import Dataset
from opbench.loader.dataset import over_scale
from opbench.sampling.symmetries import Shuffle, Symmetries
from opbench.spaces import Side
from opbench.values import Array

MAX_COMPONENTS = 256
MAX_OUTPUTS = 1024
MAX_PCA_SAMPLES = 2000  # for fields, whose covariance would be too large to decompose


@dataclass(frozen=True)
class Vectors:
    z: Array  # (n, inputs)
    size: Array  # each input's amplitude in L2, over the largest
    is_normal: bool  # whether z is standard normal, and not within [-1, 1]
    y: Array  # (n, outputs)
    noise: Array  # its variance in each output
    arrays: Arrays  # what `inputs_of` and `outputs_of` need
    train: Dataset
    moves: Sequence[tuple[Shuffle, Shuffle]]  # of the coefficients, beginning with the identity

    def moved(self, samples: slice = slice(None)) -> Iterator[tuple[Array, Array]]:
        """z and y of some samples, after each of the moves."""
        side = self.train.metadata.y
        x, y = self.train.x[samples], side.to_span(self.train.y[samples])
        for move_x, move_y in self.moves:
            outputs = _outputs(self.arrays, move_y(y), side.span)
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


def regression(train: Dataset, symmetric: bool = False, outputs: int = MAX_OUTPUTS) -> Vectors:
    """With `symmetric`, the coordinates also suit the samples that symmetries have moved."""
    train, metadata = train.as_coefficients(), train.metadata
    side, symmetries = metadata.y.span, train.symmetries if symmetric else Symmetries()
    moves = symmetries.on_modes(metadata.x, side)
    first = slice(math.ceil(MAX_PCA_SAMPLES / len(moves)) if len(moves) > 1 else None)
    arrays = fitted.record(train) | {"y_modes": np.array(side.size)}
    if (scale := metadata.x_scale) is not None:
        arrays["x_order"] = np.asarray(metadata.x.order)
        size = (scale * metadata.x.tiled(lambda field: field.space.weight))[arrays["x_order"]]
    else:
        x = np.concatenate([move(train.x[first]) for move, _ in moves], dtype=float)
        mean = x.mean(0)
        axes = principal_axes(x - mean, MAX_COMPONENTS)
        size = np.maximum(np.abs((x - mean) @ axes.T).max(0), 1e-30)
        arrays |= {"x_mean": mean, "x_axes": axes / size[:, None]}

    if (order := side.order) is not None:
        arrays["y_order"] = order[:outputs]
        noise = train.noise.variances_on(side)[arrays["y_order"]]
    else:
        y = np.concatenate([move(train.y[first]) for _, move in moves], dtype=float)
        axes = principal_axes(side.to_orthonormal(y), min(outputs, MAX_COMPONENTS))
        noise = train.noise.variances_along(axes, side)
        arrays["y_axes"] = side.from_orthonormal(axes)
    z, y = _inputs(arrays, train.x), _outputs(arrays, metadata.y.to_span(train.y), side)
    is_normal = scale is not None and metadata.origin.has_normal_inputs
    return Vectors(z, size / size.max(), is_normal, y, noise, arrays, train, moves)


def _inputs(arrays: Arrays, x: Array) -> Array:
    if "x_axes" in arrays:
        return np.asarray((x - arrays["x_mean"]) @ arrays["x_axes"].T)
    order = arrays.get("x_order", range(x.shape[1]))
    return over_scale(x, arrays["x_scale"]).take(order, 1).astype(float)


def _outputs(arrays: Arrays, y: Array, side: Side) -> Array:
    if "y_axes" in arrays:
        return np.asarray(side.to_orthonormal(y) @ side.to_orthonormal(arrays["y_axes"]).T)
    return side.to_orthonormal(y).take(arrays["y_order"], 1).astype(float)


def inputs_of(arrays: Arrays, inputs: Dataset) -> Array:
    """The vectors z of any inputs, in the spaces and at the scale of the training data."""
    side = fitted.side_of(arrays, "x")
    x = inputs.on_grid(side.own_grid).x if side.own_grid else inputs.x_in(side)
    return _inputs(arrays, x.reshape(len(inputs), -1))


def outputs_of(arrays: Arrays, y: Array) -> Array:
    """Rows of predictions, from the first few outputs. The others are zero."""
    if "y_axes" in arrays:
        return np.asarray(y @ arrays["y_axes"][: y.shape[1]])
    outputs = np.zeros((len(y), int(arrays["y_modes"])), y.dtype)
    outputs[:, arrays.get("y_order", np.arange(y.shape[1]))[: y.shape[1]]] = y
    return fitted.side_of(arrays, "y").span.from_orthonormal(outputs)

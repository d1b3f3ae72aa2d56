"""DeepONet (Lu, Jin and Karniadakis): u(p) = sum over k of branch_k(input at sensors) trunk_k(p).

On the torus the trunk sees sines and cosines of the point, so that its functions are periodic.
"""

import math
from typing import Any

import numpy as np
import torch

from opbench.baselines import fields, fitted, training, vector_network
from opbench.baselines.model import Arrays, Model, count_parameters
from opbench.baselines.vector_network import Method, Pairs
from opbench.loader import Dataset
from opbench.sampling.symmetries import Symmetries
from opbench.values import Array

WIDTH, RANK, HARMONICS = 96, 96, 4
METHOD = Method(usual_steps=2500, rate=6e-3, batch=128)


def _trunk_inputs(view: Dataset) -> Array:
    points = view.coordinates.reshape(view.metadata.y.box.dim, -1).T
    periodic = fields.coordinate_channels(view) == "periodic"
    harmonics = np.arange(1, HARMONICS + 1)
    angles = points[..., None] * harmonics * np.pi * (2 if periodic else 1)
    waves = np.hstack([np.sin(angles), np.cos(angles)]) / harmonics
    return np.asarray(waves.reshape(len(points), -1))


class _Network(torch.nn.Module):
    def __init__(self, sensors: int, view: Dataset) -> None:
        super().__init__()
        self.register_buffer("points", torch.tensor(_trunk_inputs(view), dtype=torch.float32))
        self.branch = training.mlp([sensors, WIDTH, WIDTH, WIDTH, RANK * view.metadata.y.functions])
        self.trunk = training.mlp([self.points.shape[1], WIDTH, WIDTH, RANK + 1])

    def forward(self, x: Any) -> Any:
        basis = self.trunk(self.points)
        return (self.branch(x).unflatten(1, (-1, RANK)) @ basis[:, 1:].T + basis[:, 0]).flatten(1)


def _sensors(arrays: Arrays, values: Array) -> Array:
    # Scaled so that a step moves the first layer alike on any grid.
    x = fields.normalised(arrays, "x", values).reshape(len(values), -1)
    return np.asarray(x * 4 / np.sqrt(x.shape[1]))


def _pairs(view: Dataset, arrays: Arrays, symmetries: Symmetries) -> Pairs:
    x, y, side = view.x, view.y, view.metadata.y
    moves = symmetries.on_grid(view.grid, side.box.is_periodic)
    indices, signs = (np.array(part) for part in zip(*moves, strict=True))
    factor = 1 / math.sqrt(y[0].size)  # so that y has a norm of about 1

    def moved(values: Array, moves: Array) -> Array:
        layers = values.reshape(len(values), -1, indices.shape[1])
        return np.take_along_axis(layers, indices[moves, None], 2).reshape(values.shape)

    def take(samples: Array, moves: Array) -> tuple[Array, Array]:
        inputs = _sensors(arrays, moved(x[samples], moves))
        outputs = fields.normalised(arrays, "y", (moved(y[samples], moves).T * signs[moves]).T)
        return inputs, factor * outputs.reshape(len(samples), -1)

    variances = view.noise.variances(side.box.span.modes)[:RANK]
    noise = math.sqrt(variances.sum()) * side.fields[0].unit / arrays["y_std"].flat[0]
    return Pairs(take, len(view), len(moves), noise, np.array(factor))


def fit(
    train: Dataset, steps: int | None = None, budget: str | None = None, symmetric: bool = True
) -> Model:
    view = train.on_grid(fields.training_grid(train))
    arrays = fields.normalisation(view)
    pairs = _pairs(view, arrays, train.symmetries if symmetric else Symmetries())
    with training.seeded(train):
        network = _Network(math.prod(view.shape("x")[1:]), view)
    effort = vector_network.train(network, pairs, METHOD, train, budget, steps)
    return effort.model("deeponet", arrays | training.state_of(network), count_parameters(network))


def predict(arrays: Arrays, inputs: Dataset) -> Array:
    view = inputs.subset([0]).on_grid(fields.prediction_grid(arrays, inputs))
    x = _sensors(arrays, inputs.on_grid(fitted.side_of(arrays, "y").box.grid(arrays["grid"])).x)
    y = training.evaluate(lambda: _Network(x.shape[1], view), arrays, x, inputs)
    return np.asarray(y.reshape(len(x), *view.shape("y")[1:]) * arrays["y_std"] + arrays["y_mean"])

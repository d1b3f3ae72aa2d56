"""DeepONet (Lu, Jin and Karniadakis): u(p) = sum over k of branch_k(input at sensors) trunk_k(p).

On the torus the trunk sees sines and cosines of the point, so that its functions are periodic.
"""

from typing import Any

import numpy as np
import torch

from opbench.baselines import fields, fitted, training
from opbench.baselines.model import Arrays, Model, count_parameters
from opbench.loader import Dataset
from opbench.values import Array

WIDTH, RANK, HARMONICS = 96, 96, 4


def _trunk_inputs(view: Dataset) -> Array:
    points = view.coordinates.reshape(view.y_space.dim, -1).T
    periodic = fields.coordinate_channels(view) == "periodic"
    harmonics = np.arange(1, HARMONICS + 1)
    angles = points[..., None] * harmonics * np.pi * (2 if periodic else 1)
    waves = np.hstack([np.sin(angles), np.cos(angles)]) / harmonics
    return np.asarray(waves.reshape(len(points), -1))


class _Network(torch.nn.Module):
    def __init__(self, sensors: int, view: Dataset) -> None:
        super().__init__()
        self.register_buffer("points", torch.tensor(_trunk_inputs(view), dtype=torch.float32))
        self.branch = training.mlp([sensors, WIDTH, WIDTH, WIDTH, RANK])
        self.trunk = training.mlp([self.points.shape[1], WIDTH, WIDTH, RANK + 1])

    def forward(self, x: Any) -> Any:
        basis = self.trunk(self.points)
        return self.branch(x) @ basis[:, 1:].T + basis[:, 0]


def _sensors(arrays: Arrays, view: Dataset) -> Array:
    # Scaled so that a step of Adam moves the first layer alike on any grid.
    x = fields.normalised(arrays, "x", view.x).reshape(len(view), -1)
    return np.asarray(x * 4 / np.sqrt(x.shape[1]))


def fit(train: Dataset, steps: int | None = None) -> Model:
    view = train.on_grid(fields.training_grid(train))
    arrays = fields.normalisation(view)
    x, y = _sensors(arrays, view), fields.normalised(arrays, "y", view.y).reshape(len(view), -1)
    with training.seeded(train) as device:
        network = _Network(x.shape[1], view)
        budget = steps or min(10_000, 3000 + len(train))
        outcome = training.train_network(network, x, y, device, budget, 3e-3, 64)
    arrays |= training.state_of(network)
    return Model("deeponet", arrays, count_parameters(network), *outcome[:3])


def predict(arrays: Arrays, inputs: Dataset) -> Array:
    view = inputs.subset([0]).on_grid(fields.prediction_grid(arrays, inputs))
    x = _sensors(arrays, inputs.on_grid(fitted.spaces_of(arrays).y.grid(arrays["grid"])))
    y = training.evaluate(lambda: _Network(x.shape[1], view), arrays, x, inputs)
    return np.asarray(y.reshape(len(x), 1, *view.grid.shape) * arrays["y_std"] + arrays["y_mean"])

"""PCA-Net (Bhattacharya, Hosseini, Kovachki and Stuart): an MLP between principal components.

Inputs with a measure are already in their principal axes. The outputs keep the components that
stand clear of the noise.
"""

from typing import Any

import numpy as np
import torch

from opbench.baselines import training
from opbench.baselines.coordinates import inputs_of, outputs_of, principal_axes, regression
from opbench.baselines.least_squares import shrunk
from opbench.baselines.model import Arrays, Model, count_parameters
from opbench.loader import Dataset
from opbench.values import Array

MAX_INPUTS, MAX_OUTPUTS, WIDTH = 96, 96, 128


class _Network(torch.nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.deep = training.mlp([inputs, WIDTH, WIDTH, WIDTH, outputs])
        self.linear = torch.nn.Linear(inputs, outputs, bias=False)
        torch.nn.init.zeros_(self.linear.weight)

    def forward(self, x: Any) -> Any:
        return self.linear(x) + self.deep(x)


def output_axes(centred: Array, noise: Array, most: int) -> Array:
    """Principal axes within the modes whose variance noise alone would not explain."""
    modes = centred.var(0) >= noise * (1 + 3 * np.sqrt(2 / len(centred)))
    return principal_axes(centred * modes, most)


def fit(train: Dataset, steps: int | None = None) -> Model:
    data = regression(train)
    mean = shrunk(data.y.mean(0), data.noise / len(train))
    axes = output_axes(data.y - mean, data.noise, MAX_OUTPUTS)
    scores = (data.y - mean) @ axes.T
    spread = np.sqrt(scores.var(0).sum()) or 1
    scale = data.size[:MAX_INPUTS] / (data.z[:, 0].std() or 1)
    with training.seeded(train) as device:
        network = _Network(len(scale), len(axes))
        x, budget = data.z[:, :MAX_INPUTS] * scale, steps or min(36_000, 5000 + 3 * len(train))
        outcome = training.train_network(network, x, scores / spread, device, budget, 4e-3, 64)
    arrays = data.arrays | training.state_of(network)
    arrays |= {"scale": scale, "mean": mean, "axes": spread * axes}
    return Model("pca_net", arrays, count_parameters(network), *outcome[:3])


def predict(arrays: Arrays, inputs: Dataset) -> Array:
    x, axes = inputs_of(arrays, inputs)[:, :MAX_INPUTS] * arrays["scale"], arrays["axes"]
    scores = training.evaluate(lambda: _Network(x.shape[1], len(axes)), arrays, x, inputs)
    return outputs_of(arrays, arrays["mean"] + scores @ axes)

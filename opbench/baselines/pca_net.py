"""PCA-Net (Bhattacharya, Hosseini, Kovachki and Stuart): an MLP between principal components.

Inputs with a measure are already in their principal axes. The outputs keep the components that
stand clear of the noise.
"""

from typing import Any

import torch

from opbench.baselines import components, training, vector_network
from opbench.baselines.coordinates import inputs_of, outputs_of, regression
from opbench.baselines.model import Arrays, Model, count_parameters
from opbench.loader import Dataset
from opbench.values import Array


class _Network(torch.nn.Module):
    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.deep = training.mlp([inputs, width, width, width, outputs])
        self.linear = torch.nn.Linear(inputs, outputs, bias=False)
        training.start_at_zero(self.linear)
        training.start_at_zero(self.deep[-1])

    def forward(self, x: Any) -> Any:
        return self.linear(x) + self.deep(x)


def fit(
    train: Dataset, steps: int | None = None, budget: str | None = None, symmetric: bool = True
) -> Model:
    data = regression(train, symmetric)
    most = components.width_for(data)
    chosen = components.principal(data, most, most)
    outputs = len(chosen.axes)
    with training.seeded(train):
        network = _Network(len(chosen.scale), components.hidden_width(most, outputs), outputs)
    method = components.method(len(train), outputs)
    effort = vector_network.train(network, chosen.pairs(data), method, train, budget, steps)
    arrays = data.arrays | training.state_of(network)
    arrays |= {"scale": chosen.scale, "mean": chosen.mean, "axes": chosen.decoder}
    return effort.model("pca_net", arrays, count_parameters(network))


def predict(arrays: Arrays, inputs: Dataset) -> Array:
    scale, axes, width = arrays["scale"], arrays["axes"], len(arrays["network.deep.0.bias"])
    x = inputs_of(arrays, inputs)[:, : len(scale)] * scale
    scores = training.evaluate(lambda: _Network(len(scale), width, len(axes)), arrays, x, inputs)
    return outputs_of(arrays, arrays["mean"] + scores @ axes)

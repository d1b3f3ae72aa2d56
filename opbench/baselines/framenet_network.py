"""FrameNet's feedforward network, in the coordinates in which it is trained.

Each unit is max(0, t + offset)^q, less its value at t = 0. The offsets are fixed, and put many
units where they are nearly linear, so training starts from a smooth map. The next layer's biases
can take up what was subtracted, so this is a plain network, and `plain_layers` writes it as one.
"""

import itertools
import math
from typing import Any

import numpy as np
import torch

from opbench.baselines.components import Components
from opbench.baselines.framenet_class import Layer
from opbench.values import Array

DEVIATION = 0.6  # of t in the first layer at the start, and of the ReLU units' offsets
LINEAR_SHARE, LINEAR_OFFSET = 0.25, 8  # of the ReLU units, whose kinks start out of reach
PRUNING = 0.1, 0.6  # the shares of the steps at which it begins and ends


def _offsets(units: int, carriers: int, power: int) -> Any:
    if power > 1:
        return torch.ones(units)
    offsets = DEVIATION * torch.randn(units)
    offsets[:carriers] = LINEAR_OFFSET * DEVIATION
    return offsets


class Network(torch.nn.Module):
    """`linear` has the two factors of a matrix. At the start, that is the network's derivative at
    zero; without it the network starts as zero.
    """

    def __init__(
        self,
        components: Components,
        width: int,
        depth: int,
        power: int,
        linear: tuple[Array, Array] | None = None,
    ) -> None:
        super().__init__()
        self.components, self.power = components, power
        sizes = [len(components.scale), *[width] * depth, len(components.axes)]
        self.layers = torch.nn.ModuleList(
            itertools.starmap(torch.nn.Linear, itertools.pairwise(sizes))
        )
        deviations = [DEVIATION, *[1 / math.sqrt(width)] * (depth - 1), 0]
        for layer, deviation in zip(self.layers, deviations, strict=True):
            torch.nn.init.normal_(layer.weight, std=deviation)
            torch.nn.init.zeros_(layer.bias)
        carriers = max(len(linear[0]) if linear else 0, int(LINEAR_SHARE * width))
        offsets = [_offsets(width, carriers, power) for _ in range(depth)]
        self.register_buffer("offsets", torch.stack(offsets))
        if linear:
            self._start_as(*linear)

    def _activation(self, t: Any) -> Any:
        """Divided by q, so that its slope at 1 is 1."""
        return t.relu() if self.power == 1 else t.relu() ** self.power / self.power

    def forward(self, values: Any) -> Any:
        for layer, offsets in zip(self.layers, self.offsets, strict=False):
            values = self._activation(layer(values) + offsets) - self._activation(offsets)
        return self.layers[-1](values)

    @torch.no_grad()
    def _start_as(self, first: Array, last: Array) -> None:
        """The first units of each layer pass on what `first` gives, for `last` to read."""
        rank = len(first)
        self.layers[0].weight[:rank] = torch.as_tensor(first)
        for layer in self.layers[1:-1]:
            layer.weight[:rank] = torch.eye(rank, layer.in_features)
        self.layers[-1].weight[:, :rank] = torch.as_tensor(last)

    @torch.no_grad()
    def prune(self, size: float, done: float) -> bool:
        """Zero more and more of each layer's least weights, and say if `size` is reached."""
        weights = [layer.weight for layer in self.layers]
        allowed = size - sum(layer.bias.numel() for layer in self.layers)
        density = allowed / sum(weight.numel() for weight in weights)
        begin, end = PRUNING
        if done <= begin or density >= 1:
            return density >= 1
        share = (1 - density) * (1 - max(0, (end - done) / (end - begin)) ** 3)
        effects = [weight.abs().cpu().numpy() for weight in weights]
        effects[0] = effects[0] * self.components.scale
        effects[-1] = effects[-1] * self.components.factors[:, None]
        for weight, effect in zip(weights, effects, strict=True):
            threshold = np.quantile(effect, share, method="inverted_cdf")
            weight *= torch.as_tensor(effect > threshold, device=weight.device)
        return done >= end

    @torch.no_grad()
    def plain_layers(self) -> list[Layer]:
        """The same map from z to y, as the paper's (3.5)."""
        components, offsets = self.components, self.offsets.double()
        weights = [layer.weight.double().numpy() for layer in self.layers]
        biases = [layer.bias.double().numpy() for layer in self.layers]
        for k, hidden in enumerate(offsets):
            biases[k] += hidden.numpy()
            biases[k + 1] -= weights[k + 1] @ self._activation(hidden).numpy()
            weights[k + 1] /= self.power
        decode = components.decoder.T
        weights[0] *= components.scale
        weights[-1], biases[-1] = decode @ weights[-1], decode @ biases[-1] + components.mean
        used = np.flatnonzero(weights[-1].any(1) | (biases[-1] != 0)).max(initial=0) + 1
        weights[-1], biases[-1] = weights[-1][:used], biases[-1][:used]
        return list(zip(weights, biases, strict=True))

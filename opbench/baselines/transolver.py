"""Slice attention, after Transolver (Wu, Luo, Wang, Wang and Long), on any set of points.

Each point is shared out among a few slices, by what it holds. The slices' means attend to each
other, and each point gets back its own mixture of them. So the cost is linear in the points, and
neither their order nor their number matters. To suit a CPU, it is far smaller than the published
network.
"""

from functools import partial
from typing import Any

import torch

from opbench.baselines import field_network, training
from opbench.baselines.field_network import Architecture, Shape

WIDTH, SLICES, HEADS, LAYERS = 32, 32, 4, 4
SHARPNESS = 2  # of the first slices
STEPS = partial(field_network.steps_by_cost, 13_000, 4000)


class _Block(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norms = torch.nn.ModuleList(torch.nn.LayerNorm(WIDTH) for _ in range(2))
        self.slicing, self.back = torch.nn.Linear(WIDTH, SLICES), torch.nn.Linear(WIDTH, WIDTH)
        self.attention = torch.nn.MultiheadAttention(WIDTH, HEADS, batch_first=True)
        self.pointwise = training.mlp([WIDTH] * 3)

    def forward(self, points: Any) -> Any:
        features = self.norms[0](points)
        shares = (SHARPNESS * self.slicing(features)).softmax(-1)
        slices = shares.mT @ features / (shares.sum(1)[..., None] + 1e-5)
        slices = slices + self.attention(slices, slices, slices, need_weights=False)[0]
        points = points + shares @ self.back(slices)
        return points + self.pointwise(self.norms[1](points))


class Network(torch.nn.Module):
    """From (n, inputs, *points) to (n, outputs, *points), for points of any shape."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        blocks = (_Block() for _ in range(LAYERS))
        self.layers = torch.nn.Sequential(
            training.mlp([shape.inputs, WIDTH, WIDTH]),
            *blocks,
            torch.nn.Linear(WIDTH, shape.outputs),
        )
        training.start_at_zero(self.layers[-1])

    def forward(self, fields: Any) -> Any:
        return self.layers(fields.flatten(2).mT).mT.unflatten(2, fields.shape[2:])


SMALL = Architecture(
    "transolver",
    Network,
    STEPS,
    batch=2,
    rates=dict.fromkeys((1, 2, 3), 1e-2),
    suits_any_grid=True,
    is_convolutional=False,
)
fit, predict = partial(field_network.fit, SMALL), partial(field_network.predict, SMALL)

"""The operator network of Schwab, Stein and Zech, their (27).

    G(x) = sum over j <= N of g_j(x_1, ..., x_{M_j}) eta_j

Each g_j is a network of its own. M_j follows their Remark 4.5, with M_N = N.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from opbench.baselines import components, training, vector_network
from opbench.baselines.approximators import (
    APPROXIMATORS,
    BITS,
    HEADROOM,
    LEVELS,
    Affine,
    Approximator,
    floor_exponential_step,
)
from opbench.baselines.coordinates import Vectors, inputs_of, outputs_of, regression
from opbench.baselines.model import Arrays, Effort, Model, count_parameters
from opbench.baselines.vector_network import Method, Pairs
from opbench.loader import Dataset
from opbench.values import Array, Count, checked

FEWEST_OUTPUTS, MOST_OUTPUTS, LEFT_OUT = 32, 512, 0.015
METHOD = Method(usual_steps=2500, rate=1.5e-2, batch=256)
# The first outputs are the largest, and must be the most accurate. Widths are in units of N, or
# of WIDTH_UNIT where that is less.
GROUP_ENDS, GROUP_WIDTHS, WIDTH_UNIT = (1, 8), (2, 1 / 2, 1 / 8), 64


def input_counts(N: int, decay: float, available: int) -> Array:
    """M_1, ..., M_N."""
    return np.minimum(available, np.ceil(N * (N / np.arange(1, N + 1)) ** decay - 1e-9)).astype(int)


Unit = Callable[[Any], Any]


class _Group(torch.nn.Module):
    """Consecutive outputs whose networks have one width."""

    def __init__(self, counts: Array, width: int, chosen: Approximator) -> None:
        super().__init__()
        N, M = len(counts), counts.max()
        self.register_buffer("seen", torch.tensor(np.arange(M) < counts[:, None])[..., None])
        self.first = Affine(N, M, width)
        self.activations = torch.nn.ModuleList(chosen.activation(N) for _ in range(chosen.depth))
        widths = [width] * (chosen.depth - 1) + [1]
        self.later = torch.nn.ModuleList(Affine(N, width, each) for each in widths)
        training.start_at_zero(self.later[-1])

    def first_layer(self, x: Any) -> Any:
        return x[:, : self.seen.shape[1]] @ (self.first.weight * self.seen) + self.first.bias

    def forward(self, x: Any, fles_unit: Unit | None) -> Any:
        values = self.first_layer(x)
        for activation, layer in zip(self.activations, self.later, strict=True):
            values = layer((fles_unit or activation)(values))
        return values[..., 0].T

    def count(self, is_fles: bool) -> int:
        networks, _, width = self.first.weight.shape
        unseen = width * int((~self.seen).sum())
        # A FLES unit has two weights for each of its steps.
        return count_parameters(self) - unseen + is_fles * networks * width * 2 * BITS

    @torch.no_grad()
    def fit_to_levels(self, x: Any) -> None:
        """Rescale each unit so that its values on these inputs span the levels of a FLES unit."""
        highest = torch.stack([self.first_layer(part).amax(1, True) for part in x.split(256)])
        step = HEADROOM * highest.amax(0).clamp(min=1e-3) / (LEVELS - 1)
        self.first.weight /= step
        self.first.bias /= step
        self.later[0].weight *= step.mT


class Network(torch.nn.Module):
    def __init__(self, arrays: Arrays) -> None:
        super().__init__()
        counts, chosen = arrays["counts"], APPROXIMATORS[str(arrays["approximator"])]
        self.fles_unit = floor_exponential_step if arrays.get("is_fles") else None
        groups = zip(np.split(counts, GROUP_ENDS), GROUP_WIDTHS, strict=True)
        unit = min(len(counts), WIDTH_UNIT) * chosen.width
        self.groups = torch.nn.ModuleList(
            _Group(part, 2 * math.ceil(share * unit / 2), chosen)
            for part, share in groups
            if len(part)
        )

    def forward(self, x: Any) -> Any:
        return torch.cat([group(x, self.fles_unit) for group in self.groups], 1)

    def rewrite_as_fles(self, x: Array) -> None:
        """Floors and steps have no gradient, so each trained ReLU is replaced by its staircase."""
        for group in self.groups:
            group.fit_to_levels(torch.as_tensor(x, dtype=torch.float32))
        self.fles_unit = floor_exponential_step


def _enough_outputs(data: Vectors) -> int:
    """The least power of two that leaves out little of the clean outputs' variation."""
    variances = np.maximum(0, data.y.var(0) - data.noise * (1 + 4 * math.sqrt(2 / len(data.y))))
    N = FEWEST_OUTPUTS
    while N < MOST_OUTPUTS and variances[N:].sum() > LEFT_OUT**2 * variances.sum():
        N *= 2
    return N


def prepare(
    train: Dataset, approximator: str, N: int | None, symmetric: bool
) -> tuple[Arrays, Pairs, Array]:
    """What a `Network` is built from, what it is trained on, and its inputs."""
    data, smoothness = regression(train, symmetric), train.metadata.origin.theory.exponents
    N = min(checked(Count | None, "N", N) or _enough_outputs(data), data.y.shape[1])
    counts = input_counts(N, smoothness.input_decay if smoothness else 0, data.z.shape[1])
    chosen = components.leading(data, counts.max(), N)
    arrays = data.arrays | {"approximator": np.array(approximator), "counts": counts}
    arrays |= {"scale": chosen.scale, "mean": chosen.mean[:N]}
    arrays |= {"spread": chosen.factors, "total": np.array(chosen.spread)}
    return arrays, chosen.pairs(data), data.z[:, : counts.max()] * chosen.scale


def as_model(network: Network, arrays: Arrays, effort: Effort) -> Model:
    is_fles = network.fles_unit is not None
    arrays = arrays | training.state_of(network) | {"is_fles": np.array(is_fles)}
    return effort.model("lipschitz", arrays, sum(group.count(is_fles) for group in network.groups))


def fit(
    train: Dataset,
    approximator: str = "relu",
    steps: int | None = None,
    N: int | None = None,
    budget: str | None = None,
    symmetric: bool = True,
) -> Model:
    """`approximator` is "relu", "fourier", "nestnet" or "fles". `N` is the number of outputs."""
    arrays, pairs, inputs = prepare(train, approximator, N, symmetric)
    with training.seeded(train):
        network = Network(arrays)
    effort = vector_network.train(network, pairs, METHOD, train, budget, steps)
    if APPROXIMATORS[approximator].rounded:
        network.rewrite_as_fles(inputs)
    return as_model(network, arrays, effort)


def predict(arrays: Arrays, inputs: Dataset) -> Array:
    x = inputs_of(arrays, inputs)[:, : len(arrays["scale"])] * arrays["scale"]
    y = training.evaluate(lambda: Network(arrays), arrays, x, inputs)
    return outputs_of(arrays, arrays["mean"] + arrays["total"] * arrays["spread"] * y)

"""FrameNet: one plain network of the paper's class, fitted to a penalised empirical risk (2.2).

All its layers are trained. A sparse one is pruned to its size while it is trained.
"""

import math
from functools import partial

import numpy as np

from opbench.baselines import components, training, vector_network
from opbench.baselines.coordinates import MAX_OUTPUTS, inputs_of, outputs_of, regression
from opbench.baselines.framenet_class import Family, Layer, Limits, realise, size
from opbench.baselines.framenet_network import Network
from opbench.baselines.model import Arrays, Effort, Model
from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.values import Array, Count, checked

# By q, and whether it is sparse.
FAMILIES = {
    (1, False): Family(1, C_L=3, C_p=512),
    (1, True): Family(1, C_L=3, C_p=256, C_s=1500),
    (2, False): Family(2, C_L=3, C_p=512),
    (2, True): Family(2, C_L=3, C_p=512, C_s=20_000),
}
UNPROVEN_C_S = 1000  # times the root of n, where no theorem gives a size
DEPTH = 3
DENSE_OVER_SPARSE = 3  # the weights that a sparse network starts with, over its size


def _limits(train: Dataset, family: Family, N: int | None) -> Limits:
    kappa = train.metadata.origin.theory.best.kappa
    if N or kappa:
        return family.limits(N or family.N_for(len(train), kappa or 0))
    is_sparse = math.isfinite(family.C_s)
    return Limits(DEPTH, math.inf, UNPROVEN_C_S * math.sqrt(len(train)) if is_sparse else math.inf)


def fit(
    train: Dataset,
    power: int = 1,
    sparse: bool = False,
    steps: int | None = None,
    N: int | None = None,
    budget: str | None = None,
    symmetric: bool = True,
) -> Model:
    """`power` is q: 1 for ReLU, 2 for RePU. `N` sets the class's size, in place of the theorems."""
    if (power, sparse) not in FAMILIES:
        raise InputError(f"FrameNet has no power {power}; give 1 for ReLU, or 2 for RePU.")
    allowed = _limits(train, FAMILIES[power, sparse], checked(Count | None, "N", N))
    depth = min(DEPTH, allowed.depth)
    widest = min(allowed.width, math.sqrt(DENSE_OVER_SPARSE * allowed.size / (depth + 1)))

    data = regression(train, symmetric, int(min(allowed.width, MAX_OUTPUTS)))
    most = int(min(widest, components.width_for(data)))
    chosen = (components.largest if sparse else components.principal)(data, most, most)
    first, last = chosen.affine_part(data)
    usual = components.hidden_width(most, len(chosen.axes))
    width = int(min(widest, max(usual, len(first) + usual // 2)))
    rank = min(len(first), width - usual // 2)
    with training.seeded(train):
        network = Network(chosen, width, depth, power, linear=(first[:rank], last[:, :rank]))

    method = components.method(len(train), len(chosen.axes))
    prune = partial(network.prune, allowed.size)
    effort = vector_network.train(network, chosen.pairs(data), method, train, budget, steps, prune)
    return as_model(network, data.arrays, effort)


def as_model(network: Network, arrays: Arrays, effort: Effort) -> Model:
    layers, arrays = network.plain_layers(), arrays | {"power": np.array(network.power)}
    for number, (weights, biases) in enumerate(layers):
        arrays |= {f"weights{number}": weights, f"biases{number}": biases}
    return effort.model("framenet", arrays, size(layers))


def layers_of(arrays: Arrays) -> list[Layer]:
    count = sum(name.startswith("weights") for name in arrays)
    return [(arrays[f"weights{number}"], arrays[f"biases{number}"]) for number in range(count)]


def predict(arrays: Arrays, inputs: Dataset) -> Array:
    layers = layers_of(arrays)
    z = inputs_of(arrays, inputs)[:, : layers[0][0].shape[1]]
    return outputs_of(arrays, realise(layers, int(arrays["power"]), z))

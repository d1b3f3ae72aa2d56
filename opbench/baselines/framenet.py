"""FrameNet: a member of the paper's class, fitted to a penalised empirical risk (2.2).

The paper's proof builds its network from polynomials, and in those from powers of sums of a few
inputs. So the last hidden layer starts with the inputs themselves, and with units that depend on
such sums, weighted as the inputs' sizes suggest. Its output weights are found exactly, by least
squares. Beside these units runs a deep block, which gradient descent trains on what they miss,
and which is kept if it helps on held-out samples. All of it is then folded into one plain network.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.linalg import block_diag

from opbench.baselines import framenet_class as rules
from opbench.baselines import training
from opbench.baselines.coordinates import Regression, inputs_of, outputs_of, regression
from opbench.baselines.framenet_class import Layer, Limits
from opbench.baselines.least_squares import PENALTIES, Ridge
from opbench.baselines.model import Arrays, Model, seed_of
from opbench.baselines.pca_net import output_axes
from opbench.errors import OpbenchError
from opbench.loader import Dataset
from opbench.values import Array

MAX_INPUTS, MAX_OUTPUTS = 128, 256
DEEP_WIDTH, DEEP_INPUTS, DEEP_OUTPUTS = 128, 64, 96
SPARSE_FAN_IN = 4
TUNING_SAMPLES, TUNING_UNITS = 600, 600
DECAYS = (0.5, 0.75, 1, 1.25)
# Where no theorem gives the sizes, validation chooses between depths and numbers of units.
UNPROVEN = {1: ((3, 0), (2, 1024)), 2: ((2, 0), (2, 1024))}
USEFUL = 0.98  # the deep block must bring the held-out error below this share
LUCK = 3  # standard deviations


class _Candidate(NamedTuple):
    layers: list[Layer]
    risk: float
    outcome: training.Outcome


def fit(
    train: Dataset,
    power: int = 1,
    sparse: bool = False,
    steps: int | None = None,
    N: int | None = None,
) -> Model:
    """`power` is q: 1 for ReLU, 2 for RePU. `N` sets the class's size, in place of the theorems."""
    data, n, kappa = regression(train), len(train), train.metadata.kappa
    if not N and kappa and train.metadata.resolved:
        N = rules.size_for(n, kappa, power, sparse)
    if N:
        allowed = rules.limits(N, power, sparse)
        choices = [(allowed._replace(depth=min(2, allowed.depth)), allowed.width)]
    else:
        size = rules.C_S[1] * math.ceil(math.sqrt(n)) if sparse else math.inf
        choices = [(Limits(depth, 2048, size), units) for depth, units in UNPROVEN[power]]
    budget, scale = steps or min(24_000, 4000 + 2 * n), max(1, train.metadata.signal)
    with training.seeded(train) as device:
        builder = _Builder(data, power, np.random.default_rng(seed_of(train)), scale)
        candidates = [builder.fit(allowed, units, budget, device) for allowed, units in choices]
    layers, _, outcome = min(candidates, key=lambda candidate: candidate.risk)
    arrays = data.arrays | {"power": np.array(power)}
    for number, (weights, biases) in enumerate(layers):
        arrays |= {f"weights{number}": weights, f"biases{number}": biases}
    return Model("framenet", arrays, rules.size(layers), *outcome[:3])


def layers_of(arrays: Arrays) -> list[Layer]:
    count = sum(name.startswith("weights") for name in arrays)
    return [(arrays[f"weights{number}"], arrays[f"biases{number}"]) for number in range(count)]


def predict(arrays: Arrays, inputs: Dataset) -> Array:
    layers = layers_of(arrays)
    z = inputs_of(arrays, inputs)[:, : layers[0][0].shape[1]]
    return outputs_of(arrays, rules.realise(layers, int(arrays["power"]), z))


class _Power(torch.nn.Module):
    def __init__(self, power: int) -> None:
        super().__init__()
        self.power = power

    def forward(self, values: Any) -> Any:
        return values.relu() if self.power == 1 else values.relu() ** self.power


class _Builder:
    def __init__(self, data: Regression, power: int, random: Any, scale: float) -> None:
        self.data, self.power, self.random, self.scale = data, power, random, scale

    def fit(self, allowed: Limits, units: int, budget: int, device: str) -> _Candidate:
        data, power = self.data, self.power
        share = min(allowed.width / 4, allowed.size / 40)
        width, size = allowed.width, allowed.size
        inputs = int(min(MAX_INPUTS, data.z.shape[1], share / power * 2, width / (4 * power)))
        outputs = int(min(MAX_OUTPUTS, data.y.shape[1], 2 * share))
        deep_width = int(min(DEEP_WIDTH, width / 4, math.sqrt(size / (16 if units else 6))))
        units = int(min(units, width - power * inputs - deep_width, size / (12 * power)))
        z, y, noise = data.z[:, :inputs], data.y[:, :outputs], data.noise[:outputs]

        wide, prior = self._wide_layer(z, y, noise, units, math.isfinite(allowed.size))
        features = rules.activation(z @ wide[0].T + wide[1], power) @ prior
        ridge = Ridge(features)
        first = ridge.fit(y, noise)
        residual = y - features @ first.weights - first.intercept
        deep, gain, outcome = self._deep_block(
            z, residual, noise, allowed, deep_width, budget, device
        )
        if deep:
            y = y - rules.realise(deep, power, z)

        for least in PENALTIES[::3]:
            readout = ridge.fit(y, noise, least)
            if math.isfinite(allowed.size):
                empty = np.zeros((outputs, len(wide[1]))), np.ones(outputs)
                spare = allowed.size - rules.size(self._fold(wide, empty, deep, inputs))
                # A RePU input is the difference of two units, so its weight counts twice.
                readout = ridge.prune(readout, y, int(spare), np.count_nonzero(prior, axis=0))
            last = (prior @ readout.weights).T, readout.intercept
            layers = self._fold(wide, last, deep, inputs)
            if self._is_bounded(layers):
                return _Candidate(layers, float(first.risk.sum() * gain), outcome)
        raise OpbenchError("No FrameNet within the bounds M and B fits this data; rescale it.")

    def _carry(self, inputs: int) -> tuple[Layer, Layer]:
        """Units that pass the inputs through a layer unchanged, and the map that recovers them."""
        identity = np.eye(inputs)
        reach = 1.0 if "x_axes" not in self.data.arrays and self.data.law != "normal" else 7.0
        if self.power == 1:
            return (identity, np.full(inputs, reach)), (identity, np.full(inputs, -reach))
        both = np.vstack([identity, -identity])
        return (both, np.full(2 * inputs, reach)), (both.T / (4 * reach), np.zeros(inputs))

    def _wide_layer(
        self, z: Array, y: Array, noise: Array, units: int, sparse: bool
    ) -> tuple[Layer, Array]:
        """The inputs and the ridge units, and the map from their values to weighted features."""
        inputs = z.shape[1]
        size = self.data.size[:inputs]
        draws = self.random.normal(size=(units, inputs))
        # Some units weigh the small inputs more, or no unit would see their products.
        tilts = self.random.uniform(0.6, 1, (units, 1))
        offsets = self.random.uniform(-2.2, 2.2, units)
        (carried, shifts), (recover, _) = self._carry(inputs)

        def layer(decay: float, count: int) -> tuple[Layer, Array]:
            directions = draws[:count] * size ** (decay * tilts[:count])
            if sparse and inputs > SPARSE_FAN_IN:
                magnitudes = np.abs(directions)
                directions *= magnitudes >= np.sort(magnitudes)[:, [-SPARSE_FAN_IN]]
            directions /= np.linalg.norm(directions * z.std(0), axis=1, keepdims=True) * 3 + 1e-9
            directions = directions.clip(-rules.M, rules.M)
            # Each unit is active on the smaller side of its kink. The linear part does the rest.
            weights = np.vstack([carried, directions])
            biases = np.append(shifts, -np.abs(offsets[:count]) / 3)
            prior = block_diag(recover.T * size**decay, np.eye(count) / math.sqrt(count or 1))
            return (weights, biases), prior

        def risk(decay: float) -> float:
            (weights, biases), prior = layer(decay, min(units, TUNING_UNITS))
            features = rules.activation(z[:TUNING_SAMPLES] @ weights.T + biases, self.power) @ prior
            return float(Ridge(features).fit(y[:TUNING_SAMPLES], noise).risk.sum())

        return layer(min(DECAYS, key=risk), units)

    def _deep_block(
        self,
        z: Array,
        residual: Array,
        noise: Array,
        allowed: Limits,
        width: int,
        budget: int,
        device: str,
    ) -> tuple[list[Layer], float, training.Outcome]:
        """Layers that fit the residual, or none, and the share of the held-out error they leave."""
        inputs, outputs = min(DEEP_INPUTS, z.shape[1], width), residual.shape[1]
        if math.isfinite(allowed.size):
            outputs = min(outputs, 2 * width)
        axes = output_axes(residual[:, :outputs], noise[:outputs], min(DEEP_OUTPUTS, width))
        scores = residual[:, :outputs] @ axes.T
        spread = np.sqrt(scores.var(0).sum()) or 1
        scale = self.data.size[:inputs] / (z[:, 0].std() or 1)
        sizes = [inputs, *[width] * allowed.depth, len(axes)]
        network = training.mlp(sizes, lambda: _Power(self.power))
        training.start_at_zero(network[-1])
        targets = scores / spread
        outcome = training.train_network(
            network, z[:, :inputs] * scale, targets, device, budget, 4e-3, 64
        )

        last = slice(-training.held_out(len(z)), None)
        removed = (np.mean(targets[last] ** 2) - outcome.error) * len(axes) * spread**2
        before = np.mean((residual[last] ** 2).sum(1)) + 1e-300
        # Noise that lies in a few modes does not average out, and can favour a block by chance.
        luck = LUCK**2 * np.ptp(noise) / training.held_out(len(z))
        if removed <= luck + (1 - USEFUL) * max(before - noise.sum(), before / 20):
            return [], 1.0, outcome
        layers = [
            (part.weight.detach().double().numpy(), part.bias.detach().double().numpy())
            for part in network[::2]
        ]
        layers[0] = np.pad(layers[0][0] * scale, [(0, 0), (0, z.shape[1] - inputs)]), layers[0][1]
        decode = np.pad(spread * axes.T, [(0, residual.shape[1] - outputs), (0, 0)])
        layers[-1] = decode @ layers[-1][0], decode @ layers[-1][1]
        if not self._is_bounded(layers, share=0.1):
            return [], 1.0, outcome
        return layers, float(1 - removed / before), outcome

    def _is_bounded(self, layers: list[Layer], share: float = 1) -> bool:
        in_range = rules.range_bound(layers, self.power) <= share * rules.B * self.scale
        return in_range and rules.largest_parameter(layers) <= rules.M * self.scale

    def _fold(self, wide: Layer, readout: Layer, deep: list[Layer], inputs: int) -> list[Layer]:
        """One plain network. The inputs are carried beside the deep block up to its last layer."""
        if not deep:
            return [wide, readout]
        carry, (recover, shift) = self._carry(inputs)
        layers = []
        for number, (weights, biases) in enumerate(deep[:-1]):
            beside, offsets = wide if number == len(deep) - 2 else carry
            if number:
                joined, offsets = block_diag(beside @ recover, weights), offsets + beside @ shift
            else:
                joined = np.vstack([beside, weights])
            layers.append((joined, np.append(offsets, biases)))
        return [*layers, (np.hstack([readout[0], deep[-1][0]]), readout[1] + deep[-1][1])]

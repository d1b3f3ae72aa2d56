"""The normalised vectors that a network of coefficients maps between.

    inputs = scale * z        y = mean + outputs @ decoder

An input is scaled by a power of its size, and only what stands clear of the noise is an output.
"""

import math
from typing import NamedTuple

import numpy as np

from opbench.baselines.coordinates import MAX_PCA_SAMPLES, Vectors, principal_axes
from opbench.baselines.least_squares import shrunk
from opbench.baselines.ridge import best_affine
from opbench.baselines.training import held_out
from opbench.baselines.vector_network import Method, Pairs
from opbench.values import Array

INPUT_DECAY = 0.6  # the power of an input's size
OUTPUT_DECAY = 0.3  # likewise, for the factor of an output
LEAST_SHARE = 1e-8  # of the largest amplitude, so that no factor is zero
DEVIATIONS = 4  # by which a mode's variance must exceed that of its noise
EVIDENCE = 8  # or else the squared error, in noise variances, that an affine map must take from it
AFFINE_LOSS = 1e-3  # of an affine map's squared error, which lowering its rank may add
SAMPLES_AT_ONCE = 2048
WIDEST, NARROWEST = 256, 128
LEFT_OUT = 0.02  # the share of the inputs' norm that calls for the widest network
USUAL_STEPS, RATE = 2500, 6e-3


class Components(NamedTuple):
    scale: Array  # of the first inputs
    mean: Array
    axes: Array  # orthonormal rows
    amplitudes: Array  # the deviation of the clean outputs along each axis

    @property
    def spread(self) -> float:
        return float(np.linalg.norm(self.amplitudes)) or 1

    @property
    def factors(self) -> Array:
        """Of a network's outputs, so that a penalty on its weights binds the small ones most."""
        shares = self.amplitudes / (self.amplitudes.max() or 1)
        return np.asarray(np.maximum(shares, LEAST_SHARE) ** OUTPUT_DECAY)

    @property
    def decoder(self) -> Array:
        return np.asarray(self.spread * self.factors[:, None] * self.axes)

    def affine_part(self, data: Vectors) -> tuple[Array, Array]:
        """The best affine map's matrix, as two factors through the rank that matters.

        Their product takes a network's inputs to its outputs, and the largest part comes first.
        The held-out samples are left out, so that they can judge it.
        """
        inputs, fitted = len(self.scale), slice(max(1, len(data.z) - held_out(len(data.z))))
        x = data.z[fitted, :inputs]
        affine = best_affine(x, data.size[:inputs], data.y[fitted], data.noise)
        matrix = affine.weights @ self.axes.T / self.spread
        variances, directions = np.linalg.eigh(np.atleast_2d(np.cov((x @ matrix).T, ddof=0)))
        matters = np.cumsum(variances) > AFFINE_LOSS * affine.risk.sum() / self.spread**2
        directions = directions[:, matters][:, ::-1]
        first = (matrix @ directions).T / np.where(self.scale, self.scale, 1)
        return first, directions / self.factors[:, None]

    def pairs(self, data: Vectors) -> Pairs:
        """The training samples after each of the moves."""
        shape = len(data.z), len(data.moves)
        x = np.empty((*shape, len(self.scale)), np.float32)
        y = np.empty((*shape, len(self.axes)), np.float32)
        for first in range(0, len(x), SAMPLES_AT_ONCE):
            samples = slice(first, first + SAMPLES_AT_ONCE)
            for move, (inputs, outputs) in enumerate(data.moved(samples)):
                x[samples, move] = inputs[:, : len(self.scale)] * self.scale
                y[samples, move] = (outputs - self.mean) @ self.axes.T / self.spread
        # Along the other axes there is only noise to learn, and the mean is all that is known.
        varies = self.amplitudes > 0
        y *= varies
        noise = math.sqrt((self.axes[varies] ** 2 @ data.noise).sum()) / self.spread

        def take(samples: Array, moves: Array) -> tuple[Array, Array]:
            return x[samples, moves], y[samples, moves]

        return Pairs(take, *shape, noise, self.factors)


def input_scale(data: Vectors, inputs: int) -> Array:
    scale = data.size[:inputs] ** INPUT_DECAY
    return np.asarray(scale / (np.linalg.norm(data.z[:, :inputs].std(0) * scale) or 1))


def _clean_variances(data: Vectors, inputs: int) -> Array:
    """Of each output. It is zero where nothing but noise can be found."""
    n, variances, noise = len(data.z), data.y.var(0), data.noise
    if not noise.any():
        return np.asarray(variances)
    is_large = variances > noise * (1 + DEVIATIONS * math.sqrt(2 / n))
    affine = best_affine(data.z[:, :inputs], data.size[:inputs], data.y, noise)
    is_predictable = n * (variances - affine.risk) > EVIDENCE * noise
    explained = (data.z[:, :inputs] @ affine.weights).var(0)
    return np.asarray(np.maximum(is_large * (variances - noise), is_predictable * explained))


def _mean(data: Vectors) -> Array:
    return shrunk(data.y.mean(0), data.noise / len(data.y))


def principal(data: Vectors, inputs: int, outputs: int) -> Components:
    """With the principal components of the clean outputs."""
    mean, first = _mean(data), slice(math.ceil(4 * MAX_PCA_SAMPLES / len(data.moves)))
    centred = np.concatenate([y - mean for _, y in data.moved(first)])
    clean = _clean_variances(data, inputs)
    centred *= np.sqrt(
        np.divide(clean, clean + data.noise, out=np.ones_like(clean), where=data.noise > 0)
    )
    axes = principal_axes(centred, outputs)
    amplitudes = np.sqrt(np.mean((centred @ axes.T) ** 2, 0))
    return Components(input_scale(data, inputs), mean, axes, amplitudes)


def largest(data: Vectors, inputs: int, outputs: int) -> Components:
    """With the modes that are largest, so that an output's weights stay sparse."""
    mean, clean = _mean(data), _clean_variances(data, inputs)
    squares = clean + mean**2
    modes = np.argsort(-squares, kind="stable")[: np.clip(np.count_nonzero(squares), 1, outputs)]
    axes = np.eye(len(mean))[modes]
    return Components(input_scale(data, inputs), mean @ axes.T @ axes, axes, np.sqrt(clean[modes]))


def leading(data: Vectors, inputs: int, outputs: int) -> Components:
    """With the first modes, whatever their noise."""
    axes = np.eye(min(outputs, data.y.shape[1]), data.y.shape[1])
    y = data.y[:, : len(axes)]
    return Components(input_scale(data, inputs), y.mean(0) @ axes, axes, y.std(0))


def width_for(data: Vectors) -> int:
    """The most inputs, outputs and units of a layer that are worth their cost."""
    width = int(np.clip(32 * round(2 * len(data.z) ** 0.15), NARROWEST, WIDEST))
    variances = data.z.var(0) * data.size**2
    return WIDEST if variances[width:].sum() > LEFT_OUT**2 * variances.sum() else width


def hidden_width(most: int, outputs: int) -> int:
    """Few outputs above the noise leave less to learn."""
    return min(most, max(NARROWEST, 2 * outputs))


def method(samples: int, outputs: int) -> Method:
    share = max(0.4, math.sqrt(outputs / WIDEST))
    return Method(share * USUAL_STEPS, RATE, batch=256 if samples < 3000 else 512)

"""The FrameNet class (Reinhardt, Wang and Zech, section 3.2), and its sizes for n samples.

    G = decoder o g o S_r o encoder,   g a feedforward network with activation max(0, t)^q

The class bounds g's depth, width (inputs and outputs included), number of non-zero parameters,
largest parameter M, and range B on the cube. Theorems 3.15 and 3.16 tie the first three to n:

    N = ceil(n^(1 / (kappa + e + r))),   e = 1 if sparse and 2 if not,   r = 4 C_L log q
    depth = max(1, ceil(C_L log N)),   width = ceil(C_p N),   size = ceil(C_s N) if sparse
"""

import math
from typing import NamedTuple

import numpy as np

from opbench.values import Array

# The theorems leave the constants free. These make n = 10,000 trainable in seconds on one core.
C_L = 1
C_P = {(1, False): 128, (1, True): 20, (2, False): 512, (2, True): 256}  # by q, and sparsity
C_S = {1: 600, 2: 8000}
# Both are multiplied by the signal's size, where that exceeds 1. B is large because it is certified
# by interval arithmetic, which overestimates.
M, B = 100, 10**6

Layer = tuple[Array, Array]  # weights (outputs, inputs), and biases


class Limits(NamedTuple):
    depth: int
    width: int
    size: float


def size_for(n: int, kappa: float, power: int, sparse: bool) -> int:
    return math.ceil(n ** (1 / (kappa + (1 if sparse else 2) + 4 * C_L * math.log(power))) - 1e-9)


def limits(N: int, power: int, sparse: bool) -> Limits:
    depth = max(1, math.ceil(C_L * math.log(N)))
    return Limits(depth, C_P[power, sparse] * N, C_S[power] * N if sparse else math.inf)


def activation(values: Array, power: int) -> Array:
    return np.maximum(0, values) ** power


def realise(layers: list[Layer], power: int, z: Array) -> Array:
    """The paper's (3.5)."""
    for weights, biases in layers[:-1]:
        z = activation(z @ weights.T + biases, power)
    return np.asarray(z @ layers[-1][0].T + layers[-1][1])


def size(layers: list[Layer]) -> int:
    return sum(int(np.count_nonzero(part)) for layer in layers for part in layer)


def largest_parameter(layers: list[Layer]) -> float:
    return max(float(np.abs(part).max(initial=0)) for layer in layers for part in layer)


def range_bound(layers: list[Layer], power: int) -> float:
    """A bound on |g| over the whole cube, by interval arithmetic."""
    low, high = (np.full(layers[0][0].shape[1], side) for side in (-1.0, 1.0))
    for weights, biases in layers:
        centre, radius = weights @ (low + high) / 2 + biases, np.abs(weights) @ (high - low) / 2
        low, high = activation(centre - radius, power), activation(centre + radius, power)
    return float(np.linalg.norm(np.abs(centre) + radius))

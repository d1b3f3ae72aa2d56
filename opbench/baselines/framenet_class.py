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

Layer = tuple[Array, Array]  # weights (outputs, inputs), and biases


class Limits(NamedTuple):
    depth: int
    width: float
    size: float


class Family(NamedTuple):
    """The classes of one activation. The theorems leave their constants free."""

    q: int
    C_L: float
    C_p: float
    C_s: float = math.inf

    def N_for(self, n: int, kappa: float) -> int:
        e = 1 if math.isfinite(self.C_s) else 2
        return math.ceil(n ** (1 / (kappa + e + 4 * self.C_L * math.log(self.q))) - 1e-9)

    def limits(self, N: int) -> Limits:
        return Limits(max(1, math.ceil(self.C_L * math.log(N))), self.C_p * N, self.C_s * N)


def realise(layers: list[Layer], power: int, z: Array) -> Array:
    """The paper's (3.5)."""
    for weights, biases in layers[:-1]:
        z = np.maximum(0, z @ weights.T + biases) ** power
    return np.asarray(z @ layers[-1][0].T + layers[-1][1])


def size(layers: list[Layer]) -> int:
    return sum(int(np.count_nonzero(part)) for layer in layers for part in layer)

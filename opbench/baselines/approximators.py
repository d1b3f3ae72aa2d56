"""The scalar networks of Schwab, Stein and Zech's Table 1, many side by side.

Values have shape (networks, samples, units), and no two networks share a parameter.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

LEVELS = 52  # that a FLES unit tells apart: one for each bit of a float64 parameter
BITS = (LEVELS - 1).bit_length()
HEADROOM = 1.15  # beyond its last level, a FLES unit gives zero


class Affine(torch.nn.Module):
    def __init__(self, networks: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = 1 / math.sqrt(inputs)
        self.weight = torch.nn.Parameter(
            torch.empty(networks, inputs, outputs).uniform_(-bound, bound)
        )
        self.bias = torch.nn.Parameter(torch.empty(networks, 1, outputs).uniform_(-bound, bound))

    def forward(self, values: Any) -> Any:
        return torch.baddbmm(self.bias, values, self.weight)


class ReluAndSine(torch.nn.Module):
    """A Deep Fourier layer (Yarotsky and Zhevnerchuk): half of its units have each activation."""

    def forward(self, values: Any) -> Any:
        first, second = values.chunk(2, -1)
        return torch.cat([first.relu(), second.sin()], -1)


class Nested(torch.nn.Module):
    """Height 2 in a NestNet (Shen, Yang and Zhang): the activation is itself a ReLU network."""

    def __init__(self, networks: int) -> None:
        super().__init__()
        start = torch.tensor([[-0.5, 0, 0.5], [0.25, 0.5, 0.25]])
        self.inner = torch.nn.Parameter(start[..., None, None, None].repeat(1, 1, networks, 1, 1))

    def forward(self, values: Any) -> Any:
        return sum(slope * (values - kink).relu() for kink, slope in zip(*self.inner, strict=True))


def floor_exponential_step(values: Any) -> Any:
    """ReLU, rounded to whole numbers below LEVELS, by the three hidden layers of a FLES network.

    The first finds the level k and the second gives 2^k. Times a parameter whose binary digits are
    a table, that moves entry k just behind the point, where a step reads it (Shen, Yang and Zhang).
    """
    power = torch.exp2(torch.floor(values.double() + 0.5).clamp(-LEVELS - 2, LEVELS + 2))
    total = torch.zeros_like(power)
    for bit in range(BITS):
        table = sum((level >> bit & 1) * 2.0 ** -(level + 1) for level in range(LEVELS))
        total += 2**bit * ((table * power).frac() >= 0.5)
    return total.to(values.dtype)


class Approximator(NamedTuple):
    activation: Callable[[int], Any]  # from the number of networks
    depth: int = 2
    width: int = 1  # relative to the others
    rounded: bool = False  # trained with ReLU, and then rewritten as a FLES network


APPROXIMATORS = {
    "relu": Approximator(lambda _: torch.nn.ReLU()),
    "fourier": Approximator(lambda _: ReluAndSine()),
    "nestnet": Approximator(Nested),
    "fles": Approximator(lambda _: torch.nn.ReLU(), depth=1, width=2, rounded=True),
}

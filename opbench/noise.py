"""Observation noise: y = y_clean + sigma * eps, in orthonormal coordinates of the output space.

    white         eps_i independent N(0, 1)
    subgaussian   eps_i independent N(0, 6 / (pi i)^2), so P(|eps| >= t) <= 2 exp(-t^2 / 2)
    bounded       eps_i independent and uniform within sqrt(6) / (pi i), so |eps| <= 1
    pointwise     independent N(0, 1) at each point of a view, in place of each mode

Nodes have no order from coarse to fine, so on a grid mode i is the grid's i-th longest wave.
Every sigma rescales the same draw.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from opbench.errors import unknown
from opbench.spaces import Nodal, Space
from opbench.streams import Stream
from opbench.values import Array, NonNegative, Value


@dataclass(frozen=True)
class Model:
    draw: Callable[[Stream, Array, int], Array]
    variance: float  # of one draw
    profile: Callable[[int], Array]  # what each mode's draw is multiplied by
    in_modes: bool = True


def _square_summable(modes: int) -> Array:
    return np.sqrt(6) / (np.pi * np.arange(1, modes + 1))


MODELS = {
    "white": Model(Stream.normal, 1, np.ones),
    "subgaussian": Model(Stream.normal, 1, _square_summable),
    "bounded": Model(Stream.uniform, 1 / 3, _square_summable),
    "pointwise": Model(Stream.normal, 1, np.ones, in_modes=False),
}


def typical_norm(norms: Array) -> float:
    """The signal's size: a harmonic mean, so that noise over it is a mean relative error."""
    return float(1 / np.mean(1 / norms[norms > 0]))


def _known(kind: str) -> str:
    if kind not in MODELS:
        raise unknown("noise", kind, MODELS)
    return kind


NoiseKind = Annotated[str, AfterValidator(_known)]
Sigma = Annotated[NonNegative, Field(le=1e12)]


class Noise(Value):
    kind: NoiseKind = "white"
    sigma: Sigma = 0.0
    in_waves: bool = Field(default=False, exclude_if=operator.not_)  # of a grid, and not its nodes

    @classmethod
    def on(cls, space: Space, kind: str, sigma: float) -> "Noise":
        decays = MODELS[kind].profile is not np.ones
        return cls(kind=kind, sigma=sigma, in_waves=decays and isinstance(space, Nodal))

    @classmethod
    def at_level(cls, kind: str, level: float, space: Space, signal: float) -> "Noise":
        """The noise whose root mean square norm is `level` times the signal's."""
        return cls.on(space, kind, level / cls.on(space, kind, 1).level(space, signal))

    @property
    def in_modes(self) -> bool:
        return MODELS[self.kind].in_modes

    def level(self, space: Space, signal: float) -> float:
        if not self.in_modes:
            return self.sigma / signal
        variances = self.variances(space.span.modes)
        if isinstance(space, Nodal):
            # Walls have no noise, and take their share of the waves away too.
            free = space.is_free
            variances = variances[: free.sum()] if self.in_waves else variances[free]
        return math.sqrt(variances.sum()) / signal

    def variances_along(self, axes: Array, space: Nodal) -> Array:
        """Of the noise's inner products with some rows of orthonormal coordinates."""
        rows = space.to_waves(axes) if self.in_waves else axes
        return np.asarray(rows**2 @ self.variances(rows.shape[1]))

    def variances(self, modes: int) -> Array:
        """Of each orthonormal coordinate of the noise."""
        model = MODELS[self.kind]
        return model.variance * (self.sigma * model.profile(modes)) ** 2

    def describe(self, space: Space, signal: float) -> str:
        if not self.sigma:
            return "none"
        percent = float(f"{100 * self.level(space, signal):.2g}")
        return f"{self.kind}, sigma = {self.sigma:.3g} ({percent:g}% of the signal)"

    def draw(self, seed: int, split: str, samples: Array, count: int) -> Array:
        """sigma * eps, shape (samples, count)."""
        model = MODELS[self.kind]
        stream = Stream(seed, split, "noise" if self.in_modes else "pointwise")
        return model.draw(stream, samples, count) * (self.sigma * model.profile(count))

    def observe(self, clean: Array, space: Space, seed: int, split: str, samples: Array) -> Array:
        """The noisy coefficients of the numbered samples."""
        noise = self.draw(seed, split, samples, space.span.modes)
        if self.in_waves and isinstance(space, Nodal):
            noise = space.from_waves(noise)
        return (clean + space.from_orthonormal(noise)).astype(clean.dtype)

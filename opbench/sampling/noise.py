"""Observation noise: y = y_clean + sigma * eps, in orthonormal coordinates of the output space.

    white         eps_i independent N(0, 1)
    subgaussian   eps_i independent N(0, 6 / (pi i)^2), so P(|eps| >= t) <= 2 exp(-t^2 / 2)
    bounded       eps_i independent and uniform within sqrt(6) / (pi i), so |eps| <= 1
    pointwise     independent N(0, 1) at each point of a view, in place of each mode

Nodes have no order from coarse to fine, so on a grid mode i is the grid's i-th longest wave.
Every sigma rescales the same draw. Each component and time of a field has noise of its own.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pydantic

from opbench.errors import InputError, unknown
from opbench.sampling.philox import Stream
from opbench.spaces import Field, Side
from opbench.values import Array, NonNegative, Value


@dataclass(frozen=True)
class Kind:
    draw: Callable[[Stream, Array, int], Array]
    variance: float  # of one draw
    profile: Callable[[int], Array]  # what each mode's draw is multiplied by
    in_modes: bool = True


def _square_summable(modes: int) -> Array:
    return np.sqrt(6) / (np.pi * np.arange(1, modes + 1))


KINDS = {
    "white": Kind(Stream.normal, 1, np.ones),
    "subgaussian": Kind(Stream.normal, 1, _square_summable),
    "bounded": Kind(Stream.uniform, 1 / 3, _square_summable),
    "pointwise": Kind(Stream.normal, 1, np.ones, in_modes=False),
}


def typical_norm(norms: Array) -> float:
    """The signal's size: a harmonic mean, so that noise over it is a mean relative error."""
    return float(1 / np.mean(1 / norms[norms > 0]))


def _known(kind: str) -> str:
    if kind not in KINDS:
        raise unknown("noise", kind, KINDS)
    return kind


NoiseKind = Annotated[str, pydantic.AfterValidator(_known)]
Sigma = Annotated[NonNegative, pydantic.Field(le=1e12)]


class Noise(Value):
    kind: NoiseKind = "white"
    sigma: Sigma = 0.0
    in_waves: bool = pydantic.Field(
        default=False, exclude_if=operator.not_
    )  # of a grid, and not its nodes

    @classmethod
    def on(cls, side: Side, kind: str, sigma: float) -> "Noise":
        decays = KINDS[kind].profile is not np.ones
        if decays and side.own_mesh:
            raise InputError(
                f"{kind} noise falls from coarse modes to fine ones, and a mesh's nodes have no "
                "such order; use white or pointwise noise."
            )
        return cls(kind=kind, sigma=sigma, in_waves=decays and side.order is None)

    @classmethod
    def at_level(cls, kind: str, level: float, side: Side, signal: float) -> "Noise":
        """The noise whose root mean square norm is `level` times the signal's."""
        return cls.on(side, kind, level / cls.on(side, kind, 1).level(side, signal))

    def times(self, factor: float) -> "Noise":
        return self.model_copy(update={"sigma": factor * self.sigma})

    @property
    def in_modes(self) -> bool:
        return KINDS[self.kind].in_modes

    def level(self, side: Side, signal: float) -> float:
        if not self.in_modes:
            return self.sigma * math.sqrt(side.functions) / signal
        return math.sqrt(side.tiled(self._free_variances).sum()) / signal

    def _free_variances(self, field: Field) -> Array:
        """Walls have no noise, and take their share of the waves away too."""
        free = field.space.is_free
        variances = self.variances(len(free))
        return np.asarray(variances[: free.sum()] if self.in_waves else variances[free])

    def variances_along(self, axes: Array, side: Side) -> Array:
        """Of the noise's inner products with some rows of orthonormal coordinates."""

        def of_each_function(field: Field, rows: Array) -> Array:
            rows = field.space.to_waves(rows) if self.in_waves else rows
            return np.asarray(rows**2 @ self.variances(rows.shape[1]))

        return np.asarray(side.span.map(of_each_function, axes).sum(1))

    def variances_on(self, side: Side) -> Array:
        """Of each orthonormal coordinate of a side's noise."""
        return side.tiled(lambda field: self.variances(field.space.span.modes))

    def variances(self, modes: int) -> Array:
        """Likewise, for one function."""
        kind = KINDS[self.kind]
        return kind.variance * (self.sigma * kind.profile(modes)) ** 2

    def describe(self, side: Side, signal: float) -> str:
        if not self.sigma:
            return "none"
        percent = float(f"{100 * self.level(side, signal):.2g}")
        return f"{self.kind}, sigma = {self.sigma:.3g} ({percent:g}% of the signal)"

    def draw(self, field: Field, seed: int, split: str, samples: Array, count: int) -> Array:
        """unit * sigma * eps: a row of `count` numbers for each function of each sample."""
        kind = KINDS[self.kind]
        stream = Stream(seed, split, "noise" if self.in_modes else "pointwise", field.number)
        draws = kind.draw(stream, samples, field.functions * count).reshape(-1, count)
        draws *= field.unit * self.sigma * kind.profile(count)
        return draws

    def observe(self, clean: Array, side: Side, seed: int, split: str, samples: Array) -> Array:
        """The noisy coefficients of the numbered samples."""

        def observed(field: Field, rows: Array) -> Array:
            noise = self.draw(field, seed, split, samples, field.space.span.modes)
            noise = field.space.from_waves(noise) if self.in_waves else noise
            return np.add(rows, field.space.from_orthonormal(noise), out=np.empty_like(rows))

        return side.map(observed, clean)

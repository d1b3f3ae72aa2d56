"""The law of the inputs: x_j = x_scale_j z_j, with independent z_j.

With uniform z_j on [-1, 1] this is the cube measure. In the input space H^r0,

    x_scale = radius * theta^r,   r = (smoothness - r0) / dim,

so the L2 coefficients are radius * theta^(smoothness / dim) z_j, whatever r0 is.

With `tau`, in the cosine basis, the covariance is radius^2 (-laplace + tau^2)^-smoothness with
Neumann conditions and no constant mode, as in the FNO paper.
"""

from typing import Literal

import numpy as np

from opbench.spaces.base import Basis, SobolevIndex
from opbench.streams import Stream
from opbench.values import Array, Positive, Value

Law = Literal["uniform", "normal"]


class Measure(Value):
    law: Law = "uniform"
    smoothness: SobolevIndex
    radius: Positive
    tau: Positive | None = None

    def scale(self, space: Basis) -> Array:
        if self.tau is None:
            return self.radius * space.frequency ** (space.sobolev - self.smoothness)
        eigenvalues = np.pi**2 * (space.index**2).sum(1)
        deviations = (eigenvalues + self.tau**2) ** (-self.smoothness / 2)
        return self.radius * deviations * (eigenvalues > 0) / space.weight

    def reach(self, space: Basis) -> float:
        """The triangle inequality's bound on |decode(x)| over the whole cube."""
        return float((self.scale(space) * space.weight * space.peak).sum())

    def draw(self, space: Basis, seed: int, split: str, samples: Array) -> Array:
        """Inputs in float32, so that a label is the solution for the input as it is stored."""
        stream = Stream(seed, split, "input")
        draw = stream.uniform if self.law == "uniform" else stream.normal
        return (draw(samples, space.modes) * self.scale(space)).astype(np.float32)

"""The law of the inputs: x_j = x_scale_j z_j.

The z_j are independent, and uniform on [-1, 1] (the cube measure) or standard normal.
In the input space H^r0,

    x_scale = radius * theta^r,   r = (smoothness - r0) / dim,

so the L2 coefficients are radius * theta^(smoothness / dim) z_j, whatever r0 is.

On a ball, z is a normal vector with variances in proportion to 1/j and summing to 1, projected onto
the unit ball. Then |x| <= radius in H^smoothness. The uniform law on that ball would not do: every
coefficient tends to zero as modes are added.

With `tau`, the covariance is radius^2 (-laplace + tau^2)^-smoothness with no constant mode, as in
the FNO paper: on the torus in the Fourier basis, and with Neumann conditions in cosines.
"""

from typing import Any, Literal

import numpy as np

from opbench.errors import InputError
from opbench.sampling.philox import Stream
from opbench.spaces import Field
from opbench.spaces.base import SobolevIndex
from opbench.values import Array, Positive, Value

Law = Literal["uniform", "normal", "ball"]


class Measure(Value):
    law: Law = "uniform"
    smoothness: SobolevIndex
    radius: Positive
    tau: Positive | None = None
    mean_zero: bool = False  # the first mode, which is the constant, is not drawn

    def scale(self, space: Any) -> Array:
        """For a space whose modes have a `frequency`: a basis, or matrices."""
        if self.tau is None:
            scale = self.radius * space.frequency ** (space.sobolev - self.smoothness)
            return np.append(0, scale[1:]) if self.mean_zero else scale
        eigenvalues = space.eigenvalues
        deviations = (eigenvalues + self.tau**2) ** (-self.smoothness / 2)
        return self.radius * deviations * (eigenvalues > 0) / space.weight

    def reach(self, space: Any) -> float:
        """A bound on |decode(x)| over the whole cube or ball, by Hoelder's inequality."""
        peaks = self.scale(space) * space.weight * space.peak
        return float(np.linalg.norm(peaks) if self.law == "ball" else peaks.sum())

    def from_normal(self, space: Any, normal: Array) -> tuple[Array, Array]:
        """The coefficients that have this law if `normal` is standard normal, and their slopes."""
        from scipy.special import erf

        if self.law == "ball":
            raise InputError("The law on a ball is no function of each mode alone; use another.")
        scale = self.scale(space)
        if self.law == "normal":
            return scale * normal, np.broadcast_to(scale, normal.shape)
        return scale * erf(normal / np.sqrt(2)), scale * np.sqrt(2 / np.pi) * np.exp(
            -(normal**2) / 2
        )

    def draw(self, field: Field, seed: int, split: str, samples: Array) -> Array:
        """A row for each function. In float32, so that a label belongs to the input as stored."""
        space, stream = field.space, Stream(seed, split, "input", field.number)
        draw = stream.uniform if self.law == "uniform" else stream.normal
        z = draw(samples, field.size).reshape(-1, space.modes)
        if self.law == "ball":
            variances = 1 / np.arange(1, space.modes + 1)
            z *= np.sqrt(variances / variances.sum())
            # The margin is for rounding to float32.
            z /= np.maximum(1, (1 + 2**-23) * np.linalg.norm(z, axis=1, keepdims=True))
        return (z * self.scale(space)).astype(np.float32)

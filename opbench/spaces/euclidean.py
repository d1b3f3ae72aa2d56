"""Vectors and matrices, as their entries in C order. The norm is Euclid's, or Frobenius's."""

from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from opbench.spaces.base import Shaped
from opbench.values import Array


class Euclidean(Shaped):
    kind: Literal["euclidean"] = "euclidean"
    sobolev: ClassVar[float] = 0.0
    measured_by = "entries"

    @cached_property
    def frequency(self) -> Array:
        """i k for the entry in row i and column k, counted from 1."""
        return (self.index + 1.0).prod(1)

    @property
    def order(self) -> Array:
        return np.argsort(self.frequency, kind="stable")

    def describe(self) -> str:
        shape = " x ".join(map(str, self.shape))
        return f"a {shape} matrix" if self.dim > 1 else f"a vector in R^{shape}"

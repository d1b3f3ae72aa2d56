"""Vectors and matrices, as their entries in C order. The norm is Euclid's, or Frobenius's."""

from functools import cached_property
from typing import Any, ClassVar, Literal, NoReturn

from opbench.errors import InputError
from opbench.spaces.base import Shaped
from opbench.values import Array


class Euclidean(Shaped):
    kind: Literal["euclidean"] = "euclidean"
    sobolev: ClassVar[float] = 0.0

    @cached_property
    def frequency(self) -> Array:
        """i k for the entry in row i and column k, counted from 1."""
        return (self.index + 1.0).prod(1)

    def _no_values(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            "These samples are not functions, and have no grid or points; take their entries as "
            "they are stored, with no grid, and no format that needs one."
        )

    grid = check_points = decoder = encoder = element_encoder = _no_values

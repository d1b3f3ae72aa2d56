"""The linear maps between coefficients and grids, written once for NumPy and for torch.

Every space is built from products of one-dimensional factors. Decoding places the coefficients in
a box with one axis per dimension, and multiplies each axis by the factors' values. Encoding is the
transpose, so an encoder is made of the dual functions.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

NUMBERS_AT_ONCE = 2**18
MANY_ROWS, MAX_MATRIX = 64, 2**24


def along_axes(matrices: Sequence[Any], array: Any) -> Any:
    """Multiply axis k + 1 of `array` by matrices[k]. Axis 0 numbers the samples."""
    for axis, matrix in reversed(list(enumerate(matrices, start=1))):
        before, after = tuple(array.shape[:axis]), tuple(array.shape[axis + 1 :])
        rows, columns = matrix.shape
        if after:
            array = matrix @ array.reshape(math.prod(before), columns, math.prod(after))
        else:
            # A product for each sample is rounded alike in any batch, but on a line it is slow.
            lines = (before[0], math.prod(before[1:])) if axis > 1 else before
            array = array.reshape(*lines, columns) @ matrix.T
        array = array.reshape(*before, rows, *after)
    return array


@dataclass(frozen=True)
class Transform:
    slots: Any  # each mode's flat position in the box
    weight: Any  # weight * coefficient belongs to the unweighted basis
    stages: Sequence[Any]  # matrices that act in turn on the box's leading corner
    factors: Sequence[Any]  # per axis, shape (grid points, box side): values, or inner products
    elements: Any = None  # of a redundant frame, or of its dual: one row each, in the basis

    @classmethod
    def of_matrices(cls, matrices: Sequence[Any]) -> "Transform":
        """The map between two grids that has a matrix for each axis."""
        return cls(np.arange(math.prod(matrix.shape[1] for matrix in matrices)), 1.0, (), matrices)

    @property
    def transposed(self) -> "Transform":
        """Its `encode` is the transpose of this one's `decode`, and the other way round."""
        return replace(self, weight=1 / self.weight)

    def converted(self, convert: Callable[[Any], Any], slots: Any = None) -> "Transform":
        """With every array of real numbers converted, as to another precision or device."""
        return Transform(
            self.slots if slots is None else slots,
            convert(self.weight),
            [*map(convert, self.stages)],
            [*map(convert, self.factors)],
            None if self.elements is None else convert(self.elements),
        )

    @property
    def merged(self) -> "Transform":
        """The same map, with its last and largest stage multiplied into the factors."""
        if not self.stages or len(self.factors) == 1:  # on a line, that costs more than it saves
            return self
        *stages, last = self.stages
        return replace(self, stages=stages, factors=[factor @ last for factor in self.factors])

    def in_precision(self, dtype: DTypeLike) -> "Transform":
        return self.converted(partial(np.asarray, dtype=dtype))

    def box(self, coefficients: Any, xp: ModuleType = np) -> Any:
        """The same functions in the basis of products of factors."""
        sides = [factor.shape[1] for factor in self.factors]
        if self.elements is not None:
            coefficients = coefficients @ self.elements
        values = coefficients * self.weight
        box = xp.zeros((len(values), math.prod(sides)), dtype=values.dtype, device=values.device)
        box[:, self.slots] = values
        return _in_stages(self.stages, box.reshape(len(values), *sides))

    def decode(self, coefficients: Any, xp: ModuleType = np) -> Any:
        return along_axes(self.factors, self.box(coefficients, xp))

    def decode_at_points(self, coefficients: Any) -> Any:
        """Where row p of every factor belongs to the same scattered point p."""
        box, (*others, last) = self.box(coefficients), self.factors
        values = np.empty((len(box), len(last)))
        step = max(1, NUMBERS_AT_ONCE * last.shape[1] // max(1, box.size))
        for start in range(0, len(last), step):
            chosen = slice(start, start + step)
            part = np.tensordot(box, last[chosen], axes=(-1, 1))
            for factor in reversed(others):
                part = np.einsum("...ip,pi->...p", part, factor[chosen])
            values[:, chosen] = part
        return values

    def matrix_at_points(self) -> Any:
        """The same as a matrix of shape (modes, points), for a basis without stages."""
        places = np.unravel_index(self.slots, [factor.shape[1] for factor in self.factors])
        columns = (factor[:, j] for factor, j in zip(self.factors, places, strict=True))
        return (math.prod(columns) * self.weight).T

    def encode(self, values: Any) -> Any:
        box = along_axes([factor.T for factor in self.factors], values)
        box = _in_stages([stage.T for stage in self.stages][::-1], box)
        coefficients = box.reshape(len(box), math.prod(box.shape[1:]))[:, self.slots] / self.weight
        return coefficients if self.elements is None else coefficients @ self.elements.T


class PointEvaluator:
    """Values at scattered points. Once enough rows have come to pay for it, by one matrix."""

    def __init__(self, decoder: Transform, modes: int) -> None:
        self.decoder, self.modes, self.rows = decoder, modes, 0
        self.matrix: Any = None

    def __call__(self, coefficients: Any) -> Any:
        decoder = self.decoder
        self.rows += len(coefficients)
        is_small = self.modes * len(decoder.factors[0]) <= MAX_MATRIX
        is_plain = not decoder.stages and decoder.elements is None
        if self.matrix is None and self.rows >= MANY_ROWS and is_small and is_plain:
            self.matrix = decoder.matrix_at_points()
        if self.matrix is None:
            return decoder.decode_at_points(coefficients)
        return coefficients @ self.matrix


def _in_stages(stages: Sequence[Any], box: Any) -> Any:
    dim = box.ndim - 1
    for stage in stages:
        corner = (slice(None), *[slice(len(stage))] * dim)
        box[corner] = along_axes([stage] * dim, box[corner])
    return box

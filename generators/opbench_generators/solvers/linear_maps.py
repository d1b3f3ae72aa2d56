"""Linear maps that know their transposes. They act on the last axis of an array."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from opbench.spaces.transform import Transform
from opbench.values import Array


class Linear(NamedTuple):
    apply: Callable[[Array], Array]
    transposed: Callable[[Array], Array]

    def then(self, other: "Linear") -> "Linear":
        return Linear(
            lambda rows: other.apply(self.apply(rows)),
            lambda rows: self.transposed(other.transposed(rows)),
        )


def scaling(factors: Array | float) -> Linear:
    return Linear(lambda rows: rows * factors, lambda rows: rows * factors)


def decoding(decoder: Transform) -> Linear:
    """From coefficients to flat values, in the precision of the rows."""
    shape = [len(factor) for factor in decoder.factors]

    @cache
    def in_precision(dtype: np.dtype) -> tuple[Transform, Transform]:
        own = decoder.in_precision(np.promote_types(dtype, np.float32))
        return own, own.transposed

    def decode(rows: Array) -> Array:
        values = in_precision(rows.dtype)[0].decode(rows.reshape(-1, rows.shape[-1]))
        return np.reshape(values, (*rows.shape[:-1], -1))

    def encode(rows: Array) -> Array:
        coefficients = in_precision(rows.dtype)[1].encode(rows.reshape(-1, *shape))
        return np.reshape(coefficients, (*rows.shape[:-1], -1))

    return Linear(decode, encode)


def encoding(encoder: Transform) -> Linear:
    decode, encode = decoding(encoder.transposed)
    return Linear(encode, decode)

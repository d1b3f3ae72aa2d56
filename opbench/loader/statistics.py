"""Normalising statistics, in one pass over the loaded observations."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from opbench.values import Array

NUMBERS_AT_ONCE = 2**15  # so that the temporaries stay in cache


class Statistics(NamedTuple):
    """Each broadcasts against a sample or a batch.

    Fields get a mean and a deviation for each channel. Coefficients get a mean for each mode and
    one deviation for all, since many modes barely vary. A deviation of zero is given as 1.
    """

    x_mean: Array
    x_std: Array
    y_mean: Array
    y_std: Array


def mean_and_deviation(parts: Iterable[Array]) -> tuple[Array, Array]:
    count, origin, first, second = 0, None, np.zeros(()), np.zeros(())
    for part in parts:
        values = part.reshape(*part.shape[:2], -1)  # samples, channels or modes, and points
        # Sums about a typical value do not cancel.
        origin = values.mean((0, 2), np.float64) if origin is None else origin
        for few in np.array_split(values, min(len(values), -(-values.size // NUMBERS_AT_ONCE))):
            centred = few - origin[:, None]
            first = first + np.einsum("scp->c", centred)
            second = second + np.einsum("scp,scp->c", centred, centred)
        count += part.size // part.shape[1]
    variance = np.maximum(0, second / count - np.square(first / count))
    deviation = np.sqrt(variance.mean(keepdims=True) if part.ndim == 2 else variance)
    mean = np.asarray(origin + np.divide(first, count))
    deviation, shape = np.where(deviation > 0, deviation, 1), (-1, *[1] * (part.ndim - 2))
    return mean.reshape(shape).astype(part.dtype), deviation.reshape(shape).astype(part.dtype)

"""Normalising statistics, in one pass over the loaded observations."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from opbench.values import Array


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
        axes = (0, *range(2, part.ndim))
        # Sums about a typical value do not cancel.
        origin = part.mean(axes, np.float64, keepdims=True) if origin is None else origin
        centred = part - origin
        first = first + centred.sum(axes, keepdims=True)
        second = second + (centred**2).sum(axes, keepdims=True)
        count += part.size // part.shape[1]
    variance = np.maximum(0, second / count - np.square(first / count))
    deviation = np.sqrt(variance.mean(1, keepdims=True) if part.ndim == 2 else variance)
    mean = np.asarray(origin + np.divide(first, count))
    deviation = np.where(deviation > 0, deviation, 1)
    return mean[0].astype(part.dtype), deviation[0].astype(part.dtype)

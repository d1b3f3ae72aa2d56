"""Dividing by sizes that may be zero."""

import numpy as np

from opbench.values import Array


def over(numerator: Array, denominator: Array) -> Array:
    """The quotient, or the numerator where there is nothing to divide by."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, 1))

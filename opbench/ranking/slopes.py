"""The exponent r of errors that fall like C x^-r, and whether they do."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from opbench.values import Array

# A curve bends if the slope at either end differs from the whole one's by more than both of these.
BEND_SHARE, BEND = 0.3, 0.15
NEAR_FLOOR = 4  # a squared error within this factor of its floor has begun to flatten


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Curve:
    """Positive errors at two or more rising values of x."""

    x: Array
    errors: Array
    floor: float = 0  # below which no error can be measured

    def _exponent(self, points: slice) -> float:
        return -float(np.polyfit(np.log(self.x[points]), np.log(self.errors[points]), 1)[0])

    @property
    def exponent(self) -> float:
        """By least squares on the logarithms."""
        return self._exponent(slice(None))

    @property
    def estimate(self) -> Estimate:
        """With Student's 95% interval, which needs three points."""
        _, covariance = np.polyfit(np.log(self.x), np.log(self.errors), 1, cov=True)
        margin = float(stdtrit(len(self.x) - 2, 0.975) * np.sqrt(covariance[0, 0]))
        return Estimate(self.exponent, self.exponent - margin, self.exponent + margin)

    @property
    def _points_at_an_end(self) -> int:
        return max(2, len(self.x) // 3 + 1)

    @property
    def last_exponent(self) -> float:
        """Over the last third of the points."""
        return self._exponent(slice(-self._points_at_an_end, None))

    @property
    def flaw(self) -> str | None:
        """Why its exponent is no rate."""
        if self.errors[-1] < NEAR_FLOOR * self.floor:
            return "floor"
        ends = self._exponent(slice(self._points_at_an_end)), self.last_exponent
        allowed = max(BEND, BEND_SHARE * abs(self.exponent))
        return "bend" if any(abs(end - self.exponent) > allowed for end in ends) else None

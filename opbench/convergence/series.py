"""Errors measured along one axis, and the exponent that fits them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from opbench.ranking.standings import Estimate
from opbench.values import Array

# For each study: its title, and what its two axes show.
AXES = {
    "samples": ("Against the samples", "training samples $n$", "mean squared $Y$-norm error"),
    "parameters": ("Against the parameters", "non-zero parameters", "mean squared $Y$-norm error"),
    "outputs": ("Output truncation", "terms kept, $N$", "largest $Y$-norm error"),
    "inputs": ("Input truncation", "modes kept, $M$", "largest $Y$-norm error"),
}


@dataclass(frozen=True)
class Series:
    study: str
    label: str
    x: Array
    errors: Array  # (points, repeats)
    proven: float | None  # r in the upper bound C x^-r
    theorem: str
    cut: int = 0  # how many of its fits a step budget ended

    @property
    def typical(self) -> Array:
        return np.asarray(np.exp(np.log(self.errors).mean(1)))

    @property
    def measured(self) -> Estimate | None:
        """r in C x^-r, by least squares on the logarithms, with Student's 95% interval.

        Repeats are averaged first. They cannot tell how a curve bends, which the interval covers.
        """
        if len(set(self.x.tolist())) < 3:
            return None
        (slope, _), covariance = np.polyfit(np.log(self.x), np.log(self.typical), 1, cov=True)
        margin = stdtrit(len(self.x) - 2, 0.975) * np.sqrt(covariance[0, 0])
        return Estimate(float(-slope), float(-slope - margin), float(-slope + margin))

    @property
    def verdict(self) -> str:
        measured = self.measured
        if measured is None or self.proven is None:
            return "-"
        if measured.low > self.proven:
            return "faster"
        return "slower" if measured.high < self.proven else "within the interval"

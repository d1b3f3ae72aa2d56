"""Errors measured along one axis, and the exponent that fits them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from opbench.ranking.slopes import Curve, Estimate
from opbench.values import Array

# For each study: its title, and what its two axes show.
AXES = {
    "samples": ("Against the samples", "training samples $n$", "mean squared $Y$-norm error"),
    "parameters": ("Against the parameters", "non-zero parameters", "mean squared $Y$-norm error"),
    "outputs": ("Output truncation", "terms kept, $N$", "largest $Y$-norm error"),
    "inputs": ("Input truncation", "modes kept, $M$", "largest $Y$-norm error"),
}


class Bound(NamedTuple):
    """r in a proven bound C x^-r, or 0 where there is none."""

    best: float  # that the proof gives
    stated: float  # in the paper
    theorem: str


@dataclass(frozen=True)
class Series:
    study: str
    label: str
    x: Array
    errors: Array  # (points, repeats)
    bound: Bound
    floor: float = 0
    cut: bool = False  # whether the budget of steps decides its last error

    @property
    def proven(self) -> float | None:
        return self.bound.best or None

    @property
    def stated(self) -> float | None:
        return self.bound.stated or None

    @property
    def theorem(self) -> str:
        return self.bound.theorem if self.proven else "-"

    @property
    def typical(self) -> Array:
        return np.asarray(np.exp(np.log(self.errors).mean(1)))

    @property
    def _curve(self) -> Curve | None:
        """Repeats are averaged first. They cannot tell how it bends, which its interval covers."""
        return Curve(self.x, self.typical, self.floor) if len(set(self.x.tolist())) > 2 else None

    @property
    def measured(self) -> Estimate | None:
        """r in C x^-r over all the points, with its 95% interval."""
        return self._curve.estimate if self._curve else None

    @property
    def last_slope(self) -> float | None:
        return self._curve.last_exponent if self._curve else None

    @property
    def verdict(self) -> str:
        curve = self._curve
        if curve is None or self.proven is None:
            return "-"
        if flaw := "cut" if self.cut else curve.flaw:
            return f"withheld: {flaw}"
        if curve.estimate.low > self.proven:
            return "faster"
        return "slower" if curve.estimate.high < self.proven else "within the interval"

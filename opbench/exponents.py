"""The smoothness of a dataset's map, in the terms of Schwab, Stein and Zech.

Their Assumption 4.1: input coefficient i is at most about i^-s, and the map is Lipschitz from X
into the outputs whose coefficients, times j^t, are square summable.
"""

from typing import NamedTuple

from opbench.formulas import are_smooth
from opbench.spaces import Basis, Fourier
from opbench.store import Metadata


class Exponents(NamedTuple):
    s: float
    t: float
    hoelder: float = 1  # the map is only Hoelder continuous, and only into Y itself

    @property
    def output_truncation(self) -> float:
        """Proposition 4.3: the largest error of N output modes falls like N to minus this."""
        return self.t

    @property
    def input_truncation(self) -> float:
        """Proposition 4.4, and section 6.2: likewise for M input modes."""
        return self.hoelder * (self.s - 1 / 2)

    @property
    def parameters(self) -> float | None:
        """Theorem 5.7 for Deep Fourier networks: the squared error against the parameters."""
        return 2 / (1 / (self.s - 1 / 2) + 1 / self.t) if self.hoelder == 1 else None

    @property
    def input_decay(self) -> float:
        """Remark 4.5: output j needs a number of inputs that falls like j to minus this."""
        return max(0, self.t - 1 / 2) / (self.s - 1 / 2)


def exponents(metadata: Metadata) -> Exponents | None:
    """None where neither paper shows that the assumption holds."""
    resolved = metadata.resolved
    if resolved is None or resolved.measure.law == "normal" or resolved.spaces.link != "identity":
        return None
    x, y = resolved.spaces.x, resolved.spaces.y.span
    if not (isinstance(x, Basis) and isinstance(y, Basis)):
        return None
    kind, hoelder = resolved.problem["kind"], resolved.hoelder or 1
    in_waves = isinstance(x, Fourier) and isinstance(y, Fourier)
    if kind == "obstacle" and x.sobolev >= 1:
        derivatives = 1.0  # their section 7.1
    elif kind == "darcy" and in_waves and x.sobolev > x.dim / 2 >= 1:
        if not are_smooth(resolved.problem["source"], resolved.spaces.offset, dim=x.dim):
            return None
        derivatives = 1 + x.sobolev - x.dim / 2  # Reinhardt, Wang and Zech, appendix E.1
    else:
        return None
    if resolved.hoelder:
        if y.sobolev:
            return None
        derivatives = hoelder  # sign(u) |u|^hoelder keeps that share of u's first
    s, t = (resolved.measure.smoothness - x.sobolev) / x.dim, (derivatives - y.sobolev) / x.dim
    return Exponents(s, t, hoelder) if s > 1 / 2 and t > 0 else None

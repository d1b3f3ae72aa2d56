"""The exponents that the two papers prove for a dataset's map.

Assumption 4.1 of Schwab, Stein and Zech: input coefficient i is at most about i^-s in X, and the
map is Lipschitz from X into the outputs whose coefficients, times j^t, are square summable.

Both papers choose one X = H^r0. The measure, the networks and the errors are the same for any r0,
so each bound holds for whichever admissible r0 makes it best.
"""

from typing import NamedTuple

from opbench.base.formulas import Formula, are_smooth
from opbench.recipes.resolved import Resolved
from opbench.spaces import Fourier
from opbench.spaces.links import IDENTITY, hoelder_exponent
from opbench.values import checked


class Exponents(NamedTuple):
    s: float
    t: float
    hoelder: float = 1  # the map is only Hoelder continuous, and only into Y itself

    @property
    def input_decay(self) -> float:
        """Remark 4.5: output j needs a number of inputs that falls like j to minus this."""
        return max(0, self.t - 1 / 2) / (self.s - 1 / 2)


class Bounds(NamedTuple):
    """Each is r in a bound C x^-r, up to an arbitrarily small loss, or 0 if none is proven."""

    outputs: float = 0  # SSZ Proposition 4.3: the largest error of keeping x output modes
    inputs: float = 0  # SSZ Proposition 4.4 and section 6.2: likewise for x input modes
    parameters: float = 0  # SSZ Theorem 5.7: the squared error of a Deep Fourier network of size x
    kappa: float = 0  # RWZ Theorem 3.10: likewise for a sparse FrameNet


class Theory(NamedTuple):
    exponents: Exponents | None = None  # for the recipe's own X, where the assumption holds
    stated: Bounds = Bounds()  # in the papers: for that X, and with the kappa of (4.8)
    best: Bounds = Bounds()  # that their proofs give


def _is_smooth_darcy(resolved: Resolved) -> bool:
    x, y = resolved.input.field, resolved.y.span.space
    if resolved.problem["kind"] != "darcy" or resolved.dim < 2:
        return False
    in_waves = isinstance(x.space, Fourier) and isinstance(y, Fourier)
    source = checked(Formula, "problem.source", resolved.problem.get("source"))
    return in_waves and are_smooth(source, x.offset, dim=resolved.dim)


class _Map(NamedTuple):
    """A map that the papers cover."""

    d: int
    smoothness: float  # of the inputs
    r0: float  # the recipe's own
    t0: float  # Y = H^t0
    is_darcy: bool  # or else an obstacle problem
    is_ball: bool
    hoelder: float

    @classmethod
    def of(cls, resolved: Resolved) -> "_Map | None":
        if not resolved.is_scalar or resolved.y.own_grid:
            return None
        is_darcy = _is_smooth_darcy(resolved)
        if not is_darcy and resolved.problem["kind"] != "obstacle":
            return None
        x, measure = resolved.input.field, resolved.input.measure
        r0, t0 = (space.model_dump()["sobolev"] for space in (x.space, resolved.y.span.space))
        hoelder = hoelder_exponent(resolved.output.link)
        if measure.law == "normal" or x.link != IDENTITY or (hoelder < 1 and t0):
            return None
        is_ball = measure.law == "ball"
        return cls(resolved.dim, measure.smoothness, r0, t0, is_darcy, is_ball, hoelder)

    @property
    def least_r0(self) -> float:
        """RWZ appendix E.1 needs bounded permeabilities, and SSZ section 7.1 obstacles in H^1."""
        return self.d / 2 if self.is_darcy else 1

    def exponents(self, r0: float) -> Exponents:
        derivatives = 1 + r0 - self.d / 2 if self.is_darcy else 1
        if self.hoelder < 1:
            derivatives = self.hoelder  # sign(u) |u|^hoelder keeps that share of u's first
        s, t = (self.smoothness - r0) / self.d, (derivatives - self.t0) / self.d
        return Exponents(s, t, self.hoelder)

    def bounds(self, r0: float) -> Bounds:
        """For X = H^r0. An end of the admissible range stands for the limit from within it."""
        s, t, hoelder = self.exponents(r0)
        if r0 < self.least_r0 or s < 1 / 2 or t < 0:
            return Bounds()
        bounds = Bounds(t, hoelder * (s - 1 / 2))
        if hoelder < 1 or not (bounds.inputs and t):
            return bounds
        bounds = bounds._replace(parameters=2 / (1 / bounds.inputs + 1 / t))
        if not self.is_darcy or s < 1 or self.t0 > 1:
            return bounds
        return bounds._replace(kappa=2 * min(s - self.lost_decay, t))  # RWZ (3.24)

    @property
    def lost_decay(self) -> float:
        """What Theorem 3.10 takes from s: less in the mean square over a cube than at worst."""
        return 1 if self.is_ball else 1 / 2

    def best_bounds(self) -> Bounds:
        """Each is best at an end of its range of r0, or where the two terms of kappa are equal."""
        d, smoothness = self.d, self.smoothness
        if smoothness - d / 2 <= self.least_r0:
            return Bounds()
        balanced = (smoothness + self.t0 - 1 + d / 2 - d * self.lost_decay) / 2
        candidates = self.least_r0, balanced, smoothness - d, smoothness - d / 2
        best = Bounds(*map(max, *(self.bounds(r0) for r0 in candidates)))
        if not best.outputs:
            return Bounds()
        return best if smoothness - d > self.least_r0 else best._replace(kappa=0)


def theory_of(resolved: Resolved, stated_kappa: float) -> Theory:
    """`stated_kappa` is what the problem itself claims, or 0."""
    theory, covered = Theory(), _Map.of(resolved)
    if covered:
        own = covered.exponents(covered.r0)
        theory = theory._replace(best=covered.best_bounds())
        if covered.r0 >= covered.least_r0 and own.s > 1 / 2 and own.t > 0:
            theory = theory._replace(exponents=own, stated=covered.bounds(covered.r0))
    return theory._replace(
        stated=theory.stated._replace(kappa=stated_kappa),
        best=theory.best._replace(kappa=max(theory.best.kappa, stated_kappa)),
    )

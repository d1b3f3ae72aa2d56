"""Nonparametric regression (Reinhardt, Wang and Zech, section 4.1), on [-1, 1]^d.

    G(x) = C (c_0 + sum over j of +- |j|^(-s - d/2) / (1 + log |j|) xi_j((x + 1) / 2))

The squared H^t norm is about the integral of r^(2(t - s) - 1) / (1 + log r)^2, so G is in H^s and
in no smoother Sobolev space. The signs are fixed at random. c_0 keeps G positive, so that relative
errors mean something, and C makes the H^s norm `norm`. Labels sum a finite number of the terms.
"""

import math
from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field as Key

from opbench.errors import InputError
from opbench.recipes.resolved import Input
from opbench.recipes.schema import MeasureTable
from opbench.sampling.measures import Measure
from opbench.sampling.philox import Stream
from opbench.spaces import Euclidean, Field, Fourier, Side
from opbench.spaces.base import SobolevIndex
from opbench.spaces.fields import INPUT, OUTPUT
from opbench.values import Array, Positive
from opbench_generators.problems.closed_form import ClosedForm
from opbench_generators.problems.in_words import InWords

SIDES = {1: 2047, 2: 255, 3: 63}  # of the terms that are summed


class Regression(ClosedForm):
    smoothness: SobolevIndex = 2
    norm: Annotated[Positive, Key(ge=1e-6, le=1e6)] = 10

    in_words = InWords(
        "regression of a fixed Fourier series with random signs",
        (r"G \in H^s",),
        {"smoothness": "s", "norm": r"\textrm{its norm there}"},
        input="x",
        paper="reinhardt2024statistical",
    )

    def inputs(self, dim: int, asked: MeasureTable) -> list[Input]:
        if self.smoothness <= dim / 2:
            raise InputError(
                f"In {dim}D, a function of smoothness {self.smoothness:g} has no point values; "
                f"raise --smoothness above {dim / 2:g}."
            )
        if asked.law != "uniform" or asked.radius:
            raise InputError("The inputs are uniform on [-1, 1]^d; leave out the measure's keys.")
        point = Field(name=INPUT, space=Euclidean.on((dim,)))
        return [Input(field=point, measure=Measure(smoothness=0, radius=1))]

    def outputs(self, dim: int) -> list[Field]:
        return [Field(name=OUTPUT, space=Euclidean.on((1,)))]

    def series(self, d: int) -> tuple[Fourier, Array, float]:
        """The summed terms' basis and coefficients, and the L2 norm of all the others."""
        basis, s = Fourier(dim=d, modes=Fourier.modes_within(d, SIDES[d])), self.smoothness
        sizes = basis.frequency ** (-s - d / 2) / (1 + np.log(basis.frequency))
        terms = np.copysign(sizes, Stream(0, "probe", "input").uniform(np.arange(1), len(sizes))[0])
        terms[0] = sizes[1:] @ basis.peak[1:]
        # The other terms' sums, as integrals over the positive part of the shells beyond.
        edge, shell = SIDES[d] - 1, (1, math.pi / 2, math.pi / 2)[d - 1]
        in_sobolev = shell / (1 + math.log(edge))
        in_l2 = shell * edge ** (-2 * s) / (2 * s * (1 + math.log(edge)) ** 2)
        factor = self.norm / math.sqrt(np.square(terms * basis.frequency**s).sum() + in_sobolev)
        return basis, factor * terms, factor * math.sqrt(in_l2)

    def mapping(self, x: Side) -> Callable[[Array], Array]:
        basis, terms, _ = self.series(x.size)
        return lambda points: basis.evaluate(terms, (points + 1) / 2)[:, None]

    def derivative(self, x: Side, inputs: Array, directions: Array, transposed: bool) -> Array:
        basis, terms, _ = self.series(x.size)
        gradients = basis.gradient(terms, (inputs + 1) / 2) / 2
        return directions * gradients[:, None] if transposed else directions @ gradients[..., None]

    def omitted(self, x: Side) -> float:
        return self.series(x.size)[2]

    def kappa(self, x: Side) -> float:
        """Theorem 4.1's rate is 2 s / (2 s + d)."""
        return 2 * self.smoothness / x.size

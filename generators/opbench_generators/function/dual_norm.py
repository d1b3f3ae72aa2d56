"""The size of a residual F, as an estimate of the error in L2: the norm of S A^-1 S F.

A is dF/du at the centre of the measure, a0, and so the same for every input. If the diffusion is in
proportion to the input a, then S = (a0 / a)^(1/2) makes up for most of the difference. Else S = 1.
"""

import numpy as np

from opbench.spaces.links import Threshold
from opbench.values import Array
from opbench_generators.function.base import Gradients, Squares
from opbench_generators.function.level import Level, OnMesh
from opbench_generators.solvers.base import Linearised
from opbench_generators.solvers.linear_maps import Linear


class DualNorm:
    def __init__(self, centre: OnMesh, reference: Linearised, in_l2: Linear) -> None:
        self.level, self.reference, self.in_l2 = centre.level, reference, in_l2
        # Across a jump, S would magnify what the outputs cannot resolve.
        jumps = isinstance(self.level.operator.resolved.input.field.link, Threshold)
        is_scaled = not jumps and _diffusion_is_input(self.level, centre, reference)
        self.centre = centre.inputs if is_scaled else None

    def _inverse(self, loads: Array, transposed: bool) -> Array:
        """On the torus, A may have no answer to a mean."""
        centred = self.level.discretisation.centred
        return centred(self.reference.solve(centred(loads, True)[None], transposed=transposed)[0])

    def squares(self, F: Array, inputs: Array, u: Array, y: Array) -> Squares:
        discretisation, shown = self.level.discretisation, self.level.from_nodes
        S = 1.0 if self.centre is None else np.sqrt(self.centre / inputs)
        steps = S * self._inverse(S * F, transposed=False)
        # Taken among the outputs, the error has what F cannot feel: a mean, or a wall's values.
        improved = discretisation.outputs(u - steps)
        errors = self.in_l2.apply(y - shown.apply(improved))

        def gradients() -> Gradients:
            by_y = self.in_l2.transposed(errors)
            by_improved = discretisation.link.slope(improved) * shown.transposed(by_y)
            by_steps = discretisation.centred(by_improved, transposed=True)
            by_F = S * self._inverse(S * by_steps, transposed=True)
            by_a = 0 if self.centre is None else -(by_steps * steps + by_F * F) / (2 * inputs)
            return Gradients(by_F, by_a, -by_steps, by_y)

        return Squares(np.vecdot(errors, errors), gradients)


def _diffusion_is_input(level: Level, centre: OnMesh, reference: Linearised) -> bool:
    """Whether doubling the input doubles the energy of a rough function."""
    if not (centre.inputs > 0).all():
        return False
    is_free = level.discretisation.is_free
    rough = (np.random.default_rng(0).normal(size=len(is_free)) * is_free)[None, None]
    doubled = level.linearise(2 * centre.inputs, centre.solutions)
    before, after = (np.vdot(rough, each.by_solution(rough)) for each in (reference, doubled))
    return bool(abs(after - 2 * before) < 0.05 * abs(before))

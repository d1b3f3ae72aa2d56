"""Which inputs the recipe's label error holds for: those no larger or rougher than its probes."""

from typing import cast

import numpy as np

from opbench.recipes.resolved import Input
from opbench.sampling.noise import typical_norm
from opbench.spaces import Basis
from opbench.values import Array
from opbench_generators.operators.base import batch_length
from opbench_generators.operators.finite_element import FiniteElementOperator
from opbench_generators.operators.samples import PROBE, naming
from opbench_generators.solvers.linear_maps import Linear

MIN_PROBES, MAX_PROBES, PROBE_NODES = 256, 4096, 2**23
SOLVED_PROBES = 16
MARGIN = 1.05
HARMLESS = 2  # tolerances, of the input's swing
FAINT = 0.1  # of the typical norm. The relative error of a smaller solution may be larger.


def typical_solution(operator: FiniteElementOperator) -> float:
    """The L2 norm of u."""
    samples, discretisation = np.arange(min(SOLVED_PROBES, operator.batch)), operator.discretisation
    with naming(PROBE, samples):
        solutions = operator.solve(operator.resolved.draw(0, PROBE, samples))
    centred = discretisation.centred(solutions.reshape(len(samples), -1))
    return typical_norm(np.sqrt(np.square(centred) @ discretisation.weights))


class Envelope:
    """The most that any probe has: of energy in each octave of modes, and of swing up and down."""

    def __init__(self, drawn: Input, to_nodes: Linear, nodes: int, tolerance: float) -> None:
        space = cast(Basis, drawn.field.space)
        octaves = np.log2(space.frequency).astype(int)
        # A mode that the measure never draws weighs so much that any of it is foreign.
        scale = drawn.measure.scale(space)
        scale = np.where(scale > 0, scale, 1e-6 * scale.max())
        self.bands = (octaves[:, None] == np.unique(octaves)) / scale[:, None] ** 2
        count = int(np.clip(PROBE_NODES // nodes, MIN_PROBES, MAX_PROBES))
        step = batch_length(nodes)
        sizes, self.largest = [], np.zeros(space.modes)
        for samples in np.split(np.arange(count), range(step, count, step)):
            x = drawn.measure.draw(drawn.field, 0, PROBE, samples)
            decoded = to_nodes.apply(x.astype(float))
            self.largest = np.maximum(self.largest, np.abs(x).max(0))
            sizes.append(np.column_stack([self._energies(x), decoded.max(1), -decoded.min(1)]))
        *energies, self.up, self.down = MARGIN * np.concatenate(sizes).max(0)
        self.most_energies, self.weight = np.array(energies), space.weight
        self.harmless = HARMLESS * tolerance * max(self.up, self.down)

    def _energies(self, x: Array) -> Array:
        return np.asarray(np.sqrt(np.square(x, dtype=float) @ self.bands))

    def holds(self, x: Array, decoded: Array, centre: float) -> Array:
        """For coefficients, and their series at the nodes, which swings about `centre`."""
        with np.errstate(over="ignore", invalid="ignore"):
            is_smooth = (self._energies(x) <= self.most_energies).all(1)
            if not is_smooth.all():
                # A finite difference can be many times a fine mode's size, and yet harm nothing.
                clipped = x.clip(-self.largest, self.largest)
                is_near = np.linalg.norm((x - clipped) * self.weight, axis=1) <= self.harmless
                is_smooth |= is_near & (self._energies(clipped) <= self.most_energies).all(1)
        is_mild = (decoded.max(1) <= centre + self.up) & (decoded.min(1) >= centre - self.down)
        return np.asarray(is_smooth & is_mild)

"""Which inputs the recipe's label error holds for: those no larger or rougher than its probes."""

from typing import cast

import numpy as np

from opbench.sampling.noise import typical_norm
from opbench.spaces import Basis
from opbench.values import Array
from opbench_generators.function.linear import decoding
from opbench_generators.operators.finite_element import FiniteElementOperator
from opbench_generators.operators.samples import PROBE, naming
from opbench_generators.solvers.base import Discretisation

MIN_PROBES, MAX_PROBES, PROBE_NODES = 256, 4096, 2**23
SOLVED_PROBES = 16
MARGIN = 1.05
FAINT = 0.1  # of the typical norm. The relative error of a smaller solution may be larger.


def l2_norms(discretisation: Discretisation, functions: Array) -> Array:
    return np.asarray(np.sqrt(np.square(functions) @ discretisation.weights))


def typical_solution(operator: FiniteElementOperator) -> float:
    """The L2 norm of u."""
    samples, discretisation = np.arange(min(SOLVED_PROBES, operator.batch)), operator.discretisation
    with naming(PROBE, samples):
        solutions = operator.solve(operator.resolved.draw(0, PROBE, samples))
    centred = discretisation.centred(solutions.reshape(len(samples), -1))
    return typical_norm(l2_norms(discretisation, centred))


class Envelope:
    """The most that any probe has: of energy in each octave of modes, and of swing up and down."""

    def __init__(self, operator: FiniteElementOperator) -> None:
        resolved, discretisation = operator.resolved, operator.discretisation
        space = cast(Basis, resolved.input.field.space)
        octaves = np.log2(space.frequency).astype(int)
        # A mode that the measure never draws weighs so much that any of it is foreign.
        scale = resolved.input.measure.scale(space)
        scale = np.where(scale > 0, scale, 1e-6 * scale.max())
        self.bands = (octaves[:, None] == np.unique(octaves)) / scale[:, None] ** 2
        to_nodes = decoding(space.decoder([discretisation.line.nodes] * space.dim))
        count = int(np.clip(PROBE_NODES // discretisation.nodes, MIN_PROBES, MAX_PROBES))
        probes = (resolved.draw(0, PROBE, samples) for samples in operator.batches(count))
        sizes = [self._sizes(x, to_nodes.apply(x)) for x in probes]
        self.most = MARGIN * np.concatenate(sizes).max(0)

    def _sizes(self, x: Array, decoded: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            energies = np.sqrt(np.square(x, dtype=float) @ self.bands)
        return np.column_stack([energies, decoded.max(1), -decoded.min(1)])

    def holds(self, x: Array, decoded: Array) -> Array:
        """For coefficients, and their series at the nodes."""
        return np.asarray((self._sizes(x, decoded) <= self.most).all(1))

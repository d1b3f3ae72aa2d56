"""The largest errors, over a sample of inputs, of keeping only the first outputs or inputs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from opbench.base import formulas
from opbench.baselines.svd_net import singular_pairs
from opbench.convergence.series import Bound, Series
from opbench.recipes import Resolved
from opbench.spaces import Space
from opbench.spaces.links import IDENTITY
from opbench.store import Metadata
from opbench.values import Array
from opbench_generators.operators import make_operator
from opbench_generators.operators.samples import naming

SAMPLES = 256
MARGIN = 2  # errors below this many times those of the labels are left out


class Truncations:
    """Repeat k takes the inputs of the test set whose seed is k more than the dataset's."""

    def __init__(self, metadata: Metadata, resolved: Resolved, repeats: int) -> None:
        self.metadata, self.resolved, self.repeats = metadata, resolved, repeats
        self.operator, (_, self.stated, self.best) = make_operator(resolved), metadata.origin.theory
        seeds = range(metadata.test_seed, metadata.test_seed + repeats)
        self.x = np.concatenate([resolved.draw(seed, "test", np.arange(SAMPLES)) for seed in seeds])
        self.y = self._solved(self.x)

    def _solved(self, x: Array) -> Array:
        parts = []
        for rows in self.operator.batches(len(x)):
            with threadpool_limits(1), naming("test", rows % SAMPLES):
                parts.append(self.operator(x[rows]).y)
        return self.resolved.y.to_orthonormal(np.concatenate(parts))

    def _series(self, study: str, errors: dict[int, Array], bound: Bound) -> Series:
        metadata = self.metadata
        beyond = metadata.truncation_error if study == "outputs" else 0
        floor = max(metadata.label_error or 0, beyond or 0) * metadata.signal
        largest = np.array([*errors.values()]).reshape(len(errors), self.repeats, SAMPLES).max(2)
        clear = largest.min(1) > MARGIN * floor
        label = f"largest error over {SAMPLES} samples"
        counts = np.array([*errors], int)
        return Series(study, label, counts[clear], largest[clear], bound)

    def outputs(self) -> Iterator[Series]:
        space: Any = self.resolved.y.space.span
        if _is_basis(space):
            tails = {N: np.linalg.norm(self.y[:, N:], axis=1) for N in _counts(space.modes)}
            bound = Bound(self.best.outputs, self.stated.outputs, "SSZ 4.3")
            yield self._series("outputs", tails, bound)
        elif not space.has_values and space.dim == 2:
            _, terms = singular_pairs(self.x.reshape(-1, *space.shape), self.y)
            ranks = range(1, min(space.shape) // 2 + 1)
            tails = {N: np.linalg.norm(terms[:, N:], axis=1) for N in ranks}
            proven = self._proven_in_rank()
            yield self._series("outputs", tails, Bound(proven, proven, "SSZ (57)"))

    def _proven_in_rank(self) -> float:
        """The first N rows are a matrix of rank N, and the others' norm falls at this rate."""
        measure, s = self.resolved.input.measure, np.geomspace(1e-200, 1, 201)
        slopes = np.abs(formulas.evaluate(self.resolved.problem["function"], [s])) / s
        is_lipschitz_at_zero = slopes[0] <= 2 * slopes[-7:].max()
        holds = is_lipschitz_at_zero and measure.law != "normal" and measure.smoothness > 1 / 2
        return measure.smoothness - 1 / 2 if holds else 0

    def inputs(self) -> Iterator[Series]:
        space = self.resolved.drawn.space
        if _is_basis(space):
            kept = {M: self.x * (np.arange(space.modes) < M) for M in _counts(2 * space.modes)}
            errors = {M: np.linalg.norm(self._solved(x) - self.y, axis=1) for M, x in kept.items()}
            by = "SSZ 4.4" if self.resolved.output.link == IDENTITY else "SSZ 6.2"
            yield self._series("inputs", errors, Bound(self.best.inputs, self.stated.inputs, by))


def _is_basis(space: Space) -> bool:
    return space.has_values and not space.own_grid


def _counts(modes: int) -> list[int]:
    """Powers of two, up to a quarter of the modes: near their end, the tail is cut short."""
    return [1 << k for k in range(1, (modes // 4).bit_length())]

"""The largest errors, over a sample of inputs, of keeping only the first outputs or inputs."""

from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from opbench import formulas
from opbench.baselines.svd_net import singular_pairs
from opbench.convergence.series import Bound, Series
from opbench.exponents import best_bounds, stated_bounds
from opbench.spaces import Basis, Euclidean
from opbench.store import Metadata
from opbench.values import Array
from opbench_generators.sampler import make_sampler

SAMPLES = 256
MARGIN = 2  # errors below this many times those of the labels are left out


class Truncations:
    """Repeat k takes the inputs of the test set whose seed is k more than the dataset's."""

    def __init__(self, metadata: Metadata, repeats: int) -> None:
        assert metadata.resolved
        self.metadata, self.resolved, self.repeats = metadata, metadata.resolved, repeats
        self.sampler = make_sampler(self.resolved)
        self.best, self.stated = best_bounds(metadata), stated_bounds(metadata)
        seeds = range(metadata.test_seed, metadata.test_seed + repeats)
        self.x = np.concatenate([self.sampler.inputs(s, "test", np.arange(SAMPLES)) for s in seeds])
        self.y = self._solved(self.x)

    def _solved(self, x: Array) -> Array:
        batches = self.sampler.batches(len(x))
        with threadpool_limits(1):
            y = [self.sampler.labelled(x[i], "test", i % SAMPLES)["y_clean"] for i in batches]
        return self.resolved.spaces.y.to_orthonormal(np.concatenate(y))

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
        space = self.resolved.spaces.y.span
        if isinstance(space, Basis):
            tails = {N: np.linalg.norm(self.y[:, N:], axis=1) for N in _counts(space.modes)}
            bound = Bound(self.best.outputs, self.stated.outputs, "SSZ 4.3")
            yield self._series("outputs", tails, bound)
        elif isinstance(space, Euclidean) and space.dim == 2:
            _, terms = singular_pairs(self.x.reshape(-1, *space.shape), self.y)
            ranks = range(1, min(space.shape) // 2 + 1)
            tails = {N: np.linalg.norm(terms[:, N:], axis=1) for N in ranks}
            proven = self._proven_in_rank()
            yield self._series("outputs", tails, Bound(proven, proven, "SSZ (57)"))

    def _proven_in_rank(self) -> float:
        """The first N rows are a matrix of rank N, and the others' norm falls at this rate."""
        measure, s = self.resolved.measure, np.geomspace(1e-200, 1, 201)
        slopes = np.abs(formulas.evaluate(self.resolved.problem["function"], [s])) / s
        is_lipschitz_at_zero = slopes[0] <= 2 * slopes[-7:].max()
        holds = is_lipschitz_at_zero and measure.law != "normal" and measure.smoothness > 1 / 2
        return measure.smoothness - 1 / 2 if holds else 0

    def inputs(self) -> Iterator[Series]:
        space = self.resolved.spaces.x
        if isinstance(space, Basis):
            kept = {M: self.x * (np.arange(space.modes) < M) for M in _counts(2 * space.modes)}
            errors = {M: np.linalg.norm(self._solved(x) - self.y, axis=1) for M, x in kept.items()}
            by = "SSZ 6.2" if self.resolved.hoelder else "SSZ 4.4"
            yield self._series("inputs", errors, Bound(self.best.inputs, self.stated.inputs, by))


def _counts(modes: int) -> list[int]:
    """Powers of two, up to a quarter of the modes: near their end, the tail is cut short."""
    return [1 << k for k in range(1, (modes // 4).bit_length())]

"""The largest errors, over a sample of inputs, of keeping only the first outputs or inputs."""

from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from opbench.convergence.series import Series
from opbench.exponents import exponents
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
        self.sampler, self.smoothness = make_sampler(self.resolved), exponents(metadata)
        seeds = range(metadata.test_seed, metadata.test_seed + repeats)
        self.x = np.concatenate([self.sampler.inputs(s, "test", np.arange(SAMPLES)) for s in seeds])
        self.y = self._solved(self.x)

    def _solved(self, x: Array) -> Array:
        batches = np.split(np.arange(len(x)), range(self.sampler.batch, len(x), self.sampler.batch))
        with threadpool_limits(1):
            y = [self.sampler.labelled(x[i], "test", i % SAMPLES)["y_clean"] for i in batches]
        return self.resolved.spaces.y.to_orthonormal(np.concatenate(y))

    def _series(
        self, study: str, errors: dict[int, Array], proven: float | None, by: str
    ) -> Series:
        metadata = self.metadata
        floor = max(metadata.label_error or 0, metadata.truncation_error or 0) * metadata.signal
        largest = np.array([*errors.values()]).reshape(len(errors), self.repeats, SAMPLES).max(2)
        clear = largest.min(1) > MARGIN * floor
        label = f"the largest of {SAMPLES} samples"
        counts = np.array([*errors], int)
        return Series(study, label, counts[clear], largest[clear], proven, by if proven else "-")

    def outputs(self) -> Iterator[Series]:
        space = self.resolved.spaces.y.span
        if isinstance(space, Basis):
            tails = {N: np.linalg.norm(self.y[:, N:], axis=1) for N in _counts(space.modes)}
            proven = self.smoothness.output_truncation if self.smoothness else None
            yield self._series("outputs", tails, proven, "SSZ 4.3")
        elif isinstance(space, Euclidean) and space.dim == 2:
            w, _, v = np.linalg.svd(self.x.reshape(-1, *space.shape).astype(float), False)
            terms = np.einsum("nij,nik,njk->nj", w, self.y.reshape(-1, *space.shape), v)
            ranks = range(1, min(space.shape) // 2 + 1)
            tails = {N: np.linalg.norm(terms[:, N:], axis=1) for N in ranks}
            # The first N rows are a matrix of rank N, and the others have a norm of this order.
            measure = self.resolved.measure
            proven = measure.smoothness - 1 / 2
            is_bounded = measure.law != "normal" and proven > 0
            yield self._series("outputs", tails, proven if is_bounded else None, "SSZ (57)")

    def inputs(self) -> Iterator[Series]:
        space = self.resolved.spaces.x
        if isinstance(space, Basis):
            kept = {M: self.x * (np.arange(space.modes) < M) for M in _counts(2 * space.modes)}
            errors = {M: np.linalg.norm(self._solved(x) - self.y, axis=1) for M, x in kept.items()}
            proven = self.smoothness.input_truncation if self.smoothness else None
            by = "SSZ 6.2" if self.resolved.hoelder else "SSZ 4.4"
            yield self._series("inputs", errors, proven, by)


def _counts(modes: int) -> list[int]:
    """Powers of two, up to a quarter of the modes: near their end, the tail is cut short."""
    return [1 << k for k in range(1, (modes // 4).bit_length())]

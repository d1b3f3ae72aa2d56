"""The order of an epoch. It is the same whether the samples are in memory or on disk."""

from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from opbench.errors import InputError
from opbench.store import Metadata
from opbench.values import Array, Natural

WINDOW_BYTES = 2**27


@lru_cache
def rank_among(ranks: int) -> Any:
    """The type of a rank. It is kept, since building its validator takes a millisecond."""
    return Annotated[Natural, Field(lt=ranks)]


def epoch_windows(metadata: Metadata, samples: Array, seed: int, epoch: int) -> list[Array]:
    """Positions in `samples`, shuffled. Each window mixes a few blocks, chosen at random."""
    random = np.random.default_rng([seed, epoch, 1])
    blocks = metadata.by_block(samples)
    capacity = max(1, WINDOW_BYTES // (metadata.block_length * metadata.sample_bytes("train")))
    groups = np.array_split(random.permutation(len(blocks)), -(-len(blocks) // capacity))
    return [random.permutation(np.concatenate([blocks[k] for k in group])) for group in groups]


def cut_to_multiple(windows: list[Array], step: int) -> list[Array]:
    ends = np.cumsum([len(window) for window in windows])
    kept = ends[-1] // step * step
    if not kept:
        raise InputError(
            f"drop_last would leave no batch, since {ends[-1]} samples are fewer than {step}; use "
            "smaller batches."
        )
    return np.split(np.concatenate(windows)[:kept], ends[ends < kept])


def deal(windows: list[Array], size: int, rank: int, ranks: int) -> tuple[list[Array], Array]:
    """One rank's part of each window, and where in its whole share each of its batches ends."""
    order = np.concatenate(windows)
    if len(order) < ranks:
        raise InputError(f"{len(order)} samples cannot be shared by {ranks} ranks; load more.")
    first, stop = len(order) * rank // ranks, len(order) * (rank + 1) // ranks
    batches = -(-len(order) // (ranks * size))
    # Only with batches of one can a share be too short. It then borrows a neighbour's sample.
    share = order.take(np.arange(first, max(stop, first + batches)), mode="wrap")
    borders = np.cumsum([len(window) for window in windows]) - first
    parts = np.split(share, borders[(borders > 0) & (borders < len(share))])
    # A batch gives way where the last would be empty.
    numbers = np.arange(1, batches + 1)
    return parts, np.minimum(numbers * size, len(share) - batches + numbers)

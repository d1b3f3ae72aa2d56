"""One rank's work: find the blocks that lack samples, and fill them batch by batch on threads."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from opbench.base.progress import Progress
from opbench.store import SPLITS, Sizes, Store, writer
from opbench.values import Array
from opbench_generators.run.ranks import Ranks

T = TypeVar("T")
# From a split and the numbers of some samples to their rows, by role.
Make = Callable[[str, Array], dict[str, Array]]


class Gap(NamedTuple):
    """A block that holds `kept` good samples, and should hold `wanted`."""

    split: str
    block: int
    kept: int
    wanted: int

    @property
    def missing(self) -> int:
        return self.wanted - self.kept


def survey(store: Store, sizes: Sizes, rank: int = 0, ranks: int = 1) -> Iterator[Gap]:
    """The state of each block in this rank's share. Every stored sample is checked."""
    length = store.metadata.block_length
    for split in SPLITS:
        for block in range(rank, store.metadata.blocks(sizes[split]), ranks):
            wanted = min(length, sizes[split] - block * length)
            yield Gap(split, block, min(wanted, store.intact(split, block)), wanted)


def find_gaps(path: Path, sizes: Sizes, ranks: Ranks, progress: Progress) -> list[Gap]:
    """Collective."""
    found = []

    def check() -> Generator[int, None, None]:
        for gap in survey(Store(path), sizes, ranks.rank, ranks.size):
            if gap.missing:
                found.append(gap)
            yield gap.wanted

    with progress.bar("checking", sum(sizes[split] for split in SPLITS), delay=2) as bar:
        ranks.share(check(), bar.update)
    # The short blocks go last, to even out the end.
    gaps = sorted(ranks.gather(found), key=lambda gap: (-gap.missing, gap.block))
    if not gaps:
        progress.say("Every sample is already there, and intact.")
    return gaps


class _Part(NamedTuple):
    """Some consecutive samples of a block, and the arrays that the block is gathered in."""

    gap: Gap
    arrays: dict[str, Array]
    rows: range


def _parts(store: Store, gaps: Iterable[Gap], length: int) -> Iterator[_Part]:
    for gap in gaps:
        arrays = writer.empty_block(store.metadata, gap.split)
        for name in arrays if gap.kept else ():
            # Kept to the bit, these samples match the old record until the new one replaces it.
            arrays[name][: gap.kept] = store.read_block(gap.split, name, gap.block)[: gap.kept]
        for start in range(gap.kept, gap.wanted, length):
            yield _Part(gap, arrays, range(start, min(start + length, gap.wanted)))


def _batches(parts: Iterable[_Part], count: int) -> Iterator[list[_Part]]:
    for _, of_one_split in itertools.groupby(parts, lambda part: part.gap.split):
        while batch := list(itertools.islice(of_one_split, count)):
            yield batch


def fill(
    path: Path, gaps: Iterable[Gap], make: Make, length: int, threads: int
) -> Generator[int, None, None]:
    """Fill the gaps. Yields the number of samples in each batch, of about `length`, as it ends."""
    store = Store(path)
    metadata = store.metadata

    def solve(batch: list[_Part]) -> list[_Part]:
        numbers = [gap.block * metadata.block_length + np.array(rows) for gap, _, rows in batch]
        cuts = np.cumsum([len(part.rows) for part in batch[:-1]], dtype=int)
        split = batch[0].gap.split
        made = make(split, np.concatenate(numbers))
        for name, values in metadata.as_arrays(split, made).items():
            for (_, arrays, rows), share in zip(batch, np.split(values, cuts), strict=True):
                arrays[name][rows.start : rows.stop] = share
        return batch

    # Large samples make blocks shorter than a batch, which then spans several.
    blocks_per_batch = max(1, length // metadata.block_length)
    batches = _batches(_parts(store, gaps, length), blocks_per_batch)
    for batch in in_order(solve, batches, threads):
        for gap, arrays, rows in batch:
            if rows.stop == gap.wanted:
                writer.write_block(path, metadata, gap.split, gap.block, arrays, gap.wanted)
        yield sum(len(part.rows) for part in batch)


def in_order(function: Callable[[T], T], items: Iterable[T], threads: int) -> Iterator[T]:
    """`map` on threads, which run only a few items ahead so that memory stays flat."""
    if threads == 1:
        yield from map(function, items)
        return
    pending: deque[Future[T]] = deque()
    pool = ThreadPoolExecutor(threads, initializer=threadpool_limits, initargs=(1,))
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 3 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)

"""One rank's work: find the blocks that lack samples, and fill them batch by batch on threads."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from opbench.store import SPLITS, Sizes, Store, writer
from opbench.values import Array
from opbench_generators.sampler import Sampler

T = TypeVar("T")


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


class _Batch(NamedTuple):
    gap: Gap
    arrays: dict[str, Array]
    start: int
    stop: int


def fill(
    path: Path, gaps: Iterable[Gap], sampler: Sampler, threads: int
) -> Generator[int, None, None]:
    """Fill the gaps. Yields the number of samples in each batch as it is done."""
    store = Store(path)
    metadata = store.metadata

    def batches() -> Iterator[_Batch]:
        for gap in gaps:
            arrays = writer.empty_block(metadata, gap.split)
            for name in arrays if gap.kept else ():
                # Kept to the bit, these samples match the old record until the new one replaces it.
                arrays[name][: gap.kept] = store.read_block(gap.split, name, gap.block)[: gap.kept]
            for start in range(gap.kept, gap.wanted, sampler.batch):
                yield _Batch(gap, arrays, start, min(start + sampler.batch, gap.wanted))

    def solve(batch: _Batch) -> _Batch:
        gap, arrays, start, stop = batch
        samples = gap.block * metadata.block_length + np.arange(start, stop)
        for name, values in sampler.stored(metadata, gap.split, samples).items():
            arrays[name][start:stop] = values
        return batch

    for gap, arrays, start, stop in in_order(solve, batches(), threads):
        if stop == gap.wanted:
            writer.write_block(path, metadata, gap.split, gap.block, arrays, gap.wanted)
        yield stop - start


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

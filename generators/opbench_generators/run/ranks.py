"""The processes that share a run: one alone, or the ranks of an MPI job.

Every method but `affordable_threads` is collective. If any rank fails, all of them raise that
rank's exception.
"""

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from importlib.util import find_spec
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import psutil

from opbench.base.launcher import launched, raised_on_all_ranks
from opbench.base.memory import available_memory
from opbench.errors import InputError, OpbenchError

T = TypeVar("T")
Report = Callable[[int], object]
Worker = Callable[[Iterator[T]], Generator[int, None, None]]

NAP = 0.002  # seconds; a waiting rank must leave its core to the others


def _cpus() -> set[int]:
    process = psutil.Process()
    # macOS has no affinity.
    return set(
        process.cpu_affinity() if hasattr(process, "cpu_affinity") else range(os.cpu_count() or 1)
    )


class Ranks:
    """One process. It never touches MPI."""

    rank, size = 0, 1
    neighbours = 1  # processes that share this one's memory, itself included

    def __init__(self) -> None:
        self.cores = len(_cpus())

    def affordable_threads(self, bytes_per_thread: int) -> int:
        """One for each of this rank's cores, as far as its share of the memory reaches."""
        return max(1, min(self.cores, available_memory() // (bytes_per_thread * self.neighbours)))

    def on_all(self, task: Callable[[], T]) -> T:
        """Run a task on every rank, for its own result."""
        results: list[T] = []

        def work() -> Generator[int, None, None]:
            results.append(task())
            yield 0

        self.share(work(), lambda _: None)
        return results[0]

    def on_root(self, task: Callable[[], T]) -> T:
        """Run a task on rank 0, and give every rank its result."""
        return task()

    def share(self, work: Generator[int, None, None], report: Report) -> None:
        """Run each rank's own work, which yields as it makes progress. Reports sum over ranks."""
        with closing(work):
            for amount in work:
                report(amount)

    def gather(self, found: list[T]) -> list[T]:
        """All the ranks' items."""
        return found

    def require_same(self, arguments: dict[str, Any]) -> None:
        """Refuse ranks that were asked for different things, since they write one store."""
        first, *others = self.gather([arguments])
        for rank, other in enumerate(others, start=1):
            if other != first:
                key = min(key for key in first | other if first.get(key) != other.get(key))
                message = (
                    f"The ranks of a job write one store, but {key} is {first.get(key)} on rank 0 "
                    f"and {other.get(key)} on rank {rank}; give all the same arguments, or start "
                    "a job for each."
                )
                raise raised_on_all_ranks(InputError(message))

    def distribute(self, items: list[T], work: Worker[T], report: Report) -> None:
        """Like `share`, with the items handed out in order to whichever rank needs more."""
        self.share(work(iter(items)), report)


class _Queue(Generic[T]):
    """One rank's items. Ranks claim less and less at a time, so that they finish together."""

    def __init__(self, items: list[T], ranks: int) -> None:
        self.items, self.ranks, self.claimed = items, ranks, 0
        self.mine: deque[T] = deque()

    @property
    def wanted(self) -> int:
        share = (len(self.items) - self.claimed) // (3 * self.ranks)
        return max(0, max(1, share) - len(self.mine))

    def claim(self, before: int, count: int, total: int) -> None:
        """Take this rank's part of a round, after what the ranks before it asked for."""
        self.mine.extend(self.items[self.claimed + before : self.claimed + before + count])
        self.claimed = min(len(self.items), self.claimed + total)

    def feed(self, work: Worker[T]) -> Generator[int, None, None]:
        def waiting() -> Iterator[T]:
            while self.mine:
                yield self.mine.popleft()

        while self.mine or self.claimed < len(self.items):
            if self.mine:
                yield from work(waiting())
            else:
                time.sleep(NAP)
                yield 0


class _Tally(NamedTuple):
    """What a rank tells the others in each round."""

    done: int = 0
    failures: int = 0
    busy: int = 0
    wanted: int = 0  # more items


class MpiRanks(Ranks):
    def __init__(self, comm: Any = None) -> None:
        from mpi4py import MPI

        self.comm = comm or MPI.COMM_WORLD
        self.rank, self.size = self.comm.rank, self.comm.size
        node, mine = self.comm.Split_type(MPI.COMM_TYPE_SHARED), _cpus()
        self.neighbours = node.size
        self.cores = max(
            1, len(mine) // sum(bool(mine & theirs) for theirs in node.allgather(mine))
        )
        node.Free()

    def on_root(self, task: Callable[[], T]) -> T:
        result: T = self.comm.bcast(self.on_all(lambda: task() if self.rank == 0 else None))
        return result

    def share(self, work: Generator[int, None, None], report: Report) -> None:
        self._in_rounds(work, report, _Queue([], self.size))

    def distribute(self, items: list[T], work: Worker[T], report: Report) -> None:
        queue = _Queue(items, self.size)
        self._in_rounds(queue.feed(work), report, queue)

    def _in_rounds(
        self, work: Generator[int, None, None], report: Report, queue: _Queue[T]
    ) -> None:
        # One sum of tallies is always in flight, and nobody waits for it. All ranks see the same
        # sums, so they agree on every claim, and on the end.
        failure: BaseException | None = None
        done, busy, reported = 0, True, 0
        totals, up_to_mine = np.zeros(len(_Tally._fields), int), np.zeros(len(_Tally._fields), int)
        total = _Tally(busy=self.size)
        with closing(work):
            while total.busy and not total.failures:
                own = _Tally(done, failure is not None, busy, queue.wanted)
                sent = np.array(own, int)
                requests = [self.comm.Iallreduce(sent, totals), self.comm.Iscan(sent, up_to_mine)]
                while True:
                    try:
                        if busy:
                            done += next(work)
                        else:
                            time.sleep(NAP)
                    except StopIteration:
                        busy = False
                    except BaseException as error:
                        failure, busy = error, False
                    if requests[0].Testall(requests):
                        break
                total = _Tally(*totals.tolist())
                wanted_before = _Tally(*up_to_mine.tolist()).wanted - own.wanted
                queue.claim(wanted_before, own.wanted, total.wanted)
                report(total.done - reported)
                reported = total.done
        if total.failures:
            self._raise_first(failure)

    def _raise_first(self, failure: BaseException | None) -> None:
        from mpi4py import MPI

        first = self.comm.allreduce(self.size if failure is None else self.rank, MPI.MIN)
        # Other kinds of exception may not survive pickling.
        plain = isinstance(failure, OpbenchError | OSError | KeyboardInterrupt)
        shared = failure if plain else OpbenchError(f"Rank {first} failed: {failure!r}")
        raise raised_on_all_ranks(self.comm.bcast(shared, root=first)) from failure

    def gather(self, found: list[T]) -> list[T]:
        return [item for items in self.comm.allgather(found) for item in items]


def launched_ranks() -> Ranks:
    """The MPI job that this process belongs to, if it was launched as one."""
    _, size = launched()
    if size == 1 and "mpi4py.MPI" not in sys.modules:
        return Ranks()
    if find_spec("mpi4py") is None:
        message = (
            f"This is one of {size} launched processes, and without mpi4py they cannot share the "
            "work; install opbench's mpi extra, or run one process, which uses threads."
        )
        raise raised_on_all_ranks(InputError(message))
    ranks = MpiRanks()
    if ranks.size == 1 < size:
        message = (
            f"The launcher started {size} processes, but mpi4py sees only one; use the mpiexec of "
            "the MPI that mpi4py was built for."
        )
        raise raised_on_all_ranks(InputError(message))
    return ranks if ranks.size > 1 else Ranks()

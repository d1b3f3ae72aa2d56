"""The processes that share a run: one alone, or the ranks of an MPI job.

Every method is collective. If any rank fails, all of them raise that rank's exception.
"""

import os
import sys
import time
from collections.abc import Callable, Generator
from contextlib import closing
from importlib.util import find_spec
from typing import Any, TypeVar

import numpy as np
import psutil

from opbench.errors import InputError, OpbenchError
from opbench.launcher import launched

T = TypeVar("T")

NAP = 0.002  # seconds; a waiting rank must leave its core to the others


def _cpus() -> set[int]:
    process = psutil.Process()
    # macOS has no affinity.
    return set(
        process.cpu_affinity() if hasattr(process, "cpu_affinity") else range(os.cpu_count() or 1)
    )


class Team:
    """One process. It never touches MPI."""

    rank, size = 0, 1
    neighbours = 1  # processes that share this one's memory, itself included

    def __init__(self) -> None:
        self.cores = len(_cpus())

    def lead(self, task: Callable[[], T]) -> T:
        """Run a task on rank 0, and give every rank its result."""
        return task()

    def share(self, work: Generator[int, None, None], report: Callable[[int], object]) -> None:
        """Run each rank's own work, which yields as it makes progress. Reports sum over ranks."""
        with closing(work):
            for amount in work:
                report(amount)

    def deal(self, found: list[T], order: Callable[[list[T]], list[T]]) -> list[T]:
        """Pool the ranks' items on rank 0, order them, and hand them out in turn."""
        return order(found)


class MpiTeam(Team):
    def __init__(self) -> None:
        from mpi4py import MPI

        self.comm = MPI.COMM_WORLD
        self.rank, self.size = self.comm.rank, self.comm.size
        node, mine = self.comm.Split_type(MPI.COMM_TYPE_SHARED), _cpus()
        self.neighbours = node.size
        self.cores = max(
            1, len(mine) // sum(bool(mine & theirs) for theirs in node.allgather(mine))
        )
        node.Free()

    def lead(self, task: Callable[[], T]) -> T:
        results: list[T] = []

        def work() -> Generator[int, None, None]:
            if self.rank == 0:
                results.append(task())
            yield 0

        self.share(work(), lambda _: None)
        result: T = self.comm.bcast(results[0] if results else None)
        return result

    def share(self, work: Generator[int, None, None], report: Callable[[int], object]) -> None:
        # One sum of (progress, failures, busy ranks) is always in flight, and nobody waits for it.
        # All ranks see the same sums, so they leave after the same one.
        failure: BaseException | None = None
        done, busy, reported = 0, True, 0
        totals = np.array([0, 0, self.size])
        with closing(work):
            while totals[2] and not totals[1]:
                mine = np.array([done, failure is not None, busy])
                request = self.comm.Iallreduce(mine, totals)
                while True:
                    try:
                        done += next(work) if busy else 0
                        if not busy:
                            time.sleep(NAP)
                    except StopIteration:
                        busy = False
                    except BaseException as error:
                        failure, busy = error, False
                    if request.Test():
                        break
                report(int(totals[0]) - reported)
                reported = int(totals[0])
        if totals[1]:
            self._raise_first(failure)

    def _raise_first(self, failure: BaseException | None) -> None:
        from mpi4py import MPI

        first = self.comm.allreduce(self.size if failure is None else self.rank, MPI.MIN)
        # Other kinds of exception may not survive pickling.
        plain = isinstance(failure, OpbenchError | OSError | KeyboardInterrupt)
        shared = failure if plain else OpbenchError(f"Rank {first} failed: {failure!r}")
        raise self.comm.bcast(shared, root=first) from failure

    def deal(self, found: list[T], order: Callable[[list[T]], list[T]]) -> list[T]:
        pooled = order([item for items in self.comm.gather(found) or [] for item in items])
        hands: Any = [pooled[rank :: self.size] for rank in range(self.size)]
        return list(self.comm.scatter(hands if self.rank == 0 else None))


def assemble_team() -> Team:
    """The MPI job that this process belongs to, if it was launched as one."""
    _, size = launched()
    if size == 1 and "mpi4py.MPI" not in sys.modules:
        return Team()
    if find_spec("mpi4py") is None:
        raise InputError(
            f"This is one of {size} launched processes, and without mpi4py they cannot share the "
            "work; install opbench's mpi extra, or run one process, which uses threads."
        )
    team = MpiTeam()
    if team.size == 1 < size:
        raise InputError(
            f"The launcher started {size} processes, but mpi4py sees only one; use the mpiexec of "
            "the MPI that mpi4py was built for."
        )
    return team if team.size > 1 else Team()

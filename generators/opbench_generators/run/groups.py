"""Splitting each sample's mesh over a group of ranks.

The first rank of each group leads it. The leaders run the ordinary run loop among themselves, and
the others only join in whenever their leader builds or calls a solver.
"""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mpi4py import MPI

from opbench.base.launcher import raised_on_all_ranks
from opbench.errors import OpbenchError
from opbench.values import Array
from opbench_generators.run.ranks import MpiRanks, Ranks
from opbench_generators.solvers import make_solver
from opbench_generators.solvers.base import Discretisation, SharedSolvers, Solver


class _Group:
    def __init__(self, comm: Any) -> None:
        self.comm = comm
        self.solvers: list[Solver] = []

    def build(self, discretisation: Discretisation) -> None:
        self.solvers.append(make_solver("dolfinx", discretisation, self.comm))

    def solve(self, number: int, inputs: Array) -> tuple[Array, Array]:
        return self.solvers[number](inputs)

    def command(self, *order: Any) -> Any:
        """Call a method on every rank of the group."""
        return self.obey(*self.comm.bcast(order))

    def obey(self, method: str, *arguments: Any) -> Any:
        try:
            return getattr(self, method)(*arguments)
        except Exception:
            # The other ranks are inside a collective call, and cannot be told.
            traceback.print_exc()
            MPI.COMM_WORLD.Abort(1)

    def solver(self, discretisation: Discretisation) -> Solver:
        self.command("build", discretisation)
        return _Led(self, len(self.solvers) - 1)


@dataclass
class _Led:
    group: _Group
    number: int
    threaded: bool = False

    def __call__(self, inputs: Array) -> tuple[Array, Array]:
        solutions, converged = self.group.command("solve", self.number, inputs)
        return solutions, converged


def in_groups(ranks: int, run: Callable[[Ranks, SharedSolvers], None]) -> None:
    """Call `run` on the leaders. Collective: every rank returns, or raises, with its leader."""
    world = MPI.COMM_WORLD
    group = _Group(world.Split(world.rank // ranks))
    leaders = world.Split(0 if group.comm.rank == 0 else MPI.UNDEFINED)
    if group.comm.rank:
        while isinstance(order := group.comm.bcast(None), tuple):
            group.obey(*order)
        if order is not None:
            raise raised_on_all_ranks(order)
        return
    try:
        run(MpiRanks(leaders), group.solver)
    except BaseException as error:
        group.comm.bcast(error if isinstance(error, OpbenchError) else OpbenchError(repr(error)))
        raise
    group.comm.bcast(None)

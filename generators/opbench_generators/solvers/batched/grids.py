"""A periodic grid and its coarsenings down to one node, and the order in which kernels visit them.

The grids' nodes are numbered one after another. A *run* is every second node of a part of a line,
where the way to each neighbour is the same. So no two of its nodes are neighbours, and a loop over
it looks nothing up. It is the tuple (kind, first, stop, *ways ahead, *ways behind).
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from opbench.values import Array
from opbench_generators.solvers.batched.lanes import borrowing

Run = tuple[int, ...]

# What a V-cycle does with a run on its way down. A node starts if its neighbours are still zero.
RELAX, START, CLEAR, RESTRICT = range(4)
FINE_SWEEPS, COARSE_SWEEPS = 1, 2  # gave the fewest iterations for their cost
NODES_AT_ONCE = 1024  # of both colours


class Grids(NamedTuple):
    blank: Run  # its length is part of its type, so loops over the axes unroll
    starts: Array  # each grid's first node, and the total
    parent: Array  # the node of the next grid that stands for this one's block of 2^dim
    sweeps: Array  # the runs of one pass over each grid
    first_run: Array  # of each grid among those, and the total
    cycle: Array  # the runs of a V-cycle


class Planned(NamedTuple):
    runs: Array
    due: Array  # the turn in a sweep at which each can be done


class _Sweep:
    """Red-black order, with the black nodes a slice behind: one pass through memory."""

    def __init__(self, side: int, dim: int, start: int) -> None:
        index = np.indices((side,) * dim, np.int32).reshape(dim, -1)
        nodes = np.arange(side**dim, dtype=np.int32).reshape((side,) * dim)
        black = index.sum(0) % 2
        rounds = (nodes.ravel() + black * side ** (dim - 1)) // NODES_AT_ONCE
        order = np.argsort(2 * rounds + black, kind="stable")
        rolled = [np.roll(nodes, shift, axis) for shift in (-1, 1) for axis in range(dim)]
        neighbours = np.reshape(rolled, (2 * dim, -1))[:, order]
        turns = np.arange(len(order))
        turn_of = np.empty_like(turns)
        turn_of[order] = turns
        self.parents = np.ravel_multi_index(tuple(index // 2), (-(-side // 2),) * dim)

        # These are all in the order of the sweep.
        self.nodes, self.ways, self.turns = start + order, neighbours - order, turns
        self.neighbours_turns = turn_of[neighbours]

    def runs(self, kind: int, chosen: Array) -> Planned:
        """Of the nodes whose turns are chosen. Each run is due at its first."""
        turns = np.flatnonzero(chosen)
        nodes, ways = self.nodes[turns], self.ways[:, turns]
        begins = (np.diff(turns, prepend=-2) != 1) | (np.diff(nodes, prepend=-1) != 2)
        firsts = np.flatnonzero(begins | np.diff(ways, prepend=0).any(0))
        stops = nodes[firsts] + 2 * np.diff(firsts, append=len(turns))
        columns = np.full(len(firsts), kind), nodes[firsts], stops, *ways[:, firsts]
        return Planned(np.column_stack(columns), turns[firsts])

    @cached_property
    def plain(self) -> Planned:
        return self.runs(RELAX, np.ones(len(self.nodes), bool))

    def from_zero(self) -> list[Planned]:
        """Only where a grid wraps around is a node read before it is set."""
        is_unset = self.neighbours_turns >= self.turns
        starts = is_unset.all(0)
        is_read = np.zeros(len(starts), bool)
        is_read[self.neighbours_turns[is_unset & ~starts]] = True
        cleared, due = self.runs(CLEAR, is_read)
        before_all = Planned(cleared, np.full_like(due, -1))
        return [before_all, self.runs(START, starts), self.runs(RELAX, ~starts)]

    def restrictions(self) -> Planned:
        """A residual is handed on as soon as it is final, while its node is still in the cache."""
        last = self.neighbours_turns.max(0)
        # The others have no residual, since nothing around them changed after their turn.
        runs, firsts = self.runs(RESTRICT, last > self.turns)
        return Planned(runs, np.maximum.reduceat(np.where(last > self.turns, last, 0), firsts))

    def way_down(self, sweeps: int) -> Array:
        passes = [self.from_zero(), *([self.plain] for _ in range(sweeps - 1))]
        passes[-1].append(self.restrictions())
        return np.concatenate([_when_due(parts) for parts in passes])


def _when_due(parts: list[Planned]) -> Array:
    runs, due = map(np.concatenate, zip(*parts, strict=True))
    return np.asarray(runs[np.argsort(due, kind="stable")])


def grids(side: int, dim: int) -> Grids:
    sides = [side]
    while sides[-1] > 1:
        sides.append(-(-sides[-1] // 2))
    starts = np.cumsum([0, *(side**dim for side in sides)])
    parents, sweeps, cycle = [], [], []
    for side, start, end in zip(sides, starts, starts[1:], strict=False):
        sweep = _Sweep(side, dim, start)
        parents.append(end + sweep.parents)
        sweeps.append(sweep.plain.runs)
        cycle.append(sweep.way_down(COARSE_SWEEPS if start else FINE_SWEEPS))
    return Grids(
        (0,) * sweeps[0].shape[1],
        starts,
        np.concatenate(parents).astype(np.uint32),
        np.concatenate(sweeps),
        np.cumsum([0, *map(len, sweeps)]),
        np.concatenate(cycle),
    )


@borrowing
def nodes_of(run: Run) -> range:
    return range(run[1], run[2], 2)


@borrowing
def dim_of(run: Run) -> int:
    return (len(run) - 3) // 2


@borrowing
def neighbours(run: Run, node: int, axis: int) -> tuple[int, int]:
    """The nodes ahead and behind."""
    return node + run[3 + axis], node + run[3 + dim_of(run) + axis]

"""Kernels that take a few steps of Krogstad's exponential Runge-Kutta method, of order four.

Each sample has its own step. Its error is estimated against the method of order three that takes
the rate at the new state for the last stage, and that rate begins the next step.
"""

import math
from typing import NamedTuple

import numpy as np

from opbench.values import Array
from opbench_generators.evolution.complex_lanes import load, square, store
from opbench_generators.evolution.packing import pack, unpack
from opbench_generators.evolution.rates import Plan, Room, evaluate
from opbench_generators.solvers.batched import lanes
from opbench_generators.solvers.batched.lanes import LANES, Row, borrowing, kernel

SMALL = 1 / 16  # where the series of phi_3 is exact in double precision
SERIES = tuple(1 / math.factorial(k) for k in range(10, 2, -1))
# With z = h L, the weights of a step are h times these.
HALF_1, HALF_2 = 0, 1  # phi_1(z / 2) / 2 and phi_2(z / 2)
WHOLE_1, WHOLE_2 = 2, 3  # phi_1(z) and 2 phi_2(z)
MIDDLE, LAST = 4, 5  # 2 phi_2(z) - 4 phi_3(z) and 4 phi_3(z) - phi_2(z)
WEIGHTS, STAGES = 6, 6


class Diagonal(NamedTuple):
    """L, and how the errors of a step are measured."""

    symbol: Array  # (unknowns, rows, LANES), real or complex
    halvings: Array  # (unknowns, rows): after so many, no step's h L is above SMALL
    multiplicity: Array  # (rows, LANES): how many waves each number stands for
    gains: Array  # (unknowns, products): the most that a product's dropped waves could add
    rounding: float  # a bound on a transform's relative error


class Work(NamedTuple):
    weights: Array  # (WEIGHTS, unknowns, rows, LANES), like the symbol
    stages: Array  # (STAGES, unknowns, rows, LANES)
    state: Array  # the first of them, as real numbers
    clocks: Array  # each lane's time, and its step
    sums: Array  # each unknown's squared norm, and then the squared errors of its step


class Runs(NamedTuple):
    """For each sample. `advance` reads the first four, and fills in the rest."""

    times: Array
    steps: Array
    counts: Array  # of the steps to take
    floors: Array  # (samples, unknowns): errors are relative to a norm of at least this
    taken: Array
    norms: Array  # (samples, unknowns), after them
    errors: Array  # (samples, 2): the largest of a step, and of the grid, over their limits


@borrowing
def _weigh(symbol: Array, halvings: Array, step: Row, weights: Array, unknown: int) -> None:
    """By a series for a small part of the step, and doubling. Nothing cancels."""
    stride = weights.shape[1] * len(symbol)
    for row in range(len(symbol)):
        z = (step * math.ldexp(1.0, -halvings[row])) * load(symbol, row)
        phi_3 = 0.0 * z
        for coefficient in SERIES:
            phi_3 = z * phi_3 + coefficient
        phi_2 = z * phi_3 + 0.5
        phi_1 = z * phi_2 + 1.0
        half_1, half_2 = phi_1, phi_2
        for _ in range(halvings[row]):
            half_1, half_2, one_and_exp = phi_1, phi_2, z * phi_1 + 2.0
            phi_3 = 0.125 * (one_and_exp * phi_3 + 0.5 * phi_1 + phi_2)
            phi_2 = 0.25 * (one_and_exp * phi_2 + phi_1)
            phi_1, z = 0.5 * (one_and_exp * phi_1), z + z
        place = unknown * len(symbol) + row
        store(weights, HALF_1 * stride + place, (0.5 * step) * half_1)
        store(weights, HALF_2 * stride + place, step * half_2)
        store(weights, WHOLE_1 * stride + place, step * phi_1)
        store(weights, WHOLE_2 * stride + place, (2 * step) * phi_2)
        store(weights, MIDDLE * stride + place, step * (2.0 * phi_2 - 4.0 * phi_3))
        store(weights, LAST * stride + place, step * (4.0 * phi_3 - phi_2))


@borrowing
def _step(plan: Plan, room: Room, diagonal: Diagonal, work: Work, number: int) -> None:
    """From the state and its rate in the first two stages, to the new state in `room.spectra`.

    Only changes are added to the state, so that the weights' rounding does not pile up.
    """
    u, rate, change = work.stages[0], work.stages[1], work.stages[2]
    first, second, third = work.stages[3], work.stages[4], work.stages[5]
    weights, trial, rows = work.weights, room.spectra, u.size // LANES
    time, step = load(work.clocks, 0), load(work.clocks, 1)

    for i in range(rows):
        slope = load(diagonal.symbol, i) * load(u, i) + load(rate, i)
        store(trial, i, load(u, i) + load(weights, HALF_1 * rows + i) * slope)
        store(change, i, load(weights, WHOLE_1 * rows + i) * slope)
    evaluate(plan, room, time + (number + 0.5) * step, first)
    for i in range(rows):
        bend = load(first, i) - load(rate, i)
        store(trial, i, load(trial, i) + load(weights, HALF_2 * rows + i) * bend)
    evaluate(plan, room, time + (number + 0.5) * step, second)
    for i in range(rows):
        bend, euler = load(second, i) - load(rate, i), load(change, i)
        store(trial, i, load(u, i) + (euler + load(weights, WHOLE_2 * rows + i) * bend))
        bends = bend + (load(first, i) - load(rate, i))
        store(change, i, euler + load(weights, MIDDLE * rows + i) * bends)
    evaluate(plan, room, time + (number + 1.0) * step, third)
    for i in range(rows):
        last = load(weights, LAST * rows + i) * (load(third, i) - load(rate, i))
        store(trial, i, load(u, i) + (load(change, i) + last))
    evaluate(plan, room, time + (number + 1.0) * step, rate)


@borrowing
def _measure(room: Room, diagonal: Diagonal, work: Work) -> None:
    """The sums of the step that was just taken."""
    weights, trial, rate, third = work.weights, room.spectra, work.stages[1], work.stages[5]
    unknowns, own_rows, _ = rate.shape
    rows, products = unknowns * own_rows, len(room.dropped)
    for unknown in range(unknowns):
        norm = error = lanes.zero(diagonal.multiplicity)
        for row in range(own_rows):
            i, waves = unknown * own_rows + row, load(diagonal.multiplicity, row)
            norm += waves * square(load(trial, i))
            error += waves * square(
                load(weights, LAST * rows + i) * (load(rate, i) - load(third, i))
            )
        store(work.sums, unknown, norm)
        store(work.sums, unknowns + unknown, error)
    # A finer grid would not lessen what rounding puts into the dropped waves.
    for product in range(products):
        kept, spectrum = lanes.zero(diagonal.multiplicity), trial[len(trial) - products + product]
        for row in range(own_rows):
            kept += square(load(spectrum, row))
        store(room.dropped, product, load(room.dropped, product) - diagonal.rounding**2 * kept)


@borrowing
def _total(sums: Array, dim: int, lane: int) -> float:
    """The root of one sample's sum."""
    total = 0.0
    for own in range(lane, lane + 1 if dim == 1 else LANES):
        total += sums[own]
    return 0.0 if total < 0 else math.sqrt(total)


@borrowing
def _is_accurate(
    dim: int,
    lane: int,
    sample: int,
    room: Room,
    gains: Array,
    sums: Array,
    limits: Array,
    runs: Runs,
) -> bool:
    unknowns = len(gains)
    for unknown in range(unknowns):
        norm = runs.norms[sample, unknown] = _total(sums[unknown], dim, lane)
        of_step, of_grid = _total(sums[unknowns + unknown], dim, lane), 0.0
        for product in range(gains.shape[1]):
            of_grid += gains[unknown, product] * _total(room.dropped[product], dim, lane)
        if not math.isfinite(norm + of_step + of_grid):
            runs.errors[sample, 0] = np.inf
            return False
        scale = max(norm, runs.floors[sample, unknown], 1e-300)
        runs.errors[sample, 0] = max(runs.errors[sample, 0], of_step / (scale * limits[0]))
        runs.errors[sample, 1] = max(runs.errors[sample, 1], of_grid / (scale * limits[1]))
    return bool(max(runs.errors[sample, 0], runs.errors[sample, 1]) <= 1)


@borrowing
def _copy(source: Array, target: Array) -> None:
    for i in range(target.size // LANES):
        store(target, i, load(source, i))


@kernel
def advance(
    plan: Plan,
    room: Room,
    diagonal: Diagonal,
    work: Work,
    limits: Array,
    states: Array,
    chosen: Array,
    runs: Runs,
) -> None:
    """Take the chosen samples' steps. Each stops before the first one that is beyond the limits."""
    width, u = LANES if plan.dim == 1 else 1, work.stages[0]
    for start in range(0, len(chosen), width):
        members = chosen[start : start + width]
        for lane in range(LANES):
            sample = members[min(lane, len(members) - 1)]
            work.clocks[0, lane], work.clocks[1, lane] = runs.times[sample], runs.steps[sample]
            runs.taken[sample], runs.errors[sample, 0], runs.errors[sample, 1] = 0, 0, 0
        pack(states, members, plan.highest, room.planes)
        for unknown in range(len(u)):
            symbol, halvings = diagonal.symbol[unknown], diagonal.halvings[unknown]
            _weigh(symbol, halvings, load(work.clocks, 1), work.weights, unknown)
        evaluate(plan, room, load(work.clocks, 0), work.stages[1])
        number, running = 0, len(members)
        while running:
            _copy(room.spectra, u)
            _step(plan, room, diagonal, work, number)
            _measure(room, diagonal, work)
            for lane, sample in enumerate(members):
                if runs.taken[sample] != number or number == runs.counts[sample]:
                    continue
                if not _is_accurate(
                    plan.dim, lane, sample, room, diagonal.gains, work.sums, limits, runs
                ):
                    running -= 1
                    if number:
                        unpack(work.state, lane, plan.highest, states[sample])
                    continue
                runs.taken[sample] += 1
                if number + 1 == runs.counts[sample]:
                    running -= 1
                    unpack(room.planes[: len(u)], lane, plan.highest, states[sample])
            number += 1

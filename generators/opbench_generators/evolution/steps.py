"""Kernels that take a few steps of Krogstad's exponential Runge-Kutta method, of order four.

Each sample has its own step. Its error is estimated against the method of order three that takes
the rate at the new state for the last stage, and that rate begins the next step. This sees nothing
where the stages are exact, as with a forcing in time. So the rate's second difference within the
step is a second estimate, once a power has given it the order of the first.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from opbench.values import Array
from opbench_generators.evolution.complex_lanes import load, square, store
from opbench_generators.evolution.packing import pack, unpack
from opbench_generators.evolution.rates import Plan, Room, evaluate
from opbench_generators.solvers.batched import lanes
from opbench_generators.solvers.batched.lanes import LANES, Row, borrowing, inlined, kernel, maximum

SMALL = 1 / 16  # where the series of phi_3 is exact in double precision
SERIES = tuple(1 / math.factorial(k) for k in range(10, 2, -1))
# With z = h L, the weights of a step are h times these.
HALF_1, HALF_2 = 0, 1  # phi_1(z / 2) / 2 and phi_2(z / 2)
WHOLE_1, WHOLE_2 = 2, 3  # phi_1(z) and 2 phi_2(z)
MIDDLE, LAST = 4, 5  # 2 phi_2(z) - 4 phi_3(z) and 4 phi_3(z) - phi_2(z)
WEIGHTS = 6
STATE, RATE, CHANGE, FIRST, SECOND, THIRD = range(STAGES := 6)
# When in a step each stage takes its rate, and where that goes. The last is the next step's first.
SHARES, RESULTS = (0.0, 0.5, 0.5, 1.0, 1.0), (RATE, FIRST, SECOND, THIRD, RATE)
OF_STEP, OF_GRID = 0, 1
FAINT = 1e-3  # of a field's largest norm so far. Errors are relative to no less than this.
TINY = 1e-280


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
    floors: Array  # (unknowns, LANES)
    norms: Array  # likewise, of the new state
    verdicts: Array  # OF_STEP and OF_GRID


class Runs(NamedTuple):
    """For each sample. `advance` fills in the last two, and raises the floors."""

    times: Array
    steps: Array
    counts: Array  # of the steps to take
    floors: Array  # (samples, fields): errors are relative to a norm of at least this
    taken: Array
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
def _next_trial(stage: int, symbol: Array, weights: Array, stages: Array, trial: Array) -> None:
    """The state at which a stage takes its rate. After the last, it is the new state.

    Only changes are added to the state, so that the weights' rounding does not pile up.
    """
    u, rate, change = stages[STATE], stages[RATE], stages[CHANGE]
    latest, rows = stages[RESULTS[stage - 1]], u.size // LANES
    if stage == 1:
        for i in range(rows):
            store(u, i, load(trial, i))
            slope = load(symbol, i) * load(u, i) + load(rate, i)
            store(trial, i, load(u, i) + load(weights, HALF_1 * rows + i) * slope)
            store(change, i, load(weights, WHOLE_1 * rows + i) * slope)
    elif stage == 2:
        for i in range(rows):
            bend = load(latest, i) - load(rate, i)
            store(trial, i, load(trial, i) + load(weights, HALF_2 * rows + i) * bend)
    elif stage == 3:
        for i in range(rows):
            bend, euler = load(latest, i) - load(rate, i), load(change, i)
            store(trial, i, load(u, i) + (euler + load(weights, WHOLE_2 * rows + i) * bend))
            bends = bend + (load(stages[FIRST], i) - load(rate, i))
            store(change, i, euler + load(weights, MIDDLE * rows + i) * bends)
    else:
        for i in range(rows):
            last = load(weights, LAST * rows + i) * (load(latest, i) - load(rate, i))
            store(trial, i, load(u, i) + (load(change, i) + last))
            middle = load(stages[FIRST], i) + load(stages[SECOND], i)
            bend = middle - (load(rate, i) + load(latest, i))
            store(change, i, load(weights, MIDDLE * rows + i) * bend)


@borrowing
def _root_of_sum(squares: Row, dim: int, scratch: Array) -> Row:
    """In the plane, all the lanes belong to one sample."""
    lanes.store(scratch, 0, squares)
    if dim == 2:
        total = 0.0
        for lane in range(LANES):
            total += scratch[lane]
        lanes.store(scratch, 0, total)
    sums = lanes.load(scratch, 0)
    return lanes.sqrt(lanes.if_greater(0, sums, 0, sums))


@inlined
def _judge(dim: int, room: Room, diagonal: Diagonal, work: Work, limits: Array) -> None:
    """The norms of the new state, and its errors over their limits. Overflow gives NaN."""
    trial, rate, third = room.spectra, work.stages[RATE], work.stages[THIRD]
    unknowns, rows, _ = rate.shape
    products, zero = len(room.dropped), lanes.zero(diagonal.multiplicity)
    scratch = work.verdicts[OF_STEP]
    # A finer grid would not lessen what rounding puts into the dropped waves.
    for product in range(products):
        kept, first = zero, (len(trial) - products + product) * rows
        for i in range(first, first + rows):
            kept += square(load(trial, i))
        dropped = load(room.dropped, product) - diagonal.rounding**2 * kept
        store(room.dropped, product, _root_of_sum(dropped, dim, scratch))
    of_step = of_grid = lanes.zero(scratch)
    for unknown in range(unknowns):
        norm = error = bend = beyond = zero
        for i in range(unknown * rows, (unknown + 1) * rows):
            waves = load(diagonal.multiplicity, i - unknown * rows)
            last = load(work.weights, LAST * unknowns * rows + i)
            norm += waves * square(load(trial, i))
            error += waves * square(last * (load(rate, i) - load(third, i)))
            bend += waves * square(load(work.stages[CHANGE], i))
        for product in range(products):
            beyond += diagonal.gains[unknown, product] * load(room.dropped, product)
        size, estimate = _root_of_sum(norm, dim, scratch), _root_of_sum(error, dim, scratch)
        store(work.norms, unknown, size)
        scale = maximum(size, load(work.floors, unknown) + TINY)
        bent = _root_of_sum(bend, dim, scratch) / scale
        not_finite = 0 * (of_step + size + estimate + bent + beyond)
        relative = maximum(estimate / scale, bent * lanes.sqrt(bent) / 4)
        of_step = maximum(of_step, relative / limits[0]) + not_finite
        of_grid = maximum(of_grid, beyond / (scale * limits[1]))
    store(work.verdicts, OF_STEP, of_step)
    store(work.verdicts, OF_GRID, of_grid)


@inlined
def _begin(members: Array, work: Work, runs: Runs) -> None:
    """The last member fills the spare lanes."""
    for lane in range(LANES):
        sample = members[min(lane, len(members) - 1)]
        work.clocks[0, lane], work.clocks[1, lane] = runs.times[sample], runs.steps[sample]
        runs.taken[sample], runs.errors[sample, 0], runs.errors[sample, 1] = 0, 0, 0
        for unknown in range(len(work.floors)):
            work.floors[unknown, lane] = runs.floors[sample, unknown]


@inlined
def _settle(
    number: int, members: Array, highest: int, room: Room, work: Work, states: Array, runs: Runs
) -> int:
    """Keep each member's step or stop before it. Returns how many have more steps to take."""
    running, unknowns = 0, len(work.norms)
    for lane, sample in enumerate(members):
        if runs.taken[sample] != number or number == runs.counts[sample]:
            continue
        of_step, of_grid = work.verdicts[OF_STEP, lane], work.verdicts[OF_GRID, lane]
        of_step = np.inf if math.isnan(of_step) else of_step
        runs.errors[sample, 0] = max(runs.errors[sample, 0], of_step)
        runs.errors[sample, 1] = max(runs.errors[sample, 1], of_grid)
        if of_step > 1 or of_grid > 1:
            if number:
                unpack(work.state, lane, highest, states[sample])
            continue
        runs.taken[sample] += 1
        if runs.taken[sample] < runs.counts[sample]:
            running += 1
            continue
        unpack(room.planes[:unknowns], lane, highest, states[sample])
        for unknown in range(unknowns):
            floor = FAINT * work.norms[unknown, lane]
            runs.floors[sample, unknown] = max(runs.floors[sample, unknown], floor)
    return running


@partial(kernel, _nrt=False)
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
    width = LANES if plan.dim == 1 else 1
    for start in range(0, len(chosen), width):
        members = chosen[start : start + width]
        _begin(members, work, runs)
        pack(states, members, plan.highest, room.planes)
        time, step = load(work.clocks, 0), load(work.clocks, 1)
        for unknown in range(len(work.norms)):
            symbol, halvings = diagonal.symbol[unknown], diagonal.halvings[unknown]
            _weigh(symbol, halvings, step, work.weights, unknown)
        number, stage = 0, 0
        while True:
            now = time + (number + SHARES[stage]) * step
            evaluate(plan, room, now, work.stages[RESULTS[stage]])
            if stage == 4:
                _judge(plan.dim, room, diagonal, work, limits)
                if not _settle(number, members, plan.highest, room, work, states, runs):
                    break
                number, stage = number + 1, 0
            stage += 1
            _next_trial(stage, diagonal.symbol, work.weights, work.stages, room.spectra)

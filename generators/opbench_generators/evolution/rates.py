"""Kernels for N(u), the part of the rate that is not diagonal.

On a line, the lanes hold samples. In the plane they hold columns of one sample, so
that its arrays stay in cache: waves along y while x is transformed, and then points along x.
"""

from typing import NamedTuple

import numpy as np

from opbench.values import Array
from opbench_generators.evolution import fft
from opbench_generators.evolution.complex_lanes import load, nothing, square, store, transpose
from opbench_generators.evolution.equation import CLOCK, CODES, SUM
from opbench_generators.solvers.batched import lanes
from opbench_generators.solvers.batched.lanes import LANES, Row, borrowing, inlined

TIMES, OVER, POWER = CODES[np.multiply], CODES[np.divide], CODES[np.power]
MINIMUM, MAXIMUM, ABSOLUTE = CODES[np.minimum], CODES[np.maximum], CODES[np.absolute]
SIN, COS, TANH = CODES[np.sin], CODES[np.cos], CODES[np.tanh]
EXP, LOG = CODES[np.exp], CODES[np.log]


class Routes(NamedTuple):
    """Each adds a source's spectrum, times a multiplier, to a target's. They go by target."""

    targets: Array
    sources: Array
    multipliers: Array  # (routes, rows, LANES)


class Program(NamedTuple):
    instructions: Array  # a row each: its code, and the registers of its result and its operands
    factors: Array  # a row each: a, b and c
    syntheses: int  # they go to the first registers
    products: Array  # the registers that are taken back
    registers: int


class Plan(NamedTuple):
    """All that a grid's rates take, apart from the state."""

    dim: int
    highest: int  # wavenumber
    roots: Array  # of one, as many as the grid has points a side
    to_grid: Routes
    program: Program
    to_rates: Routes


class Room(NamedTuple):
    """One thread's work arrays."""

    spectra: Array  # the fields, and then the products
    planes: Array  # the same memory as real numbers
    transformed: Array  # the spectra that go to the grid
    columns: Array  # in the plane: the same with x transformed, as (spectra, groups, points)
    line: Array  # and LANES of their points
    registers: Array  # (registers, points, LANES)
    paired: Array  # the same memory as complex rows
    dropped: Array  # for each product, the squared size of its waves beyond the highest


@inlined
def _follow(routes: Routes, sources: Array, targets: Array) -> None:
    for route in range(len(routes.targets)):
        source, target = sources[routes.sources[route]], targets[routes.targets[route]]
        is_first = route == 0 or routes.targets[route] != routes.targets[route - 1]
        multiplier = routes.multipliers[route]
        for row in range(len(source)):
            term = load(multiplier, row) * load(source, row)
            store(target, row, term if is_first else load(target, row) + term)


@borrowing
def _function(code: int, a: float, b: float) -> float:
    if code == SIN:
        return np.sin(a)
    if code == COS:
        return np.cos(a)
    if code == TANH:
        return np.tanh(a)
    if code == EXP:
        return np.exp(a)
    if code == LOG:
        return np.log(a)
    if code == POWER:
        return a**b
    if code == MINIMUM:
        return min(a, b)
    if code == MAXIMUM:
        return max(a, b)
    return abs(a) if code == ABSOLUTE else np.sqrt(a)


@borrowing
def _apply(code: int, first: Array, second: Array, out: Array) -> None:
    """A function of the time alone is the same at every point, and is worked out once."""
    for lane in range(LANES):
        a = b = value = np.nan
        for i in range(len(out)):
            if first[i, lane] != a or second[i, lane] != b:
                a, b = first[i, lane], second[i, lane]
                value = _function(code, a, b)
            out[i, lane] = value


@inlined
def _run(program: Program, registers: Array, time: Row) -> None:
    for number in range(len(program.instructions)):
        code, places = program.instructions[number, 0], program.instructions[number, 1:]
        out, first, second = registers[places[0]], registers[places[1]], registers[places[2]]
        a, b, c = program.factors[number, 0], program.factors[number, 1], program.factors[number, 2]
        if code == TIMES:
            for i in range(len(out)):
                store(out, i, load(first, i) * load(second, i))
        elif code == SUM:
            for i in range(len(out)):
                store(out, i, a * load(first, i) + (b * load(second, i) + c))
        elif code == OVER:
            for i in range(len(out)):
                store(out, i, load(first, i) / load(second, i))
        elif code == CLOCK:
            for i in range(len(out)):
                store(out, i, a * time + c)
        else:
            _apply(code, first, second, out)


@inlined
def _along_last_axis(plan: Plan, room: Room, given: Array, products: Array, time: Row) -> None:
    program = plan.program
    for number in range(program.syntheses):
        fft.to_points(given[number], plan.highest, plan.roots, room.paired[number])
    _run(program, room.registers, time)
    for number, register in enumerate(program.products):
        dropped = fft.to_waves(room.paired[register], plan.highest, plan.roots, products[number])
        store(room.dropped, number, load(room.dropped, number) + dropped)


@inlined
def _in_the_plane(plan: Plan, room: Room, products: Array, time: Row) -> None:
    """A spectrum has the waves -highest to highest along x, for each group of LANES along y."""
    columns, line, highest = room.columns, room.line, plan.highest
    _, groups, points, _ = columns.shape
    waves, zero = 2 * highest + 1, nothing(columns)
    for number in range(plan.program.syntheses):
        for group in range(groups):
            column, spectrum = columns[number, group], room.transformed[number, group * waves :]
            for k in range(highest + 1, points - highest):
                store(column, k, zero)
            for k in range(-highest, highest + 1):
                store(column, k if k >= 0 else points + k, load(spectrum, highest + k))
            fft.transform(column, plan.roots, fft.SYNTHESIS)
    for first in range(0, points, LANES):
        for number in range(plan.program.syntheses):
            for group in range(groups):
                transpose(columns[number, group], first, line[number], group * LANES)
        _along_last_axis(plan, room, line, line, time)
        for number in range(len(products)):
            for k in range(highest + 1, groups * LANES):
                store(line[number], k, zero)
            for group in range(groups):
                transpose(line[number], group * LANES, columns[number, group], first)
    for number in range(len(products)):
        dropped = points * load(room.dropped, number)  # as this transform would have scaled it
        for group in range(groups):
            column, spectrum = columns[number, group], products[number, group * waves :]
            fft.transform(column, plan.roots, fft.ANALYSIS)
            for k in range(highest + 1, points - highest):
                dropped += square(load(column, k))
            for k in range(-highest, highest + 1):
                store(spectrum, highest - k, load(column, k if k >= 0 else points + k))
        store(room.dropped, number, dropped)


@inlined
def evaluate(plan: Plan, room: Room, time: Row, rates: Array) -> None:
    """N of the fields in `room.spectra`."""
    products = room.spectra[len(room.spectra) - len(plan.program.products) :]
    for number in range(len(products)):
        lanes.store(room.dropped, number, 0)
    _follow(plan.to_grid, room.spectra, room.transformed)
    if plan.dim == 1:
        _along_last_axis(plan, room, room.transformed, products, time)
    else:
        _in_the_plane(plan, room, products, time)
    _follow(plan.to_rates, room.spectra, rates)

"""An equation on one grid: the arrays that the kernels take."""

import math
from typing import Any

import numpy as np

from opbench.base.limits import MAX_POINTS_IN_TIME
from opbench.values import Array
from opbench_generators.evolution import steps
from opbench_generators.evolution.complex_lanes import planar
from opbench_generators.evolution.equation import Equation, Multiplier, values_of
from opbench_generators.evolution.rates import Plan, Program, Room, Routes
from opbench_generators.solvers.batched import lanes
from opbench_generators.solvers.batched.lanes import LANES, MOST_LANES


def sides(dim: int) -> Array:
    """The points a side that a grid may have. They fill whole rows, and suit the transform."""
    every = sorted(factor << power for factor in (8, 9, 12) for power in range(2, 12))
    return np.array([n for n in every if n % MOST_LANES == 0 and n <= MAX_POINTS_IN_TIME[dim]])


def highest_wave(equation: Equation, points: Any) -> Any:
    """No product of such waves is mistaken for one of them."""
    return (points - 1) // (equation.degree + 1)


def edge_waves(dim: int, highest: int) -> tuple[Array, Array]:
    """The wavenumbers along x and y of some waves just beyond a grid."""
    edge = 2 * np.pi * (highest + 1)
    across = edge * np.linspace(-1, 1, 9) * (dim - 1)
    kx, ky = np.full_like(across, edge), across
    return (kx, ky) if dim == 1 else (np.append(kx, ky), np.append(ky, kx))


def coupling_radius(equation: Equation, kx: Array, ky: Array) -> Array:
    """How much faster the unknowns drive each other's waves, as in a wave equation, than L acts."""
    count = equation.unknowns
    matrices = np.zeros((len(kx), count, count), complex)
    for (unknown, source), multiplier in equation.to_rates.items():
        if source < count:
            matrices[:, unknown, source] = values_of(multiplier, kx, ky)
    damping = np.min([np.abs(values_of(own, kx, ky).real) for own in equation.linear], 0)
    return np.asarray(np.maximum(0, np.abs(np.linalg.eigvals(matrices)).max(1) - damping))


def _program(equation: Equation, dtype: Any) -> Program:
    """A register is used again once its value is spent, so that they all stay in cache."""
    values = equation.values
    syntheses = [number for number, value in enumerate(values) if value is None]
    instructions = {number: value for number, value in enumerate(values) if value}
    last_use = {
        operand: number
        for number, own in instructions.items()
        for operand in (own.first, own.second)
    }
    last_use |= dict.fromkeys(equation.products, len(values))
    places = {value: place for place, value in enumerate(syntheses)}
    rows = []
    for number, own in instructions.items():
        busy = {place for value, place in places.items() if last_use[value] > number}
        places[number] = min(set(range(len(busy) + 1)) - busy)
        first = places.get(own.first, 0)
        rows.append([own.code, places[number], first, places.get(own.second, first)])
    return Program(
        np.array(rows, int).reshape(-1, 4),
        np.array([(own.a, own.b, own.c) for own in instructions.values()], dtype).reshape(-1, 3),
        len(syntheses),
        np.array([places[value] for value in equation.products], int),
        max(places.values(), default=0) + 1,
    )


class Discrete:
    def __init__(self, equation: Equation, dim: int, points: int, dtype: Any) -> None:
        self.equation, self.dim, self.points, self.dtype = equation, dim, points, dtype
        self.highest = highest = highest_wave(equation, points)
        self.groups = -(-(highest + 1) // LANES)
        if dim == 1:
            along_last = np.arange(highest + 1)[:, None].repeat(LANES, 1)
            numbers = along_last, 0 * along_last
        else:
            along_x = np.tile(np.arange(-highest, highest + 1), self.groups)[:, None]
            along_last = (
                np.arange(self.groups * LANES).reshape(-1, LANES).repeat(2 * highest + 1, 0)
            )
            numbers = along_x, along_last
        self._wavenumbers = [2 * np.pi * each for each in numbers]
        self._is_kept = along_last <= highest
        self.rows = len(along_last)

        unscaled = 1 / (2 * points**dim)  # what analysis leaves to be done
        zeros: dict[tuple[int, int], Multiplier] = {(unknown, 0): [] for unknown in self._unmoved()}
        self.plan = Plan(
            dim,
            highest,
            np.exp(2j * np.pi * np.arange(points) / points).astype(self.complex),
            self._routes(equation.to_grid, 1),
            _program(equation, dtype),
            self._routes(zeros | equation.to_rates, unscaled),
        )
        symbol = np.array([self._values(each) for each in equation.linear])
        longest = max(equation.problem.horizon, equation.problem.warm_up)
        largest = np.maximum(2, longest * np.abs(symbol).max(2) / steps.SMALL)
        self.diagonal = steps.Diagonal(
            planar(symbol if symbol.imag.any() else symbol.real, dtype),
            np.ceil(np.log2(largest)).astype(int),
            planar(self._is_kept * (1 + (along_last > 0)), dtype),
            math.sqrt(2) * unscaled * self._gains(),
            2 * float(np.finfo(dtype).eps),
        )

    @property
    def complex(self) -> np.dtype:
        return np.promote_types(self.dtype, np.complex64)

    def _unmoved(self) -> set[int]:
        """The unknowns whose N is zero."""
        return set(range(self.equation.unknowns)) - {target for target, _ in self.equation.to_rates}

    def _values(self, multiplier: Multiplier) -> Array:
        return np.asarray(values_of(multiplier, *self._wavenumbers) * self._is_kept)

    def _routes(self, multipliers: dict[tuple[int, int], Multiplier], of_products: float) -> Routes:
        ends, fields = sorted(multipliers), len(self.equation.names)
        values = [
            self._values(multipliers[target, source]) * (of_products if source >= fields else 1)
            for target, source in ends
        ]
        targets, sources = np.array(ends, int).reshape(-1, 2).T.copy()
        rows = np.array(values, complex).reshape(-1, self.rows, LANES)
        return Routes(targets, sources, planar(rows, self.dtype))

    def _gains(self) -> Array:
        """A wave just beyond the grid grows until it is damped or turned, or until the horizon."""
        equation, (kx, ky) = self.equation, edge_waves(self.dim, self.highest)
        coupling = coupling_radius(equation, kx, ky)
        gains = np.zeros((equation.unknowns, len(equation.products)))
        for (unknown, source), multiplier in equation.to_rates.items():
            damping = np.abs(values_of(equation.linear[unknown], kx, ky))
            rate = np.maximum(damping + coupling, 1 / equation.problem.horizon)
            if (product := source - len(equation.names)) >= 0:
                gains[unknown, product] = (np.abs(values_of(multiplier, kx, ky)) / rate).max()
        return gains

    def _as_real(self, spectra: Array) -> Array:
        return spectra.view(self.dtype).reshape(len(spectra), self.rows, 2, LANES)

    def _room(self) -> Room:
        program, fields = self.plan.program, len(self.equation.names)
        products = len(program.products)
        in_the_plane = max(program.syntheses, products) * (self.dim - 1)
        registers = lanes.empty(program.registers, self.points, dtype=self.dtype)
        spectra = lanes.empty(fields + products, self.rows, dtype=self.complex)
        return Room(
            spectra=spectra,
            planes=self._as_real(spectra),
            transformed=lanes.empty(program.syntheses, self.rows, dtype=self.complex),
            columns=lanes.empty(in_the_plane, self.groups, self.points, dtype=self.complex),
            line=lanes.empty(in_the_plane, self.groups * LANES, dtype=self.complex),
            registers=registers,
            paired=registers.reshape(program.registers, -1, 2 * LANES).view(self.complex),
            dropped=lanes.empty(products, dtype=self.dtype),
        )

    def arguments(self) -> tuple[Plan, Room, steps.Diagonal, steps.Work]:
        """The first ones of `steps.advance`, with new work arrays."""
        shape = self.equation.unknowns, self.rows
        stages = lanes.empty(steps.STAGES, *shape, dtype=self.complex)
        work = steps.Work(
            weights=lanes.empty(steps.WEIGHTS, *shape, dtype=self.diagonal.symbol.dtype),
            stages=stages,
            state=self._as_real(stages[0]),
            clocks=lanes.empty(2, dtype=float),
            floors=lanes.empty(self.equation.unknowns, dtype=float),
            norms=lanes.empty(self.equation.unknowns, dtype=float),
            verdicts=lanes.empty(2, dtype=float),
        )
        return self.plan, self._room(), self.diagonal, work

"""Microseconds for one rate of Navier-Stokes, beside a library's time for the transforms alone.

The library does one inverse and one forward complex transform, which is the least that the rate
takes. Ours includes the multipliers, the products and a quarter of a step.
"""

import json
import time

import numpy as np
import scipy.fft

from opbench_generators.evolution.equation import Equation
from opbench_generators.evolution.trajectories import Grids, Limits, Trajectories
from opbench_generators.problems.navier_stokes import NavierStokes

SIDES, POINTS_TO_TIME = (48, 128, 256), 2**25


def least_seconds(function):
    times = []
    for _ in range(4):
        began = time.perf_counter()
        function()
        times.append(time.perf_counter() - began)
    return min(times)


def row(points):
    grids = Grids(Equation(NavierStokes(viscosity=1e-3), ["w"], {"forcing": "0.0"}), 2)
    samples, steps = np.arange(16), max(8, POINTS_TO_TIME // (64 * points**2))
    below = np.full((16, 1), grids.sides.tolist().index(points) - 1)
    states = np.random.default_rng(0).normal(size=(16, 1, 9, 9)).astype(np.float32)
    limits, rates = Limits(1e9, 1e9, 1, steps), 4 * steps * len(samples)
    z = np.ones((points, points), np.complex64)

    def ours():
        next(Trajectories(grids, limits, states.copy(), samples, [0, 0.1], below).frames())

    def library():
        for _ in range(rates):
            scipy.fft.fft2(scipy.fft.ifft2(z), overwrite_x=True)

    own, theirs = (1e6 * least_seconds(each) / rates for each in (ours, library))
    return [f"{points} x {points}", f"{theirs:.3g}", f"{own:.3g}", f"{theirs / own:.1f}"]


if __name__ == "__main__":
    header = ["grid", "scipy.fft's transforms, us", "our whole rate, us", "speed-up"]
    print(json.dumps([header, *map(row, SIDES)]))

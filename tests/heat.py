"""A map in closed form with two inputs, a scalar and a vector output, and times.

u_t = diffusion laplace u + heating,   u(0) = start,   flux = -diffusion grad u   on the 2D torus
"""

import numpy as np

from opbench.recipes.resolved import Input
from opbench.sampling.measures import Measure
from opbench.spaces import Field, Fourier
from opbench_generators.problems.closed_form import ClosedForm

TIMES = (0.5, 1.0, 2.0)
STATE, HEATING, FLUX = (Fourier(dim=2, modes=modes) for modes in (26, 17, 41))
GRID = 16


class Heat(ClosedForm):
    diffusion: float = 0.01

    def inputs(self, dim, asked):
        measure = Measure(smoothness=2, radius=asked.radius or 1)
        return [
            Input(field=Field(name="start", space=STATE), measure=measure),
            Input(field=Field(name="heating", space=HEATING, offset="1"), measure=measure),
        ]

    def outputs(self, dim):
        return [
            Field(name="u", space=STATE, times=TIMES),
            Field(name="flux", space=FLUX, components=("x", "y"), times=TIMES),
        ]

    def mapping(self, x):
        rates, times = self.diffusion * STATE.eigenvalues, np.array(TIMES)[:, None]
        gains = np.where(rates, -np.expm1(-rates * times) / np.where(rates, rates, 1), times)
        waves = 2j * np.pi * np.fft.fftfreq(GRID, 1 / GRID)

        def solve(rows):
            start, heating = x.split(rows)
            heating = STATE.rows(heating)[0] + np.eye(1, STATE.modes)
            u = start[:, None] * np.exp(-rates * times) + heating[:, None] * gains
            spectrum = np.fft.fft2(STATE.decode(u, GRID))
            slopes = np.stack([spectrum * waves[:, None], spectrum * waves], 1)
            flux = FLUX.encode(-self.diffusion * np.fft.ifft2(slopes).real)
            return np.hstack([u.reshape(len(rows), -1), flux.reshape(len(rows), -1)])

        return solve

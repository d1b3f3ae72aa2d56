"""A posterior by MCMC through the solver, and the same through a fitted FrameNet."""

import sys

import numpy as np
from scipy.special import erf, erfinv

import opbench

CHAINS, SHOWN = 16, 12
op, case = opbench.operator("darcy"), opbench.load("darcy", "test", 1).as_inverse(noise_level=0.01)
scale, sigma = opbench.load("darcy", "test", 1).metadata.x_scale, case.sensor_sigma
at_sensors = op.y_space.evaluate(np.eye(op.y_space.modes), case.sensors)


def inputs(w):
    """They have the recipe's uniform law if w is standard normal."""
    return (scale * erf(w / 2**0.5)).astype(np.float32)


def laplace():
    """The posterior's mode in w, and the axes and widths of its normal approximation there."""
    mode = 2**0.5 * erfinv(opbench.baselines.get("gauss-newton")(case)(case)[0] / scale)
    slopes = scale * (2 / np.pi) ** 0.5 * np.exp(-(mode**2) / 2)
    _, gains, axes = np.linalg.svd(op.vjp(inputs(mode), at_sensors.T) * slopes / sigma, False)
    return mode, axes, (1 + gains**2) ** -0.5


def sample(forward, steps, seed=0, beta=0.5):
    """Preconditioned Crank-Nicolson about that approximation: (steps, chains, SHOWN) inputs."""
    (mode, axes, widths), random = laplace(), np.random.default_rng(seed)

    def state(v):
        """The inputs for standard coordinates v, and the posterior's log density over theirs."""
        w = mode + v + (v @ axes.T * (widths - 1)) @ axes
        misfits = (forward(inputs(w)) @ at_sensors - case.x) / sigma
        return inputs(w), (np.vecdot(v, v) - np.vecdot(w, w) - np.vecdot(misfits, misfits)) / 2

    v = random.normal(size=(CHAINS, len(mode)))
    (x, density), kept = state(v), []
    for _ in range(steps):
        proposed = (1 - beta**2) ** 0.5 * v + beta * random.normal(size=v.shape)
        new_x, new_density = state(proposed)
        taken = np.log(random.uniform(size=CHAINS)) < new_density - density
        v[taken], x[taken], density[taken] = proposed[taken], new_x[taken], new_density[taken]
        kept.append(x[:, :SHOWN] / scale[:SHOWN])
    return np.array(kept[steps // 5 :])


def surrogate(n, budget="standard"):
    return opbench.baselines.get("framenet-repu")(opbench.load("darcy", n=n), budget=budget)


if __name__ == "__main__":
    n, steps = map(int, sys.argv[1:] or (1000, 2000))
    exact, fitted = sample(op, steps), sample(surrogate(n), steps, seed=1)
    gaps = (fitted.mean((0, 1)) - exact.mean((0, 1))) / exact.std((0, 1))
    print("The largest gap between the means, in posterior deviations:", np.abs(gaps).max())

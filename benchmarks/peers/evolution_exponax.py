"""The equations in time by exponax, as a capable user would run them.

Usage: evolution_exponax.py RECIPE [--error] [POINTS STEPS SAMPLES]

Each case has the cheapest grid, step and batch that reach the recipe's label error, at order four,
and in float32 unless it is chaotic. Only its compiled rollout is timed, and no warm-up. It starts
from the recipe's own inputs, and `--error` compares its worst frame with opbench's solution on a
finer level.
"""

import json
import sys
import time

import exponax
import jax
import jax.numpy as jnp
import numpy as np

from opbench.access.describe import describe
from opbench_generators.evolution.levels import Levels
from opbench_generators.evolution.states import resized
from opbench_generators.operators import make_operator

# Points a side, steps a frame, and samples at once.
CASES = {
    "burgers": (192, 28, 256),
    "navier-stokes": (48, 8, 8),
    "navier-stokes-fno": (360, 160, 1),
    "allen-cahn": (72, 9, 4),
    "kuramoto-sivashinsky": (128, 480, 64),
}
CHECKED = {
    "burgers": 1024,
    "navier-stokes": 64,
    "navier-stokes-fno": 4,
    "allen-cahn": 16,
    "kuramoto-sivashinsky": 64,
}


class ForcedConvection(exponax.nonlin_fun.VorticityConvection2d):
    forcing: jax.Array

    def __init__(self, points, derivative):
        # exponax's stream function has the opposite sign to that of the FNO paper.
        super().__init__(
            2,
            points,
            convection_scale=-1.0,
            derivative_operator=derivative,
            dealiasing_fraction=2 / 3,
        )
        phase = 2 * np.pi * np.add.outer(*[np.arange(points) / points] * 2)
        self.forcing = exponax.fft(jnp.asarray(0.1 * (np.sin(phase) + np.cos(phase)))[None])

    def __call__(self, vorticity):
        return super().__call__(vorticity) + self.forcing


class NavierStokes(exponax.BaseStepper):
    viscosity: float

    def __init__(self, points, step, viscosity):
        self.viscosity = viscosity
        super().__init__(2, 1.0, points, step, num_channels=1, order=4)

    def _build_linear_operator(self, derivative):
        return self.viscosity * exponax.spectral.build_laplace_operator(derivative, order=2)

    def _build_nonlinear_fun(self, derivative):
        return ForcedConvection(self.num_points, derivative)


def burgers(problem, points, step):
    viscosity = problem["viscosity"]
    return exponax.stepper.Burgers(
        1, 1.0, points, step, diffusivity=viscosity, conservative=True, order=4
    )


def navier_stokes(problem, points, step):
    return NavierStokes(points, step, problem["viscosity"])


def allen_cahn(problem, points, step):
    """Aliasing costs less accuracy than dropping the waves that would cause it."""
    return exponax.stepper.reaction.AllenCahn(
        2, 1.0, points, step, diffusivity=problem["width"] ** 2, order=4, dealiasing_fraction=1
    )


def kuramoto_sivashinsky(problem, points, step):
    jax.config.update("jax_enable_x64", True)
    return exponax.stepper.KuramotoSivashinskyConservative(
        1, problem["length"], points, step, order=4, dealiasing_fraction=1
    )


STEPPERS = {
    each.__name__.replace("_", "-"): each
    for each in (burgers, navier_stokes, allen_cahn, kuramoto_sivashinsky)
}


def solve(resolved, x, points, steps, at_once):
    """The frames' values, and the seconds that a sample took."""
    problem, times, space = resolved.problem, resolved.y.times, resolved.x.space
    stepper = STEPPERS[problem["kind"]](problem, points, times[0] / steps)
    states = space.decode(x * space.resolved_by([points] * resolved.dim), points)
    batches = jnp.asarray(states.reshape(-1, at_once, 1, *states.shape[1:]))
    rollout = exponax.rollout(exponax.RepeatedStepper(stepper, steps), len(times))
    compiled = jax.jit(jax.vmap(rollout)).lower(batches[0]).compile()
    start = time.perf_counter()
    frames = [np.asarray(compiled(batch))[:, :, 0] for batch in batches]
    return np.concatenate(frames), (time.perf_counter() - start) / len(x)


def worst_frame(resolved, x, frames):
    """The root mean square over the samples, of the relative error in all the waves."""
    levels, dim, points = Levels(resolved, resolved.x, resolved.y), resolved.dim, frames.shape[-1]
    line = resolved.x.space.model_construct(dim=1, modes=points - 1)
    to_waves, errors = line.factors(0, np.arange(points) / points) / points, []
    exact = levels.trajectories(levels.limits(3 - dim), x, np.arange(len(x))).frames()
    for values, truth in zip(frames.swapaxes(0, 1), exact, strict=True):
        waves = values[:, None] @ to_waves if dim == 1 else to_waves.T @ values @ to_waves
        ours, theirs = (
            resized(each, max(points, truth.shape[-1]), dim) for each in (truth[:, 0], waves)
        )
        errors.append(np.mean(np.square(ours - theirs).sum((1, 2)) / np.square(ours).sum((1, 2))))
    return float(np.sqrt(np.max(errors)))


if __name__ == "__main__":
    name, *numbers = (word for word in sys.argv[1:] if word != "--error")
    points, steps, at_once = map(int, numbers or CASES[name])
    resolved, is_checked = describe(name).origin.resolved, "--error" in sys.argv
    samples = np.arange(CHECKED[name] if is_checked or at_once > 1 else 1)
    x = make_operator(resolved).warmed(resolved.draw(0, "train", samples), samples)
    frames, seconds = solve(resolved, x, points, steps, at_once)
    report = {"ms": 1e3 * seconds}
    print(json.dumps(report | ({"error": worst_frame(resolved, x, frames)} if is_checked else {})))

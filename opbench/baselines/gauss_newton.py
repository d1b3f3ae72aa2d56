"""The reference of the inverse problem: the posterior mode, by Gauss-Newton through the solver.

The input is x(w) for a standard normal w, so that it has the recipe's law. The mode minimises

    |readings(x(w)) - data|^2 / sigma^2 + |w|^2.

It learns nothing from the training samples.
"""

import numpy as np

from opbench.base.progress import Progress
from opbench.baselines import fitted
from opbench.baselines.model import Arrays, Model
from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.loader.blinded import context_of
from opbench.loader.inverse import sensing
from opbench.store import Metadata
from opbench.store.origin import Sensed
from opbench.values import Array

MAX_STEPS, MAX_HALVINGS = 40, 6
LONGEST_STEP = 3  # in w; a longer one could reach inputs that cannot be solved
SETTLED = 0.1  # a fall of the objective, which is twice a log density, that is not worth a step
NUMBERS_AT_ONCE = 2**22  # of the derivatives


def suits(metadata: Metadata) -> bool:
    origin = metadata.origin
    if not (
        isinstance(origin, Sensed) and origin.by.resolved.mesh and origin.by.resolved.is_scalar
    ):
        return False
    drawn = origin.by.resolved.input
    return drawn.measure.law != "ball" and drawn.field.link.kind != "threshold" and not drawn.grid


def fit(train: Dataset) -> Model:
    if not suits(train.metadata):
        raise InputError(
            "gauss-newton is for --task inverse, with input coefficients that are uniform or "
            "normal, and a link that has a derivative; choose another baseline."
        )
    origin = np.array(sensing(train.metadata).model_dump_json())
    return Model("gauss_newton", fitted.record(train) | {"origin": origin}, parameters=0)


class _Posterior:
    def __init__(self, origin: Sensed) -> None:
        from opbench_generators.function.base import Options
        from opbench_generators.function.operator import Operator

        self.drawn, self.dtype = origin.by.resolved.input, origin.by.resolved.dtype
        # Steps that overshoot need no certified label, and would be slow to get one.
        self.operator = Operator(origin.by, Options(y_grid=origin.sensors, refines=False))
        self.sigma = origin.sigma

    def inputs(self, w: Array) -> tuple[Array, Array]:
        x, slopes = self.drawn.measure.from_normal(self.drawn.field.space, w)
        return x.astype(self.dtype), slopes

    def misfits(self, w: Array, data: Array, sigma: Array) -> Array:
        return np.asarray((self.operator(self.inputs(w)[0]).reshape(data.shape) - data) / sigma)

    def mode(self, data: Array) -> Array:
        # The solver's own error is noise too, and keeps the problem regular where there is none.
        solver_error = self.operator.tolerance * np.sqrt(np.square(data).mean(1, keepdims=True))
        sigma = np.maximum(np.hypot(self.sigma, solver_error), 1e-100)
        w = np.zeros((len(data), self.drawn.field.size))
        misfits, moving = self.misfits(w, data, sigma), np.arange(len(data))
        for _ in range(MAX_STEPS):
            if not len(moving):
                break
            before = _objective(w[moving], misfits[moving])
            steps = self._steps(w[moving], misfits[moving], sigma[moving])
            trying = np.arange(len(moving))
            for _ in range(MAX_HALVINGS):
                rows = moving[trying]
                trial = w[rows] + steps[trying]
                found = self.misfits(trial, data[rows], sigma[rows])
                is_better = _objective(trial, found) < before[trying]
                w[rows[is_better]], misfits[rows[is_better]] = trial[is_better], found[is_better]
                trying, steps = trying[~is_better], steps / 2
            moving = moving[before - _objective(w[moving], misfits[moving]) > SETTLED]
        return self.inputs(w)[0]

    def _steps(self, w: Array, misfits: Array, sigma: Array) -> Array:
        """To the mode of the linearised problem, which is solved in the space of the readings."""
        x, slopes = self.inputs(w)
        J = self.operator.jacobian(x) * (slopes / sigma)[:, None]
        gram = J @ J.mT + np.eye(J.shape[1])
        steps = (J.mT @ np.linalg.solve(gram, J @ w[..., None] - misfits[..., None]))[..., 0] - w
        lengths = np.linalg.norm(steps, axis=1, keepdims=True)
        return np.asarray(steps / np.maximum(1, lengths / LONGEST_STEP))


def _objective(w: Array, misfits: Array) -> Array:
    return np.asarray(np.vecdot(misfits, misfits) + np.vecdot(w, w))


def predict(arrays: Arrays, inputs: Dataset) -> Array:
    posterior = _Posterior(Sensed.model_validate_json(str(arrays["origin"])))
    if inputs.metadata.x.size != (count := fitted.side_of(arrays, "x").size):
        raise InputError(f"This model was fitted to the readings of {count} sensors; fit it again.")
    data = inputs.x
    length = max(1, NUMBERS_AT_ONCE // (data.shape[1] * posterior.drawn.field.size))
    modes = []
    with Progress(context_of(inputs).progress).bar("gauss-newton", len(data), delay=5) as bar:
        for start in range(0, len(data), length):
            modes.append(posterior.mode(data[start : start + length].astype(float)))
            bar.update(len(modes[-1]))
    return np.concatenate(modes)

"""Kernel ridge regression, with a Gaussian or Matern kernel in a weighted norm of the inputs.

Up to CENTRES samples it is exact. Beyond, all samples are fitted in the span of that many kernels
(the Nystroem method).
"""

import itertools
from functools import cache

import numpy as np

from opbench.baselines.coordinates import inputs_of, outputs_of, regression
from opbench.baselines.least_squares import KernelRidge, Ridge
from opbench.baselines.model import Arrays, Model
from opbench.loader import Dataset
from opbench.values import Array

CENTRES = 3000
TUNING_SAMPLES, TUNING_OUTPUTS = 600, 128
DECAYS = (0.5, 0.75, 1, 1.25)
LENGTHS = (1, 2, 4, 8, 16)  # powers of two, which scale distances without rounding


def _squared_distances(a: Array, b: Array) -> Array:
    return np.asarray(np.maximum(0, (a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T))


def _kernel(squares: Array, gaussian: bool) -> Array:
    if gaussian:
        return np.asarray(np.exp(-squares / 2))
    r = np.sqrt(5 * squares)
    return np.asarray((1 + r + r**2 / 3) * np.exp(-r))


def fit(train: Dataset) -> Model:
    data = regression(train)
    deviations = data.z.std(0)
    y, noise = data.y[:TUNING_SAMPLES, :TUNING_OUTPUTS], data.noise[:TUNING_OUTPUTS]

    def scale(decay: float, length: float) -> Array:
        weights = data.size**decay
        return np.asarray(weights / (length * np.linalg.norm(deviations * weights) + 1e-30))

    @cache
    def squares_at_length_one(decay: float) -> Array:
        points = data.z[:TUNING_SAMPLES] * scale(decay, 1)
        return _squared_distances(points, points)

    def risk(setting: tuple[bool, float, float]) -> float:
        gaussian, decay, length = setting
        kernel = _kernel(squares_at_length_one(decay) / length**2, gaussian)
        return float(KernelRidge(kernel).risk(y, noise).sum())

    gaussian, decay, length = min(itertools.product((True, False), DECAYS, LENGTHS), key=risk)
    points = data.z * scale(decay, length)
    centres = points[:CENTRES]
    kernel = _kernel(_squared_distances(points, centres), gaussian)
    if len(points) <= CENTRES:
        weights, intercept, *_ = KernelRidge(kernel).fit(data.y, data.noise)
    else:
        values, vectors = np.linalg.eigh(kernel[:CENTRES])
        kept = values > 1e-15 * values[-1]
        whitening = vectors[:, kept] / np.sqrt(values[kept])
        weights, intercept, *_ = Ridge(kernel @ whitening).fit(data.y, data.noise)
        weights = whitening @ weights
    arrays = {"scale": scale(decay, length), "centres": centres, "gaussian": np.array(gaussian)}
    arrays |= {"weights": weights, "intercept": intercept}
    return Model("kernel_ridge", data.arrays | arrays, int((np.abs(weights) > 1e-100).sum()))


def predict(arrays: Arrays, inputs: Dataset) -> Array:
    points = inputs_of(arrays, inputs) * arrays["scale"]
    kernel = _kernel(_squared_distances(points, arrays["centres"]), bool(arrays["gaussian"]))
    return outputs_of(arrays, kernel @ arrays["weights"] + arrays["intercept"])

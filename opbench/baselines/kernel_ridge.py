"""Kernel ridge regression, with a Gaussian or Matern kernel in a weighted norm of the inputs.

Up to CENTRES samples it is exact. Beyond, all samples are fitted in the span of that many kernels
(the Nystroem method).
"""

import itertools

import numpy as np

from opbench.baselines.coordinates import inputs_of, outputs_of, regression
from opbench.baselines.least_squares import KernelRidge, Ridge
from opbench.baselines.model import Arrays, Model
from opbench.loader import Dataset
from opbench.values import Array

CENTRES = 3000
TUNING_SAMPLES, TUNING_OUTPUTS = 600, 128
DECAYS = (0.5, 0.75, 1, 1.25)
LENGTHS = (1, 2, 4, 8, 16)


def _kernel(a: Array, b: Array, gaussian: bool) -> Array:
    squares = np.maximum(0, (a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T)
    if gaussian:
        return np.asarray(np.exp(-squares / 2))
    r = np.sqrt(5 * squares)
    return np.asarray((1 + r + r**2 / 3) * np.exp(-r))


def fit(train: Dataset) -> Model:
    data = regression(train)

    def scale(decay: float, length: float) -> Array:
        return data.size**decay / (
            length * np.linalg.norm(data.z.std(0) * data.size**decay) + 1e-30
        )

    def risk(setting: tuple[bool, float, float]) -> float:
        points = data.z[:TUNING_SAMPLES] * scale(*setting[1:])
        y, noise = data.y[:TUNING_SAMPLES, :TUNING_OUTPUTS], data.noise[:TUNING_OUTPUTS]
        return float(KernelRidge(_kernel(points, points, setting[0])).fit(y, noise).risk.sum())

    gaussian, decay, length = min(itertools.product((True, False), DECAYS, LENGTHS), key=risk)
    points = data.z * scale(decay, length)
    centres = points[:CENTRES]
    kernel = _kernel(points, centres, gaussian)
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
    kernel = _kernel(points, arrays["centres"], bool(arrays["gaussian"]))
    return outputs_of(arrays, kernel @ arrays["weights"] + arrays["intercept"])

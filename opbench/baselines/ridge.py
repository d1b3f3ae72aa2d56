"""The best affine map, with each input penalised by how small it is."""

import numpy as np

from opbench.baselines.coordinates import inputs_of, outputs_of, regression
from opbench.baselines.least_squares import Fit, Ridge
from opbench.baselines.model import Arrays, Model
from opbench.loader import Dataset
from opbench.values import Array

MAX_INPUTS = 1024
DECAYS = (0.5, 1, 1.5)  # powers of the inputs' sizes, to choose from


def best_affine(z: Array, size: Array, y: Array, noise: Array) -> Fit:
    """`size` is that of each input, whose best power is chosen by cross-validation."""
    scales = [size**decay for decay in DECAYS]
    fits = [Ridge(z * scale).fit(y, noise) for scale in scales]
    best, scale = min(zip(fits, scales, strict=True), key=lambda pair: pair[0].risk.sum())
    return best._replace(weights=best.weights * scale[:, None])


def fit(train: Dataset) -> Model:
    data = regression(train)
    best = best_affine(data.z[:, :MAX_INPUTS], data.size[:MAX_INPUTS], data.y, data.noise)
    arrays = {"weights": best.weights, "intercept": best.intercept}
    return Model("ridge", data.arrays | arrays, int(sum(map(np.count_nonzero, arrays.values()))))


def predict(arrays: Arrays, inputs: Dataset) -> Array:
    z = inputs_of(arrays, inputs)[:, :MAX_INPUTS]
    return outputs_of(arrays, z @ arrays["weights"] + arrays["intercept"])

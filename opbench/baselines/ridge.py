"""The best affine map, with each input penalised by how small it is."""

import numpy as np

from opbench.baselines.coordinates import inputs_of, outputs_of, regression
from opbench.baselines.least_squares import Ridge
from opbench.baselines.model import Arrays, Model
from opbench.loader import Dataset
from opbench.values import Array

MAX_INPUTS = 1024
DECAYS = (0.5, 1, 1.5)  # powers of the inputs' sizes, to choose from


def fit(train: Dataset) -> Model:
    data = regression(train)
    scales = [data.size[:MAX_INPUTS] ** decay for decay in DECAYS]
    fits = [Ridge(data.z[:, :MAX_INPUTS] * scale).fit(data.y, data.noise) for scale in scales]
    best, scale = min(zip(fits, scales, strict=True), key=lambda pair: pair[0].risk.sum())
    arrays = {"weights": best.weights * scale[:, None], "intercept": best.intercept}
    return Model("ridge", data.arrays | arrays, int(sum(map(np.count_nonzero, arrays.values()))))


def predict(arrays: Arrays, inputs: Dataset) -> Array:
    z = inputs_of(arrays, inputs)[:, :MAX_INPUTS]
    return outputs_of(arrays, z @ arrays["weights"] + arrays["intercept"])

"""The mean observation, with the modes that are only noise shrunk to zero."""

import numpy as np

from opbench.baselines.coordinates import outputs_of, regression
from opbench.baselines.least_squares import shrunk
from opbench.baselines.model import Arrays, Model
from opbench.loader import Dataset
from opbench.values import Array


def fit(train: Dataset) -> Model:
    data = regression(train)
    mean = shrunk(data.y.mean(0), data.noise / len(train))
    return Model("mean", data.arrays | {"mean": mean}, int(np.count_nonzero(mean)))


def predict(arrays: Arrays, inputs: Dataset) -> Array:
    return outputs_of(arrays, np.tile(arrays["mean"], (len(inputs), 1)))

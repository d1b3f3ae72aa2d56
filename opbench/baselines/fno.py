"""The Fourier neural operator (Li and others), from the neuraloperator package.

Its own embedding of the coordinates jumps at the edge of the torus, which spoils it on any other
grid, so it is given their sines and cosines instead.
"""

from typing import Any

import numpy as np
from neuralop.models import FNO

from opbench.baselines import fields, training
from opbench.baselines.model import Arrays, Model, count_parameters
from opbench.loader import Dataset
from opbench.values import Array

MODES, WIDTH, LAYERS = 12, 16, 4


def _network(arrays: Arrays) -> Any:
    modes = tuple(min(MODES, side) for side in arrays["grid"].tolist())
    channels = len(arrays["x_mean"])
    return FNO(modes, channels, 1, WIDTH, LAYERS, positional_embedding=None, use_channel_mlp=False)


def fit(train: Dataset, steps: int | None = None) -> Model:
    view = train.on_grid(fields.training_grid(train), coords=fields.coordinate_channels(train))
    arrays = fields.normalisation(view)
    x, y = fields.normalised(arrays, "x", view.x), fields.normalised(arrays, "y", view.y)
    with training.seeded(train) as device:
        network, budget = _network(arrays), steps or min(4000, 1500 + len(train) // 2)
        outcome = training.train_network(network, x, y, device, budget, 8e-3, 8)
    arrays |= training.state_of(network)
    return Model("fno", arrays, count_parameters(network), *outcome[:3])


def predict(arrays: Arrays, inputs: Dataset) -> Array:
    grid, coords = fields.prediction_grid(arrays, inputs), fields.coordinate_channels(inputs)
    x = fields.normalised(arrays, "x", inputs.on_grid(grid, coords=coords).x)
    y = training.evaluate(lambda: _network(arrays), arrays, x, inputs)
    return np.asarray(y * arrays["y_std"] + arrays["y_mean"])

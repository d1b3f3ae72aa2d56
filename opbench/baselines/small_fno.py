"""The FNO in the model files of opbench 0.2 and earlier: 12 waves along an axis, and width 16."""

from typing import Any

import numpy as np
from neuralop.layers import spectral_convolution
from neuralop.models import FNO

from opbench.baselines import fields, training
from opbench.baselines.fno import SpectralConv
from opbench.baselines.model import Arrays
from opbench.loader import Dataset
from opbench.values import Array

MODES, WIDTH, LAYERS = 12, 16, 4


def _network(arrays: Arrays) -> Any:
    modes = tuple(min(MODES, side) for side in arrays["grid"].tolist())
    # Weights that were fitted on an odd grid have learnt to make up for the moved waves.
    is_odd = (arrays["grid"][:-1] % 2).any()
    layer = spectral_convolution.SpectralConv if is_odd else SpectralConv
    options = {"positional_embedding": None, "use_channel_mlp": False, "conv_module": layer}
    return FNO(modes, len(arrays["x_mean"]), 1, WIDTH, LAYERS, **options)


def predict(arrays: Arrays, inputs: Dataset) -> Array:
    grid, coords = fields.prediction_grid(arrays, inputs), fields.coordinate_channels(inputs)
    x = fields.normalised(arrays, "x", inputs.on_grid(grid, coords=coords).x)
    y = training.evaluate(lambda: _network(arrays), arrays, x, inputs)
    return np.asarray(y * arrays["y_std"] + arrays["y_mean"])

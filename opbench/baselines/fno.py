"""The Fourier neural operator (Li and others), from the neuraloperator package.

Its own embedding of the coordinates jumps at the edge of the torus, which spoils it on any other
grid, so it is given their sines and cosines instead.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from neuralop.layers import spectral_convolution as layers
from neuralop.models import FNO

from opbench.baselines import fields, training
from opbench.baselines.model import Arrays, Model, count_parameters
from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.values import Array

MODES, WIDTH, LAYERS = 12, 16, 4


class SpectralConv(layers.SpectralConv):
    """neuraloperator's layer, made right on odd grids. Pass it to `FNO` as `conv_module`.

    Version 2.0.0 undoes `fftshift` by `fftshift`, which on an odd side moves every wave by one
    place. So this works on the next even grid, which holds the same waves.
    """

    def forward(self, x: Any, output_shape: Sequence[int] | None = None) -> Any:
        *shifted, last = x.shape[2:]
        if all(side % 2 == 0 for side in shifted):
            return super().forward(x, output_shape)
        if self.complex_data or self.resolution_scaling_factor:
            raise InputError("With complex data or a scaling factor, give the FNO an even grid.")
        even = [side + side % 2 for side in shifted]
        image = super().forward(_resampled(x, [*even, last]))
        return _resampled(image, output_shape or x.shape[2:])


def _resampled(fields: Any, shape: Sequence[int]) -> Any:
    """Trigonometric interpolation, one axis at a time."""
    for axis, side in enumerate(shape, start=2):
        if side != fields.shape[axis]:
            spectrum = torch.fft.rfft(fields, dim=axis, norm="forward")
            fields = torch.fft.irfft(spectrum, side, axis, norm="forward")
    return fields


def _network(arrays: Arrays) -> Any:
    modes = tuple(min(MODES, side) for side in arrays["grid"].tolist())
    channels = len(arrays["x_mean"])
    # Weights that opbench 0.2 fitted on an odd grid have learnt to make up for the moved waves.
    is_moved = "unmoved" not in arrays and (arrays["grid"][:-1] % 2).any()
    options = {"positional_embedding": None, "use_channel_mlp": False}
    convolution = layers.SpectralConv if is_moved else SpectralConv
    return FNO(modes, channels, 1, WIDTH, LAYERS, conv_module=convolution, **options)


def fit(train: Dataset, steps: int | None = None) -> Model:
    view = train.on_grid(fields.training_grid(train), coords=fields.coordinate_channels(train))
    arrays = fields.normalisation(view) | {"unmoved": np.array(True)}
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

"""The forecast that nothing changes: every frame is the last state that was given."""

import numpy as np

from opbench.baselines import fitted
from opbench.baselines.model import Arrays, Model
from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.store import Metadata
from opbench.values import Array


def suits(metadata: Metadata) -> bool:
    x, y = metadata.x, metadata.y
    return bool(y.times and y.has_values and set(x.channels) & set(y.channels))


def fit(train: Dataset) -> Model:
    if not suits(train.metadata):
        raise InputError("Persistence repeats the input of an equation in time; use another model.")
    return Model("persistence", fitted.record(train), parameters=0)


def predict(arrays: Arrays, inputs: Dataset) -> Array:
    """An output that is not among the inputs gets zeros."""
    x, y = inputs.metadata.x, inputs.metadata.y
    fields = inputs.on_mesh() if y.own_mesh else inputs.on_grid()
    places = fields.shape("x")[1 + len(x.value_axes) :]
    latest = np.zeros((len(inputs), len(y.channels), 1, *places), inputs.dtype)
    for channel, name in enumerate(y.channels):
        if name in x.channels:
            given = fields.x[:, x.channels.index(name)]
            latest[:, channel, 0] = given[:, -1] if x.times else given
    return latest.repeat(len(y.times), 2)

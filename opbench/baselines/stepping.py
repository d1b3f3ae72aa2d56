"""In a rollout, a network learns one step from the latest few frames, and is then iterated.

That gives it every window of every trajectory to learn from, and only the change to predict.
"""

import numpy as np

from opbench.baselines import fitted
from opbench.baselines.model import Arrays
from opbench.loader import Dataset
from opbench.loader.blinded import Blinded, with_inputs
from opbench.loader.windows import at_times, frames_of, rows_of
from opbench.store import Metadata
from opbench.values import Array

HISTORY = 3  # frames. One is the whole state, and more stand in for what the grid leaves out.


def single_steps(train: Dataset) -> Dataset:
    """Other data, and windows that a user cut, stay as they are."""
    given = len(train.metadata.x.times)
    return train.windows(min(given, HISTORY), 1) if given and isinstance(train, Blinded) else train


def as_trained(arrays: Arrays, inputs: Dataset) -> Dataset:
    """The latest frames of a rollout's inputs, for a network that was trained on fewer."""
    x, y, metadata = fitted.side_of(arrays, "x"), fitted.side_of(arrays, "y"), inputs.metadata
    if not 0 < len(x.times) <= len(metadata.x.times):
        return inputs
    given = frames_of(metadata.x, inputs.as_coefficients().x)
    latest = {name: frames[:, :, -len(x.times) :] for name, frames in given.items()}
    shorter = metadata.but(x=at_times(metadata.x, x.times), y=at_times(metadata.y, y.times))
    return with_inputs(inputs, rows_of(shorter.x, latest), shorter)


def anchors(metadata: Metadata) -> Array:
    """The matrix that takes the inputs' functions to each output's last given frame."""
    x, y = metadata.x, metadata.y
    if not x.times:
        return np.zeros((y.functions, x.functions))
    is_last = np.tile(np.eye(len(x.times))[-1], (len(y.times) or 1, 1))
    return np.asarray(np.kron(np.equal.outer(y.channels, x.channels), is_last))

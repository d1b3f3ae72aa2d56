"""Iterating a model that predicts fewer frames than it is asked for."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opbench.base.arrayfiles import to_numpy
from opbench.errors import InputError
from opbench.loader.blinded import Blinded, with_inputs
from opbench.loader.windows import at_times, frames_of, rows_of
from opbench.spaces import Side
from opbench.spaces.grid import Grid
from opbench.values import Array


def _as_frames(answer: Any, y: Side) -> Array:
    """Rows, or values with an axis for the channels and one for the times."""
    values, channels, dim = to_numpy(answer), len(y.channels), y.fields[0].space.dim
    if y.own_mesh:  # whose values are its rows
        values = values.reshape(len(values), -1)
    if values.ndim == 2 + dim:  # one frame, or the frames of a lone channel
        values = np.expand_dims(values, 1 if channels == 1 else 2)
    if values.ndim == 3 + dim and values.shape[1] == channels:
        frames: float = values.shape[2]
    else:
        frames = len(y.times) * values.shape[1] / y.size if values.ndim == 2 else 0
    if frames not in range(1, len(y.times) + 1):
        axes = ", ".join("N" * dim)
        raise InputError(
            f"The predictions have shape {values.shape}; give (n, {channels}, frames, {axes}), or "
            f"rows of coefficients, for all {len(y.times)} frames or for the next one."
        )
    return values


def _grid(inputs: Blinded, shape: tuple[int, ...]) -> Grid:
    """The one of this shape that the model asked for."""
    asked = (grid for grid in inputs.context.grids if grid.shape == shape)
    return next(asked, inputs.metadata.y.box.grid(shape))


def rolled_out(predict: Callable[[Blinded], Any], inputs: Blinded) -> Array:
    """All the frames. Each call is shown the latest ones, with its own answers among them."""
    metadata, answers, reached = inputs.metadata, [], 0
    x, y = metadata.x, metadata.y
    given = frames_of(x, inputs.as_coefficients().x)
    predicted: dict[str, list[Array]] = {name: [] for name in y.columns}
    while True:
        answers.append(answer := _as_frames(predict(inputs), y))
        count = answer.shape[2] if answer.ndim > 2 else len(y.times) * answer.shape[1] // y.size
        if count == len(y.times) or len(answer) != len(inputs):
            return answer
        reached, own = reached + count, at_times(y, y.times[:count])
        if not np.isfinite(answer).all():
            raise InputError(f"The rollout is not finite in frame {reached}; check the training.")
        rows = own.encode(answer, _grid(inputs, answer.shape[3:])) if answer.ndim > 2 else answer
        for name, frames in frames_of(own, rows).items():
            predicted[name].append(frames)
            given[name] = np.concatenate([given[name], frames], 2)[:, :, count:]
        if reached >= len(y.times):
            break
        inputs = with_inputs(inputs, rows_of(x, given).astype(metadata.dtype), metadata)
    if answer.ndim > 2:
        return np.concatenate(answers, 2)[:, :, : len(y.times)]
    whole = {name: np.concatenate(own, 2)[:, :, : len(y.times)] for name, own in predicted.items()}
    return rows_of(y, whole)

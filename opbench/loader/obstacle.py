"""What data with an obstacle has: a contact set, and a projection onto its constraint."""

from typing import Any, NamedTuple

import numpy as np

from opbench.errors import InputError
from opbench.spaces import Field
from opbench.store import Metadata
from opbench.values import Array


class Obstacle(NamedTuple):
    """The channel of y that lies above a channel of x, and the gap within which they touch."""

    output: int
    input: int
    gap: float

    def touches(self, x: Array, y: Array) -> Array:
        """From values with a channel axis, to a mask with one channel."""
        return np.asarray(y[:, self.output, None] - x[:, self.input, None] <= self.gap)


def obstacles(metadata: Metadata) -> list[Obstacle]:
    x, y = metadata.x.channels, metadata.y.channels
    return [
        Obstacle(y.index(field.name), x.index(field.bound.input), field.bound.gap)
        for field in metadata.y.fields
        if field.bound
    ]


def is_compared(metadata: Metadata, field: Field) -> bool:
    """Whether solutions are compared with this input."""
    return any(metadata.x.channels[each.input] == field.name for each in obstacles(metadata))


def masks(metadata: Metadata, x: Array, y_clean: Array) -> dict[str, Array]:
    """The sets that a figure or a table of these values should show, by name."""
    touching = [each.touches(x, y_clean) for each in obstacles(metadata)]
    return {"contact": np.concatenate(touching, 1)} if touching else {}


def require_obstacle(metadata: Metadata) -> None:
    if not obstacles(metadata):
        raise InputError(f"{metadata.name} has no obstacle, and so no contact set.")


def anchors(metadata: Metadata) -> Array:
    """The matrix that takes the inputs' functions to what each output's is best measured from."""
    matrix = np.zeros((metadata.y.functions, metadata.x.functions))
    for each in obstacles(metadata):
        matrix[each.output, each.input] = 1
    return matrix


def project(prediction: Any, obstacle: Any) -> Any:
    """max(prediction, obstacle) at each point. It never increases the error at any of them.

    This is (50) of Schwab, Stein and Zech. Both are values at the same points, as arrays or
    tensors, with or without a channel axis. The result has the prediction's type and shape, and
    gradients pass through it.
    """
    is_tensor = hasattr(prediction, "as_subclass")
    prediction = prediction if is_tensor else np.asarray(prediction)
    shapes = tuple(prediction.shape), tuple(np.shape(obstacle))
    if len({tuple(side for side in shape if side != 1) for shape in shapes}) > 1:
        raise InputError(
            f"The prediction has shape {shapes[0]} and the obstacle {shapes[1]}; give both on the "
            "same grid, and the obstacle as fields.x[:, :1]."
        )
    if not is_tensor:
        return np.maximum(prediction, np.reshape(obstacle, shapes[0]))
    import torch

    # torch warns of an array that is read-only, as a dataset's are.
    bound = obstacle if torch.is_tensor(obstacle) else torch.tensor(np.asarray(obstacle))
    return torch.maximum(prediction, bound.to(prediction.device).reshape(shapes[0]))

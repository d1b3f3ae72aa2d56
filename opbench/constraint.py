"""The projection onto an obstacle's constraint (Schwab, Stein and Zech, (50))."""

from typing import Any

import numpy as np

from opbench.errors import InputError


def project(prediction: Any, obstacle: Any) -> Any:
    """max(prediction, obstacle) at each point. It never increases the error at any of them.

    Both are values at the same points, as arrays or tensors, with or without a channel axis. The
    result has the prediction's type and shape, and gradients pass through it.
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

"""What a model records of its training data, so that it is a function of the physical input."""

import warnings

import numpy as np

from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.spaces import Nodal, Space, Spaces
from opbench.values import Array

Arrays = dict[str, Array]


def record(train: Dataset) -> Arrays:
    arrays = {"spaces": np.array(train.metadata.spaces.model_dump_json())}
    scale = train.metadata.x_scale
    return arrays if scale is None else arrays | {"x_scale": scale}


def spaces_of(arrays: Arrays) -> Spaces:
    return Spaces.model_validate_json(str(arrays["spaces"]))


def require_same_domain(arrays: Arrays, inputs: Dataset) -> None:
    own, space = spaces_of(arrays).y, inputs.y_space
    if (own.dim, own.is_periodic) != (space.dim, space.is_periodic):
        raise InputError("This model was fitted on another domain; fit it again.")


def lacks_record(arrays: Arrays) -> bool:
    """Files of opbench 0.2 and earlier have only the sizes of their spaces."""
    return "spaces" not in arrays and ("y_modes" in arrays or "grid" in arrays)


def with_record(arrays: Arrays, train: Dataset, assumed: bool = False) -> Arrays:
    """The arrays of such a file, completed by its training data, or by data `assumed` like it."""
    if "y_modes" in arrays and "x_axes" not in arrays:
        if train.y_space.span.modes != arrays["y_modes"] or train.metadata.x_scale is None:
            raise InputError("This model was fitted to data in other spaces; fit it again.")
        if assumed:
            warnings.warn(
                "This model's file does not say how large its training inputs were, so it is right "
                "only on the same measure; load it with fitted_to=train, and save it again.",
                stacklevel=3,
            )

    def on(key: str, space: Space) -> Space:
        if key not in arrays:
            return space
        shape, placement = arrays[key].tolist(), space.usual_placement
        return Nodal.on(shape, placement=placement, periodic=space.is_periodic)

    spaces = train.metadata.spaces
    spaces = spaces.model_copy(update={"x": on("x_grid", spaces.x), "y": on("grid", spaces.y)})
    return arrays | record(train) | {"spaces": np.array(spaces.model_dump_json())}

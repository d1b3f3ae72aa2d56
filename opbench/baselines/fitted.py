"""What a model records of its training data, so that it is a function of the physical input."""

import warnings

import numpy as np

from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.spaces import Nodal, Side
from opbench.values import Array

Arrays = dict[str, Array]


def _sides(x: Side, y: Side) -> Arrays:
    return {"x_side": np.array(x.model_dump_json()), "y_side": np.array(y.model_dump_json())}


def record(train: Dataset) -> Arrays:
    arrays, scale = _sides(train.metadata.x, train.metadata.y), train.metadata.x_scale
    return arrays if scale is None else arrays | {"x_scale": scale}


def side_of(arrays: Arrays, key: str) -> Side:
    """That of its training data's "x" or "y"."""
    return Side.model_validate_json(str(arrays[f"{key}_side"]))


def require_same_domain(arrays: Arrays, inputs: Dataset) -> None:
    own, other = side_of(arrays, "y"), inputs.metadata.y
    if (own.fields[0].domain, own.own_mesh) != (other.fields[0].domain, other.own_mesh):
        raise InputError("This model was fitted on another domain; fit it again.")
    for key, side in (("x", inputs.metadata.x), ("y", inputs.metadata.y)):
        if side_of(arrays, key).value_axes != side.value_axes:
            raise InputError("This model was fitted to other channels or times; fit it again.")


def lacks_record(arrays: Arrays) -> bool:
    """Files of opbench 0.2 and earlier have only the sizes of their spaces."""
    return "y_side" not in arrays and ("y_modes" in arrays or "grid" in arrays)


def with_record(arrays: Arrays, train: Dataset, assumed: bool = False) -> Arrays:
    """The arrays of such a file, completed by its training data, or by data `assumed` like it."""
    metadata = train.metadata
    if "y_modes" in arrays and "x_axes" not in arrays:
        if metadata.y.span.size != arrays["y_modes"] or metadata.x_scale is None:
            raise InputError("This model was fitted to data in other spaces; fit it again.")
        if assumed:
            warnings.warn(
                "This model's file does not say how large its training inputs were, so it is right "
                "only on the same measure; load it with fitted_to=train, and save it again.",
                stacklevel=3,
            )

    def on(key: str, side: Side) -> Side:
        if key not in arrays:
            return side
        return side.on_nodes(Nodal.of(side.box, side.box.grid(arrays[key])))

    return arrays | record(train) | _sides(on("x_grid", metadata.x), on("grid", metadata.y))

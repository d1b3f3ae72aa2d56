"""A fitted baseline: plain arrays, and the module whose `predict` gives them meaning."""

import json
import os
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from opbench.loader import Dataset
from opbench.spaces import Nodal
from opbench.values import Array

Arrays = dict[str, Array]


@dataclass(frozen=True)
class Model:
    module: str
    arrays: Arrays
    parameters: int
    converged: bool = True
    budget: int | None = None  # the most gradient steps that it could take
    steps: int | None = None

    def __call__(self, inputs: Dataset) -> Array:
        module = import_module(f"opbench.baselines.{self.module}")
        predictions, space = np.asarray(module.predict(self.arrays, inputs)), inputs.y_space
        if isinstance(space, Nodal) and predictions.shape[2:] != space.shape:
            # A model that knows one grid answers on another by interpolation.
            own = Nodal.on(
                predictions.shape[2:], placement=space.placement, periodic=space.periodic
            )
            return own.decode(predictions.reshape(len(inputs), 1, -1), space.shape)
        return space.from_span(predictions) if predictions.ndim == 2 else predictions

    def save(self, path: str | os.PathLike[str]) -> None:
        about = {key: value for key, value in vars(self).items() if key != "arrays"}
        with open(path, "wb") as file:
            np.savez(file, allow_pickle=False, about=json.dumps(about), **self.arrays)


def count_parameters(network: Any) -> int:
    """Of a torch module, in real numbers."""
    return sum(value.numel() * (1 + value.is_complex()) for value in network.parameters())


def seed_of(train: Dataset) -> int:
    """The leaderboard gives a seed. A dataset from `load` has none."""
    return int(getattr(train, "seed", 0))

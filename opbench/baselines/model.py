"""A fitted baseline: plain arrays, and the module whose `predict` gives them meaning."""

import json
import os
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from opbench.base.budgets import Allowance
from opbench.base.tables import facts_as_html
from opbench.baselines import fitted, plain
from opbench.baselines.fitted import Arrays as Arrays
from opbench.loader import Dataset
from opbench.values import Array


@dataclass(frozen=True)
class Model:
    module: str
    arrays: Arrays
    parameters: int
    converged: bool = True  # false only in files of opbench 0.2 and earlier
    budget: int | None = None  # the most gradient steps that it could take
    steps: int | None = None
    budget_name: str | None = None
    uses_symmetries: bool = False
    earlier_seconds: float = 0  # of training, before it was stopped and resumed

    def __call__(self, inputs: Dataset | ArrayLike) -> Array:
        """Predictions in the output space of a dataset, or on a grid that lies as its grids do.

        An array holds rows like those that it was fitted to, or the physical input on a grid.
        """
        if not isinstance(inputs, Dataset):
            return plain.predict(self, self.arrays, inputs)
        arrays, side = self.arrays, inputs.metadata.y
        if fitted.lacks_record(arrays):
            arrays = fitted.with_record(arrays, inputs, assumed=True)
        module = import_module(f"opbench.baselines.{self.module}")
        predictions = np.asarray(module.predict(arrays, inputs))
        own = fitted.side_of(arrays, "y") if "y_side" in arrays else side
        if predictions.ndim > 2:
            return predictions
        if not own.own_grid:
            return side.convert(predictions, own.span)
        # A model that knows one grid answers on another by interpolation.
        grid = side.own_grid or side.box.grid(own.own_grid.shape)
        if grid == own.own_grid:
            return predictions.reshape(len(inputs), *own.value_axes, *grid.shape)
        return own.decode(predictions, grid)

    def __repr__(self) -> str:
        return f"<opbench.Model {self.module}: {self.parameters:,} parameters>"

    def _repr_html_(self) -> str:
        facts = {
            "parameters": f"{self.parameters:,}",
            "steps": self.steps and f"{self.steps:,}",
            "budget": self.budget_name,
            "symmetries": "used" if self.uses_symmetries else None,
        }
        return facts_as_html(f"opbench.Model {self.module}", {k: v for k, v in facts.items() if v})

    def save(self, path: str | os.PathLike[str]) -> None:
        about = {key: value for key, value in vars(self).items() if key != "arrays"}
        with open(path, "wb") as file:
            np.savez(file, allow_pickle=False, about=json.dumps(about), **self.arrays)


class Effort(NamedTuple):
    """What went into training a network."""

    allowance: Allowance
    uses_symmetries: bool
    earlier_seconds: float

    def model(self, module: str, arrays: Arrays, parameters: int) -> Model:
        return Model(
            module,
            arrays,
            parameters,
            budget=self.allowance.steps,
            steps=self.allowance.steps,
            budget_name=self.allowance.name,
            uses_symmetries=self.uses_symmetries,
            earlier_seconds=self.earlier_seconds,
        )


def count_parameters(network: Any) -> int:
    """Of a torch module, in real numbers."""
    return sum(value.numel() * (1 + value.is_complex()) for value in network.parameters())

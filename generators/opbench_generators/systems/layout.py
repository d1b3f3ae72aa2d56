"""How samples lie in the rows that users hold."""

from typing import NamedTuple

import numpy as np

from opbench.recipes import Resolved
from opbench.values import Array
from opbench_generators.solvers.ends import InputCoefficients, OutputCoefficients


class Ends(NamedTuple):
    """A sample's row holds the rows of each end's scalar functions, one after another."""

    inputs: list[InputCoefficients]
    outputs: list[OutputCoefficients]

    @classmethod
    def as_stored(cls, resolved: Resolved) -> "Ends":
        inputs = [*map(InputCoefficients, resolved.drawn.fields)]
        return cls(inputs, [*map(OutputCoefficients, resolved.y.fields)])

    def of_inputs(self, x: Array) -> list[Array]:
        return np.split(x, np.cumsum([end.size for end in self.inputs])[:-1], axis=1)

    def of_outputs(self, y: Array) -> list[Array]:
        """For each, a row for each function of each sample."""
        sizes = np.cumsum([end.size * end.field.functions for end in self.outputs])
        parts = zip(self.outputs, np.split(y, sizes[:-1], axis=1), strict=True)
        return [part.reshape(-1, end.size) for end, part in parts]

    def norms(self, y: Array) -> Array:
        """With shape (outputs, samples)."""
        parts = zip(self.outputs, self.of_outputs(y), strict=True)
        return np.array(
            [np.linalg.norm(end.norms(own).reshape(len(y), -1), axis=1) for end, own in parts]
        )

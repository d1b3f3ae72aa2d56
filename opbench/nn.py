"""Encoding and decoding as torch modules, so that a grid model can train on a coefficient loss.

    encode = opbench.nn.Encoder(fields)
    loss = (encode(model(x)) - y_coefficients).square().sum(1).mean()

Both follow `.to(device)` and their input's precision, and have no parameters.
"""

from typing import Any

import torch

from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.spaces.transform import Transform


class _Module(torch.nn.Module):
    def __init__(self, transform: Transform) -> None:
        super().__init__()
        self.stages = len(transform.stages)
        self.grid = tuple(len(factor) for factor in transform.factors)
        arrays = [transform.slots, transform.weight, *transform.stages, *transform.factors]
        for number, array in enumerate(arrays):
            self.register_buffer(f"array{number}", torch.tensor(array), persistent=False)

    def _transform(self, like: Any) -> Transform:
        slots, *rest = self.buffers()
        weight, *matrices = (buffer.to(like.dtype) for buffer in rest)
        return Transform(slots, weight, matrices[: self.stages], matrices[self.stages :])


class Encoder(_Module):
    """From outputs on the grid of `fields`, (n, 1, *size) or (n, *size), to (n, modes)."""

    def __init__(self, fields: Dataset) -> None:
        super().__init__(fields.encoder)

    def forward(self, values: Any) -> Any:
        if tuple(values.shape[1:]) not in (self.grid, (1, *self.grid)):
            raise InputError(
                f"The values have shape {tuple(values.shape)}; give (n, 1, *{self.grid})."
            )
        return self._transform(values).encode(values.reshape(len(values), *self.grid))


class Decoder(_Module):
    """From output coefficients, (n, modes) or a prefix, to (n, 1, *size) on the same grid."""

    def __init__(self, fields: Dataset) -> None:
        super().__init__(fields.decoder)

    def forward(self, coefficients: Any) -> Any:
        transform = self._transform(coefficients)
        missing = len(transform.slots) - coefficients.shape[-1]
        if coefficients.ndim != 2 or missing < 0:
            shape = tuple(coefficients.shape)
            raise InputError(
                f"The coefficients have shape {shape}; give (n, {len(transform.slots)})."
            )
        return transform.decode(torch.nn.functional.pad(coefficients, (0, missing)), torch)[:, None]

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
from opbench.values import Array


class _Module(torch.nn.Module):
    def __init__(self, transform: Transform) -> None:
        super().__init__()
        self.grid = tuple(len(factor) for factor in transform.factors)
        # Buffers follow the module to its device, so the transform holds only their names.
        self.names = transform.converted(self._buffer, self._buffer(transform.slots))

    def _buffer(self, array: Array) -> str:
        name = f"array{len(list(self.buffers()))}"
        self.register_buffer(name, torch.tensor(array), persistent=False)
        return name

    def _transform(self, like: Any) -> Transform:
        slots = self.get_buffer(self.names.slots)
        return self.names.converted(lambda name: self.get_buffer(name).to(like.dtype), slots)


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
        self.modes = fields.metadata.y.space.modes

    def forward(self, coefficients: Any) -> Any:
        transform = self._transform(coefficients)
        missing = self.modes - coefficients.shape[-1]
        if coefficients.ndim != 2 or missing < 0:
            shape = tuple(coefficients.shape)
            raise InputError(f"The coefficients have shape {shape}; give (n, {self.modes}).")
        return transform.decode(torch.nn.functional.pad(coefficients, (0, missing)), torch)[:, None]

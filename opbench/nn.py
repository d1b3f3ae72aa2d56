"""Encoding, decoding, the solver and its residual as torch modules.

    encode = opbench.nn.Encoder(fields)
    loss = (encode(model(x)) - y_coefficients).square().sum(1).mean()

All follow their input's device and precision, and have no parameters. `Solve` and `Residual` work
on the CPU, and have first derivatives.
"""

from typing import TYPE_CHECKING, Any

import torch

from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.spaces.transform import Transform
from opbench.values import Array

if TYPE_CHECKING:
    from opbench_generators.function.operator import Operator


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


def _like(array: Array, tensor: Any) -> Any:
    dtype = tensor.dtype if tensor.is_floating_point() else None
    return torch.from_numpy(array).to(tensor.device, dtype)


class _Solve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, operator: "Operator", x: Any) -> Any:
        context.operator = operator
        context.save_for_backward(x)
        context.save_for_forward(x)
        return _like(operator(x), x)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, dy: Any) -> tuple[None, Any]:
        (x,) = context.saved_tensors
        return None, _like(context.operator.vjp(x, dy), x)

    @staticmethod
    def jvp(context: Any, _: None, dx: Any) -> Any:
        (x,) = context.saved_tensors
        return _like(context.operator.jvp(x, dx), x)


class Solve(torch.nn.Module):
    """From inputs to their solutions, as `operator(x)`."""

    def __init__(self, operator: "Operator") -> None:
        super().__init__()
        self.operator = operator

    def forward(self, x: Any) -> Any:
        return _Solve.apply(self.operator, torch.as_tensor(x))


class _Residual(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, operator: "Operator", x: Any, y: Any) -> Any:
        if not any(context.needs_input_grad):
            return _like(operator.residual(x, y), y)
        sizes, by_x, by_y = operator.residual_and_gradients(x, y, of_x=context.needs_input_grad[1])
        context.save_for_backward(None if by_x is None else _like(by_x, x), _like(by_y, y))
        return _like(sizes, y)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, weights: Any) -> tuple[Any, ...]:
        def weighted(gradient: Any) -> Any:
            return (gradient.reshape(weights.numel(), -1) * weights.reshape(-1, 1)).view_as(
                gradient
            )

        return None, *(None if each is None else weighted(each) for each in context.saved_tensors)


class Residual(torch.nn.Module):
    """From inputs and predictions to each one's residual, as `operator.residual(x, y)`."""

    def __init__(self, operator: "Operator") -> None:
        super().__init__()
        self.operator = operator

    def forward(self, x: Any, y: Any) -> Any:
        return _Residual.apply(self.operator, torch.as_tensor(x), torch.as_tensor(y))

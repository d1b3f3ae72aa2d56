"""Encoding, decoding, the solver and its residual as torch modules.

    encode = opbench.nn.Encoder(fields)
    loss = (encode(model(x)) - y_coefficients).square().sum(1).mean()

All follow their input's device and precision, and have no parameters. `Solve` and `Residual` work
on the CPU, and have first derivatives.
"""

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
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
        self.names = transform.converted(self._halves, self._buffer(transform.slots))

    def _halves(self, array: Array) -> str:
        """As two parts in float32, since some devices, such as Apple's, have no float64."""
        leading = np.asarray(array, np.float32)
        return self._buffer(np.array([leading, array - leading], np.float32))

    def _buffer(self, array: Array) -> str:
        name = f"array{len(list(self.buffers()))}"
        self.register_buffer(name, torch.tensor(array), persistent=False)
        return name

    def _transform(self, like: Any) -> Transform:
        slots = self.get_buffer(self.names.slots)
        return self.names.converted(lambda name: self.get_buffer(name).to(like.dtype).sum(0), slots)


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


class _Function(torch.autograd.Function):
    """One that calls NumPy, and so is mapped over a further axis by a loop."""

    @classmethod
    def vmap(cls, info: Any, axes: Any, *arguments: Any) -> tuple[Any, Any]:
        def at(index: int) -> list[Any]:
            pairs = zip(arguments, axes, strict=True)
            return [each if axis is None else each.select(axis, index) for each, axis in pairs]

        results = [cls.apply(*at(index)) for index in range(info.batch_size)]
        if torch.is_tensor(results[0]):
            return torch.stack(results), 0
        return tuple(map(torch.stack, zip(*results, strict=True))), (0,) * len(results[0])


class _Guard(_Function):
    """A zero to add to a first derivative. Without it, a second one would be a silent zero."""

    @staticmethod
    def forward(x: Any) -> Any:
        return x.new_zeros(())

    @staticmethod
    def setup_context(context: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(context: Any, _: Any) -> NoReturn:
        raise InputError(
            "The solver and its residual have first derivatives only; take finite differences of "
            "those, or use the Gauss-Newton product of vjp and jvp."
        )

    jvp = backward


class _Derivative(_Function):
    """It is linear in the direction, and so can be differentiated by that."""

    @staticmethod
    def forward(operator: "Operator", x: Any, direction: Any, transposed: bool) -> Any:
        return _like((operator.vjp if transposed else operator.jvp)(x, direction), x)

    @staticmethod
    def setup_context(context: Any, inputs: Any, output: Any) -> None:
        context.operator, x, _, context.transposed = inputs
        context.save_for_backward(x)

    @staticmethod
    def backward(context: Any, weights: Any) -> tuple[Any, ...]:
        (x,) = context.saved_tensors
        return None, None, _derivative(context.operator, x, weights, not context.transposed), None


def _derivative(operator: "Operator", x: Any, direction: Any, transposed: bool) -> Any:
    return _Guard.apply(x) + _Derivative.apply(operator, x, direction, transposed)


class _Solve(_Function):
    @staticmethod
    def forward(operator: "Operator", x: Any) -> Any:
        return _like(operator(x), x)

    @staticmethod
    def setup_context(context: Any, inputs: Any, output: Any) -> None:
        context.operator, x = inputs
        context.save_for_backward(x)
        context.save_for_forward(x)

    @staticmethod
    def backward(context: Any, dy: Any) -> tuple[None, Any]:
        (x,) = context.saved_tensors
        return None, _derivative(context.operator, x, dy, transposed=True)

    @staticmethod
    def jvp(context: Any, _: None, dx: Any) -> Any:
        (x,) = context.saved_tensors
        return _derivative(context.operator, x, dx, transposed=False)


class Solve(torch.nn.Module):
    """From inputs to their solutions, as `operator(x)`."""

    def __init__(self, operator: "Operator") -> None:
        super().__init__()
        self.operator = operator

    def forward(self, x: Any) -> Any:
        return _Solve.apply(self.operator, torch.as_tensor(x))


class _Residual(_Function):
    """It gives the gradients too, since they share most of the work."""

    @staticmethod
    def forward(operator: "Operator", x: Any, y: Any, of_x: bool) -> tuple[Any, Any, Any]:
        sizes, by_x, by_y = operator.residual_and_gradients(x, y, of_x)
        return _like(sizes, y), x.new_zeros(0) if by_x is None else _like(by_x, x), _like(by_y, y)

    @staticmethod
    def setup_context(context: Any, inputs: Any, output: Any) -> None:
        (_, x, y, context.of_x), (_, by_x, by_y) = inputs, output
        context.mark_non_differentiable(by_x, by_y)
        context.save_for_backward(x, y, by_x, by_y)

    @staticmethod
    def backward(context: Any, weights: Any, *_: Any) -> tuple[Any, ...]:
        x, y, by_x, by_y = context.saved_tensors

        def weighted(gradient: Any) -> Any:
            each = weights.reshape(*weights.shape, *[1] * (gradient.ndim - weights.ndim))
            return each * gradient + _Guard.apply(x) + _Guard.apply(y)

        return None, weighted(by_x) if context.of_x else None, weighted(by_y), None


class Residual(torch.nn.Module):
    """From inputs and predictions to each one's residual, as `operator.residual(x, y)`."""

    def __init__(self, operator: "Operator") -> None:
        super().__init__()
        self.operator = operator

    def forward(self, x: Any, y: Any) -> Any:
        x, y = torch.as_tensor(x), torch.as_tensor(y)
        return _Residual.apply(self.operator, x, y, x.requires_grad)[0]

"""Encoding, decoding, the solver and its residual as torch modules.

    encode = opbench.nn.Encoder(fields)
    loss = (encode(model(x)) - y_coefficients).square().sum(1).mean()

All follow their input's device and precision, and have no parameters. `Solve` and `Residual` work
on the CPU, and have first derivatives.
"""

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import torch

from opbench.base import formulas
from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.loader.rows import require_rows, side_of, takes_prefix
from opbench.spaces import Field, Space
from opbench.spaces.transform import Transform
from opbench.values import Array

if TYPE_CHECKING:
    from opbench_generators.function.operator import Operator

LINKS = {"identity": torch.positive, "exp": torch.exp}


class _Constant(torch.nn.Module):
    """An array as two parts in float32, since some devices, such as Apple's, have no float64."""

    def __init__(self, array: Array) -> None:
        super().__init__()
        leading = np.asarray(array, np.float32)
        halves = np.array([leading, array - leading], np.float32)
        self.register_buffer("halves", torch.tensor(halves), persistent=False)

    def forward(self, like: Any) -> Any:
        return self.get_buffer("halves").to(like.dtype).sum(0)


class _Transform(torch.nn.Module):
    """A transform that follows its module to any device. Calling it decodes."""

    def __init__(self, transform: Transform) -> None:
        super().__init__()
        self.register_buffer("slots", torch.tensor(transform.slots), persistent=False)
        self.constants = torch.nn.ModuleList()
        self.held = transform.converted(self._hold)

    def _hold(self, array: Array) -> _Constant:
        self.constants.append(constant := _Constant(array))
        return constant

    def like(self, tensor: Any) -> Transform:
        return self.held.converted(lambda constant: constant(tensor), self.get_buffer("slots"))

    def forward(self, coefficients: Any) -> Any:
        return self.like(coefficients).decode(coefficients, torch)


class Encoder(torch.nn.Module):
    """From outputs on the grid of `fields`, (n, 1, *size) or (n, *size), to (n, modes).

    Outputs at a single time may keep that axis too.
    """

    def __init__(self, fields: Dataset) -> None:
        super().__init__()
        if fields.metadata.y.own_mesh:
            raise InputError("Outputs on a mesh are stored as their values; use values.flatten(1).")
        self.grid, self.transform = fields.grid.shape, _Transform(fields.encoder)
        self.shapes = [self.grid, (1, *self.grid)]
        if fields.metadata.y.functions == 1:
            self.shapes.append(fields.shape("y")[1:])

    def forward(self, values: Any) -> Any:
        if tuple(values.shape[1:]) not in self.shapes:
            raise InputError(
                f"The values have shape {tuple(values.shape)}; give (n, 1, *{self.grid})."
            )
        return self.transform.like(values).encode(values.reshape(len(values), *self.grid))


def _series(space: Space, fields: Dataset) -> torch.nn.Module:
    """From one function's coefficients to what they give on the view's grid or mesh."""
    mesh = fields.metadata.y.own_mesh
    if mesh is None:
        return _Transform(space.on_box().decoder(fields.grid.axes))
    if space.own_mesh:
        return torch.nn.Identity()
    matrix = space.as_functions().evaluator(mesh.points)(np.eye(space.modes))
    return _Transform(Transform.of_matrices([matrix.T]))


class _FieldDecoder(torch.nn.Module):
    """From a field's columns to its values, with shape (n, layers, *points)."""

    def __init__(self, field: Field, fields: Dataset) -> None:
        super().__init__()
        if field.link.kind not in LINKS:
            raise InputError(
                f"{field.name} jumps where its series crosses zero, so it has no derivative by its "
                "coefficients; use the dataset's decode."
            )
        self.field, self.points = field, fields.value_shape
        self.series = _series(field.space, fields)
        places = list(fields.astype("float64").coordinates)
        self.offset = _Constant(formulas.evaluate(field.offset, places))
        if field.along:
            vector = [formulas.evaluate(each, places) for each in field.along]
            self.places, self.along = _Constant(np.array(places)), _Constant(np.array(vector))

    def forward(self, rows: Any) -> Any:
        field = self.field
        series = self.series(rows.reshape(-1, field.space.modes))
        series = series.reshape(len(rows), rows.shape[1] // field.space.modes, *self.points)
        values = LINKS[field.link.kind](series + self.offset(rows))
        return self.places(rows) + values * self.along(rows) if field.along else values


class Decoder(torch.nn.Module):
    """From a store's rows to (n, channels, *size) on the grid or the mesh of `fields`.

    It decodes outputs, or with `key="x"` the physical inputs, as `fields.decode` does.
    """

    def __init__(self, fields: Dataset, key: str = "y") -> None:
        super().__init__()
        self.key, self.side = key, side_of(fields.metadata, key)
        self.parts = torch.nn.ModuleList(_FieldDecoder(each, fields) for each in self.side.fields)
        # As for `Encoder`, a row may also be one function among outputs that share a space.
        first, *others = (field.space for field in self.side.fields)
        is_shared = key == "y" and fields.is_on_grid and all(each == first for each in others)
        self.modes = first.modes if is_shared or takes_prefix(self.side) else 0

    def forward(self, coefficients: Any) -> Any:
        side, missing = self.side, self.modes - coefficients.shape[-1]
        if coefficients.ndim == 2 and 0 <= missing < self.modes:
            coefficients = torch.nn.functional.pad(coefficients, (0, missing))
            if side.functions > 1:
                return self.parts[0](coefficients)
        require_rows(side, self.key, tuple(coefficients.shape))
        pairs = zip(self.parts, side.columns.values(), strict=True)
        values = torch.cat([part(coefficients[:, columns]) for part, columns in pairs], 1)
        return values.unflatten(1, side.value_axes)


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

"""What an operator in closed form tells opbench. It needs no mesh and no solver."""

from abc import abstractmethod
from collections.abc import Callable

from opbench.errors import InputError
from opbench.recipes.resolved import Input
from opbench.recipes.schema import MeasureTable
from opbench.spaces import Field, Side
from opbench.values import Array
from opbench_generators.problems.base import Definition


class ClosedForm(Definition):
    method = "closed_form"

    @abstractmethod
    def inputs(self, dim: int, asked: MeasureTable) -> list[Input]: ...

    @abstractmethod
    def outputs(self, dim: int) -> list[Field]: ...

    @abstractmethod
    def mapping(self, x: Side) -> Callable[[Array], Array]:
        """From rows of inputs to rows of outputs."""

    def derivative(self, x: Side, inputs: Array, directions: Array, transposed: bool) -> Array:
        """That of `mapping` at rows of inputs, times directions of shape (rows, k, size)."""
        raise InputError(f"{type(self).__name__} states no derivative; give it that method.")

    def omitted(self, x: Side) -> float:
        """The root mean square norm of what `mapping` leaves out of each true output."""
        return 0.0

    def kappa(self, x: Side) -> float | None:
        """The exponent of the proven rate n^(-kappa / (kappa + 1)), where a theorem gives one."""
        return None

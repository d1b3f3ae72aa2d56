"""The preconditioners that conjugate gradients can use. A new one is a module and an entry here.

Each is a named tuple of arrays, with `prepare` for a new group of samples, and `precondition`.
"""

from typing import Any

from numba.extending import overload

from opbench.values import Array
from opbench_generators.solvers.batched import diagonalisation, low_order
from opbench_generators.solvers.batched.operator import Operator

MODULES: dict[type, Any] = {
    diagonalisation.Diagonalisation: diagonalisation,
    low_order.LowOrder: low_order,
}
Preconditioner = diagonalisation.Diagonalisation | low_order.LowOrder


def prepare(preconditioner: Preconditioner, operator: Operator) -> None:
    """Fit it to each lane's operator."""
    MODULES[type(preconditioner)].prepare(preconditioner, operator)


def precondition(preconditioner: Preconditioner, residual: Array) -> Any:
    """An approximate inverse of the operator, applied to the residual. The result is scratch."""
    return MODULES[type(preconditioner)].precondition(preconditioner, residual)


# Inside a kernel, the same choice is made while compiling.
@overload(prepare, strict=False)
def _prepare(preconditioner: Any, operator: Any) -> Any:
    chosen = MODULES[preconditioner.instance_class].prepare
    return lambda preconditioner, operator: chosen(preconditioner, operator)


@overload(precondition, strict=False)
def _precondition(preconditioner: Any, residual: Any) -> Any:
    chosen = MODULES[preconditioner.instance_class].precondition
    return lambda preconditioner, residual: chosen(preconditioner, residual)

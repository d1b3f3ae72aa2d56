"""The preconditioners that conjugate gradients can use. A new one is a module and an entry here.

Each is a named tuple of float32 arrays. Its module has `prepare`, for a new group of samples, and
`precondition`.
"""

from typing import Any

from numba.extending import overload

from opbench_generators.solvers.batched import diagonalisation, low_order
from opbench_generators.solvers.batched.lanes import BORROWING
from opbench_generators.solvers.batched.operator import Operator

MODULES: dict[type, Any] = {
    diagonalisation.Diagonalisation: diagonalisation,
    low_order.LowOrder: low_order,
}
Preconditioner = diagonalisation.Diagonalisation | low_order.LowOrder


def prepare(preconditioner: Preconditioner, operator: Operator) -> None:
    """Fit it to each lane's operator."""
    MODULES[type(preconditioner)].prepare(preconditioner, operator)


def precondition(preconditioner: Preconditioner) -> None:
    """Fill its `result` with an approximate inverse of the operator, times its `residual`."""
    MODULES[type(preconditioner)].precondition(preconditioner)


# Inside a kernel, the same choice is made while compiling.
@overload(prepare, strict=False, jit_options=BORROWING)
def _prepare(preconditioner: Any, operator: Any) -> Any:
    return MODULES[preconditioner.instance_class].prepare


@overload(precondition, strict=False, jit_options=BORROWING)
def _precondition(preconditioner: Any) -> Any:
    return MODULES[preconditioner.instance_class].precondition

"""The solver as a function of any input, with its derivatives, its error and its residual."""

from collections.abc import Callable

from opbench.store.origin import Generated
from opbench_generators.function.base import Function, Options
from opbench_generators.function.closed_form import ClosedFormFunction
from opbench_generators.function.on_meshes import FiniteElementFunction
from opbench_generators.function.system import SystemFunction
from opbench_generators.problems import SYSTEM, method_of

FUNCTIONS: dict[str, Callable[[Generated, Options, bool], Function]] = {
    "finite_element": FiniteElementFunction,
    SYSTEM: SystemFunction,
    "closed_form": ClosedFormFunction,
}


def make_function(origin: Generated, options: Options, is_double: bool) -> Function:
    return FUNCTIONS[method_of(origin.resolved)](origin, options, is_double)

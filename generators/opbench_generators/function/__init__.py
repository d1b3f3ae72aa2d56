"""The solver as a function of any input, with its derivatives, its error and its residual."""

from pkgutil import resolve_name

from opbench.store.origin import Generated
from opbench_generators.function.base import Function, Options
from opbench_generators.problems import EVOLUTION, SYSTEM, method_of

FUNCTIONS = {
    "finite_element": "on_meshes:FiniteElementFunction",
    SYSTEM: "system:SystemFunction",
    EVOLUTION: "evolution:EvolutionFunction",
    "closed_form": "closed_form:ClosedFormFunction",
}


def make_function(origin: Generated, options: Options, is_double: bool) -> Function:
    kind = resolve_name(f"{__name__}.{FUNCTIONS[method_of(origin.resolved)]}")
    function: Function = kind(origin, options, is_double)
    return function

"""The functions of position that a form uses directly, as formulas whose features can be found."""

from collections.abc import Iterator

from ufl import classes
from ufl.algorithms import expand_derivatives, expand_indices, extract_type

from opbench.base.formulas import COORDINATES
from opbench_generators.problems.base import Expression, Problem
from opbench_generators.solvers.forms import abstract_forms

# A condition is 1 or 0. A function that formulas lack has one that varies on the same scale.
TEMPLATES = {
    classes.Sum: "({0} + {1})",
    classes.Product: "({0} * {1})",
    classes.Division: "({0} / {1})",
    classes.Power: "({0} ** {1})",
    classes.MinValue: "min({0}, {1})",
    classes.MaxValue: "max({0}, {1})",
    classes.Abs: "abs({0})",
    classes.Sqrt: "sqrt({0})",
    classes.Exp: "exp({0})",
    classes.Ln: "log({0})",
    classes.Sin: "sin({0})",
    classes.Cos: "cos({0})",
    classes.Tan: "(sin({0}) / cos({0}))",
    classes.Sinh: "((exp({0}) - exp(-{0})) / 2)",
    classes.Cosh: "((exp({0}) + exp(-{0})) / 2)",
    **dict.fromkeys([classes.Tanh, classes.Erf, classes.Atan], "tanh({0})"),
    classes.LT: "max(0, sign({1} - {0}))",
    classes.GT: "max(0, sign({0} - {1}))",
    classes.LE: "(1 - max(0, sign({0} - {1})))",
    classes.GE: "(1 - max(0, sign({1} - {0})))",
    classes.EQ: "(1 - abs(sign({0} - {1})))",
    classes.NE: "abs(sign({0} - {1}))",
    classes.AndCondition: "min({0}, {1})",
    classes.OrCondition: "max({0}, {1})",
    classes.NotCondition: "(1 - {0})",
    classes.Conditional: "({0} * {1} + (1 - {0}) * {2})",
}


def position_formulas(problem: Problem, dim: int) -> list[str]:
    forms = abstract_forms(problem, dim)
    return formulas_in(forms.a - forms.L)


def formulas_in(residual: Expression) -> list[str]:
    if not extract_type(residual, classes.SpatialCoordinate):
        return []
    integrals = expand_indices(expand_derivatives(residual)).integrals()
    return sorted({text for integral in integrals for text in _largest(integral.integrand())})


def _largest(expression: Expression) -> Iterator[str]:
    """The largest parts of a scalar expression that depend on position alone."""
    if not extract_type(expression, classes.SpatialCoordinate):
        return
    if text := _formula(expression):
        yield text
    else:
        for operand in expression.ufl_operands:
            yield from _largest(operand)


def _formula(expression: Expression) -> str | None:
    if isinstance(expression, classes.RealValue | classes.Zero):
        return f"({float(expression)!r})"
    if isinstance(expression, classes.Indexed):
        vector, index = expression.ufl_operands
        is_position = isinstance(vector, classes.SpatialCoordinate)
        return COORDINATES[int(index[0])] if is_position else None
    if type(expression) not in TEMPLATES:
        return None
    operands = [*map(_formula, expression.ufl_operands)]
    return TEMPLATES[type(expression)].format(*operands) if all(operands) else None

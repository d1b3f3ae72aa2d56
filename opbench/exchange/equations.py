"""A recipe's equation, with its constants, its domain and its boundary conditions, in sentences."""

from typing import Any

from opbench.base.prose import Prose, citation, joined, listed, maths, number, quoted, words
from opbench.recipes import Resolved
from opbench.recipes.resolved import BOX
from opbench.store.origin import Generated
from opbench_generators.problems import PROBLEMS
from opbench_generators.problems.in_words import InWords

# The keys of a problem that other sentences give.
TOLD_APART = ("kind", "boundary", "dirichlet", "horizon", "frames", "warm_up")
BOXES = {1: "the unit interval", 2: "the unit square", 3: "the unit cube"}
SHAPES = {
    "square": "the unit square",
    "lshape": "the unit square without its upper right quarter",
    "plate": "the unit square with a central hole of radius 0.2",
    "disk": "the largest disk in the unit square",
}


def value(given: Any) -> Prose:
    """A number, or else a recipe's formula as it is written."""
    try:
        return maths(number(float(given)))
    except (TypeError, ValueError):
        return quoted(str(given))


def built_in_words(resolved: Resolved) -> InWords | None:
    problem = PROBLEMS.get(resolved.problem["kind"])
    return problem.in_words if problem else None


def input_symbol(resolved: Resolved) -> Prose | None:
    known = built_in_words(resolved)
    return maths(known.input) if known else None


def sentences(origin: Generated) -> list[Prose]:
    resolved = origin.resolved
    keys = resolved.problem | resolved.formulas
    if equation := built_in_words(resolved):
        statement = words(equation.name) + (citation(equation.paper) if equation.paper else "")
        statement += ", " + joined(map(maths, equation.formulas), ", ")
        named = {symbol: key for key, symbol in equation.symbols.items() if key in keys}
        symbols = {key: maths(symbol) for symbol, key in named.items()}
    else:
        equation = InWords("", (), {}, natural="the natural condition of the weak form holds")
        statement = quoted(origin.problem.partition("@")[0]) + ", which is not built into opbench"
        symbols = {key: quoted(key) for key in keys if key not in TOLD_APART}
    if symbols:
        statement += ", with " + listed(symbols[key] + " = " + value(keys[key]) for key in symbols)
    said = ["The problem is " + statement + "."]
    return said + _domain(resolved, equation) if resolved.is_discretised else said


def _domain(resolved: Resolved, equation: InWords) -> list[Prose]:
    shape = resolved.domain.shape if resolved.domain else BOX
    name = BOXES[resolved.dim] if shape == BOX else SHAPES.get(shape, "that of a given mesh")
    if resolved.y.fields[0].space.as_functions().is_periodic:
        return [words(f"The domain is {name}, with periodic boundaries{equation.periodic}.")]
    given = resolved.problem.get("dirichlet") or {}
    parts = [value(given[part]) + " on the part " + quoted(part) for part in given]
    vanishes = resolved.problem.get("boundary") == "dirichlet"
    rest = words("the solution is zero") if vanishes else Prose() + equation.natural
    if not parts:
        return [f"The domain is {name}, and on its boundary " + rest + "."]
    return [
        f"The domain is {name}, and on its boundary the solution is " + listed(parts) + ".",
        "On any other part " + rest + ".",
    ]

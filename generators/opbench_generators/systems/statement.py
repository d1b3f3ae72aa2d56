"""A problem's forms, called with the functions and the measures of whoever will assemble them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import ufl

from opbench.errors import InputError, unknown
from opbench_generators.problems import Problem
from opbench_generators.problems.base import Expression
from opbench_generators.solvers.forms import FOR_WALLS
from opbench_generators.systems.elements import ALL, Parts
from opbench_generators.systems.program import formula_in_ufl

MAIN, SOURCE = "a", "f"
OTHER_NAMES = {"input": MAIN, "source": SOURCE}
RESERVED = {"ds", "normal", "law", *OTHER_NAMES}


@dataclass(frozen=True)
class Statement:
    problem: Problem
    dim: int
    formulas: Mapping[str, str]
    boundaries: Sequence[str]  # the names that the domain has; a torus has none

    @property
    def counts(self) -> list[int]:
        """Of each unknown's scalars, which may be complex."""
        return [self.dim if each.vector else 1 for each in self.problem.unknowns.values()]

    def arranged(self, scalars: Sequence[Expression]) -> Any:
        """As `forms` takes u or v."""
        left = iter(scalars)
        unknowns = [
            ufl.as_vector([next(left) for _ in range(self.dim)]) if each.vector else next(left)
            for each in self.problem.unknowns.values()
        ]
        return tuple(unknowns) if len(unknowns) > 1 else unknowns[0]

    def parts(self, names: Sequence[str | int]) -> Parts:
        if not self.boundaries:
            raise InputError(f"The torus has no boundary; {FOR_WALLS}.")
        for name in map(str, names):
            if name not in self.boundaries and len(self.boundaries) == 1:
                raise InputError(
                    f"The mesh names no part of its boundary, and so not {name!r}; give it "
                    "physical groups, and save it without Mesh.SaveAll."
                )
            if name not in self.boundaries:
                raise unknown("boundary", name, self.boundaries)
        return tuple(sorted(set(map(str, names)))) or (ALL,)


class NamedFields:
    """What a system's `forms` and `outputs` get as `fields`."""

    def __init__(
        self,
        statement: Statement,
        domain: Any,
        random: Mapping[str, Expression],
        u: Expression,
        measure: Callable[[Parts], Any],
    ) -> None:
        self._statement, self._measure, self._u = statement, measure, u
        self.x, self.normal = ufl.SpatialCoordinate(domain), ufl.FacetNormal(domain)
        fixed = {name: formula_in_ufl(text, self.x) for name, text in statement.formulas.items()}
        self._functions = fixed | dict(random)
        self._used: set[str] = set()

    def ds(self, *parts: str | int) -> Any:
        """The measure on these parts of the boundary, or on all of it."""
        return self._measure(self._statement.parts(parts))

    def __getattr__(self, name: str) -> Expression:
        if name == "law" and (law := self._statement.problem.law):
            return law(ufl.inner(ufl.grad(self._u), ufl.grad(self._u)))
        own = OTHER_NAMES.get(name, name)
        if own not in self._functions:
            raise InputError(
                f'The problem uses fields.{name}; give the recipe inputs.{own}, as "random" or as '
                "a formula."
            )
        self._used.add(own)
        return self._functions[own]


def used_by(fields: NamedFields) -> set[str]:
    return fields._used

"""A system as functions of one point, which hold for any mesh.

The residual is a sum of integrals, each of a term times the test function or one of its slopes.

The unknowns are numbered as real scalars. A complex equation gives its real part, and minus its
imaginary part, which keeps a symmetric one so.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import ufl
from ufl.classes import Zero

from opbench.base import formulas
from opbench.errors import InputError
from opbench.spaces import Field
from opbench.spaces.fields import NAME
from opbench_generators.problems.base import Expression, Setting
from opbench_generators.problems.failures import as_pair, failure
from opbench_generators.solvers.position import formulas_in
from opbench_generators.systems.abstract import abstract_space
from opbench_generators.systems.elements import ALL, Parts
from opbench_generators.systems.lowering import (
    NORMAL,
    POSITION,
    Lowering,
    Symbol,
    derivative,
    symbols_in,
)
from opbench_generators.systems.program import formula_in_ufl
from opbench_generators.systems.scalars import formulas_for, scalars_of
from opbench_generators.systems.statement import MAIN, NamedFields, Statement, used_by
from opbench_generators.systems.terms import Integral, Partial, Terms

TEST = "the test function {}"
NAMED = "fields.ds"  # marks its measures, whose numbers are not those of the mesh's groups


class Prescribed(NamedTuple):
    """Values of some scalars, at the nodes of a part of the boundary or at all."""

    parts: Parts | None
    scalars: list[int]
    terms: Terms


class Derived(NamedTuple):
    components: tuple[str, ...]
    terms: Terms
    scalars: list[int] | None  # where its channels are simply some of the unknowns


class Equation:
    def __init__(self, statement: Statement, inputs: Sequence[Field]) -> None:
        self.statement, self.inputs = statement, inputs
        self.problem = problem = statement.problem
        self.scalars = scalars_of(problem, statement.dim)
        self.is_complex = any(each.complex for each in problem.unknowns.values())
        space = abstract_space(statement.dim)
        domain = space.ufl_domain()
        self._u, self._v = (
            [ufl.Coefficient(space) for _ in range(sum(statement.counts))] for _ in "uv"
        )
        random = {field.name: ufl.Coefficient(space) for field in inputs}
        self._numbers = np.arange(len(self.scalars)).reshape(len(self._u), -1).tolist()
        functions: dict[Expression, Sequence[str | int]] = {
            **dict(zip(self._u, self._numbers, strict=True)),
            **{v: [TEST.format(k)] for k, v in enumerate(self._v)},
            **{function: [name] for name, function in random.items()},
        }
        shapes = [field.name for field in inputs if field.along]
        self._lower = Lowering(space, functions, shapes)
        self.meaning = self._lower.meaning

        self.regions: list[Parts] = []  # region k is subdomain k + 1 of ds
        u = statement.arranged(self._u)
        self._fields = NamedFields(
            statement, domain, random, u, lambda parts: self._ds(domain, parts)
        )
        with self._blaming("forms"):
            v = statement.arranged(self._v)
            a, L = as_pair(problem.forms(u, v, self._fields, ufl.dx(domain)))
            self.form = a - L
            self.integrals = self._integrals()
        with self._blaming("outputs"):
            outputs = problem.outputs(u, self._fields)
            self.outputs = {name: self._derived(name, own) for name, own in outputs.items()}
        self._prescriptions: list[str] = []
        self.dirichlet = list(self._dirichlet())
        guess = problem.first_guess
        self.guess = None if guess is None else self._prescribed("first_guess", None, guess)
        self.volume = self._terms([self._lower.volume]) if shapes else None
        if problem.is_bounded and (len(self.scalars) > 1 or MAIN not in random):
            raise InputError("An obstacle bounds one real scalar, and is the random input a.")
        self.used = {*used_by(self._fields), *shapes, *[MAIN] * problem.is_bounded}

    @contextmanager
    def _blaming(self, method: str) -> Iterator[None]:
        name = f"{type(self.problem).__name__}.{method}"
        try:
            yield
        except InputError as error:
            if str(error).endswith((".", "?")):
                raise
            raise InputError(f"{name} {error}.") from None
        except Exception as error:
            raise failure(name, error, "check it against the problem's unknowns") from error

    def _ds(self, domain: Any, parts: Parts) -> Any:
        if parts not in self.regions:
            self.regions.append(parts)
        return ufl.ds(self.regions.index(parts) + 1, domain=domain, subdomain_data=NAMED)

    def _terms(self, expressions: Sequence[Expression]) -> Terms:
        return Terms(expressions, self.meaning)

    def _region(self, integral: Any) -> Parts | None:
        kind, number = integral.integral_type(), integral.subdomain_id()
        if (kind, number) == ("cell", "everywhere"):
            return None
        if kind != "exterior_facet":
            raise InputError("has a term in a subdomain or between cells; use dx and fields.ds")
        if integral.subdomain_data() != NAMED:
            raise InputError('uses UFL\'s own ds; use fields.ds(), or fields.ds("top") for a part')
        return self.regions[number - 1]

    def _integrals(self) -> list[Integral]:
        sums: dict[Parts | None, Expression] = {}
        for integral in self.form.integrals():
            if integral.metadata():
                raise InputError("has a quadrature rule of its own; leave that to opbench")
            region = self._region(integral)
            sums[region] = sums.get(region, 0) + integral.integrand()
        integrals = [self._integral(*each) for each in sums.items()]
        tested = {test.function for each in integrals for test in each.tests}
        used = {own.symbol.function for each in integrals for own in each.terms.by_unknowns}
        for number, scalar in enumerate(self.scalars):
            if number not in tested & used:
                raise InputError(f"has no equation for {scalar.channel}; use all of u and of v")
        return [each for each in integrals if each.tests]

    def _integral(self, region: Parts | None, integrand: Expression) -> Integral:
        whole, size = self._lower(integrand), self._lower.area if region else self._lower.volume
        if not (self.is_complex or whole.is_real):
            raise InputError("is complex; declare its unknowns as opbench.Unknown(complex=True)")
        numbers = {TEST.format(k): own for k, own in enumerate(self._numbers)}
        tests, terms = [], []
        for part, expression in enumerate([whole.real, -whole.imag]):
            symbols = {own: self.meaning[own] for own in symbols_in(expression)}
            of_v = {own: meant for own, meant in symbols.items() if meant.function in numbers}
            factors = [derivative(expression, symbol) for symbol in of_v]
            without_v = ufl.replace(expression, dict.fromkeys(of_v, ufl.zero()))
            has_v = any(of_v.keys() & set(symbols_in(factor)) for factor in factors)
            if has_v or not isinstance(without_v, Zero):
                raise InputError("has a term that is not linear in v")
            if not region and any(meant.function == NORMAL for meant in symbols.values()):
                raise InputError("uses the normal in dx; it exists only on the boundary")
            tests += [
                Symbol(numbers[str(meant.function)][part], meant.axis) for meant in of_v.values()
            ]
            terms += [factor * size for factor in factors]
        return Integral(region, tests, self._terms(terms))

    def _derived(self, name: str, expression: Expression) -> Derived:
        if not re.match(NAME, name):
            raise InputError(f"cannot call a field {name!r}; use letters, digits and underscores")
        channels: dict[str, Expression] = {}
        indices = list(itertools.product(*map(range, expression.ufl_shape)))
        values = [self._lower(expression[index] if index else expression) for index in indices]
        is_real = all(value.is_real for value in values)
        is_spatial = max(expression.ufl_shape, default=0) <= self.statement.dim
        for index, value in zip(indices, values, strict=True):
            axes = "".join(formulas.COORDINATES[k] if is_spatial else f"c{k}" for k in index)
            parts = {"": value.real} if is_real else value._asdict()
            channels |= {f"{axes}_{part}".strip("_"): own for part, own in parts.items()}
        expressions = list(channels.values())
        components = tuple(filter(None, channels))
        return Derived(components, self._terms(expressions), self._as_scalars(expressions))

    def _as_scalars(self, expressions: Sequence[Expression]) -> list[int] | None:
        """Their numbers, if each is simply one of the unknowns."""
        numbers = {Symbol(number): number for number in range(len(self.scalars))}
        meant = [self.meaning.get(each) for each in expressions]
        found = [numbers[symbol] for symbol in meant if symbol in numbers]
        return found if len(found) == len(meant) else None

    def _dirichlet(self) -> Iterator[Prescribed]:
        """Where two parts meet, the later holds: the whole boundary is first, the rest by name."""
        given: dict[str, Setting] = {ALL: "0"} if self.problem.boundary == "dirichlet" else {}
        given |= self.problem.dirichlet or {}
        for name in sorted(given, key=lambda name: (name != ALL, name)):
            yield self._prescribed(f"dirichlet.{name}", self.statement.parts([name]), given[name])

    def _prescribed(self, key: str, parts: Parts | None, setting: Setting) -> Prescribed:
        texts = formulas_for(key, setting, self.scalars, self.is_complex)
        return Prescribed(parts, list(texts), self._terms([*map(self._formula, texts.values())]))

    def _formula(self, text: str) -> Expression:
        self._prescriptions.append(text)
        named = {name: getattr(self._fields, name) for name in formulas.other_names(text)}
        return self._lower(formula_in_ufl(text, self._fields.x, named)).real

    # What the solvers can make use of.

    def _functions_in(self, partials: list[Partial]) -> set[str | int]:
        symbols = (symbol for each in partials for symbol in symbols_in(each.expression))
        return {self.meaning[symbol].function for symbol in symbols} - {POSITION, NORMAL}

    @cached_property
    def in_matrix(self) -> set[str | int]:
        """The functions that dF/du depends on."""
        return self._functions_in(
            [own for each in self.integrals for own in each.terms.by_unknowns]
        )

    @property
    def is_linear(self) -> bool:
        return not any(isinstance(function, int) for function in self.in_matrix)

    @property
    def has_no_start(self) -> bool:
        """Whether it is nonlinear, and neither a guess nor a bound says where solving starts."""
        return not (self.is_linear or self.guess or self.problem.is_bounded)

    @cached_property
    def is_affine(self) -> bool:
        """Whether the outputs are an affine function of the inputs' values."""
        if self.in_matrix or self.volume or self.problem.is_bounded:
            return False
        parts: list[Any] = [*self.integrals, *self.dirichlet, *self.outputs.values()]
        partials = [own for each in parts for own in each.terms.by_unknowns + each.terms.by_inputs]
        return not self._functions_in(partials)

    @cached_property
    def can_resonate(self) -> bool:
        """Whether the samples' matrices differ, and have a term without slopes."""
        return (
            bool(self.in_matrix)
            and not self.problem.is_bounded
            and any(
                each.tests[own.term].axis is None and own.symbol.axis is None
                for each in self.integrals
                for own in each.terms.by_unknowns
            )
        )

    @property
    def formulas_of_position(self) -> list[str]:
        given = [text for text in self._prescriptions if not formulas.other_names(text)]
        return [*formulas_in(self.form), *given]

    @property
    def signature(self) -> str:
        """The same in every process, and for every way to write the same expressions."""
        domain = self.form.ufl_domain()
        outputs = self.problem.outputs(self.statement.arranged(self._u), self._fields).values()
        stored = sum(k * ufl.inner(own, own) * ufl.dx(domain) for k, own in enumerate(outputs, 1))
        return f"{self.form.signature()} {stored.signature()} {self.scalars} {self.regions}"

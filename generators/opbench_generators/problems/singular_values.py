"""A function of the singular values (Schwab, Stein and Zech, section 7.2).

    A = sum of s_j w_j (x) v_j   goes to   sum of f(s_j) w_j (x) v_j

If f(0) = 0 and f has Lipschitz constant L, so has this map, in the Hilbert-Schmidt norm (their
(53)). The entries of A are independent, of size radius (i k)^-smoothness in row i and column k.
"""

from collections.abc import Callable
from typing import Annotated, Self

import numpy as np
from pydantic import Field as Key
from pydantic import model_validator

from opbench.base import formulas
from opbench.base.limits import MAX_MATRIX_SIDE
from opbench.errors import InputError
from opbench.recipes.resolved import Input
from opbench.recipes.schema import MeasureTable
from opbench.sampling.measures import Measure
from opbench.spaces import Euclidean, Field, Side
from opbench.spaces.fields import INPUT, OUTPUT
from opbench.values import Array, Whole
from opbench_generators.problems.closed_form import ClosedForm
from opbench_generators.problems.in_words import InWords

STEP = 1e-6  # relative, of the central difference that gives the slope of f
Length = Annotated[Whole, Key(ge=2, le=MAX_MATRIX_SIDE)]


class SingularValues(ClosedForm):
    function: formulas.Formula = "min(x, 0.1)"
    rows: Length = 16
    columns: Length = 16

    in_words = InWords(
        "a map of singular values",
        (r"A = U S V^T \mapsto U f(S) V^T",),
        {"function": "f(x)"},
        input="A",
        paper="schwab2023deep",
    )

    @model_validator(mode="after")
    def _vanishes_at_zero(self) -> Self:
        if abs(at_zero := formulas.evaluate(self.function, [np.zeros(1)]).item()) > 1e-14:
            raise ValueError(f"the function is {at_zero:g} at x = 0; subtract that from it")
        return self

    def _matrices(self, name: str) -> Field:
        return Field(name=name, space=Euclidean.on((self.rows, self.columns)))

    def inputs(self, dim: int, asked: MeasureTable) -> list[Input]:
        if dim != 2:
            raise InputError("A matrix has two axes; set problem.rows and problem.columns instead.")
        keys = {"smoothness": 1, "radius": 1} | asked.model_dump(exclude_none=True)
        return [Input(field=self._matrices(INPUT), measure=Measure.model_validate(keys))]

    def outputs(self, dim: int) -> list[Field]:
        return [self._matrices(OUTPUT)]

    def mapping(self, x: Side) -> Callable[[Array], Array]:
        def apply(rows: Array) -> Array:
            w, s, v = np.linalg.svd(rows.reshape(-1, self.rows, self.columns), full_matrices=False)
            return (w * formulas.evaluate(self.function, [s])[:, None] @ v).reshape(rows.shape)

        return apply

    def derivative(self, x: Side, inputs: Array, directions: Array, transposed: bool) -> Array:
        """By divided differences of f, in the singular vectors. It is its own transpose."""
        shape = self.rows, self.columns
        w, s, v = np.linalg.svd(inputs.reshape(-1, 1, *shape), full_matrices=False)
        changes = directions.reshape(*directions.shape[:2], *shape)
        rows, columns = s[..., :, None], s[..., None, :]
        inner = w.mT @ changes @ v.mT
        symmetric = self._divided(rows, columns) * (inner + inner.mT) / 2
        skew = self._divided(rows, -columns) * (inner - inner.mT) / 2
        # What lies outside the singular vectors' span, on the longer side, only turns them.
        ratios = self._divided(columns, np.zeros(1))
        beside = (changes @ v.mT - w @ inner) * ratios @ v
        beside += w * ratios @ (w.mT @ changes - inner @ v)
        return np.asarray(w @ (symmetric + skew) @ v + beside).reshape(directions.shape)

    def _divided(self, left: Array, right: Array) -> Array:
        """(f(left) - f(right)) / (left - right) for the odd extension of f, or there its slope."""
        middle = (left + right) / 2
        half = np.maximum(np.abs(left - right) / 2, STEP * np.abs(middle) + 1e-100)
        upper, lower = (
            np.sign(s) * formulas.evaluate(self.function, [np.abs(s)])
            for s in (middle + half, middle - half)
        )
        return np.asarray((upper - lower) / (2 * half))

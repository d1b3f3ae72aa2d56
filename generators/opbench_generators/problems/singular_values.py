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

Length = Annotated[Whole, Key(ge=2, le=MAX_MATRIX_SIDE)]


class SingularValues(ClosedForm):
    function: formulas.Formula = "min(x, 0.1)"
    rows: Length = 16
    columns: Length = 16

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

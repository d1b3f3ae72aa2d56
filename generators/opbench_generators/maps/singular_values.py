"""A function of the singular values (Schwab, Stein and Zech, section 7.2).

    A = sum of s_j w_j (x) v_j   goes to   sum of f(s_j) w_j (x) v_j

If f(0) = 0 and f has Lipschitz constant L, so has this map, in the Hilbert-Schmidt norm (their
(53)). The entries of A are independent, of size radius (i k)^-smoothness in row i and column k.
"""

from collections.abc import Callable
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from opbench import formulas
from opbench.errors import InputError
from opbench.limits import MAX_MATRIX_SIDE
from opbench.measures import Measure
from opbench.recipes.resolved import Bases
from opbench.recipes.schema import MeasureTable
from opbench.spaces import Euclidean
from opbench.values import Array, Whole
from opbench_generators.maps.base import Map

Side = Annotated[Whole, Field(ge=2, le=MAX_MATRIX_SIDE)]


class SingularValues(Map):
    function: formulas.Formula = "min(x, 0.1)"
    rows: Side = 16
    columns: Side = 16

    @model_validator(mode="after")
    def _vanishes_at_zero(self) -> Self:
        if abs(at_zero := formulas.evaluate(self.function, [np.zeros(1)]).item()) > 1e-14:
            raise ValueError(f"the function is {at_zero:g} at x = 0; subtract that from it")
        return self

    def spaces(self, dim: int) -> Bases:
        if dim != 2:
            raise InputError("A matrix has two axes; set problem.rows and problem.columns instead.")
        matrices = Euclidean.on((self.rows, self.columns))
        return Bases(x=matrices, y=matrices)

    def measure(self, asked: MeasureTable) -> Measure:
        defaults = {"smoothness": 1, "radius": 1}
        return Measure.model_validate(defaults | asked.model_dump(exclude_none=True))

    def operator(self, spaces: Bases) -> Callable[[Array], Array]:
        def apply(x: Array) -> Array:
            w, s, v = np.linalg.svd(x.reshape(-1, self.rows, self.columns), full_matrices=False)
            return (w * formulas.evaluate(self.function, [s])[:, None] @ v).reshape(x.shape)

        return apply

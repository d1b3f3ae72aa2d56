"""The residual of predictions in their equation, which needs the solvers."""

from typing import TYPE_CHECKING, Any

import numpy as np

from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.scoring.predictions import Predictions
from opbench.spaces.grid import Grid

if TYPE_CHECKING:
    from opbench_generators.function.operator import Operator

SAMPLES = 32  # the first ones; each costs about as much as its solve
_last: dict[tuple[str, Grid | None], "Operator"] = {}


def _operator(test: Dataset, grid: Grid | None) -> "Operator":
    from opbench_generators.function.operator import Operator
    from opbench_generators.function.stored import as_stored, equation_of

    key = test.metadata.data_hash, grid
    if key not in _last:
        _last.clear()
        options = as_stored(test.metadata)._replace(y_grid=grid)
        _last[key] = Operator(equation_of(test.metadata), options)
    return _last[key]


def residuals(test: Dataset, predictions: Predictions) -> dict[str, Any]:
    """The mean residual of the predictions, and that of the truth in the same form."""
    origin = test.metadata.origin.solved_by("Imported data has no equation, and so no residual.")
    if test.metadata.origin.is_inverse:
        raise InputError("A recovered input has no residual; score it without.")
    first, grid = test.subset(slice(SAMPLES)), predictions.grid
    x = first.on_grid().x if test.metadata.origin.given_grid else first.x
    given, truth = predictions.values[:SAMPLES], (first.on_grid(grid) if grid else first).y_clean
    if not grid:
        stored, shown = origin.resolved.y, test.metadata.y
        padded = np.pad(given, [(0, 0), (0, shown.size - given.shape[1])])
        given, truth = (stored.convert(rows, shown) for rows in (padded, truth))
    operator = _operator(test, grid)
    sizes = (operator.residual(x, np.asarray(rows, x.dtype)).mean() for rows in (given, truth))
    return dict(zip(["residual", "residual_floor"], map(float, sizes), strict=True))

"""`opbench.score`: how far predictions are from the clean solutions."""

from contextlib import suppress
from typing import Any

from opbench.access.load import Location, load
from opbench.errors import OpbenchError
from opbench.loader import Dataset
from opbench.scoring.predictions import Form, read_predictions
from opbench.scoring.readings import placed
from opbench.scoring.residual import residuals
from opbench.scoring.result import Score
from opbench.scoring.scorer import Scorer
from opbench.spaces.grid import asked_placement
from opbench.values import checked

__all__ = ["Score", "Scorer", "score"]


def score(
    predictions: Any,
    test: Dataset | Location,
    *,
    form: Form | None = None,
    centred: bool = False,
    endpoint: bool | None = None,
    transposed: bool | None = None,
    residual: bool | None = None,
) -> Score:
    """Score predictions against the clean solutions.

    Values on a grid lie as in the view of `test`, unless `centred`, `endpoint` or `transposed` says
    otherwise. Where they say nothing, and another reading fits far better, they are refused.

    Args:
        predictions: An array, a tensor or a file, with a row for each sample: coefficients
            (n, modes), or values on a grid (n, 1, *size), with or without the channel axis.
        test: What `load` returned, in any view; or a store or a recipe, for its test split.
        form: "coefficients" or "grid", where the shape does not tell. With "coefficients", the
            first few modes are enough.
        centred: The grid's points are cell centres, (k + 1/2)/N.
        endpoint: They are at k/(N - 1) if this is true, and at k/N if it is false.
        transposed: The grid's axes are in the order z, y, x, as an image's are.
        residual: Report the equation's residual. That loads the solvers, so the default is to do it
            only for values on a grid, and where the equation is stationary and can be run.
    """
    form, placement = checked(Form | None, "form", form), asked_placement(centred, endpoint)
    data = test if isinstance(test, Dataset) else load(test, "test")
    given, scorer = read_predictions(predictions, data, form), Scorer(data)
    given = placed(given, scorer, [placement] if placement else [], transposed)
    result, asked = scorer.score(given), checked(bool | None, "residual", residual)
    if asked:
        return result.model_copy(update=residuals(scorer.test, given))
    if asked is None and given.grid and data.metadata.origin.problem and not len(data.times):
        with suppress(OpbenchError):  # its file, or a solver that it needs, is not at hand
            return result.model_copy(update=residuals(scorer.test, given))
    return result

"""`opbench.score`: how far predictions are from the clean solutions."""

from typing import Any

from opbench.access.load import Location, load
from opbench.loader import Dataset
from opbench.scoring.predictions import Form, read_predictions
from opbench.scoring.readings import placed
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
) -> Score:
    """Score predictions against the clean solutions.

    Values on a grid lie as in the view of `test`, unless the last three arguments say otherwise.
    Where they say nothing, and another reading fits far better, the predictions are refused.

    Args:
        predictions: An array, a tensor or a file, with a row for each sample: coefficients
            (n, modes), or values on a grid (n, 1, *size), with or without the channel axis.
        test: What `load` returned, in any view; or a store or a recipe, for its test split.
        form: "coefficients" or "grid", where the shape does not tell. With "coefficients", the
            first few modes are enough.
        centred: The grid's points are cell centres, (k + 1/2)/N.
        endpoint: They are at k/(N - 1) if this is true, and at k/N if it is false.
        transposed: The grid's axes are in the order z, y, x, as an image's are.
    """
    form, placement = checked(Form | None, "form", form), asked_placement(centred, endpoint)
    data = test if isinstance(test, Dataset) else load(test, "test")
    given, scorer = read_predictions(predictions, data, form), Scorer(data)
    return scorer.score(placed(given, scorer, [placement] if placement else [], transposed))

"""`opbench.score`: how far predictions are from the clean solutions."""

from typing import Any

from opbench.loader import Dataset
from opbench.loading import Location, load
from opbench.scoring.predictions import Form, read_predictions
from opbench.scoring.result import Score
from opbench.scoring.scorer import Scorer
from opbench.values import checked

__all__ = ["Score", "Scorer", "score"]


def score(
    predictions: Any, test: Dataset | Location, *, form: Form | None = None, centred: bool = False
) -> Score:
    """Score predictions against the clean solutions.

    Args:
        predictions: An array, a tensor or a file, with a row for each sample: coefficients
            (n, modes), or values on any grid (n, 1, *size), with or without the channel axis.
        test: What `load` returned, in any view; or a store or a recipe, for its test split.
        form: "coefficients" or "grid", where the shape does not tell. With "coefficients", the
            first few modes are enough.
        centred: The grid's points are cell centres.
    """
    data = test if isinstance(test, Dataset) else load(test, "test")
    form = checked(Form | None, "form", form)
    return Scorer(data).score(read_predictions(predictions, data, form, centred))

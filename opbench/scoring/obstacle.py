"""How well predictions keep to an obstacle, and what they score once they are made to."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from opbench.loader import Dataset
from opbench.loader.obstacle import obstacles, project
from opbench.scoring.comparison import Comparison, relative
from opbench.scoring.field import FieldScorer
from opbench.scoring.predictions import Predictions
from opbench.scoring.result import Score
from opbench.spaces.grid import Grid
from opbench.values import Array

if TYPE_CHECKING:
    from opbench.scoring.scorer import Scorer


def _view(scorer: FieldScorer, predictions: Predictions) -> Dataset:
    """On the prediction's grid, or for coefficients on the solver's."""
    return scorer.view(predictions.grid or Grid(scorer.test.metadata.y.natural_shape, "left"))


def _values(scorer: FieldScorer, predictions: Predictions) -> Iterator[tuple[slice, Array]]:
    view = _view(scorer, predictions)
    for rows in scorer.chunks(predictions.grid):
        values = predictions.values[rows]
        yield rows, values if predictions.grid else view.decode(values).astype(np.float32)


def metrics(comparison: Comparison) -> dict[str, float]:
    scorer, predictions, errors = comparison.scorer, comparison.predictions, comparison.errors
    if not (found := obstacles(scorer.test.metadata)):
        return {}
    (obstacle,), view, norms = found, _view(scorer, predictions), scorer.norms
    depths, overlaps = [], []
    for rows, values in _values(scorer, predictions):
        x, points = view.x[rows], tuple(range(1, values.ndim))
        ours, theirs = obstacle.touches(x, values), obstacle.touches(x, view.y_clean[rows])
        both, either = (np.count_nonzero(mask, points) for mask in (ours & theirs, ours | theirs))
        depths.append(np.maximum(0, (x[:, obstacle.input, None] - values).max(points)))
        overlaps.append(np.where(either, both / np.maximum(1, either), 1))
    centred = relative(errors.l2 - errors.mean, norms.l2 - norms.mean)
    return {
        "violation": float(np.concatenate(depths).mean(dtype=float)),
        "contact_overlap": float(np.concatenate(overlaps).mean()),
        "relative_l2_centred": float(centred.mean()),
    }


def projected_score(scorer: "Scorer", predictions: Predictions) -> Score | None:
    """That of max(prediction, obstacle), where there is an obstacle."""
    if not (found := obstacles(scorer.test.metadata)):
        return None
    (obstacle,), (field,) = found, scorer.fields
    view = _view(field, predictions)
    parts = [
        project(values, view.x[rows, obstacle.input])
        for rows, values in _values(field, predictions)
    ]
    return scorer.score(Predictions(np.concatenate(parts), view.grid, "float32"))

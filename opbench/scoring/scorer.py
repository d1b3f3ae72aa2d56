"""From each sample's distances to a score: means, intervals and floors, by field and together."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.scoring import frames
from opbench.scoring.comparison import Comparison, relative
from opbench.scoring.field import NUMBERS_AT_ONCE, FieldScorer
from opbench.scoring.metrics import METRICS
from opbench.scoring.predictions import Predictions
from opbench.scoring.result import Score
from opbench.scoring.squares import Squares
from opbench.values import Array

RESAMPLES = 1000
LARGEST = 1e60  # beyond this, squares and their statistics overflow


def _intervals(*series: Array) -> list[tuple[float, float]]:
    random, count = np.random.default_rng(0), len(series[0])
    step = max(1, NUMBERS_AT_ONCE // count)
    sizes = (min(step, RESAMPLES - done) for done in range(0, RESAMPLES, step))
    draws = (random.integers(count, size=(size, count)) for size in sizes)
    means = np.hstack([[values.take(drawn).mean(1) for values in series] for drawn in draws])
    return [(low, high) for low, high in np.quantile(means, [0.025, 0.975], axis=1).T.tolist()]


def _score(errors: Squares, floor: Squares, norms: Array, **figures: Any) -> Score:
    """`norms` are the solutions' squared ones, in L2."""
    relative_errors = relative(errors.l2, norms)
    mse_interval, relative_l2_interval = _intervals(errors.y, relative_errors)
    return Score(
        mse=errors.y.mean(),
        mse_interval=mse_interval,
        mse_floor=floor.y.mean(),
        relative_l2=relative_errors.mean(),
        relative_l2_interval=relative_l2_interval,
        relative_l2_floor=relative(floor.l2, norms).mean(),
        squared_errors=tuple(errors.y.tolist()),
        relative_errors=tuple(relative_errors.tolist()),
        **figures,
    )


def _field_score(comparison: Comparison) -> Score:
    figures = {name: value for metric in METRICS for name, value in metric(comparison).items()}
    return _score(comparison.errors, comparison.floor, comparison.scorer.norms.l2, **figures)


class Scorer:
    """Scores against one test set."""

    def __init__(self, test: Dataset) -> None:
        self.test, self.side = test.as_coefficients().astype(test.metadata.dtype), test.metadata.y
        self.fields = [FieldScorer(self.test.field(name)) for name in self.side.columns]
        # Of the fields' squares in a sum, so that each is divided by its typical norm.
        self.weights = np.array([field.unit**-2 for field in self.side.fields])

    def by_field(self, predictions: Predictions) -> Iterator[tuple[FieldScorer, Predictions]]:
        places = self.side.layers if predictions.grid else self.side.columns
        for scorer, own in zip(self.fields, places.values(), strict=True):
            yield scorer, replace(predictions, values=predictions.values[:, own])

    def score(self, predictions: Predictions) -> Score:
        values = predictions.values
        if max(values.max(), -float(values.min())) > np.float64(LARGEST):
            raise InputError(f"Some predictions exceed {LARGEST:g}; check the model's training.")
        comparisons = [
            Comparison(scorer, own, scorer.errors(own), scorer.floor(own))
            for scorer, own in self.by_field(predictions)
        ]
        scores = dict(zip(self.side.columns, map(_field_score, comparisons), strict=True))
        if len(scores) == 1:
            return scores.popitem()[1]
        errors = self._together([each.errors for each in comparisons])
        floor = self._together([each.floor for each in comparisons])
        norms = self.weights @ [each.norms.l2 for each in self.fields]
        return _score(errors, floor, norms, fields=scores, **frames.averaged([*scores.values()]))

    def _together(self, of_fields: list[Squares]) -> Squares:
        squares = [(own.y, own.l2, own.mean) for own in of_fields]
        y, l2, mean = np.tensordot(self.weights, squares, 1)
        return Squares(y, l2, None, mean)

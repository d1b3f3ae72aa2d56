"""One field's predictions beside its truth, as a metric is given them."""

from typing import NamedTuple

import numpy as np

from opbench.scoring.field import FieldScorer
from opbench.scoring.predictions import Predictions
from opbench.scoring.squares import Squares
from opbench.values import Array


class Comparison(NamedTuple):
    scorer: FieldScorer
    predictions: Predictions
    of_rows: Squares  # the errors of each function of each sample
    floor: Squares

    @property
    def errors(self) -> Squares:
        return self.scorer.by_sample(self.of_rows)


def relative(errors: Array, norms: Array) -> Array:
    """From squared norms. A solution that is zero is measured against the typical one."""
    return np.asarray(
        np.sqrt(np.maximum(0, errors) / np.where(norms > 0, norms, norms.mean() or 1))
    )

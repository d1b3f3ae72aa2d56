"""One test set: the inputs that a model is shown, and how its answer is read and scored."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.loader.blinded import Blinded, Context, blind
from opbench.ranking import examples
from opbench.scoring import Scorer
from opbench.scoring.obstacle import projected_score
from opbench.scoring.predictions import Form, Predictions, read_predictions
from opbench.scoring.readings import MisreadError, placed
from opbench.spaces.grid import Grid, Placement
from opbench.store import Metadata


class Exam:
    """With `like`, a model is asked, and answers, in the spaces and the units of that dataset."""

    def __init__(self, test: Dataset, like: Metadata | None = None) -> None:
        self.test, self.like = test, like

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.test)

    def inputs(self, grid: int | None, context: Context) -> Blinded:
        return blind(self.scorer.test, labels=False, grid=grid, context=context, like=self.like)

    def read(self, given: Any, shape: tuple[int, ...] | None) -> Predictions:
        """`shape` is that of the grid that the predictions must be on, if any."""
        # A model that was shown coefficients may answer with the first few.
        is_plain = self.like is not None or self.test.metadata.y.fields[0].space.dim > 1
        is_row = len(getattr(given, "shape", ())) == 2 and is_plain
        form: Form | None = "grid" if shape else "coefficients" if is_row else None
        asked = self.inputs(None, Context()) if self.like else self.scorer.test
        predictions = read_predictions(given, asked, form)
        if shape and predictions.values.shape[2:] != shape:
            raise InputError(
                f"Predictions are on a grid of {predictions.values.shape[2:]}; give them on "
                f"{shape}."
            )
        if self.like is None or predictions.grid:
            return predictions
        return replace(
            predictions, values=self.scorer.side.convert(predictions.values, self.like.y)
        )

    def scores(
        self, predictions: Predictions, placements: list[Placement], transposed: bool | None
    ) -> dict[str, Any]:
        scorer = self.scorer
        predictions = placed(predictions, scorer, placements, transposed)
        score = scorer.score(predictions)
        shown = partial(examples.chosen, predictions, score, scorer)
        return {
            "score": score,
            "projected": projected_score(scorer, predictions),
            "examples": shown,
        }

    def scores_as_asked(self, predictions: Predictions, *asked: list[Grid]) -> dict[str, Any]:
        """A model's values lie on the grid of their shape that it asked for, in any call."""
        shape = predictions.grid and predictions.grid.shape
        placements = [grid.placement for grids in asked for grid in grids if grid.shape == shape]
        try:
            return self.scores(predictions, placements, None)
        except MisreadError as error:
            raise InputError(
                f"{error.finding}; return them as on_grid gives its values, with axes x, y, z, and "
                "tell on_grid of centred or endpoint."
            ) from None


def require_comparable(
    label: str, test: Dataset, train: Metadata, grid: int | None, remedy: str
) -> None:
    """Refuse another test set that a model of the training data cannot be asked about."""
    own = test.metadata
    if own.y.times != train.y.times:
        raise InputError(
            f"{label} has other times than {train.name}; test on one that shares them."
        )
    for ours, theirs in ((own.x, train.x), (own.y, train.y)):
        if (ours.value_axes, ours.fields[0].domain) != (theirs.value_axes, theirs.fields[0].domain):
            raise InputError(
                f"{label} has another domain, or other channels, than {train.name}; test on a "
                "dataset that shares them."
            )
    if own.y.own_mesh != train.y.own_mesh:
        raise InputError(f"{label} has another mesh than {train.name}; test on one that shares it.")
    if grid:
        own.y.box.require_known_on(own.y.box.grid(grid))
        return
    first = test.subset(slice(1))
    try:
        first.x_in(train.x)
        if not own.y.own_grid:
            own.y.convert(train.y.convert(first.y_clean, own.y), train.y)
        is_held = own.x.size <= train.x.size
    except InputError:
        is_held = False
    if not is_held:
        raise InputError(
            f"The coefficients of {train.name} cannot hold the samples of {label}, which has other "
            f"spaces, more input modes, or another offset or link; {remedy}."
        )

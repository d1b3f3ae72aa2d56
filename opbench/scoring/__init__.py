"""`opbench.score`: how far predictions are from the clean solutions."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from opbench.constraint import project
from opbench.errors import InputError
from opbench.loader import Dataset
from opbench.loading import Location, load
from opbench.scoring.distances import Distances, Squares
from opbench.scoring.predictions import Form, Predictions, read_predictions
from opbench.spaces.grid import Grid
from opbench.values import Array, Value, checked

RESAMPLES = 1000
NUMBERS_AT_ONCE = 2**18
LARGEST = 1e60  # beyond this, squares and their statistics overflow


class Score(Value):
    """Means over the test samples. Intervals are 95% bootstrap ones, for test sampling alone."""

    mse: float  # of the squared Y-norm of the error: the L2(gamma) risk
    mse_interval: tuple[float, float]
    mse_floor: float  # what the truth itself scores in this form, grid and precision
    relative_l2: float
    relative_l2_interval: tuple[float, float]
    relative_l2_floor: float
    relative_h1: float | None = None
    # For obstacles:
    violation: float | None = None  # the deepest that a prediction lies below its obstacle
    contact_overlap: float | None = None  # intersection over union with the true contact set
    relative_l2_centred: float | None = None  # with each function's mean removed

    def __str__(self) -> str:
        def line(label: str, name: str) -> str:
            value, (low, high), floor = (
                getattr(self, name + part) for part in ("", "_interval", "_floor")
            )
            return f"{label:<27}{value:.3e}  [{low:.3e}, {high:.3e}]  floor {floor:.1e}"

        extras = {
            "Relative H1 error": self.relative_h1,
            "Relative L2, mean removed": self.relative_l2_centred,
            "Constraint violation": self.violation,
            "Contact-set overlap": self.contact_overlap,
        }
        return "\n".join(
            [
                line("Mean squared Y-norm error", "mse"),
                line("Relative L2 error", "relative_l2"),
                *(
                    f"{label:<27}{value:.3e}"
                    for label, value in extras.items()
                    if value is not None
                ),
                "Intervals are 95%, for test sampling only. A floor is what the truth scores.",
            ]
        )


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


def _interval(values: Array) -> tuple[float, float]:
    random = np.random.default_rng(0)
    means = [random.choice(values, len(values)).mean() for _ in range(RESAMPLES)]
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def _relative(errors: Array, norms: Array) -> Array:
    """A solution that is zero is measured against the typical one."""
    return np.sqrt(np.maximum(0, errors) / np.where(norms > 0, norms, norms.mean() or 1))


class Scorer:
    """Scores against one test set. What depends on the truth alone is worked out once."""

    def __init__(self, test: Dataset) -> None:
        self.test = test = test.as_coefficients()
        self.field = test.on_grid().y_clean[:, 0] if test.metadata.field_space else None
        self._views: dict[Grid | None, Dataset] = {}
        self._distances: dict[Grid | None, Distances] = {}
        self._floors: dict[tuple[Any, ...], Squares] = {}
        self.norms = self._squares(np.zeros((len(test), 1)), None)

    def score(self, predictions: Predictions) -> Score:
        if np.abs(predictions.values).max() > np.float64(LARGEST):
            raise InputError(f"Some predictions exceed {LARGEST:g}; check the model's training.")
        errors, floor = (
            self._squares(predictions.values, predictions.grid),
            self._floor(predictions),
        )
        relative = _relative(errors.l2, self.norms.l2)
        extras = {}
        if errors.h1 is not None and self.norms.h1 is not None:
            extras["relative_h1"] = _relative(errors.h1, self.norms.h1).mean()
        if self.test.metadata.contact is not None:
            centred = _relative(errors.l2 - errors.mean, self.norms.l2 - self.norms.mean)
            extras |= self._constraint(predictions) | {"relative_l2_centred": centred.mean()}
        return Score(
            mse=errors.y.mean(),
            mse_interval=_interval(errors.y),
            mse_floor=floor.y.mean(),
            relative_l2=relative.mean(),
            relative_l2_interval=_interval(relative),
            relative_l2_floor=_relative(floor.l2, self.norms.l2).mean(),
            **extras,
        )

    def projected(self, predictions: Predictions) -> Predictions:
        """max(prediction, obstacle): on the prediction's grid, or for coefficients the solver's."""
        view, values = self._on_grid(predictions)
        return Predictions(project(values, view.x), view.grid, "float32")

    def _view(self, grid: Grid | None) -> Dataset:
        if grid not in self._views:
            centred = grid is not None and grid.placement == "centre"
            self._views[grid] = self.test.on_grid(grid.shape if grid else None, centred=centred)
        return self._views[grid]

    def _on_grid(self, predictions: Predictions) -> tuple[Dataset, Array]:
        view, values = self._view(predictions.grid), predictions.values
        if predictions.grid is None:
            parts = np.array_split(values, -(-len(values) // 16))
            values = np.concatenate([view.decode(part)[:, 0].astype(np.float32) for part in parts])
        return view, values

    def _constraint(self, predictions: Predictions) -> dict[str, Any]:
        view, values = self._on_grid(predictions)
        obstacle, gap = view.x.reshape(len(values), -1), self.test.metadata.contact
        height = values.reshape(obstacle.shape) - obstacle
        ours, theirs = height <= gap, view.y_clean.reshape(obstacle.shape) - obstacle <= gap
        union = (ours | theirs).sum(1)
        overlap = np.where(union, (ours & theirs).sum(1) / np.maximum(1, union), 1)
        return {
            "violation": np.maximum(0, -height.min(1)).mean(dtype=float),
            "contact_overlap": overlap.mean(),
        }

    def _floor(self, predictions: Predictions) -> Squares:
        grid, shape = predictions.grid, predictions.values.shape
        key = grid, shape, predictions.precision
        if key not in self._floors:
            truth = self._view(grid).y_clean[:, 0] if grid else self.test.y_clean[:, : shape[1]]
            self._floors[key] = self._squares(predictions.rounding(truth), grid)
        return self._floors[key]

    def _squares(self, values: Array, grid: Grid | None) -> Squares:
        distances = self._distances.setdefault(grid, Distances(self.test.metadata, grid))
        largest = max(
            math.prod(values.shape[1:]), 1 if self.field is None else self.field[0].size, 2048
        )
        step, parts = max(1, NUMBERS_AT_ONCE // largest), defaultdict(list)
        for start in range(0, len(values), step):
            rows = slice(start, start + step)
            field = None if self.field is None else self.field[rows]
            for name, part in (
                distances(values[rows], self.test.y_clean[rows], field)._asdict().items()
            ):
                parts[name].append(part)
        joined: dict[str, Any] = {
            name: None if pieces[0] is None else np.concatenate(pieces)
            for name, pieces in parts.items()
        }
        return Squares(**joined)

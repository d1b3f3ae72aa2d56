"""Where the values of a grid lie. An array does not say, and a wrong reading costs percents."""

import itertools
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple, get_args

import numpy as np

from opbench.errors import InputError
from opbench.scoring.predictions import Predictions
from opbench.scoring.scorer import LARGEST, Scorer
from opbench.spaces.grid import FLAGS, WHERE, Grid, Placement
from opbench.values import Array

SAMPLES, NUMBERS = 8, 2**20  # at most, that the readings are compared on
# Misfits are relative to the solutions' variation. A reading fits far better than another if its
# misfit is this share of the other's, where that is beyond rounding, and is small in itself.
FAR_BETTER, ROUNDING, SMALL = 1 / 2, 1e-5, 1 / 4


class Reading(NamedTuple):
    placement: Placement
    transposed: bool  # the axes are in the order z, y, x

    def __str__(self) -> str:
        return f"at {WHERE[self.placement]}" + (", transposed" if self.transposed else "")

    def of(self, predictions: Predictions) -> Predictions:
        values = predictions.values
        if self.transposed:
            values = values.transpose(0, 1, *reversed(range(2, values.ndim)))
        return replace(predictions, values=values, grid=Grid(values.shape[2:], self.placement))


class MisreadError(InputError):
    """Predictions plainly lie elsewhere than they would be scored."""

    finding = ""  # the message, without its remedy


def placed(
    predictions: Predictions,
    scorer: Scorer,
    placements: Sequence[Placement] = (),
    transposed: bool | None = None,
) -> Predictions:
    """The predictions as their owner says that they lie: at the best fitting of `placements`.

    If another reading fits far better, that is a warning where they have said so, and else refused.
    """
    grid = predictions.grid
    if grid is None:
        return predictions
    samples = min(SAMPLES, max(1, NUMBERS // predictions.values[0].size))
    possible = [p for p in get_args(Placement) if p != "vertex" or min(grid.shape) > 1]
    orders = (False, True) if len(grid.shape) > 1 else (False,)
    readings = itertools.starmap(Reading, itertools.product(possible, orders))
    truths_on = cache(partial(_first_truths, scorer, samples))
    misfits = {reading: _misfit(reading.of(predictions), scorer, truths_on) for reading in readings}

    is_transposed = bool(transposed) and len(grid.shape) > 1
    said = [Reading(p, is_transposed) for p in placements or [grid.placement]]
    for reading in said:
        Grid.checked(grid.shape, len(grid.shape), reading.placement)
    chosen = min(said, key=misfits.__getitem__)
    best = min([chosen, *misfits], key=misfits.__getitem__)
    if misfits[chosen] < ROUNDING or misfits[best] >= min(SMALL, FAR_BETTER * misfits[chosen]):
        return chosen.of(predictions)
    # Interpolating a rough truth smooths it, which can flatter a reading that scores no better.
    errors = [
        _squared_error(reading.of(predictions), scorer, samples) for reading in (best, chosen)
    ]
    if errors[0] >= errors[1]:
        return chosen.of(predictions)

    finding = (
        f"The predictions fit far better {best} than {chosen}, with misfits of "
        f"{misfits[best]:.1e} and {misfits[chosen]:.1e}"
    )
    advice = f"{finding}; say so by {_flags(best, chosen)}"
    is_placed = placements or best.placement == chosen.placement
    is_ordered = transposed is not None or best.transposed == chosen.transposed
    if not (is_placed and is_ordered):
        error = MisreadError(f"{advice}, or insist by {_flags(chosen, best)}.")
        error.finding = finding
        raise error
    warnings.warn(f"{advice}.", stacklevel=3)
    return chosen.of(predictions)


def _first_truths(scorer: Scorer, samples: int, grid: Grid) -> list[Array]:
    """Each field's values in the first samples, with shape (samples, functions, *grid)."""
    truths = []
    for own in scorer.fields:
        functions = own.field.functions
        values = own.truth_on(grid)(slice(samples * functions))
        truths.append(values.astype(float).reshape(-1, functions, *grid.shape))
    return truths


def _misfit(
    predictions: Predictions, scorer: Scorer, truths_on: Callable[[Grid], list[Array]]
) -> float:
    """The largest among the fields."""
    assert predictions.grid
    misfits, truths = [], truths_on(predictions.grid)
    for (_, own), truth in zip(scorer.by_field(predictions), truths, strict=True):
        variation = truth - truth.mean(tuple(range(2, truth.ndim)), keepdims=True)
        error = np.clip(own.values[: len(truth)] - truth, -LARGEST, LARGEST)
        misfits.append(np.linalg.norm(error) / (np.linalg.norm(variation) + 1 / LARGEST))
    return float(max(misfits))


def _squared_error(predictions: Predictions, scorer: Scorer, samples: int) -> float:
    errors = [field.squared_error(own, samples) for field, own in scorer.by_field(predictions)]
    return float(scorer.weights @ errors)


def _flags(reading: Reading, other: Reading) -> str:
    """Those that say `reading`, and not `other`."""
    flags = [FLAGS[reading.placement]] if reading.placement != other.placement else []
    if reading.transposed != other.transposed:
        flag = "--transposed" if reading.transposed else "--no-transposed"
        flags.append(f"{flag} (transposed={reading.transposed})")
    return " and ".join(flags)

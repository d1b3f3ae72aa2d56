"""The protocol: which data a model is given, and how it is scored."""

import contextlib
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from opbench import cache
from opbench.access.describe import describe
from opbench.access.load import Location, load, names_recipe
from opbench.base.budgets import Budget
from opbench.baselines.model import count_parameters
from opbench.errors import InputError
from opbench.loader import Dataset, from_store
from opbench.loader.blinded import Context, blind
from opbench.ranking.exam import Exam, require_comparable
from opbench.ranking.models import Entrant
from opbench.ranking.results import Setting
from opbench.ranking.shifts import Shift
from opbench.ranking.tasks import SIZES, Forward
from opbench.recipes import Recipe, shipped_resolution
from opbench.sampling.noise import Noise
from opbench.store import Metadata, Sizes, Store
from opbench.values import Count, Natural, NonNegative, checked, several

SELF_DESCRIBED = {
    "parameters": Natural | None,
    "converged": bool,
    "budget": Natural | None,
    "steps": Natural | None,
    "budget_name": Budget | None,
    "uses_symmetries": bool,
    "earlier_seconds": NonNegative,
}


def training_sizes(
    dataset: Location, metadata: Metadata, sizes: Any, usual: Sequence[int] = SIZES
) -> list[int]:
    stored = None if names_recipe(dataset) else metadata.sizes.train
    if sizes is None:
        sizes = [n for n in usual if stored is None or n <= stored] or [stored]
    chosen = sorted({checked(Count, "A training size", n) for n in several(sizes)})
    if not chosen or chosen[0] < 2:
        raise InputError("A training set needs at least 2 samples; change --sizes.")
    if stored is not None and chosen[-1] > stored:
        raise InputError(
            f"{dataset} holds {stored:,} training samples; extend it, or lower --sizes."
        )
    return chosen


class Trial(NamedTuple):
    """The data of one fit, before it is detached for the model."""

    train: Dataset
    exams: list[Exam]  # for each of the settings
    settings: list[Setting]
    repeat: int


class Protocol:
    """One dataset's training sets and test set, as each model is given them."""

    def __init__(
        self, dataset: Location, largest: int, context: Context, task: Forward | None = None
    ) -> None:
        self.dataset, self.largest, self.context = dataset, largest, context
        self.metadata, self.task = describe(dataset), task or Forward()
        self.can_draw_again = self.metadata.origin.can_be_drawn_again
        self.samples = lru_cache(maxsize=1)(self._samples)
        self._exam = lru_cache(maxsize=None)(self._make_exam)
        self.other_tests: dict[str, Dataset] = {}

    def add_test(self, shift: Shift, grids: Sequence[int | None]) -> None:
        """Its settings are then those with the shift's label."""
        test = self.other_tests[shift.label] = shift.load()
        for grid in grids:
            require_comparable(shift.label, test, self.metadata, grid, self.task.for_other_spaces)

    def exam(self, setting: Setting) -> Exam:
        noise = self.task.in_inputs(setting.noise)
        return self._exam(setting.test_on, noise, setting.train_grid is None)

    def _make_exam(self, label: str | None, noise: Noise, in_modes: bool) -> Exam:
        if label is None:
            return Exam(self.task.posed(load(self.dataset, "test"), noise))
        like = self._exam(None, noise, in_modes).test.metadata if in_modes else None
        return Exam(self.task.posed(self.other_tests[label], noise), like)

    @cached_property
    def equation(self) -> tuple[str | None, float]:
        """What tells apart two versions of a user's equation whose data hash is the same."""
        signal = self.metadata.signal
        if not names_recipe(self.dataset) or shipped_resolution(self.recipe):
            return None, signal
        from opbench_generators.operators import form_signature

        return form_signature(self.recipe), signal

    @property
    def recipe(self) -> Recipe:
        return self.metadata.origin.generated("Imported data cannot be drawn again.").recipe

    def setting(
        self,
        noise: Noise,
        n: int,
        train_grid: int | None,
        test_grid: int | None,
        test_on: str | None = None,
    ) -> Setting:
        metadata = self.metadata
        if not metadata.sizes.test:
            raise InputError(
                f"{self.dataset} has no test samples; generate or import it with some."
            )
        other = self.other_tests[test_on] if test_on else None
        return Setting(
            data_hash=metadata.data_hash,
            test_seed=other.metadata.test_seed if other else metadata.test_seed,
            n_test=len(other) if other else metadata.sizes.test,
            noise=noise,
            n=n,
            train_grid=train_grid,
            test_grid=test_grid,
            test_on=test_on,
            test_hash=other.metadata.data_hash if other else None,
            sensors=self.task.sensors,
            given=self.task.given,
        )

    def seed(self, repeat: int) -> int:
        return self.metadata.seed + repeat

    def reuses_samples(self, n: int, repeat: int) -> bool:
        """An import cannot be drawn again. Each repeat takes its next n samples, in a ring."""
        return not self.can_draw_again and (repeat + 1) * n > self.metadata.sizes.train

    def _samples(self, noise: Noise, repeat: int) -> Dataset:
        """All that a repeat's training sets are taken from."""
        metadata, n, location = self.metadata, self.largest, self.dataset
        if not self.can_draw_again:
            return from_store(Store(location), "train", None, noise, repeat)
        if repeat or names_recipe(location):
            recipe = self.recipe.model_copy(update={"seed": self.seed(repeat)})
            location = cache.provide(Path(metadata.name).name, recipe, Sizes(train=n))
        store = Store(location)
        if store.metadata.data_hash != metadata.data_hash:
            raise InputError(
                f"This opbench resolves the recipe of {self.dataset} to other data, so it cannot "
                "be drawn again; generate it anew, or use one repeat."
            )
        return from_store(store, "train", n, noise)

    def prepare(self, settings: list[Setting], repeat: int) -> Trial:
        first = settings[0]
        samples = self.samples(self.task.in_labels(first.noise), repeat)
        start = 0 if self.can_draw_again else repeat * first.n
        train = samples.subset((start + np.arange(first.n)) % len(samples))
        posed = self.task.posed(train, self.task.in_inputs(first.noise))
        return Trial(posed, [*map(self.exam, settings)], settings, repeat)

    def run(
        self, entrant: Entrant, arguments: Mapping[str, Any], trial: Trial, workdir: Path
    ) -> list[dict[str, Any]]:
        """Fit once, and give the fields of a result for each of the trial's settings."""
        # The model's seed is the repeat's number, and so tells nothing of the data's.
        fitting, *testing = (
            replace(self.context, seed=trial.repeat, workdir=workdir, grids=[])
            for _ in range(1 + len(trial.settings))
        )
        train = blind(trial.train, grid=trial.settings[0].train_grid, context=fitting)
        outcomes = []
        # A model's own printing must not mix with the tables on stdout.
        with contextlib.redirect_stdout(sys.stderr), entrant.running(arguments) as fit:
            began = time.perf_counter()
            predict = fit(train, **arguments)
            fitted = _self_description(predict)
            fitted["fit_seconds"] = _since(began - fitted.pop("earlier_seconds", 0))
            for exam, setting, context in zip(trial.exams, trial.settings, testing, strict=True):
                inputs = exam.inputs(setting.test_grid, context)
                began = time.perf_counter()
                answer = self.task.answer(predict, inputs)
                timed = {"predict_seconds": _since(began)}
                predictions = exam.read(answer, inputs.grid.shape if inputs.is_on_grid else None)
                scores = exam.scores_as_asked(predictions, context.grids, fitting.grids)
                outcomes.append(fitted | timed | scores)
        return outcomes


def _since(began: float) -> float:
    return round(time.perf_counter() - began, 3)


def _self_description(predict: Any) -> dict[str, Any]:
    """What a fitted model chooses to say of itself, through attributes of `predict`."""
    if not callable(predict):
        raise TypeError(f"fit returned {type(predict).__name__}, and must return a function")
    said = {key: getattr(predict, key) for key in SELF_DESCRIBED if hasattr(predict, key)}
    if callable(said.get("parameters")):  # a torch module
        said["parameters"] = count_parameters(predict)
    return {key: checked(SELF_DESCRIBED[key], f"predict.{key}", said[key]) for key in said}

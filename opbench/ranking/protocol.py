"""The protocol: which data a model is given, and how it is scored."""

import contextlib
import sys
import time
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from opbench import cache
from opbench.baselines.model import count_parameters
from opbench.errors import InputError
from opbench.loader import Dataset, from_store
from opbench.loader.detached import detach
from opbench.loading import Location, load, names_recipe
from opbench.noise import Noise
from opbench.ranking.entrants import Fit
from opbench.ranking.results import Setting
from opbench.scoring import Scorer
from opbench.scoring.predictions import Form, read_predictions
from opbench.store import Metadata, Sizes, Store
from opbench.summary import describe
from opbench.values import Count, checked, several

SIZES = (100, 300, 1000, 3000, 10_000)


def training_sizes(dataset: Location, metadata: Metadata, sizes: Any) -> list[int]:
    stored = None if names_recipe(dataset) else metadata.sizes.train
    if sizes is None:
        sizes = [n for n in SIZES if stored is None or n <= stored] or [stored]
    chosen = sorted({checked(Count, "A training size", n) for n in several(sizes)})
    if not chosen or chosen[0] < 2:
        raise InputError("A training set needs at least 2 samples; change --sizes.")
    if stored is not None and chosen[-1] > stored:
        raise InputError(
            f"{dataset} holds {stored:,} training samples; extend it, or lower --sizes."
        )
    return chosen


class Protocol:
    def __init__(self, dataset: Location, largest: int, device: str) -> None:
        self.dataset, self.largest, self.device = dataset, largest, device
        self.metadata = describe(dataset)
        self.training_set = lru_cache(maxsize=1)(self._training_set)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(load(self.dataset, "test"))

    def setting(
        self, noise: Noise, n: int, train_grid: int | None, test_grid: int | None
    ) -> Setting:
        metadata = self.metadata
        if not metadata.sizes.test:
            raise InputError(
                f"{self.dataset} has no test samples; generate or import it with some."
            )
        test = {"test_seed": metadata.test_seed, "n_test": metadata.sizes.test}
        grids = {"train_grid": train_grid, "test_grid": test_grid}
        return Setting.model_validate(
            {"data_hash": metadata.data_hash, "noise": noise, "n": n} | test | grids
        )

    def seed(self, repeat: int) -> int:
        return self.metadata.seed + repeat

    def _training_set(self, noise: Noise, repeat: int) -> Dataset:
        """The largest one. The others are its first samples."""
        metadata, n, location = self.metadata, self.largest, self.dataset
        if metadata.recipe is None:
            # An import cannot be drawn again, so its repeats take other samples, and other noise.
            store = Store(location)
            order = np.random.default_rng(repeat).permutation(metadata.sizes.train)
            return from_store(store, "train", None, noise, repeat).subset(
                order[:n] if repeat else slice(n)
            )
        if repeat or names_recipe(location):
            recipe = metadata.recipe.model_copy(update={"seed": self.seed(repeat)})
            location = cache.provide(Path(metadata.name).name, recipe, Sizes(train=n))
        store = Store(location)
        if store.metadata.data_hash != metadata.data_hash:
            raise InputError(
                f"This opbench resolves the recipe of {self.dataset} to other data, so it cannot "
                "be drawn again; generate it anew, or use one repeat."
            )
        return from_store(store, "train", n, noise)

    def prepare(
        self, settings: list[Setting], repeat: int, workdir: Path
    ) -> tuple[Dataset, list[Dataset]]:
        """What `fit` is given, and what `predict` is given for each of the settings' test grids."""
        first = settings[0]
        data = self.training_set(first.noise, repeat).subset(slice(first.n))
        # The model's seed is the repeat's number, and so tells nothing of the data's.
        context: dict[str, Any] = {"seed": repeat, "device": self.device, "workdir": workdir}
        workdir.mkdir(parents=True, exist_ok=True)
        inputs = [
            detach(self.scorer.test, labels=False, grid=s.test_grid, **context) for s in settings
        ]
        return detach(data, grid=first.train_grid, **context), [*inputs]

    def run(
        self, fit: Fit, arguments: Mapping[str, Any], train: Dataset, inputs: list[Dataset]
    ) -> Iterator[dict[str, Any]]:
        """Fit once, and give the fields of a result for each set of inputs."""
        with contextlib.redirect_stdout(sys.stderr):  # stdout is for the table
            began = time.perf_counter()
            predict = fit(train, **arguments)
            fitted = {
                "fit_seconds": round(time.perf_counter() - began, 3),
                **_self_description(predict),
            }
            outputs = []
            for given in inputs:
                began = time.perf_counter()
                outputs.append((predict(given), round(time.perf_counter() - began, 3)))
        for (predictions, seconds), given in zip(outputs, inputs, strict=True):
            scores = self.scores(predictions, given.grid.shape if given.is_on_grid else None)
            yield fitted | scores | {"predict_seconds": seconds}

    def scores(self, given: Any, grid: tuple[int, ...] | None) -> dict[str, Any]:
        scorer = self.scorer
        # A model that was shown coefficients may answer with the first few.
        is_row = len(getattr(given, "shape", ())) == 2 and self.metadata.spaces.y.dim > 1
        form: Form | None = "grid" if grid else "coefficients" if is_row else None
        predictions = read_predictions(given, scorer.test, form, centred=False)
        if grid and predictions.values.shape[1:] != grid:
            raise InputError(
                f"Predictions are on a grid of {predictions.values.shape[1:]}; give them on {grid}."
            )
        scores = {"score": scorer.score(predictions)}
        if self.metadata.contact is not None:
            scores["projected"] = scorer.score(scorer.projected(predictions))
        return scores


def _self_description(predict: Any) -> dict[str, Any]:
    """What a fitted model chooses to say of itself, through attributes of `predict`."""
    if not callable(predict):
        raise TypeError(f"fit returned {type(predict).__name__}, and must return a function")
    said = {
        key: getattr(predict, key)
        for key in ("parameters", "converged", "budget", "steps")
        if hasattr(predict, key)
    }
    if callable(said.get("parameters")):  # a torch module
        said["parameters"] = count_parameters(predict)
    return said

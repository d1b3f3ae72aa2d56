"""Copies of samples for a model under test. They hold nothing that leads back to a clean label."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np

from opbench.base.budgets import STANDARD
from opbench.errors import InputError
from opbench.loader.dataset import Dataset
from opbench.loader.observations import InMemory, Observed
from opbench.loader.selection import Selection
from opbench.loader.views import Coefficients, OnGrid
from opbench.sampling.noise import Noise
from opbench.spaces import Nodal
from opbench.spaces.grid import Grid, GridSize
from opbench.store import Metadata, Sizes
from opbench.values import Array


@dataclass(frozen=True)
class _Given(Observed):
    """Observations without their clean labels.

    A view adds the noise that it can resolve to the clean solution. With zeros for that solution,
    it shows the observation's resolved modes, and so needs no clean label.
    """

    def _read(self, role: str, samples: Array) -> Array:
        if role == "x" or not self.noise.sigma:
            return self.reader.rows(self.split, "y" if role == "y_clean" else role, samples)
        side = self.metadata.y.nodal if role == "y_field" else self.metadata.y
        return np.zeros((len(samples), side.size if side else 0), np.float32)


@dataclass(frozen=True)
class Context:
    """What all the datasets of one fit share."""

    seed: int = 0
    device: str = "cpu"
    workdir: Path | None = None
    budget: str = STANDARD
    progress: bool = True
    grids: list[Grid] = field(default_factory=list)  # that the model has asked for


class Blinded(Dataset):
    """What the leaderboard hands to `fit`, and without `y` to `predict`."""

    def __init__(self, selection: Selection, context: Context) -> None:
        super().__init__(selection)
        self.context, self.budget = context, context.budget
        self.seed, self.device, self.workdir = context.seed, context.device, context.workdir
        if self.is_on_grid and self.grid not in context.grids:
            context.grids.append(self.grid)

    def _like(self, selection: Selection) -> Self:
        return type(self)(selection, self.context)

    @property
    def y(self) -> Array:
        return super().y if "y" in self._selection.keys else _hidden("y")

    @property
    def y_clean(self) -> Array:
        _hidden("y_clean")

    @property
    def contact(self) -> Array:
        _hidden("contact")

    def parts(self, key: str) -> Iterator[Array]:
        return _hidden(key) if key == "y_clean" else super().parts(key)

    def in_frame(self, kind: str) -> Self:
        # Rows in one frame look just like rows in another, and would be scored as nonsense.
        raise InputError(
            "A model under test answers in its dataset's own frame; rank it on a dataset with that "
            "output.kind, or convert by y_space.to_orthonormal and back by from_orthonormal."
        )

    def windows(self, inputs: int = 10, outputs: int = 1) -> Self:
        """In a rollout, they are cut from the given frames and the later ones together."""
        return self._windows(inputs, outputs) if "y" in self._selection.keys else _hidden("windows")

    def to_xarray(self) -> Any:
        _hidden("to_xarray")


def context_of(data: Dataset) -> Context:
    """The leaderboard gives one. A dataset from `load` has the defaults."""
    return data.context if isinstance(data, Blinded) else Context()


def _hidden(name: str) -> NoReturn:
    raise AttributeError(f"A model under test does not get {name}.")


def blind(
    data: Dataset,
    *,
    labels: bool = True,
    grid: GridSize | None = None,
    context: Context | None = None,
    like: Metadata | None = None,
) -> Blinded:
    """A copy of a dataset's observations. With `grid`, it has their values there and no more.

    With `like`, it is the inputs alone, as if they belonged to a dataset with that metadata.
    """
    metadata, noise = like or data.metadata, data.noise
    metadata = metadata.but(origin=metadata.origin.blinded(), seed=0, test_seed=0, sizes=Sizes())
    shown = data if grid is None else data.on_grid(grid)
    keys = ("x", "y") if labels else ("x",)
    arrays = {key: np.concatenate(list(shown.parts(key))).reshape(len(data), -1) for key in keys}
    if like:
        arrays = {"x": data.x_in(like.x)}
    elif grid is not None:
        nodes = Nodal.of(metadata.x.box, shown.grid)
        metadata = metadata.but(x=metadata.x.on_nodes(nodes), y=metadata.y.on_nodes(nodes))
        noise = Noise()  # on the grid, it is no longer of a kind that can be named
    elif labels and metadata.y.nodal and not noise.sigma:
        rows = data._observations.fetch(["y_field"], data._selection.samples)
        arrays["y_field"] = rows["y_field"]
    observations = _Given(InMemory(metadata.but(noise=noise), arrays), "train", noise, keys)
    view = Coefficients(observations) if grid is None else OnGrid(observations, shown.grid, None)
    return Blinded(Selection(view, np.arange(len(data))), context or Context())


def with_inputs(data: Dataset, x: Array, metadata: Metadata) -> Blinded:
    """Other inputs for a model, as rows of `metadata.x`, in the view and the context of `data`."""
    observations = _Given(InMemory(metadata, {"x": x}), "train", Noise(), ("x",))
    view = data._view.over(observations)
    return Blinded(Selection(view, np.arange(len(x))), context_of(data))

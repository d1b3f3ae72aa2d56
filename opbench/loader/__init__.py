"""From a store to training data."""

import numpy as np

from opbench.errors import IncompleteError, unknown
from opbench.loader.dataset import Dataset
from opbench.loader.observations import Observations, choose_noise
from opbench.loader.selection import Selection
from opbench.loader.views import Coefficients
from opbench.sampling.noise import Noise
from opbench.store import SPLITS, Store

__all__ = ["Dataset", "check_split", "choose_noise", "from_store"]


def check_split(split: str) -> None:
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)


def from_store(
    store: Store,
    split: str,
    n: int | None = None,
    noise: Noise = Noise(),
    redraw: int = 0,
    dtype: str | None = None,
) -> Dataset:
    """The first n samples of a split, or all that were finished."""
    n = n or store.metadata.sizes[split]
    if not n or store.available(split, n) < n:
        raise _incomplete(store, split, n)
    noise = Noise() if split == "test" else noise
    observations = Observations(store.of_split(split), split, noise, redraw=redraw)
    return Dataset(Selection(Coefficients(observations), np.arange(n), dtype))


def _incomplete(store: Store, split: str, n: int) -> IncompleteError:
    held = store.available(split, n or np.iinfo(int).max)
    flag = "--n" if split == "train" else f"--n-{split}"
    if not any(store.metadata.sizes[each] for each in SPLITS):
        cause, remedy = "is unfinished, with", "run the command that began it again"
    else:
        cause, remedy = "holds", store.metadata.origin.growth.format(flag=flag, n=n or "N")
    fewer = f", or load n={held}" if held else ""
    return IncompleteError(f"{store.location} {cause} {held:,} {split} samples; {remedy}{fewer}.")

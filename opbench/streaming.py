"""`opbench.stream`: endless fresh samples, solved as they are asked for."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from opbench.errors import InputError
from opbench.loader import choose_noise
from opbench.loader.observations import KEYS, InMemory, Observations
from opbench.loader.selection import Batch, Selection
from opbench.loader.views import Coefficients, OnGrid, View
from opbench.loading import Location, names_recipe
from opbench.recipes import read_recipe, recipe_name
from opbench.spaces.grid import GridSize
from opbench.store import Store
from opbench.values import Count, Natural, Seed, checked
from opbench_generators.plan import plan
from opbench_generators.progress import Progress
from opbench_generators.sampler import make_sampler

SPLIT = "stream"


def stream(
    dataset: Location,
    batch_size: int | None = None,
    *,
    grid: GridSize | None = None,
    coords: str | None = None,
    noisy: bool = False,
    sigma: float | None = None,
    noise_level: float | None = None,
    noise: str | None = None,
    seed: int = 0,
    rank: int = 0,
    world_size: int = 1,
    set: Mapping[str, Any] | None = None,
) -> Iterator[Batch]:
    """Endless {"x": ..., "y": ...} from a recipe's law, or from that of a store's recipe.

    They come from a random stream of their own, so none is in any train, val or test split. Give
    each process its `rank`, or all of them get the same samples. `grid` and `coords` are those of
    `Dataset.on_grid`, and the noise is chosen as in `load`. Without `batch_size`, samples come
    singly.
    """
    size = checked(Count | None, "batch_size", batch_size) or 1
    world_size = checked(Count, "world_size", world_size)
    rank = checked(Annotated[Natural, Field(lt=world_size)], "rank", rank)
    seed = checked(Seed, "seed", seed)
    progress = Progress(shown=True)
    if names_recipe(dataset):
        metadata = plan(recipe_name(dataset), read_recipe(dataset, set or {}), progress)
    else:
        metadata = Store(dataset).metadata
        if metadata.resolved is None or set:
            raise InputError("This cannot be streamed from a store; give a recipe's name or file.")
    metadata = metadata.model_copy(update={"seed": seed})
    assert metadata.resolved
    source = InMemory(metadata, {})
    observations = Observations(
        source, SPLIT, choose_noise(metadata, noisy, sigma, noise_level, noise)
    )
    view: View = Coefficients.whole(observations)
    if grid is not None:
        view = OnGrid(observations, metadata.spaces.y.grid(grid), coords)
    elif coords is not None:
        raise InputError("Coordinates are channels of a grid; give grid as well.")
    view.needs("y")
    with progress.noting_compilation():
        sampler = make_sampler(metadata.resolved)
        sampler.clean(seed, SPLIT, np.arange(1))

    def batches() -> Iterator[Batch]:
        length = size * -(-sampler.batch // size)
        for turn in itertools.count(rank, world_size):
            samples = turn * length + np.arange(length)
            source.first, source.arrays = samples[0], sampler.stored(metadata, SPLIT, samples)
            ready = Selection(view, samples).read(KEYS, np.arange(length))
            for start in range(0, length, size):
                chosen = start if batch_size is None else slice(start, start + size)
                yield {key: array[chosen] for key, array in ready.items()}

    return batches()

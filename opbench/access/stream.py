"""`opbench.stream`: endless fresh samples, solved as they are asked for."""

import itertools
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from opbench.access.load import Location, names_recipe
from opbench.base.progress import Progress
from opbench.errors import InputError
from opbench.loader import choose_noise
from opbench.loader.observations import KEYS, InMemory, Observations
from opbench.loader.selection import Batch, Selection, precision_of
from opbench.loader.shuffling import rank_among
from opbench.loader.views import Coefficients, OnGrid, View
from opbench.recipes import read_recipe, recipe_name
from opbench.spaces.grid import GridSize
from opbench.store import Store
from opbench.values import Count, Seed, checked
from opbench_generators.operators import make_operator
from opbench_generators.operators.samples import draw_samples
from opbench_generators.resolution.plan import plan

SPLIT = "stream"
FROM_A_STORE = "This cannot be streamed from a store; give a recipe's name or file."


def stream(
    dataset: Location,
    batch_size: int | None = None,
    *,
    grid: GridSize | None = None,
    coords: str | None = None,
    centred: bool = False,
    endpoint: bool | None = None,
    dtype: Any = None,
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

    They come from a random stream of their own, so none is in any train, val or test split. The
    workers of a torch DataLoader share one stream between them. Give each other process its `rank`,
    and each new stream that should differ its `seed`. `grid`, `coords`, `centred` and `endpoint`
    are those of `Dataset.on_grid`, and the noise and `dtype` are chosen as in `load`. Without
    `batch_size`, samples come singly.
    """
    size = checked(Count | None, "batch_size", batch_size) or 1
    world_size = checked(Count, "world_size", world_size)
    rank = checked(rank_among(world_size), "rank", rank)
    seed, precision = checked(Seed, "seed", seed), precision_of(dtype)
    progress = Progress(shown=True)
    if names_recipe(dataset):
        metadata = plan(recipe_name(dataset), read_recipe(dataset, set or {}), progress)
    else:
        metadata = Store(dataset).metadata
        if set:
            raise InputError(FROM_A_STORE)
    metadata, resolved = metadata.but(seed=seed), metadata.origin.generated(FROM_A_STORE).resolved
    reader = InMemory(metadata, {})
    chosen_noise = choose_noise(metadata, noisy, sigma, noise_level, noise)
    observations = Observations(reader, SPLIT, chosen_noise)
    view: View = Coefficients(observations)
    if grid is not None:
        view = OnGrid(observations, metadata.y.box.grid(grid, centred, endpoint), coords)
    elif coords is not None or centred or endpoint:
        raise InputError("coords, centred and endpoint describe a grid; give grid as well.")
    view.needs("y")
    with progress.noting_compilation():
        operator = make_operator(resolved)
        draw_samples(operator, metadata, SPLIT, np.arange(1))

    def batches() -> Iterator[Batch]:
        length = size * -(-operator.batch // size)
        for number, turn in enumerate(itertools.count(rank, world_size)):
            if not _is_mine(number):
                continue
            samples = turn * length + np.arange(length)
            reader.first = samples[0]
            reader.arrays = draw_samples(operator, metadata, SPLIT, samples)
            ready = Selection(view, samples, precision).read(KEYS, np.arange(length))
            for start in range(0, length, size):
                if not _is_mine(number):  # the stream was begun before its process forked
                    break
                chosen = start if batch_size is None else slice(start, start + size)
                yield {key: array[chosen] for key, array in ready.items()}

    return batches()


def _is_mine(number: int) -> bool:
    """Whether this process should give a stream's numbered part. DataLoader workers take turns."""
    torch_data = sys.modules.get("torch.utils.data")
    worker = torch_data and torch_data.get_worker_info()
    return not worker or number % worker.num_workers == worker.id

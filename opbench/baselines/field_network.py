"""What the networks from fields to fields share: their inputs, their loss, and their symmetries.

A network predicts the difference from the mean solution, or from the obstacle. It is also shown
where each point lies and the mean solution there, unless those tell it nothing. It is trained
on pairs that the dataset's symmetries have moved, and its answers are averaged over them.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from scipy.ndimage import map_coordinates

from opbench.base.budgets import Allowance
from opbench.baselines import fitted, training
from opbench.baselines.model import Arrays, Effort, Model, count_parameters
from opbench.loader import Dataset, obstacle
from opbench.loader.blinded import context_of
from opbench.loader.statistics import mean_and_deviation
from opbench.loader.views import COORDS
from opbench.sampling.symmetries import Symmetries, permuted
from opbench.spaces.grid import Grid, Placement
from opbench.spaces.links import Exp
from opbench.values import Array

MAX_EPOCHS = 600  # in a standard budget, which few samples do not need in full
HIGH_CONTRAST = 100  # a positive input that varies by this factor is given as its logarithm
MAX_SIDES = {1: 256, 2: 64, 3: 16}  # for a network that suits any grid, and data in a basis
POINTS_AT_ONCE = 2**17
DIVERGED = 1000  # for a loss that begins at about 1


class Shape(NamedTuple):
    """What a network is built for."""

    inputs: int  # channels, of which the last describe the position
    outputs: int
    grid: tuple[int, ...]
    periodic: bool


class Architecture(NamedTuple):
    module: str
    build: Callable[[Shape], Any]  # the network, from (n, inputs, *grid) to (n, outputs, *grid)
    standard_steps: Callable[[tuple[int, ...]], int]  # on a grid
    batch: int
    rates: Mapping[int, float]  # by dimension
    suits_any_grid: bool
    is_convolutional: bool = True  # or else it knows its neighbours only by their coordinates


def steps_by_cost(without_points: int, points_per_cost: int, grid: tuple[int, ...]) -> int:
    """Of a network whose weights cost as much in each step as `points_per_cost` points do."""
    return math.ceil(without_points / (1 + math.prod(grid) / points_per_cost))


class _Operator(torch.nn.Module):
    """A network on one grid, between physical inputs and solutions."""

    def __init__(self, architecture: Architecture, arrays: Arrays, grid: Grid) -> None:
        super().__init__()
        space = fitted.side_of(arrays, "y").box
        symmetries = Symmetries.model_validate_json(str(arrays["symmetries"]))
        self.moves = symmetries.on_grid(grid, space.is_periodic)
        self.grid = grid
        self.register_buffer("is_log", torch.tensor(arrays["is_log"]))
        mean = _interpolated(arrays["mean"], _trained_grid(arrays), grid, space.is_periodic)
        position = np.empty((0, *grid.shape))
        if not (symmetries.any_shift and architecture.is_convolutional):
            channels = COORDS["periodic" if space.is_periodic else "linear"]
            axes = np.meshgrid(*grid.axes, indexing="ij")
            standard = (mean - arrays["mean"].mean()) / (arrays["mean"].std() or 1)
            position = np.array([*standard, *(c for axis in axes for c in channels(axis))])
        constants = {key: arrays[key] for key in ("x_mean", "x_std", "spread", "anchors")}
        # An output that is anchored to an input has no need of its mean.
        unanchored = (mean.T * (1 - arrays["anchors"].sum(1))).T
        for name, values in (constants | {"mean": unanchored, "position": position}).items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))
        inputs, trained = len(arrays["x_mean"]) + len(position), arrays["mean"].shape[1:]
        self.network = architecture.build(Shape(inputs, len(mean), trained, space.is_periodic))

    def tensor(self, values: Array) -> Any:
        return torch.tensor(
            _layers(values, self.grid), dtype=torch.float32, device=self.mean.device
        )

    def forward(self, x: Any) -> Any:
        standard = (torch.where(self.is_log, x.log(), x) - self.x_mean) / self.x_std
        position = self.position.expand(len(x), *self.position.shape)
        difference = self.spread * self.network(torch.cat([standard, position], 1))
        return difference + (self.mean + torch.einsum("oi,ni...->no...", self.anchors, x))

    def loss(self, x: Array, y: Array) -> Any:
        """The mean of the errors' norms. Its gradient keeps its size as they fall."""
        error = (self(self.tensor(x)) - self.tensor(y)) / self.spread
        return error.flatten(1).norm(dim=1).mean() / math.sqrt(error[0].numel())

    @torch.no_grad()
    def averaged(self, x: Array) -> Array:
        answers = []
        for part in np.array_split(x, min(len(x), math.ceil(x.size / POINTS_AT_ONCE))):
            total = np.zeros((len(part), *self.mean.shape), np.float32)
            for indices, sign in self.moves:
                moved = self(self.tensor(permuted(part, indices))).cpu().numpy()
                total += sign * permuted(moved, np.argsort(indices))
            answers.append(total / len(self.moves))
        return np.concatenate(answers)


def _trained_grid(arrays: Arrays) -> Grid:
    return Grid(arrays["mean"].shape[1:], cast(Placement, str(arrays["placement"])))


def _interpolated(fields: Array, own: Grid, grid: Grid, periodic: bool) -> Array:
    """From their own grid to another, by quintic splines."""
    if grid == own:
        return fields
    axes = zip(grid.axes, own.axes, own.steps, strict=True)
    places = np.meshgrid(*((new - old[0]) * steps for new, old, steps in axes), indexing="ij")
    mode = "grid-wrap" if periodic and own.placement != "vertex" else "nearest"
    return np.array([map_coordinates(field, places, order=5, mode=mode) for field in fields])


def _training_view(train: Dataset, suits_any_grid: bool) -> Dataset:
    """On the data's own grid. Only data in a basis is ever given on a coarser one."""
    space, shape = train.metadata.y.box, train.metadata.y.natural_shape
    if space.own_grid:
        return train.on_grid()
    if suits_any_grid:
        shape = tuple(min(side, MAX_SIDES[space.dim]) for side in shape)
    # Between walls, a grid at k/N has one of them and not the other, and so no reflections.
    return train.on_grid(shape, centred=not space.is_periodic)


def _layers(values: Array, grid: Grid) -> Array:
    """With one axis for the channels and the times."""
    return values.reshape(len(values), -1, *grid.shape)


def _parts(view: Dataset, key: str) -> Iterator[Array]:
    return (_layers(part, view.grid) for part in view.parts(key))


def _scales(view: Dataset, symmetries: Symmetries) -> Arrays:
    metadata, points = view.metadata, tuple(range(1, 1 + len(view.grid.shape)))
    ranges = [(part.min(0).min(points), part.max(0).max(points)) for part in _parts(view, "x")]
    least, most = np.min(ranges, (0, 1)), np.max(ranges, (0, 1))
    is_exp = [field.link == Exp() for field in metadata.x.fields for _ in range(field.functions)]
    is_log = is_exp | ((least > 0) & (most > HIGH_CONTRAST * least))
    is_log = np.expand_dims(is_log, points)
    x_mean, x_std = mean_and_deviation(np.log(x, x.copy(), where=is_log) for x in _parts(view, "x"))

    plain = np.sum([part.sum(0, float, keepdims=True) for part in _parts(view, "y")], 0) / len(view)
    moves = symmetries.on_grid(view.grid, metadata.y.box.is_periodic)
    mean = np.mean([sign * permuted(plain, indices) for indices, sign in moves], 0)[0]
    if symmetries.any_shift:
        mean[:] = mean.mean(points, keepdims=True)
    anchors, first = obstacle.anchors(metadata), view.subset(slice(256))
    unanchored = np.expand_dims(1 - anchors.sum(1), points) * mean
    pairs = zip(_parts(first, "x"), _parts(first, "y"), strict=True)
    _, spread = mean_and_deviation(
        y - unanchored - np.einsum("oi,ni...->no...", anchors, x) for x, y in pairs
    )
    arrays = {"x_mean": x_mean, "x_std": x_std, "is_log": is_log}
    return arrays | {"mean": mean, "anchors": anchors, "spread": spread}


def fit(
    architecture: Architecture,
    train: Dataset,
    budget: str | None = None,
    steps: int | None = None,
    symmetric: bool = True,
) -> Model:
    """`steps` takes the place of a named budget. Without `symmetric`, no symmetry is used."""
    from opbench.baselines.descent import descend  # predicting needs no optimiser

    context, view = context_of(train), _training_view(train, architecture.suits_any_grid)
    symmetries = train.symmetries if symmetric else Symmetries()
    arrays = fitted.record(train) | _scales(view, symmetries)
    arrays |= {"symmetries": np.array(symmetries.model_dump_json())}
    arrays |= {"placement": np.array(view.grid.placement)}

    held = training.held_out(len(view))
    fitting, checking = view.subset(slice(max(1, len(view) - held))), view[-held:]
    per_epoch = math.ceil(len(fitting) / architecture.batch)
    standard = min(architecture.standard_steps(view.grid.shape), MAX_EPOCHS * per_epoch)
    allowance = Allowance.of(standard, budget or context.budget, steps)

    with training.seeded(train) as device:
        operator = _Operator(architecture, arrays, view.grid).to(device)

    def losses(first: int) -> Iterator[Any]:
        first_epoch, skipped = divmod(first, per_epoch)
        epochs = (
            fitting.batches(architecture.batch, seed=context.seed, epoch=epoch)
            for epoch in itertools.count(first_epoch)
        )
        batches = itertools.islice(itertools.chain.from_iterable(epochs), skipped, None)
        for step, batch in enumerate(batches, start=first):
            draw = np.random.default_rng([context.seed, step]).integers(len(operator.moves))
            indices, sign = operator.moves[draw]
            x, y = (permuted(_layers(batch[key], view.grid), indices) for key in "xy")
            loss = operator.loss(x, sign * y)
            # Or else the untrained network would be kept, as the best on the held-out samples.
            yield loss if loss < DIVERGED else loss * math.nan

    @torch.no_grad()
    def held_out_error() -> float:
        return float(operator.loss(checking["x"], checking["y"]))

    rate = architecture.rates[len(view.grid.shape)]
    earlier = descend(operator.network, losses, held_out_error, allowance.steps, rate, context)
    network = operator.network.cpu()
    effort = Effort(allowance, len(operator.moves) > 1, earlier)
    return effort.model(
        architecture.module, arrays | training.state_of(network), count_parameters(network)
    )


def predict(architecture: Architecture, arrays: Arrays, inputs: Dataset) -> Array:
    fitted.require_same_domain(arrays, inputs)
    own, space = fitted.side_of(arrays, "y"), inputs.metadata.y.box
    grid = _trained_grid(arrays)
    wanted = space.own_grid or space.grid(grid.shape)
    if architecture.suits_any_grid and space.own_grid:
        grid = wanted
    with training.seeded(inputs) as device:
        operator = _Operator(architecture, arrays, grid)
        training.restored(operator.network, arrays)
        operator.to(device)
    values = np.concatenate([operator.averaged(x) for x in _parts(inputs.on_grid(grid), "x")])
    if grid != wanted and not (space.own_grid or own.box.own_grid):
        return own.span.encode(values.astype(float), grid)
    values = np.array([_interpolated(each, grid, wanted, space.is_periodic) for each in values])
    return values.reshape(len(values), *own.value_axes, *wanted.shape)

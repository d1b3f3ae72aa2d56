"""What the networks from fields to fields share: their inputs, their loss, and their symmetries.

A network predicts the difference from the mean solution, the obstacle or the last frame. It is also
shown where each point lies and the mean solution there, unless those tell it nothing. It is trained
on pairs that the dataset's symmetries have moved, and its answers are averaged over them.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from opbench.base.budgets import Allowance
from opbench.baselines import fitted, stepping, training
from opbench.baselines.model import Arrays, Effort, Model, count_parameters
from opbench.baselines.places import GridPlaces, Places, places_of, trained_places
from opbench.loader import Dataset, obstacle
from opbench.loader.blinded import context_of
from opbench.loader.statistics import mean_and_deviation
from opbench.sampling.symmetries import Symmetries, permuted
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
    """A network on one grid or mesh, between physical inputs and solutions."""

    def __init__(self, architecture: Architecture, arrays: Arrays, places: Places) -> None:
        super().__init__()
        symmetries = Symmetries.model_validate_json(str(arrays["symmetries"]))
        self.moves, self.places = places.moves(symmetries), places
        self.register_buffer("is_log", torch.tensor(arrays["is_log"]))
        mean = places.carried(arrays["mean"], trained_places(arrays))
        position = np.empty((0, *places.shape))
        if not (symmetries.any_shift and architecture.is_convolutional):
            standard = (mean - arrays["mean"].mean()) / (arrays["mean"].std() or 1)
            position = np.array([*standard, *places.channels])
        constants = {key: arrays[key] for key in ("x_mean", "x_std", "spread", "anchors")}
        # An output that is anchored to an input has no need of its mean.
        unanchored = (mean.T * (1 - arrays["anchors"].sum(1))).T
        constants |= {"mean": unanchored, "position": position, "weights": places.root_weights}
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))
        inputs, trained = len(arrays["x_mean"]) + len(position), arrays["mean"].shape[1:]
        self.network = architecture.build(Shape(inputs, len(mean), trained, places.periodic))

    def tensor(self, values: Array) -> Any:
        return torch.tensor(
            _layers(values, self.places), dtype=torch.float32, device=self.mean.device
        )

    def forward(self, x: Any) -> Any:
        standard = (torch.where(self.is_log, x.log(), x) - self.x_mean) / self.x_std
        position = self.position.expand(len(x), *self.position.shape)
        difference = self.spread * self.network(torch.cat([standard, position], 1))
        return difference + (self.mean + torch.einsum("oi,ni...->no...", self.anchors, x))

    def loss(self, x: Array, y: Array) -> Any:
        """The mean of the errors' norms. Its gradient keeps its size as they fall."""
        error = (self(self.tensor(x)) - self.tensor(y)) / self.spread * self.weights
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


def _training_view(train: Dataset, architecture: Architecture) -> Dataset:
    """On the data's own grid or mesh. Only data in a basis is ever given on a coarser grid."""
    if train.metadata.y.own_mesh and not architecture.is_convolutional:
        return train.on_mesh()
    space, shape = train.metadata.y.box, train.metadata.y.natural_shape
    if space.own_grid:
        return train.on_grid()
    if architecture.suits_any_grid:
        shape = tuple(min(side, MAX_SIDES[space.dim]) for side in shape)
    # Between walls, a grid at k/N has one of them and not the other, and so no reflections.
    return train.on_grid(shape, centred=not space.is_periodic)


def _layers(values: Array, places: Places) -> Array:
    """With one axis for the channels and the times."""
    return values.reshape(len(values), -1, *places.shape)


def _parts(view: Dataset, key: str) -> Iterator[Array]:
    return (_layers(part, places_of(view)) for part in view.parts(key))


def _scales(view: Dataset, symmetries: Symmetries) -> Arrays:
    metadata, places = view.metadata, places_of(view)
    points = tuple(range(1, 1 + len(places.shape)))
    ranges = [(part.min(0).min(points), part.max(0).max(points)) for part in _parts(view, "x")]
    least, most = np.min(ranges, (0, 1)), np.max(ranges, (0, 1))
    is_exp = [
        field.link == Exp() and not field.along
        for field in metadata.x.fields
        for _ in range(field.layers)
    ]
    is_log = is_exp | ((least > 0) & (most > HIGH_CONTRAST * least))
    is_log = np.expand_dims(is_log, points)
    x_mean, x_std = mean_and_deviation(np.log(x, x.copy(), where=is_log) for x in _parts(view, "x"))

    plain = np.sum([part.sum(0, float, keepdims=True) for part in _parts(view, "y")], 0) / len(view)
    moves = places.moves(symmetries)
    mean = np.mean([sign * permuted(plain, indices) for indices, sign in moves], 0)[0]
    if symmetries.any_shift:
        mean[:] = mean.mean(points, keepdims=True)
    anchors = obstacle.anchors(metadata) + stepping.anchors(metadata)
    first = view.subset(slice(256))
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

    train = stepping.single_steps(train)
    context, view = context_of(train), _training_view(train, architecture)
    symmetries = train.symmetries if symmetric else Symmetries()
    arrays = fitted.record(train) | _scales(view, symmetries)
    arrays |= {"symmetries": np.array(symmetries.model_dump_json())}
    places = places_of(view)
    if view.is_on_grid:
        arrays["placement"] = np.array(view.grid.placement)

    held = training.held_out(len(view))
    fitting, checking = view.subset(slice(max(1, len(view) - held))), view[-held:]
    per_epoch = math.ceil(len(fitting) / architecture.batch)
    standard = min(architecture.standard_steps(places.shape), MAX_EPOCHS * per_epoch)
    allowance = Allowance.of(standard, budget or context.budget, steps)

    with training.seeded(train) as device:
        operator = _Operator(architecture, arrays, places).to(device)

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
            x, y = (permuted(_layers(batch[key], places), indices) for key in "xy")
            loss = operator.loss(x, sign * y)
            # Or else the untrained network would be kept, as the best on the held-out samples.
            yield loss if loss < DIVERGED else loss * math.nan

    @torch.no_grad()
    def held_out_error() -> float:
        return float(operator.loss(checking["x"], checking["y"]))

    rate = architecture.rates[len(places.shape)]
    earlier = descend(operator.network, losses, held_out_error, allowance.steps, rate, context)
    network = operator.network.cpu()
    effort = Effort(allowance, len(operator.moves) > 1, earlier)
    return effort.model(
        architecture.module, arrays | training.state_of(network), count_parameters(network)
    )


def _answers(architecture: Architecture, arrays: Arrays, view: Dataset) -> Array:
    with training.seeded(view) as device:
        operator = _Operator(architecture, arrays, places_of(view))
        training.restored(operator.network, arrays)
        operator.to(device)
    return np.concatenate([operator.averaged(x) for x in _parts(view, "x")])


def predict(architecture: Architecture, arrays: Arrays, inputs: Dataset) -> Array:
    inputs = stepping.as_trained(arrays, inputs)
    fitted.require_same_domain(arrays, inputs)
    own, trained = fitted.side_of(arrays, "y"), trained_places(arrays)
    if not isinstance(trained, GridPlaces):
        return _answers(architecture, arrays, inputs.on_mesh()).reshape(len(inputs), -1)
    space, grid = inputs.metadata.y.box, trained.grid
    wanted = space.own_grid or space.grid(grid.shape)
    if architecture.suits_any_grid and space.own_grid:
        grid = wanted
    values = _answers(architecture, arrays, inputs.on_grid(grid))
    if grid != wanted and not (space.own_grid or own.box.own_grid):
        return own.span.encode(values.astype(float), grid)
    given, asked = (GridPlaces(each, space.is_periodic) for each in (grid, wanted))
    values = np.array([asked.carried(each, given) for each in values])
    return values.reshape(len(values), *own.value_axes, *wanted.shape)

"""Training a network from vectors to vectors, on pairs that symmetries have moved.

    loss = root mean square of the errors' norms + penalty * sum of the squared weights

The root keeps the gradient's size as the error falls by orders of magnitude. The penalty grows with
the noise and falls with the samples, as that of a Gaussian prior on the weights would.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from opbench.base.budgets import Allowance
from opbench.baselines import training
from opbench.baselines.model import Effort
from opbench.loader import Dataset
from opbench.loader.blinded import context_of
from opbench.values import Array

USUAL_SIZE, STEP_GROWTH, MOST_GROWTH = 1000, 0.4, 3  # steps grow with this power of the samples
CLEAN_PENALTY, NOISE_PENALTY = 5e-4, 2


class Pairs(NamedTuple):
    take: Callable[[Array, Array], tuple[Array, Array]]  # x and y, for samples and a move of each
    samples: int
    moves: int
    noise: float  # its typical norm in y
    factors: Array  # y is these times the network's outputs


class Method(NamedTuple):
    usual_steps: float  # of a standard budget, for USUAL_SIZE samples
    rate: float
    batch: int
    is_regularised: bool = True  # by the penalty, and by going back to a better earlier network


def train(
    network: Any,
    pairs: Pairs,
    method: Method,
    dataset: Dataset,
    budget: str | None,
    steps: int | None,
    constrain: Callable[[float], bool] = lambda _: True,
) -> Effort:
    """Leaves the network on the CPU.

    `constrain` is told what share of the steps is done, and says whether the network now meets its
    constraints. Only such a network is ever gone back to.
    """
    from opbench.baselines.descent import descend  # predicting needs no optimiser

    context = context_of(dataset)
    growth = min(MOST_GROWTH, (pairs.samples / USUAL_SIZE) ** STEP_GROWTH)
    allowance = Allowance.of(method.usual_steps * growth, budget or context.budget, steps)
    held = training.held_out(pairs.samples) if method.is_regularised else 0
    fitted = max(1, pairs.samples - held)
    penalty = CLEAN_PENALTY / math.sqrt(fitted * pairs.moves) + NOISE_PENALTY * pairs.noise / fitted
    network.to(context.device)
    factors = torch.tensor(pairs.factors, dtype=torch.float32, device=context.device)
    weights = [value for name, value in network.named_parameters() if name.endswith("weight")]

    def error(numbers: Array) -> Any:
        x, y = (
            torch.as_tensor(values, dtype=torch.float32, device=context.device)
            for values in pairs.take(*np.divmod(numbers, pairs.moves))
        )
        return (factors * network(x) - y).norm() / math.sqrt(len(x))

    is_feasible = constrain(0)

    def losses(first: int) -> Iterator[Any]:
        nonlocal is_feasible
        count = fitted * pairs.moves
        for step in itertools.count(first):
            is_feasible = constrain(step / allowance.steps)
            random = np.random.default_rng([context.seed, step])
            loss = error(random.choice(count, min(count, method.batch), replace=False))
            if method.is_regularised:
                loss = loss + penalty * sum(weight.square().sum() for weight in weights)
            yield loss

    @torch.no_grad()
    def held_out_error() -> float:
        if not is_feasible:
            return math.inf
        last = np.arange(pairs.samples * pairs.moves)[-held * pairs.moves :]
        return float(error(last))

    check = held_out_error if held else None
    earlier = descend(network, losses, check, allowance.steps, method.rate, context)
    constrain(1)
    network.cpu()
    return Effort(allowance, pairs.moves > 1, earlier)

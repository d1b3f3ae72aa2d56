"""The training loop of the networks that take vectors: Adam, stopped by validation or by a budget.

The learning rate stays constant until the validation error stops falling, and is then brought down
to zero. If the budget forces that descent first, the fit has not converged.
"""

import copy
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch

from opbench.baselines.model import Arrays, seed_of
from opbench.loader import Dataset
from opbench.loader.detached import context_of
from opbench.values import Array

HELD_OUT, MAX_HELD_OUT = 0.1, 256
CHECKS = 40  # of the validation error, in a whole budget
WARM_UP = 50  # steps
DESCENT = 0.35  # of the steps taken


class Outcome(NamedTuple):
    converged: bool
    budget: int
    steps: int
    error: float  # the best mean squared validation error


@contextmanager
def seeded(train: Dataset) -> Iterator[str]:
    """Seed torch without disturbing the caller's generator, and give the device to use."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed_of(train))
        yield context_of(train).device


def mlp(sizes: list[int], activation: Callable[[], Any] = torch.nn.GELU) -> Any:
    layers = [
        part
        for pair in itertools.pairwise(sizes)
        for part in (torch.nn.Linear(*pair), activation())
    ]
    return torch.nn.Sequential(*layers[:-1])


def start_at_zero(layer: Any) -> None:
    for parameter in layer.parameters():
        torch.nn.init.zeros_(parameter)


def held_out(samples: int) -> int:
    """How many of the last samples are used for validation."""
    return min(MAX_HELD_OUT, math.ceil(HELD_OUT * samples))


def train_network(
    network: Any, x: Array, y: Array, device: str, budget: int, rate: float, batch: int
) -> Outcome:
    """Minimise the mean squared error, and leave the network at its best, on the CPU."""
    inputs, targets = (
        torch.as_tensor(array, dtype=torch.float32, device=device) for array in (x, y)
    )
    split = len(x) - held_out(len(x))
    network.to(device)
    fused = not any(parameter.is_complex() for parameter in network.parameters())
    optimiser = torch.optim.Adam(network.parameters(), rate, betas=(0.9, 0.99), fused=fused or None)

    def validate() -> float:
        with torch.no_grad():
            return float((network(inputs[split:]) - targets[split:]).square().mean())

    every = max(1, budget // CHECKS)
    best, best_step, state = validate(), 0, copy.deepcopy(network.state_dict())
    descent, end, converged, step = round((1 - DESCENT) * budget), budget, False, 0
    while step < end:
        step += 1
        falling = (end - step + 1) / max(1, end - descent)
        optimiser.param_groups[0]["lr"] = rate * min(1, step / WARM_UP, falling)
        if split < 2048:
            chosen = torch.randperm(max(1, split))[:batch]
        else:  # repeats are rare, and a permutation is slow
            chosen = torch.randint(split, (batch,))
        optimiser.zero_grad()
        loss = (network(inputs[chosen]) - targets[chosen]).square().mean()
        # The root keeps the gradient's size steady as the error falls by orders of magnitude.
        (loss + 1e-20).sqrt().backward()
        optimiser.step()
        if step % every and step < end:
            continue
        if (error := validate()) < best:
            best, best_step, state = error, step, copy.deepcopy(network.state_dict())
        elif step < descent and step - best_step >= max(6 * every, best_step / 2):
            descent, end, converged = step, round(step / (1 - DESCENT)), True
    network.load_state_dict(state)
    network.cpu()
    return Outcome(converged, budget, step, best)


def state_of(network: Any) -> Arrays:
    return {f"network.{name}": value.detach().numpy() for name, value in network.named_parameters()}


@torch.no_grad()
def restored(network: Any, arrays: Arrays) -> Any:
    for name, value in network.named_parameters():
        value.copy_(torch.as_tensor(arrays[f"network.{name}"]))
    return network


def evaluate(build: Callable[[], Any], arrays: Arrays, x: Array, inputs: Dataset) -> Array:
    """A saved network's outputs."""
    with seeded(inputs) as device, torch.no_grad():
        network = restored(build(), arrays).to(device)
        parts = torch.as_tensor(x, dtype=torch.float32).split(64)
        return np.concatenate([network(part.to(device)).cpu().numpy() for part in parts])

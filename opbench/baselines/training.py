"""What all the torch models share: seeding, small parts, and saving their weights as arrays."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from opbench.baselines.model import Arrays
from opbench.loader import Dataset
from opbench.loader.blinded import context_of
from opbench.values import Array

HELD_OUT, MAX_HELD_OUT = 0.03, 64


@contextmanager
def seeded(train: Dataset) -> Iterator[str]:
    """Seed torch without disturbing the caller's generator, and give the device to use."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(context_of(train).seed)
        yield context_of(train).device


def mlp(sizes: list[int]) -> Any:
    layers = [
        part
        for pair in itertools.pairwise(sizes)
        for part in (torch.nn.Linear(*pair), torch.nn.GELU())
    ]
    return torch.nn.Sequential(*layers[:-1])


def start_at_zero(layer: Any) -> None:
    for parameter in layer.parameters():
        torch.nn.init.zeros_(parameter)


def channels_last(fields: Any) -> Any:
    """The same tensor, in the layout in which convolutions are quickest."""
    return fields.movedim(1, -1).contiguous().movedim(-1, 1)


def held_out(samples: int) -> int:
    """How many of the last samples are used for validation."""
    return min(MAX_HELD_OUT, math.ceil(HELD_OUT * samples))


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

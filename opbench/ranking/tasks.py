"""What a model is asked to do with a dataset. A new task is a class and an entry in TASKS."""

import itertools
from typing import Any

from opbench.errors import InputError, unknown
from opbench.loader import Dataset, choose_noise
from opbench.loader.inverse import SENSORS, inverse_metadata, sensor_noise
from opbench.sampling.noise import Noise
from opbench.store import Metadata
from opbench.values import Count, checked, several

SIZES = (100, 300, 1000, 3000, 10_000)


class Forward:
    """From the input to the solution. The noise is in the training labels."""

    sensors: int | None = None
    usual_sizes: tuple[int, ...] = SIZES
    for_other_spaces = "rank on values, with --train-grid"  # the remedy, if a test set has them

    def __init__(self, sensors: int | None = None) -> None:
        if sensors is not None:
            raise InputError("Only the inverse problem has sensors; give --task inverse too.")

    def noises(self, metadata: Metadata, sigma: Any, level: Any, kind: str | None) -> list[Noise]:
        pairs = itertools.product(several(sigma), several(level))
        noises = [choose_noise(metadata, False, *pair, kind) for pair in pairs]
        if not noises or not all(noise.in_modes for noise in noises):
            raise InputError(
                "The leaderboard needs white, subgaussian or bounded noise, or --sigma 0."
            )
        # No noise is the same whatever its kind.
        return sorted(
            {noise if noise.sigma else Noise() for noise in noises}, key=lambda z: z.sigma
        )

    def in_labels(self, noise: Noise) -> Noise:
        return noise

    def in_inputs(self, noise: Noise) -> Noise:
        return Noise()

    def posed(self, data: Dataset, noise: Noise) -> Dataset:
        """The pairs that a model sees, with this noise in their inputs."""
        return data

    def posed_metadata(self, metadata: Metadata) -> Metadata:
        return metadata


class Inverse(Forward):
    """From noisy readings of the solution to the input."""

    sensors: int
    usual_sizes = (1000,)
    for_other_spaces = "test on a law that shares them"

    def __init__(self, sensors: int | None = None) -> None:
        self.sensors = checked(Count | None, "sensors", sensors) or SENSORS

    def noises(self, metadata: Metadata, sigma: Any, level: Any, kind: str | None) -> list[Noise]:
        if kind not in (None, "pointwise"):
            raise InputError("Each sensor has its own normal noise; leave out --noise.")
        pairs = itertools.product(several(sigma), several(level))
        return sorted({sensor_noise(metadata, *pair) for pair in pairs}, key=lambda z: z.sigma)

    def in_labels(self, noise: Noise) -> Noise:
        return Noise()

    def in_inputs(self, noise: Noise) -> Noise:
        return noise

    def posed(self, data: Dataset, noise: Noise) -> Dataset:
        return data.as_inverse(self.sensors, sigma=noise.sigma)

    def posed_metadata(self, metadata: Metadata) -> Metadata:
        return inverse_metadata(metadata, self.sensors, Noise())


TASKS = {"forward": Forward, "inverse": Inverse}


def make_task(name: str, sensors: int | None) -> Forward:
    if name not in TASKS:
        raise unknown("task", name, TASKS)
    return TASKS[name](sensors)

"""What a model is asked to do with a dataset. A new task is a class and an entry in TASKS."""

import itertools
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field

from opbench.errors import InputError, unknown
from opbench.loader import Dataset, choose_noise
from opbench.loader.blinded import Blinded
from opbench.loader.inverse import SENSORS, inverse_metadata, sensor_noise
from opbench.loader.windows import windows_metadata
from opbench.ranking.results import Setting
from opbench.ranking.rollout import rolled_out
from opbench.sampling.noise import Noise
from opbench.store import Metadata
from opbench.values import Count, checked, several

SIZES = (100, 300, 1000, 3000, 10_000)
GIVEN = 10  # frames, as in the FNO paper


class Forward:
    """From the input to the solution. The noise is in the training labels."""

    sensors: int | None = None
    given: int | None = None
    options: tuple[str, ...] = ()  # of those two, which it takes
    usual_sizes: tuple[int, ...] = SIZES
    for_other_spaces = "rank on values, with --train-grid"  # the remedy, if a test set has them
    noisy_part = "the training labels"

    def __init__(self, metadata: Metadata | None = None) -> None:
        pass

    @staticmethod
    def caption(setting: Setting) -> str:
        return "the forward task"

    @staticmethod
    def goal(setting: Setting, frames: int) -> str:
        """For a paper. `frames` are those of the dataset's outputs."""
        return f"predict {f'all {frames} frames' if frames > 1 else 'the output'} from the input"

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

    def answer(self, predict: Callable[[Blinded], Any], inputs: Blinded) -> Any:
        return predict(inputs)

    def advice(self, metadata: Metadata) -> list[str]:
        """For a model that failed, perhaps because it was written for another task."""
        frames = len(metadata.y.times)
        other = "a model that steps from given frames needs --task rollout"
        return [f"The forward task asks for all {frames} frames at once; {other}."] * (frames > 1)


class Inverse(Forward):
    """From noisy readings of the solution to the input."""

    sensors: int
    options = ("sensors",)
    usual_sizes = (1000,)
    for_other_spaces = "test on a law that shares them"
    noisy_part = "the readings"

    def __init__(self, metadata: Metadata, sensors: int | None = None) -> None:
        self.sensors = checked(Count | None, "sensors", sensors) or SENSORS

    @staticmethod
    def caption(setting: Setting) -> str:
        return f"the input, from {setting.sensors} sensors along each axis"

    @staticmethod
    def goal(setting: Setting, frames: int) -> str:
        return f"recover the input from the solution at {setting.sensors} sensors along each axis"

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

    def advice(self, metadata: Metadata) -> list[str]:
        return []


class Rollout(Forward):
    """From the first frames of a trajectory to the later ones. Training frames have the noise."""

    given: int
    options = ("given",)
    usual_sizes = (1000,)

    def __init__(self, metadata: Metadata, given: int | None = None) -> None:
        frames = len(metadata.y.times)
        if frames < 2:
            raise InputError(
                f"A rollout needs two frames or more, and {metadata.name} has {frames}; leave out "
                "--task, or raise problem.frames."
            )
        asked = checked(Annotated[Count, Field(lt=frames)] | None, "given", given)
        self.given = asked or min(GIVEN, frames // 2)

    @staticmethod
    def caption(setting: Setting) -> str:
        return f"a rollout from the first {setting.given} frames"

    @staticmethod
    def goal(setting: Setting, frames: int) -> str:
        assert setting.given
        later = frames - setting.given
        return f"predict the last {later} frames from the first {setting.given} (a rollout)"

    def posed(self, data: Dataset, noise: Noise) -> Dataset:
        return data.windows(self.given, len(data.times) - self.given)

    def posed_metadata(self, metadata: Metadata) -> Metadata:
        return windows_metadata(metadata, self.given, len(metadata.y.times) - self.given)

    def answer(self, predict: Callable[[Blinded], Any], inputs: Blinded) -> Any:
        return rolled_out(predict, inputs)

    def advice(self, metadata: Metadata) -> list[str]:
        return []


TASKS: dict[str, type[Forward]] = {"forward": Forward, "inverse": Inverse, "rollout": Rollout}


def make_task(name: str, metadata: Metadata, **options: int | None) -> Forward:
    if name not in TASKS:
        raise unknown("task", name, TASKS)
    given = {key: value for key, value in options.items() if value is not None}
    if foreign := given.keys() - set(TASKS[name].options):
        key = min(foreign)
        owner = next(other for other, task in TASKS.items() if key in task.options)
        raise InputError(f"Only the {owner} task has --{key}; give --task {owner} too.")
    return TASKS[name](metadata, **given)

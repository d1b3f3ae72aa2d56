"""Pairs that are cut from trajectories: some frames as the input, and the next ones as the output.

Window k of trajectory i is sample i * per_trajectory + k. Both of its sides have the trajectory's
own noise, so that no clean frame reaches a model through x.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from opbench.errors import InputError
from opbench.loader.observations import Observations, Observed
from opbench.spaces import Field, Side
from opbench.store import Metadata
from opbench.store.origin import Windowed
from opbench.values import Array, Count, checked


def frames_of(side: Side, rows: Array) -> dict[str, Array]:
    """Each field's part of some rows, with the axes (sample, component, time, mode)."""
    return {
        field.name: rows[:, own].reshape(len(rows), -1, len(field.times) or 1, field.space.modes)
        for field, own in zip(side.fields, side.columns.values(), strict=True)
    }


def rows_of(side: Side, frames: dict[str, Array]) -> Array:
    """The inverse. A field with a single frame is repeated at all the side's times."""
    parts = []
    for field in side.fields:
        count, components, _, modes = frames[field.name].shape
        whole = np.broadcast_to(frames[field.name], (count, components, len(side.times), modes))
        parts.append(whole.reshape(count, -1))
    return np.hstack(parts)


def at_times(side: Side, times: tuple[float, ...]) -> Side:
    return Side.of(*(field.but(times=times) for field in side.fields))


def _constant_inputs(metadata: Metadata) -> list[Field]:
    """Those that are not the start of an output, such as a random forcing."""
    outputs = {*metadata.origin.errors, *metadata.y.columns}
    domain = metadata.y.fields[0].domain
    return [own for own in metadata.x.fields if own.name not in outputs and own.domain == domain]


def windows_metadata(whole: Metadata, inputs: Any, outputs: Any) -> Metadata:
    """The times are those of the first window."""
    inputs, outputs = checked(Count, "inputs", inputs), checked(Count, "outputs", outputs)
    times = whole.x.times + whole.y.times
    if not whole.y.times or whole.y.nodal:
        raise InputError(f"{whole.name} has no frames in time; use a dataset that has.")
    if inputs + outputs > len(times):
        raise InputError(
            f"A window of {inputs} + {outputs} frames is longer than a trajectory of {whole.name}, "
            f"which has {len(times)}; ask for fewer, or for more problem.frames."
        )
    given = [field.but(unit=1.0, l2_unit=None) for field in whole.y.fields]
    share = math.sqrt(outputs / len(whole.y.times))
    y = at_times(whole.y, times[inputs : inputs + outputs])
    return whole.but(
        x=at_times(Side.model_construct(fields=(*given, *_constant_inputs(whole))), times[:inputs]),
        y=y,
        origin=Windowed(errors=whole.origin.errors, symmetries=whole.origin.symmetries),
        signal=share * whole.signal,
        l2_signal=whole.l2_signal and share * whole.l2_signal,
    ).with_block_length()


@dataclass
class _Windows:
    metadata: Metadata
    whole: Observations

    @property
    def per_trajectory(self) -> int:
        whole, own = self.whole.metadata, self.metadata
        return len(whole.x.times + whole.y.times) - len(own.x.times + own.y.times) + 1

    def rows(self, split: str, role: str, samples: Array) -> Array:
        whole, x = self.whole.metadata, self.metadata.x
        numbers, starts = np.divmod(samples, self.per_trajectory)
        trajectories, owners = np.unique(numbers, return_inverse=True)
        source = "y" if role != "y_clean" and self.whole.noise.sigma else "y_clean"
        needs_x = whole.x.times or (role == "x" and len(x.fields) > len(whole.y.fields))
        rows = self.whole.fetch([source, "x"] if needs_x else [source], trajectories)
        inputs = frames_of(whole.x, rows["x"]) if needs_x else {}

        side, first = (x, 0) if role == "x" else (self.metadata.y, len(x.times))
        chosen = starts[:, None] + first + np.arange(len(side.times))
        cut = {name: own[owners, :, :1] for name, own in inputs.items()}
        for name, own in frames_of(whole.y, rows[source]).items():
            own = np.concatenate([inputs[name], own], 2) if whole.x.times else own
            cut[name] = own[owners[:, None], :, chosen].swapaxes(1, 2)
        return rows_of(side, cut)


def windowed(
    whole: Observations, samples: Array, inputs: Any, outputs: Any
) -> tuple[Observations, Array]:
    """The windows of the numbered trajectories, with their own numbers."""
    if whole.noise.sigma and not whole.noise.in_modes:
        raise InputError(
            "Windows need white, subgaussian or bounded noise; load with one of those."
        )
    reader = _Windows(windows_metadata(whole.metadata, inputs, outputs), whole)
    numbers = np.add.outer(samples * reader.per_trajectory, np.arange(reader.per_trajectory))
    return Observed(reader, whole.split, whole.noise, whole.keys, whole.redraw), numbers.ravel()

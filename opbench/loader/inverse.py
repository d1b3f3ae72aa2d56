"""The same samples the other way round: from noisy readings of a solution to its input."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field as Key

from opbench.base.limits import MAX_SENSORS
from opbench.errors import InputError
from opbench.loader.observations import Observations, choose_noise
from opbench.loader.selection import Selection
from opbench.loader.views import OnGrid
from opbench.sampling.noise import Noise, typical_norm
from opbench.spaces import Euclidean, Field, Side
from opbench.spaces.fields import NO_OFFSET
from opbench.spaces.grid import Grid
from opbench.spaces.links import IDENTITY
from opbench.store import Metadata
from opbench.store.origin import Sensed
from opbench.values import Array, Count, checked

SENSORS, NOISE_LEVEL = 8, 0.01
PROBES = 64  # that give the inputs' typical norm


def sensor_noise(metadata: Metadata, sigma: float | None, level: float | None) -> Noise:
    level = NOISE_LEVEL if sigma is None and level is None else level
    return choose_noise(metadata, sigma=sigma, noise_level=level, noise="pointwise")


def sensing(metadata: Metadata) -> Sensed:
    if not isinstance(metadata.origin, Sensed):
        raise InputError("Only an inverse problem has sensors; call as_inverse first.")
    return metadata.origin


def inverse_metadata(forward: Metadata, sensors: int, noise: Noise) -> Metadata:
    origin = forward.origin.generated("An inverse problem needs a recipe's law; give its data.")
    dim = forward.y.box.dim
    side = checked(Annotated[Count, Key(le=round(MAX_SENSORS ** (1 / dim)))], "sensors", sensors)
    readings = Euclidean.on((forward.y.functions * side**dim,))
    # The unknown is what was drawn, before any offset and link.
    y = Side.of(*(field.but(offset=NO_OFFSET, link=IDENTITY) for field in forward.x.fields))
    probes = origin.resolved.draw(0, "probe", np.arange(PROBES))
    return forward.but(
        x=Side.of(Field(name="readings", space=readings)),
        y=y,
        origin=Sensed(by=origin, sensors=Grid((side,) * dim, "centre"), sigma=noise.sigma),
        noise=Noise(),
        signal=typical_norm(np.linalg.norm(probes, axis=1)),
        l2_signal=None,
    )


@dataclass
class _Readings:
    metadata: Metadata
    view: OnGrid  # of the forward data, on the sensors

    def rows(self, split: str, role: str, samples: Array) -> Array:
        forward = self.view.observations
        if role != "x":
            return forward.reader.rows(split, "x", samples)
        clean = Selection(self.view, samples).whole("y_clean").reshape(len(samples), -1)
        noise = Noise(kind="pointwise", sigma=sensing(self.metadata).sigma)
        where = forward.seed, split, samples, math.prod(self.view.grid.shape)
        side = forward.metadata.y
        added = side.join([noise.draw(field, *where) for field in side.fields])
        return np.asarray(clean + added, clean.dtype)


def inverted(observations: Observations, sensors: int, noise: Noise) -> Observations:
    metadata = inverse_metadata(observations.metadata, sensors, noise)
    clean = replace(observations, noise=Noise())
    return replace(
        clean, reader=_Readings(metadata, OnGrid(clean, sensing(metadata).sensors, None))
    )

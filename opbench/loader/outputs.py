"""Outputs without their inputs, where those are plain vectors and so lie nowhere in the domain."""

from dataclasses import dataclass, replace

from opbench.loader.dataset import Dataset
from opbench.loader.observations import Reader
from opbench.loader.views import Coefficients
from opbench.store import Metadata
from opbench.values import Array


@dataclass
class _OnBothSides:
    reader: Reader
    metadata: Metadata

    def rows(self, split: str, role: str, samples: Array) -> Array:
        return self.reader.rows(split, "y_clean" if role == "x" else role, samples)


def alone(data: Dataset) -> Dataset:
    """A view of values needs two sides in one domain, so the outputs stand on both."""
    metadata, observations = data.metadata, data._observations
    reader = _OnBothSides(observations.reader, metadata.but(x=metadata.y))
    return data._viewed(Coefficients(replace(observations, reader=reader)))


def are_alone(data: Dataset) -> bool:
    return data.metadata.x is data.metadata.y

"""Outputs without their inputs, where those are plain vectors and so lie nowhere in the domain."""

from dataclasses import dataclass, replace

from opbench.loader import Dataset
from opbench.loader.observations import Reader
from opbench.loader.views import Coefficients
from opbench.store import Metadata
from opbench.values import Array


@dataclass
class _OutputsAlone:
    """A view needs two sides in one domain, so the outputs stand on both."""

    reader: Reader
    metadata: Metadata

    def rows(self, split: str, role: str, samples: Array) -> Array:
        return self.reader.rows(split, "y_clean" if role == "x" else role, samples)


def drawable(data: Dataset) -> Dataset:
    metadata, observations = data.metadata, data._observations
    if metadata.x.has_values or not metadata.y.has_values:
        return data
    reader = _OutputsAlone(observations.reader, metadata.but(x=metadata.y))
    return data._viewed(Coefficients(replace(observations, reader=reader)))


def has_inputs(data: Dataset) -> bool:
    return data.metadata.x is not data.metadata.y

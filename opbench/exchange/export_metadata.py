"""What an export says about itself, as JSON under the name `opbench`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer

from opbench.sampling.noise import Noise
from opbench.spaces import Nodal, Side
from opbench.store import Metadata, formats
from opbench.values import Value


def _read(given: Any) -> Any:
    return formats.read(given, {}) if isinstance(given, dict) else given


# As in the root attribute of a store.
Stored = Annotated[
    Metadata, BeforeValidator(_read), PlainSerializer(lambda metadata: formats.write(metadata)[0])
]


class ExportMetadata(Value):
    dataset: Stored  # of the store that it came from, recipes included
    noise: Noise  # in the exported y of train and val
    grid: Nodal | None  # None for coefficients
    splits: list[str]

    def sides(self, split: str) -> tuple[Side, Side]:
        """Those of an import of it, which has neither the nodal values nor the bounds."""
        own = self.dataset.of_split(split)
        y = Side.of(*(field.but(nodal=None, bound=None) for field in own.y.fields))
        return (own.x.on_nodes(self.grid), y.on_nodes(self.grid)) if self.grid else (own.x, y)

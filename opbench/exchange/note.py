"""What an export says about itself, as JSON under the name `opbench`."""

from opbench.noise import Noise
from opbench.spaces import Nodal, Spaces
from opbench.store import Metadata
from opbench.values import Value


class Note(Value):
    dataset: Metadata  # of the store that it came from, recipes included
    noise: Noise  # in the exported y of train and val
    grid: Nodal | None  # None for coefficients
    splits: list[str]

    @property
    def spaces(self) -> Spaces:
        return Spaces(x=self.grid, y=self.grid) if self.grid else self.dataset.spaces

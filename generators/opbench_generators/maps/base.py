"""What an operator in closed form tells opbench. It needs no mesh and no solver."""

from abc import abstractmethod
from collections.abc import Callable

from opbench.measures import Measure
from opbench.recipes.resolved import Bases
from opbench.recipes.schema import MeasureTable
from opbench.values import Array, Value


class Map(Value):
    """The fields are its recipe keys."""

    @abstractmethod
    def spaces(self, dim: int) -> Bases: ...

    @abstractmethod
    def measure(self, asked: MeasureTable) -> Measure: ...

    @abstractmethod
    def operator(self, spaces: Bases) -> Callable[[Array], Array]:
        """The function from rows of inputs to rows of outputs."""

    def omitted(self, spaces: Bases) -> float:
        """The root mean square norm of what `operator` leaves out of the true outputs."""
        return 0.0

    def kappa(self, spaces: Bases) -> float | None:
        """The exponent of the proven rate n^(-kappa / (kappa + 1)), where a theorem gives one."""
        return None

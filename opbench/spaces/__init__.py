"""The spaces that a dataset's inputs and outputs live in. Each is described by a few numbers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from opbench import formulas
from opbench.spaces.base import Basis, Space
from opbench.spaces.fourier import Fourier
from opbench.spaces.nodal import Nodal
from opbench.spaces.wavelet import Wavelet
from opbench.values import Array, Value

__all__ = ["BASES", "AnyBasis", "Basis", "Fourier", "Nodal", "Space", "Spaces", "Wavelet"]

BASES: dict[str, type[Fourier | Wavelet]] = {"fourier": Fourier, "wavelet": Wavelet}
AnyBasis = Annotated[Fourier | Wavelet, Field(discriminator="kind")]
AnySpace = Annotated[Fourier | Wavelet | Nodal, Field(discriminator="kind")]

Link = Literal["identity", "exp"]
LINKS: dict[str, Callable[[Array], Array]] = {"identity": np.asarray, "exp": np.exp}


class Spaces(Value):
    """Both sides of a dataset. The physical input is link(offset + decode(x))."""

    x: AnySpace
    y: AnySpace
    offset: formulas.Formula = "0"
    link: Link = "identity"

    def physical_input(self, coordinates: Sequence[Array]) -> Callable[[Array], Array]:
        """The function from decoded inputs at these coordinates to physical ones."""
        return partial(_physical, self.link, formulas.evaluate(self.offset, coordinates))


def _physical(link: Link, offset: Array, decoded: Array) -> Array:
    return LINKS[link](decoded + offset)

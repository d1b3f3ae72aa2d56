"""The spaces that a dataset's inputs and outputs live in. Each is described by a few numbers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from pydantic import Field, model_validator

from opbench import formulas
from opbench.spaces.base import Basis, Space
from opbench.spaces.euclidean import Euclidean
from opbench.spaces.fourier import Fourier
from opbench.spaces.frame import Frame
from opbench.spaces.nodal import Nodal
from opbench.spaces.pyramid import Pyramid
from opbench.spaces.sine import Cosine, Sine
from opbench.spaces.spline import Biorthogonal, Spline
from opbench.spaces.wavelet import Wavelet
from opbench.values import Array, Positive, Value

__all__ = [
    "BASES",
    "FRAMES",
    "Basis",
    "Euclidean",
    "Fourier",
    "Frame",
    "Nodal",
    "Space",
    "Spaces",
    "Spline",
]

Orthonormal = Fourier | Wavelet | Spline | Sine | Cosine
Oblique = Biorthogonal | Pyramid


def _by_kind(spaces: Any) -> dict[str, Any]:
    return {space.model_fields["kind"].default: space for space in get_args(spaces)}


BASES: dict[str, type[Basis]] = _by_kind(Orthonormal)
FRAMES: dict[str, type[Frame]] = _by_kind(Oblique)
# A measure needs a basis, though not an orthonormal one.
Sampled = Annotated[Orthonormal | Biorthogonal | Euclidean, Field(discriminator="kind")]
AnySpace = Annotated[Orthonormal | Oblique | Nodal | Euclidean, Field(discriminator="kind")]

Link = Literal["identity", "exp", "threshold"]
Levels = tuple[Positive, Positive]


class Spaces(Value):
    """Both sides of a dataset. The physical input is link(offset + decode(x))."""

    x: AnySpace
    y: AnySpace
    offset: formulas.Formula = "0"
    link: Link = "identity"
    levels: Levels | None = None  # a threshold's values below zero, and from zero up

    @model_validator(mode="after")
    def _has_levels(self) -> Self:
        if (self.link == "threshold") != (self.levels is not None):
            raise ValueError("the threshold link, and no other, takes levels = [low, high]")
        return self

    def physical_input(self, coordinates: Sequence[Array]) -> Callable[[Array], Array]:
        """The function from decoded inputs at these coordinates to physical ones."""
        return partial(self._physical, formulas.evaluate(self.offset, coordinates))

    def _physical(self, offset: Array, decoded: Array) -> Array:
        values = decoded + offset.astype(decoded.dtype, copy=False)
        if self.levels:
            return np.where(values < 0, *self.levels)
        return np.exp(values) if self.link == "exp" else values

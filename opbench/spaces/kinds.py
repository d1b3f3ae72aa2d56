"""The kinds of space, by the names that recipes and stores give them."""

from typing import Annotated, Any, get_args

from pydantic import Field

from opbench.spaces.base import Basis
from opbench.spaces.euclidean import Euclidean
from opbench.spaces.fourier import Fourier
from opbench.spaces.frame import Frame
from opbench.spaces.legendre import Legendre
from opbench.spaces.meshed import Angular, BoxCosine, MeshNodes
from opbench.spaces.nodal import Nodal
from opbench.spaces.pyramid import Pyramid
from opbench.spaces.sine import Cosine, Sine
from opbench.spaces.spline import Biorthogonal, Spline
from opbench.spaces.wavelet import Wavelet

Orthonormal = Fourier | Wavelet | Spline | Sine | Cosine | Legendre
Oblique = Biorthogonal | Pyramid
Meshed = MeshNodes | BoxCosine | Angular
AnySpace = Annotated[
    Orthonormal | Oblique | Meshed | Nodal | Euclidean, Field(discriminator="kind")
]


def _by_kind(spaces: Any) -> dict[str, Any]:
    return {space.model_fields["kind"].default: space for space in get_args(spaces)}


BASES: dict[str, type[Basis]] = _by_kind(Orthonormal)
FRAMES: dict[str, type[Frame]] = _by_kind(Oblique)

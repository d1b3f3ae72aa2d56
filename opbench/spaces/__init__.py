"""Spaces, and the named fields in them that make up a dataset's two sides."""

from opbench.spaces.base import Basis, BoxSpace, FunctionSpace, Space
from opbench.spaces.euclidean import Euclidean
from opbench.spaces.fields import Field, Side
from opbench.spaces.fourier import Fourier
from opbench.spaces.frame import Frame
from opbench.spaces.kinds import BASES, FRAMES
from opbench.spaces.nodal import Nodal
from opbench.spaces.spline import Spline

__all__ = [
    "BASES",
    "FRAMES",
    "Basis",
    "BoxSpace",
    "Euclidean",
    "Field",
    "Fourier",
    "Frame",
    "FunctionSpace",
    "Nodal",
    "Side",
    "Space",
    "Spline",
]

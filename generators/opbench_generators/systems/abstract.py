"""A UFL space that stands for any mesh and any degree."""

from dataclasses import dataclass
from typing import Any, ClassVar

import ufl

CELLS = {1: "interval", 2: "triangle", 3: "tetrahedron"}


@dataclass(frozen=True)
class _Element(ufl.AbstractFiniteElement):
    """basix's own would print a warning at the end of any process that still held one."""

    cell: Any = None
    reference_value_shape: tuple[int, ...] = ()
    embedded_superdegree: int = 1

    sobolev_space: ClassVar = ufl.H1
    pullback: ClassVar = ufl.identity_pullback
    sub_elements: ClassVar = ()
    embedded_subdegree: ClassVar = 1

    def __str__(self) -> str:
        return repr(self)


def abstract_space(dim: int) -> Any:
    """Its degree is high enough that UFL takes no derivative for zero."""
    cell = ufl.Cell(CELLS[dim])
    return ufl.FunctionSpace(ufl.Mesh(_Element(cell, (dim,))), _Element(cell, (), 3))

"""An input that a user gives as its values at the nodes of the stored mesh.

It is linear in each cell, or with a link its logarithm is. Every finer mesh splits those cells, and
so holds it exactly.
"""

import numpy as np

from opbench.base import formulas
from opbench.errors import InputError
from opbench.spaces import Field
from opbench.spaces.links import IDENTITY, Exp
from opbench.spaces.meshed import MeshNodes
from opbench.spaces.simplices import Simplices
from opbench.values import Array
from opbench_generators.solvers.ends import InputValues


class InputAtNodes(InputValues):
    has_modes = False

    def __init__(self, field: Field, mesh: Simplices) -> None:
        if field.along:
            raise InputError(
                f"The operator takes the shape {field.name} only as coefficients; call it on rows, "
                "without on_mesh(), and give its result to the decode of a dataset's on_mesh()."
            )
        link = IDENTITY if field.link == IDENTITY else Exp()
        self.field = Field(name=field.name, space=MeshNodes.of(mesh), link=link)
        self.offset = np.zeros(len(mesh.points))
        middle: Array = field.link(formulas.evaluate(field.offset, [*mesh.points.T]))
        self.centre = float(link.inverse(middle).mean())

    @property
    def size(self) -> int:
        return self.field.space.modes

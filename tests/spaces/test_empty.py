import numpy as np
import pytest

from opbench.spaces import BASES, FRAMES, Euclidean, Nodal
from opbench.spaces.meshed import Angular, BoxCosine, MeshNodes
from opbench.spaces.simplices import Simplices

TRIANGLE = Simplices.of(np.array([[0, 0], [1, 0], [0, 1]]), np.array([[0, 1, 2]]), {})
SPACES = [
    *(basis(dim=2, modes=16) for basis in BASES.values()),
    *(frame.over(BASES[frame.span_kind](dim=2, modes=16)) for frame in FRAMES.values()),
    Nodal.on((4, 5)),
    Nodal.on((4, 5), placement="vertex", periodic=False, zero_boundary=True),
    Euclidean.on((2, 3)),
    MeshNodes.of(TRIANGLE),
    BoxCosine(dim=2, modes=5, low=(0, 0), high=(1, 1)),
    Angular(dim=2, modes=5, centre=(0, 0)),
]


@pytest.mark.parametrize("space", SPACES, ids=lambda space: space.kind)
def test_no_rows_give_no_rows(space):
    rows = np.zeros((0, space.modes))
    coordinates = space.from_waves(space.to_waves(space.to_orthonormal(rows)))
    assert space.from_orthonormal(coordinates).shape == rows.shape
    if space.has_values:
        assert space.evaluate(rows, [[0.2, 0.3]]).shape == (0, 1)
    if space.has_grids:
        assert space.encode(space.decode(rows, 6)).shape == rows.shape

"""Where the points of an imported grid lie in its domain."""

import numpy as np

from opbench.errors import InputError
from opbench.importing import axes, coordinates
from opbench.importing.axes import Fields
from opbench.spaces import Nodal
from opbench.spaces.grid import WHERE, Placement
from opbench.values import explained

EQUAL = 1e-6  # of the solutions' variation: a difference that rounding can make


def _at_the_ends(fields: Fields) -> tuple[bool, bool]:
    """Whether the fields vanish all round, and whether they are equal at both ends of an axis."""
    first = axes.glimpse(fields)
    ends = [first.take([0, -1], axis).swapaxes(0, axis) for axis in range(1, first.ndim)]
    rounding = EQUAL * np.ptp(first)
    walls = all(np.abs(pair).max() <= rounding for pair in ends)
    # They vanish on two walls, or are the same point of a torus.
    ends_meet = any(
        np.ptp(pair, 0).max() <= rounding < np.ptp(first, axis).max()
        for axis, pair in enumerate(ends, start=1)
    )
    return walls, ends_meet


def nodal_spaces(
    solutions: list[Fields],
    grid_axes: dict[str, coordinates.Axis],
    asked: Placement | None,
    usual: Placement | None,
    periodic: bool,
) -> tuple[Nodal, Nodal]:
    """Those of the inputs and of the solutions."""
    shape = solutions[0].grid
    walls, ends_meet = np.all([_at_the_ends(each) for each in solutions], 0).tolist()
    possible = coordinates.placements(grid_axes, shape)
    if asked and asked not in possible:
        raise InputError(
            f"The file's own coordinates lie at {' or '.join(sorted(WHERE[p] for p in possible))}, "
            f"and not at {WHERE[asked]}; correct or drop --placement."
        )
    if len(possible) == 1:
        placement = possible.pop()
    elif asked:
        placement = asked
    elif ends_meet:
        placement = "vertex"
    elif usual and not grid_axes:
        placement = usual
    else:
        raise InputError(
            "It is not clear where the grid's points lie in their domain; give --placement left "
            "(k/N), vertex (k/(N-1), with both ends) or centre, and --periodic if the fields are."
        )
    if ends_meet and periodic and placement != "vertex":
        raise InputError(
            "The solutions are equal at both ends of an axis, which on a torus are one point; give "
            "--placement vertex."
        )
    options, zero = {"placement": placement, "periodic": periodic}, walls and placement == "vertex"
    with explained("grid"):
        return Nodal.on(shape, **options), Nodal.on(shape, **options, zero_boundary=zero)

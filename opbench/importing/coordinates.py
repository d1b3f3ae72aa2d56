"""The arrays of a file that hold the places and times, and what they say of its grid."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, get_args

import numpy as np

from opbench.errors import InputError
from opbench.importing.axes import Fields, glimpse
from opbench.importing.splitnames import without_split
from opbench.spaces.grid import Placement, place
from opbench.values import Array

AFFIX = r"(coord(inate)?s?|grid|mesh|axis|points|nodes|vals?|values|1d|2d)"
AXIS_NAME = rf"({AFFIX}[-_]?)?(?P<axis>x[123]|[xyz])([a-z]|[-_]?{AFFIX})?"
NUMBERED = {"x1": "x", "x2": "y", "x3": "z"}
STACKED_NAME = rf"{AFFIX}|xyz?|pos(itions)?|vertices|trunk"
TIMES_NAME = rf"(t{{1,2}}|ts|times?|time[-_]?steps|t[-_]?(eval|span))([-_]?{AFFIX})?"
TIME_STEP_NAME = r"dt|delta[-_]?t"
CELLS_NAME = r"cells|elements|tri(angles)?|tets|tetra(hedra)?|faces|simplices|connectivity"
ROUND = 1e-3  # of a step
SAME_TIME = 1e-6  # relative, since one file may be in float32
MAX_POINTS = 2**26
PRECISION = 1e-2  # of a step, since coordinates are often float32 or rounded


class Axis(NamedTuple):
    name: str  # of the array
    points: Array
    position: int | None  # among the axes of a field, if the array is shaped as one

    def __str__(self) -> str:
        return f"{self.name} runs from {self.points.min():g} to {self.points.max():g}"

    def is_as_long_as(self, other: "Axis") -> bool:
        """Two grids of one domain may each stop short of its ends, by up to a step."""
        own, theirs = np.ptp(self.points), np.ptp(other.points)
        step = max(own / (len(self.points) - 1), theirs / (len(other.points) - 1))
        steps = 0 if len(self.points) == len(other.points) else 1
        return bool(abs(own - theirs) <= (steps + 2 * PRECISION) * step)


def _as_axis(name: str, values: Array) -> Axis | None:
    """If the array varies along one of its axes alone, and in order."""
    values = np.squeeze(values)
    varying = [axis for axis in range(values.ndim) if np.ptp(values, axis).any()]
    if len(varying) != 1:
        return None
    points = np.moveaxis(values, varying[0], -1)[(0,) * (values.ndim - 1)]
    if len(set(np.sign(np.diff(points)))) != 1:
        return None
    # Counted from the end, as the array may repeat the grid for each sample.
    return Axis(name, points, varying[0] - values.ndim if values.ndim > 1 else None)


@dataclass
class Coordinates:
    names: set[str] = field(default_factory=set)  # of the arrays that hold them
    axes: dict[str, Axis] = field(default_factory=dict)  # by letter
    points: Array | None = None  # a list of them, perhaps one for each sample
    cells: Array | None = None
    times: Array | None = None
    time_steps: dict[str, float] = field(default_factory=dict)  # by name

    @property
    def time_step(self) -> float:
        """Between frames that have no times of their own."""
        step, *others = sorted(set(self.time_steps.values())) or [1.0]
        if others or not 0 < step < math.inf:
            given = " or ".join(f"{each:g}" for each in [step, *others[-1:]])
            raise InputError(f"dt is {given}; save one positive dt, or the frames' times as t.")
        return step

    @property
    def listed_grid(self) -> tuple[int, ...] | None:
        """The shape of the uniform grid that the points run through, if they do."""
        if self.points is None or self.cells is not None:
            return None
        if len(self.axes) != self.points.shape[-1] or any(
            axis.position is None for axis in self.axes.values()
        ):
            return None
        try:
            placements(self.axes, tuple(len(axis.points) for axis in self.axes.values()))
        except InputError:
            return None
        stored = sorted(self.axes.values(), key=lambda axis: axis.position or 0)
        return tuple(len(axis.points) for axis in stored)


def find(arrays: Mapping[str, Any]) -> Coordinates:
    found, columns = Coordinates(), {}
    for name, array in arrays.items():
        _, plain = without_split(name)
        leaf, is_vector = name.rpartition("/")[2].lower(), math.prod(array.shape) in array.shape
        if not 0 < math.prod(array.shape) <= MAX_POINTS:
            continue
        if match := re.fullmatch(AXIS_NAME, leaf):
            letter = NUMBERED.get(match["axis"], match["axis"])
            # x and y are as often the samples, which a glimpse shows.
            if _as_axis(name, glimpse(array)) and (axis := _as_axis(name, _whole(array))):
                found.axes[letter] = axis
                found.names.add(name)
            if is_vector:
                columns[letter] = name
        elif re.fullmatch(STACKED_NAME, plain):
            values = np.squeeze(_whole(array))
            found.axes |= _unstacked(name, values)
            found.points = _listed(values)
            found.names.add(name)
        elif re.fullmatch(CELLS_NAME, plain) and len(array.shape) == 2:
            found.cells = _whole(array)
            found.names.add(name)
        elif re.fullmatch(TIMES_NAME, plain) and (is_vector or len(array.shape) == 2):
            times = _whole(array).reshape(1, -1) if is_vector else _whole(array)
            if (np.diff(times) > 0).all():
                found.times = _shared_times(name, times)
                found.names.add(name)
        elif re.fullmatch(TIME_STEP_NAME, plain) and math.prod(array.shape) == 1:
            found.time_steps[name] = _whole(array).item()
            found.names.add(name)
    lists = [_whole(arrays[columns[letter]]).ravel() for letter in sorted(columns)]
    if len(lists) > len(found.axes) and len(lists) > 1 and len(set(map(len, lists))) == 1:
        found.points, found.names = np.column_stack(lists), found.names | set(columns.values())
        found.axes = _unstacked(columns[min(columns)], found.points)
    return found


def time_steps_in(scalars: Mapping[str, Any]) -> dict[str, Array]:
    """With an axis, as MATLAB saves them and as `find` takes them."""
    names = (name for name in scalars if re.fullmatch(TIME_STEP_NAME, without_split(name)[1]))
    return {name: np.atleast_1d(scalars[name][()]) for name in names}


def _shared_times(name: str, times: Array) -> Array:
    """From a row for each sample, which may start when they like."""
    steps = np.diff(times)
    if (np.ptp(steps, 0) > PRECISION * steps[0]).any():
        raise InputError(f"The samples' times in {name} differ; resample them at the same times.")
    return np.asarray(times[0])


def _listed(values: Array) -> Array | None:
    """With the components of each point last."""
    if values.ndim == 2 and len(values) <= 3 < values.shape[1]:
        values = values.T
    if values.ndim == 3 and not np.ptp(values, 0).any():  # the same for each sample
        values = values[0]
    return values if values.ndim in (2, 3) and values.shape[-1] in (2, 3) else None


def _whole(array: Any) -> Array:
    return np.asarray(array[:], float)


def _unstacked(name: str, values: Array) -> dict[str, Axis]:
    """From one array of all the coordinates, with a first or last axis for their components."""
    for components in (np.moveaxis(np.atleast_1d(values), -1, 0), values, [values]):
        if values.ndim and len(components) <= 3:
            axes = [_as_axis(name, component) for component in _as_meshgrid(np.array(components))]
            if all(axes):
                return {letter: axis for letter, axis in zip("xyz", axes, strict=False) if axis}
            if len(components) > 1 and values.ndim == 2:  # scattered points
                return {"x": Axis(name, components[0], None)}
    return {"x": Axis(name, values, None)} if values.ndim == 1 else {}


def _as_meshgrid(components: Array) -> Array:
    """A list of a grid's points, with shape (dim, points), in the shape of that grid."""
    if components.ndim != 2:
        return components
    slowest_first = np.argsort(np.count_nonzero(np.diff(components), axis=1))
    shape = [len(np.unique(components[axis])) for axis in slowest_first]
    is_grid = math.prod(shape) == components.shape[1]
    return components.reshape(-1, *shape) if is_grid else components


def check_others(arrays: Mapping[str, Any], fields: Fields) -> None:
    """Under any name, a rising vector as long as a side of the grid is taken to be its axis."""
    for name, array in arrays.items():
        count = math.prod(array.shape)
        is_side = count == max(array.shape) and count in fields.grid and count != fields.shape[0]
        if is_side and (axis := _as_axis(name, _whole(array))):
            _step(axis)


def check_one_domain(grids: Iterable[tuple[object, Mapping[str, Axis]]]) -> None:
    """Each comes with its file. Scaled to the unit cube, domains of two sizes would look alike."""
    firsts: dict[str, tuple[object, Axis]] = {}
    for file, axes in grids:
        for letter, axis in axes.items():
            first_file, first = firsts.setdefault(letter, (file, axis))
            if axis is not first and not axis.is_as_long_as(first):
                raise InputError(
                    f"The domains differ in size: {first} in {first_file}, and {axis} in {file}; "
                    "import each into a store of its own, or rescale the coordinates if only "
                    "their units differ."
                )


def check_one_clock(files: Mapping[Any, Coordinates]) -> None:
    """Files that are joined keep one list of times, or else one step between their frames."""
    listed = {file: own.times for file, own in files.items() if own.times is not None}
    steps = {
        file: np.array(sorted(set(own.time_steps.values())))
        for file, own in files.items()
        if own.time_steps
    }
    name, given = ("t", listed) if listed else ("dt", steps)
    for (file, own), (other_file, other) in itertools.pairwise(given.items()):
        if own.shape != other.shape or not np.allclose(own, other, rtol=SAME_TIME, atol=0):
            raise InputError(
                f"{file} and {other_file} differ in {name}; save the same in both, or keep it "
                "only in the file of the solutions."
            )


def _step(axis: Axis) -> float:
    points = axis.points
    step = (points[-1] - points[0]) / (len(points) - 1)
    even = points[0] + step * np.arange(len(points))
    if step <= 0 or np.abs(points - even).max() > PRECISION * step:
        raise InputError(
            f"The points of {axis.name} are not evenly spaced and rising ({points[0]:g}, "
            f"{points[1]:g}, ..., {points[-1]:g}); resample the fields on such a grid."
        )
    return float(step)


def stored_letters(axes: Mapping[str, Axis], grid: tuple[int, ...]) -> str:
    """Which stored axes of a grid are x, y and z, by the coordinates' positions or lengths."""
    plain = "xyz"[: len(grid)]
    used = {letter: axes[letter] for letter in plain if letter in axes}  # a line has no use for y
    lengths = sorted(len(axis.points) for axis in used.values())
    if all(axis.position is not None for axis in used.values()):
        places = {int(axis.position or 0) % len(grid): letter for letter, axis in used.items()}
    elif len(set(grid)) == len(grid) and lengths == sorted(grid):
        places = {grid.index(len(axis.points)): letter for letter, axis in used.items()}
    else:
        return plain
    return "".join(places[at] for at in sorted(places)) if len(places) == len(grid) else plain


def placements(axes: Mapping[str, Axis], shape: tuple[int, ...]) -> set[Placement]:
    """Those that agree with the coordinates, once their domain is scaled to the unit cube."""
    possible: set[Placement] = set(get_args(Placement))
    for letter, side in zip("xyz", shape, strict=False):
        if letter not in axes:
            continue
        name, points, _ = axes[letter]
        step = _step(axes[letter])
        if len(points) not in (side, side + 1):
            raise InputError(
                f"{name} has {len(points)} points, and the fields have shape {shape}; give --axes "
                "if the samples are not first, or --shape if the fields are flattened."
            )
        # One point more is the edges of cells.
        possible &= _placements_of(points, step) if len(points) == side else {"centre"}
    if "y" in axes and len(shape) == 1 and len(axes["y"].points) > 1:
        raise InputError(
            f"There are coordinates for two axes, and the fields have shape {shape}; give their "
            "grid as --shape NxM."
        )
    if not possible:
        raise InputError(
            f"{' and '.join(axis.name for axis in axes.values())} lie differently in their domain; "
            "resample the fields, so that all axes have both ends, one, or none."
        )
    return possible


def _placements_of(points: Array, step: float) -> set[Placement]:
    on_unit = {
        placement
        for placement in get_args(Placement)
        if np.abs(points - place(placement, len(points))).max() < PRECISION * step
    }
    if on_unit:
        return on_unit
    if abs(points[0] - step / 2) < PRECISION * step:
        return {"centre"}
    # Where each would put the ends of the domain, which people choose to be round.
    beyond: dict[Placement, tuple[float, float]] = {
        "vertex": (0, 0),
        "left": (0, 1),
        "centre": (0.5, 0.5),
    }
    plausible = {
        placement
        for placement, (before, after) in beyond.items()
        if _is_round(points[0] - before * step, step) and _is_round(points[-1] + after * step, step)
    }
    if plausible:
        return plausible
    return {"left", "vertex"} if abs(points[0]) < PRECISION * step else set(get_args(Placement))


def _is_round(end: float, step: float) -> bool:
    """Whether it has two digits, as a number or as a multiple of pi."""
    nearest = (unit * float(f"{end / unit:.2g}") for unit in (1, math.pi))
    return any(abs(end - value) < ROUND * step for value in (0, *nearest))

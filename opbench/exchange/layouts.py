"""Recognising the pairs of fields in someone else's file, and the grid that they lie on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from opbench.base.arrayfiles import ArrayFile, reading
from opbench.base.limits import MAX_IMPORTED_POINTS
from opbench.errors import InputError
from opbench.exchange import axes, coordinates
from opbench.exchange.axes import Fields
from opbench.exchange.export_metadata import ExportMetadata
from opbench.exchange.pairing import FNO, PDEBENCH, named_pairs
from opbench.exchange.splitnames import split_of, splits_named
from opbench.spaces import Field, Nodal, Side
from opbench.spaces.fields import INPUT, OUTPUT
from opbench.spaces.grid import WHERE, Placement
from opbench.values import explained

EQUAL = 1e-6  # of the solutions' variation: a difference that rounding can make
FNO_SIDES = (241, 421)  # of the paper's own files; taking every k-th point moves the grid


@dataclass(frozen=True)
class Hints:
    """What the user says, where a file does not."""

    keys: tuple[str, str] | None
    placement: Placement | None
    periodic: bool | None
    axes: str | None
    shape: tuple[int, ...] | None


@dataclass(frozen=True)
class Given:
    """A file to import."""

    path: Path
    short_name: Path  # without the folders that all the files share
    split: str | None  # if the user named one


@dataclass(frozen=True)
class Pair:
    file: Given
    split: str
    names: tuple[str, str]
    x: Any
    y: Any
    sides: tuple[Side, Side]
    dtype: str


def find_pairs(given: Given, file: ArrayFile, hints: Hints) -> list[Pair]:
    path = given.path
    with reading(path):
        note = None if file.note is None else ExportMetadata.model_validate_json(file.note)
        grid_axes = {} if note else coordinates.find_axes(file.arrays)
    with _located(path):
        found = named_pairs(file.arrays, {axis.name for axis in grid_axes.values()}, hints.keys)
    if given.split and len(found) > 1:
        found = [pair for pair in found if pair.split == given.split]
        if not found:
            raise InputError(f"{path} has several splits, and no {given.split}; give it plainly.")
    pairs = []
    for layout, within, names in found:
        x, y = (file.arrays[name] for name in names)
        if note:
            written_as = within or note.splits[0]
            _check_export(path, names, x, y, note, written_as, hints)
            split, sides, dtype = given.split or written_as, note.sides, note.dataset.dtype
        else:
            with reading(path), _located(path):
                x, y = _arranged(names, x, y, grid_axes, hints)
                coordinates.check_others(file.arrays, y)
                sides = _sides(path, layout, y, grid_axes, hints)
            named = given.split or within or _split_in_keys(names)
            split, dtype = named or split_of(path, given.short_name), "float32"
        pairs.append(Pair(given, split, names, x, y, sides, dtype))
    return pairs


@contextmanager
def _located(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In {path}: {error}") from None


def _split_in_keys(names: tuple[str, str]) -> str | None:
    named = splits_named(" ".join(names)) - {"?"}
    if len(named) > 1:
        raise InputError(f"{' and '.join(names)} are of two splits; correct --x-key or --y-key.")
    return named.pop() if named else None


def _mismatch(names: tuple[str, str], x: Any, y: Any) -> InputError:
    return InputError(
        f"{names[0]} has shape {tuple(x.shape)} and {names[1]} has {tuple(y.shape)}; give the same "
        "number of single-channel fields of each, on one grid of 1 to 3 axes."
    )


def _check_export(
    path: Path,
    names: tuple[str, str],
    x: Any,
    y: Any,
    note: ExportMetadata,
    split: str,
    hints: Hints,
) -> None:
    sizes = [np.prod(array.shape[1:]) for array in (x, y)]
    if sizes != [side.size for side in note.sides] or not x.shape[0] == y.shape[0] > 0:
        with _located(path):
            raise _mismatch(names, x, y)
    is_moved = hints.placement and hints.placement != getattr(note.grid, "placement", None)
    if is_moved or hints.axes or hints.shape:
        raise InputError(
            f"{path} is an export that says where its points lie; drop --placement, --axes and "
            "--shape."
        )
    if note.noise.sigma and split != "test":
        raise InputError(
            f"{path} was exported with noise, and a store's labels are taken for the truth; export "
            "it without noise, and ask for noise when you load or rank the import."
        )


def _arranged(
    names: tuple[str, str], x: Any, y: Any, grid_axes: dict[str, coordinates.Axis], hints: Hints
) -> tuple[Fields, Fields]:
    inputs, solutions = (
        axes.arranged(name, array, hints.axes, hints.shape)
        for name, array in zip(names, (x, y), strict=True)
    )
    count, *grid = solutions.shape
    if inputs.shape != solutions.shape or not count or not 1 <= len(grid) <= 3:
        raise _mismatch(names, x, y)
    if np.prod(grid) > MAX_IMPORTED_POINTS:
        raise InputError(f"A field has more than {MAX_IMPORTED_POINTS:,} points; coarsen them.")
    if not hints.axes and not hints.shape:
        axes.check_samples_first(names[1], solutions)
        axes.check_no_channels(names[1], solutions)
    if not hints.shape and not grid_axes:
        axes.check_not_flattened(names[1], solutions, inputs)
    if hints.shape and not grid_axes:
        axes.check_row_length(names[1], solutions)
    if hints.axes:
        return inputs, solutions
    order = coordinates.stored_order(grid_axes, solutions)
    return replace(inputs, order=order), replace(solutions, order=order)


def _sides(
    path: Path,
    layout: tuple[str, str],
    y: Fields,
    grid_axes: dict[str, coordinates.Axis],
    hints: Hints,
) -> tuple[Side, Side]:
    shape, first = y.shape[1:], axes.glimpse(y)
    ends = [first.take([0, -1], axis).swapaxes(0, axis) for axis in range(1, first.ndim)]
    rounding = EQUAL * np.ptp(first)
    walls = all(np.abs(pair).max() <= rounding for pair in ends)
    # They vanish on two walls, or are the same point of a torus.
    ends_meet = any(
        np.ptp(pair, 0).max() <= rounding < np.ptp(first, axis).max()
        for axis, pair in enumerate(ends, start=1)
    )
    possible = coordinates.placements(grid_axes, shape)
    if hints.placement and hints.placement not in possible:
        raise InputError(
            f"The file's own coordinates lie at {' or '.join(sorted(WHERE[p] for p in possible))}, "
            f"and not at {WHERE[hints.placement]}; correct or drop --placement."
        )
    if len(possible) == 1:
        placement = possible.pop()
    elif hints.placement:
        placement = hints.placement
    elif ends_meet:
        placement = "vertex"
    elif not grid_axes and (usual := _usual_placement(path, layout, shape)):
        placement = usual
    else:
        raise InputError(
            "It is not clear where the grid's points lie in their domain; give --placement left "
            "(k/N), vertex (k/(N-1), with both ends) or centre, and --periodic if the fields are."
        )
    if ends_meet and hints.periodic and placement != "vertex":
        raise InputError(
            "The solutions are equal at both ends of an axis, which on a torus are one point; give "
            "--placement vertex."
        )
    options = {"placement": placement, "periodic": bool(hints.periodic)}
    with explained("grid"):
        zero = walls and placement == "vertex"
        inputs, outputs = Nodal.on(shape, **options), Nodal.on(shape, **options, zero_boundary=zero)
    return Side.of(Field(name=INPUT, space=inputs)), Side.of(Field(name=OUTPUT, space=outputs))


def _usual_placement(
    path: Path, layout: tuple[str, str], shape: tuple[int, ...]
) -> Placement | None:
    if layout == PDEBENCH or (layout == FNO and len(shape) == 2 and shape[0] in FNO_SIDES):
        return "centre"
    return "left" if path.suffix.lower() in (".pt", ".pth") else None  # neuraloperator's

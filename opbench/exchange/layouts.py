"""Recognising the pairs of fields in someone else's file, and the grid that they lie on."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from opbench.errors import InputError
from opbench.exchange.arrayfiles import ArrayFile, listing, reading
from opbench.exchange.note import Note
from opbench.spaces import Nodal, Spaces
from opbench.spaces.grid import Placement
from opbench.store import SPLITS
from opbench.values import explained

# The names of x and y, and where the layout puts its points.
LAYOUTS: dict[tuple[str, str], Placement | None] = {
    ("coeff", "sol"): "vertex",  # the FNO paper's Darcy
    ("nu", "tensor"): "centre",  # PDEBench
    ("x", "y"): None,
    ("a", "u"): None,
}
MAX_CHANNELS = 8  # a first or last axis this short, beside longer ones, is not part of the grid


@dataclass(frozen=True)
class Hints:
    """What the user says, where a file does not."""

    x_key: str | None
    y_key: str | None
    placement: Placement | None
    periodic: bool | None


@dataclass(frozen=True)
class Pair:
    path: Path
    split: str
    names: tuple[str, str]
    x: Any
    y: Any
    spaces: Spaces
    dtype: str
    is_noisy: bool


def find_pairs(path: Path, file: ArrayFile, split: str | None, hints: Hints) -> list[Pair]:
    """`split` is the one that the user named for this file, if any."""
    note = None
    if file.note is not None:
        with reading(path):
            note = Note.model_validate_json(file.note)
    asked = hints.x_key, hints.y_key
    if any(asked) and not all(asked):
        raise InputError("Give both --x-key and --y-key, or neither.")
    layouts = [(str(hints.x_key), str(hints.y_key))] if all(asked) else list(LAYOUTS)
    found = [
        (layout, within, names)
        for layout in layouts
        for within, names in _spellings(*layout)
        if set(names) <= file.arrays.keys()
    ]
    owns = [within for _, within, _ in found]
    if not found or len(set(owns)) < len(owns) or (None in owns and len(owns) > 1):
        raise InputError(
            f"{path} holds {listing(file.arrays)}, and it is not clear which are the inputs and "
            "the solutions; name them with --x-key and --y-key."
        )
    if not all(asked):
        used = [name for *_, names in found for name in names]
        _check_nothing_is_left(path, file, found[0][0], used)
    pairs = []
    for layout, within, names in found:
        if split and len(found) > 1 and within != split:
            continue
        x, y = (file.arrays[name] for name in names)
        spaces = _spaces(path, names, x, y, note, hints, LAYOUTS.get(layout))
        own = split or within or (note.splits[0] if note else _split_in_name(path))
        dtype = note.dataset.dtype if note else "float32"
        pairs.append(Pair(path, own, names, x, y, spaces, dtype, bool(note and note.noise.sigma)))
    return pairs


def _check_nothing_is_left(
    path: Path, file: ArrayFile, keys: tuple[str, str], used: list[str]
) -> None:
    """An array that is named and shaped like the others is meant to be imported too."""
    shapes = {tuple(file.arrays[name].shape[1:]) for name in used}
    for name, array in file.arrays.items():
        alike = set(keys) & set(re.split("[/_]", name.lower())) and tuple(array.shape[1:]) in shapes
        if alike and name not in used:
            raise InputError(
                f"In {path}, {name} has no partner or no known split; name the arrays as "
                f"train_{keys[0]}, val_{keys[1]} or test_{keys[0]}, or use --x-key and --y-key."
            )


def _spellings(x: str, y: str) -> list[tuple[str | None, tuple[str, str]]]:
    """The two names alone, and as they are written in files that hold several splits."""
    patterns = ("{split}/{key}", "{split}_{key}", "{key}_{split}")
    within = [
        (split, (pattern.format(split=split, key=x), pattern.format(split=split, key=y)))
        for split in SPLITS
        for pattern in patterns
    ]
    return [(None, (x, y)), *within]


def _split_in_name(path: Path) -> str:
    words = re.split(r"[^a-z]+", path.stem.lower())
    named = [split for split in SPLITS if split in words]
    return named[0] if len(named) == 1 else "train"


def _grid_shape(array: Any) -> tuple[int, ...]:
    """A channel axis of length one may come first or last."""
    return tuple(side for side in array.shape[1:] if side != 1)


def _spaces(
    path: Path,
    names: tuple[str, str],
    x: Any,
    y: Any,
    note: Note | None,
    hints: Hints,
    placement: Placement | None,
) -> Spaces:
    shape = _grid_shape(y)
    if note:
        fits = [
            np.prod(a.shape[1:]) == s.modes for a, s in ((x, note.spaces.x), (y, note.spaces.y))
        ]
    else:
        fits = [_grid_shape(x) == shape, 1 <= len(shape) <= 3]
    if not all(fits) or x.shape[0] != y.shape[0] or not x.shape[0]:
        raise InputError(
            f"In {path}, {names[0]} has shape {tuple(x.shape)} and {names[1]} has "
            f"{tuple(y.shape)}; give the same number of single-channel fields of each, on one "
            "grid of 1 to 3 axes."
        )
    if note:
        if hints.placement and hints.placement != getattr(note.grid, "placement", None):
            raise InputError(
                f"{path} is an export that says where its points lie; drop --placement."
            )
        return note.spaces
    if min(shape[0], shape[-1]) <= min(MAX_CHANNELS, max(shape) - 1):
        raise InputError(
            f"In {path}, {names[1]} has shape {tuple(y.shape)}, which looks like several channels; "
            "save one channel of each side."
        )

    with reading(path):
        first = np.reshape(y[:16], (-1, *shape))
    walls = not any(first.take([0, -1], axis).any() for axis in range(1, first.ndim))
    # neuraloperator places its points at k/N. Solutions that vanish all round include the walls.
    placement = hints.placement or placement or ("vertex" if walls else None)
    if placement is None and path.suffix.lower() not in (".pt", ".pth"):
        raise InputError(
            f"{path} does not say where its grid points lie; give --placement left (k/N), vertex "
            "(k/(N-1), with both ends) or centre, and --periodic if the fields are."
        )
    options = {"placement": placement or "left", "periodic": bool(hints.periodic)}
    with explained("grid"):
        zero = walls and placement == "vertex"
        return Spaces(
            x=Nodal.on(shape, **options), y=Nodal.on(shape, **options, zero_boundary=zero)
        )

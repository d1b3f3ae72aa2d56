"""Which arrays of a file are the inputs and the solutions, and of which split."""

from collections.abc import Collection
from typing import Any, NamedTuple

from opbench.base.arrayfiles import listing
from opbench.errors import InputError
from opbench.importing.dialects import Content
from opbench.importing.splitnames import split_of_array, splits_named

Keys = tuple[tuple[str, ...], tuple[str, ...]]  # of the inputs, and of the solutions


def _layouts(*pairs: str) -> list[Keys]:
    return [((x,), (y,)) for x, y in map(str.split, pairs)]


FNO, FNO_IN_TIME, PDEBENCH = _layouts("coeff sol", "a u", "nu tensor")
USUAL = [FNO, FNO_IN_TIME, PDEBENCH, *_layouts("x y", "X Y", "X y")]
# These count only where no usual pair is there.
RARER = _layouts(
    *("input output", "inputs outputs", "input target", "inputs targets", "f u", "u0 u"),
    *("branch y", "branch u", "branch output", "branch outputs", "branch target"),
)


class Named(NamedTuple):
    """An array that is on both sides gives its first frame to the inputs."""

    keys: Keys  # without a split
    split: str | None  # if the names give one
    names: Keys


def candidates(fields: Collection[str], keys: Keys | None) -> list[Named]:
    for layouts in [[keys]] if keys else [USUAL, RARER]:
        if found := [pair for layout in layouts for pair in _spelt(layout, fields)]:
            return found
    return []


def arrays_in(pairs: list[Named]) -> set[str]:
    return {name for pair in pairs for side in pair.names for name in side}


def named_pairs(content: Content, keys: Keys | None) -> list[Named]:
    fields, coordinates = content.fields, content.coordinates.names
    found = candidates(fields, keys)
    moving = {name for name in fields if "t" in content.axes.get(name, "")}
    if not keys and (content.holds_trajectories or not found or moving - arrays_in(found)):
        found = _trajectories(content, fields)
    if not found and content.passed_over:
        name, reason = next(iter(content.passed_over.items()))
        raise InputError(f"{name} {reason}.")
    if not fields:
        raise InputError("There are no fields of real numbers; save each side as a named array.")
    if len(found) > 1:  # beside a_test, plain a is for training
        found = [pair._replace(split=pair.split or "train") for pair in found]
    if not found or len({pair.split for pair in found}) < len(found):
        beside = f" beside the coordinates {', '.join(sorted(coordinates))}" if coordinates else ""
        raise InputError(
            f"The real arrays are {listing(fields)}{beside}, and it is not clear which are the "
            "inputs and the solutions; name them with --x-key and --y-key, where k stands for "
            "k_train, k_test and the like too. Trajectories need only --y-key."
        )
    if not keys:
        _check_nothing_is_left(fields, found)
    return found


def _trajectories(content: Content, fields: dict[str, Any]) -> list[Named]:
    """All that moves in time, from its first frame and all that stands still."""
    known = {name: content.axes[name] for name in fields if name in content.axes}
    moving = tuple(name for name in known if "t" in known[name])
    if not moving and len(fields) == 1 and not content.passed_over:
        moving = tuple(fields)
    keys = (*moving, *(name for name in known if name not in moving)), moving
    return [Named(keys, None, keys)] if moving else []


def _spellings(key: str, fields: Collection[str]) -> list[tuple[str | None, str]]:
    """The arrays that have this key, alone or with a split's word, or else in a group or struct."""
    named = [(split_of_array(name, key), name) for name in fields]
    found = [(split, name) for split, name in named if split or name == key]
    return found or [(None, name) for name in fields if name.endswith(f"/{key}")]


def _spelt(keys: Keys, fields: Collection[str]) -> list[Named]:
    """Every pair that has these keys, each with the same split."""
    spellings = {key: _spellings(key, fields) for side in keys for key in side}
    pairs = []
    for split, first in spellings[keys[0][0]]:
        own = {key: [name for of, name in spellings[key] if of == split] for key in spellings}
        own[keys[0][0]] = [first]
        if all(own.values()):
            x, y = (tuple(own[key][0] for key in side) for side in keys)
            # More than one makes it unclear.
            pairs += [Named(keys, split, (x, y))] * max(map(len, own.values()))
    return pairs


def _check_nothing_is_left(fields: dict[str, Any], found: list[Named]) -> None:
    """An array whose name says that it is held out must not be passed over."""
    used, splits = arrays_in(found), {pair.split for pair in found}
    x, y = (side[0] for side in found[0].keys)
    for name in fields:
        has_key = split_of_array(name, x) or split_of_array(name, y)
        if name not in used and (has_key or splits_named(name) - {"train", *splits}):
            raise InputError(
                f"{name} has no partner or no known split; name the arrays as train_{x}, val_{y} "
                f"or test_{x}, or use --x-key and --y-key."
            )

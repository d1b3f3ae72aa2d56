"""Which arrays of a file are the inputs and the solutions, and of which split."""

from typing import Any, NamedTuple

from opbench.base.arrayfiles import listing
from opbench.errors import InputError
from opbench.exchange.splitnames import split_of_array, splits_named

FNO, PDEBENCH = ("coeff", "sol"), ("nu", "tensor")
LAYOUTS = [FNO, PDEBENCH, ("x", "y"), ("X", "Y"), ("X", "y"), ("a", "u")]


class Named(NamedTuple):
    keys: tuple[str, str]  # of the inputs and the solutions, without a split
    split: str | None  # if the names give one
    names: tuple[str, str]


def named_pairs(
    arrays: dict[str, Any], coordinates: set[str], keys: tuple[str, str] | None
) -> list[Named]:
    fields = {name: array for name, array in arrays.items() if name not in coordinates}
    if not fields:
        raise InputError(
            "There are no fields of real numbers; save each side as one named array, outside any "
            "struct, tuple or inner dict."
        )
    found = [pair for layout in ([keys] if keys else LAYOUTS) for pair in _spelt(layout, fields)]
    if len(found) > 1:  # beside a_test, plain a is for training
        found = [pair._replace(split=pair.split or "train") for pair in found]
    if not found or len({pair.split for pair in found}) < len(found):
        beside = f" beside the coordinates {', '.join(sorted(coordinates))}" if coordinates else ""
        raise InputError(
            f"The real arrays are {listing(fields)}{beside}, and it is not clear which are the "
            "inputs and the solutions; name them with --x-key and --y-key, where k stands for "
            "k_train, k_test and the like too."
        )
    if not keys:
        _check_nothing_is_left(fields, found)
    return found


def _spelt(keys: tuple[str, str], fields: dict[str, Any]) -> list[Named]:
    """Every pair that has these keys, alone or with one split's word."""
    x, y = (
        [
            (split_of_array(name, key), name)
            for name in fields
            if name == key or split_of_array(name, key)
        ]
        for key in keys
    )
    return [Named(keys, own, (a, b)) for own, a in x for other, b in y if own == other]


def _check_nothing_is_left(fields: dict[str, Any], found: list[Named]) -> None:
    """An array whose name says that it is held out must not be passed over."""
    used, (x, y) = {name for pair in found for name in pair.names}, found[0].keys
    splits = {pair.split for pair in found}
    for name in fields:
        has_key = split_of_array(name, x) or split_of_array(name, y)
        if name not in used and (has_key or splits_named(name) - {"train", *splits}):
            raise InputError(
                f"{name} has no partner or no known split; name the arrays as train_{x}, val_{y} "
                f"or test_{x}, or use --x-key and --y-key."
            )

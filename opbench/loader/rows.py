"""Which arrays can be decoded as the rows of a side, by NumPy and by torch alike."""

from opbench.errors import InputError, unknown
from opbench.spaces import Side
from opbench.store import Metadata


def side_of(metadata: Metadata, key: str) -> Side:
    sides = {"x": metadata.x, "y": metadata.y}
    if key not in sides:
        raise unknown("key", key, sides)
    return sides[key]


def takes_prefix(side: Side) -> bool:
    """Whether a short row stands for one that ends in zeros."""
    return side.functions == 1 and not side.own_mesh


def require_rows(side: Side, key: str, shape: tuple[int, ...]) -> None:
    if shape[1:] != (side.size,):
        other = ', or pass key="x" for inputs' if key == "y" else ""
        raise InputError(f"The coefficients have shape {shape}; give (n, {side.size}){other}.")

"""Validated, immutable values: the base of every recipe table and of the store's metadata."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from opbench.errors import InputError, unknown

Array = NDArray[Any]

# Ten, or ten thousand, depending on where it was typed.
DOTTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}(\.000)+")


class Value(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True, validate_default=True
    )


V = TypeVar("V", bound=Value)


def _number(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("write a number")
    if isinstance(value, str) and "," in value:
        raise ValueError("write numbers with a decimal point and no comma, as 0.5 or 10000")
    return value.item() if isinstance(value, np.generic) else value


def _whole_number(value: object) -> object:
    value = _number(value)
    if isinstance(value, str):
        if DOTTED_THOUSANDS.fullmatch(value):
            raise ValueError("the point is ambiguous, so write a whole number as 10 or 10000")
        if re.fullmatch(r"[\d.]+[eE]\+?\d\d?", value):
            return float(value)
    return value


Real = Annotated[float, BeforeValidator(_number)]
Whole = Annotated[int, BeforeValidator(_whole_number)]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]
Count = Annotated[Whole, Field(ge=1)]
Natural = Annotated[Whole, Field(ge=0)]
Seed = Annotated[Whole, Field(ge=0, lt=2**63)]


@contextmanager
def explained(*table: str) -> Iterator[None]:
    """Turn pydantic's report into one sentence about the first bad value."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, (*table, *first["loc"])))
        reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        reason = reason.rstrip(".")
        if first["type"] == "missing":
            raise InputError(f"The key {key} is missing; add it.") from None
        if isinstance(first["input"], dict):
            raise InputError(f"Invalid {key or 'recipe'}: {reason}.") from None
        raise InputError(f"{key} cannot be {first['input']!r:.80}: {reason}.") from None


def from_table(kind: type[V], table: str, keys: dict[str, Any]) -> V:
    """A value from a recipe's table, whose keys only that value knows."""
    if foreign := keys.keys() - kind.model_fields.keys():
        known = [f"{table}.{key}" for key in kind.model_fields]
        raise unknown("key", f"{table}.{min(foreign)}", known)
    with explained(table):
        return kind.model_validate(keys)


def several(values: Any) -> list[Any]:
    """An argument that may be one value or many, as a list."""
    return list(values) if isinstance(values, list | tuple | range | np.ndarray) else [values]


def checked(kind: Any, name: str, value: object) -> Any:
    """A function's argument, validated by the rules that hold in a recipe."""
    with explained(name):
        return _adapter(kind).validate_python(value)


@lru_cache(maxsize=64)
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False))

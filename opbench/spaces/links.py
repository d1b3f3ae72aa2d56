"""Links: pointwise maps that are applied to a function's values.

`slope` takes what the link gave, and not what it was given.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from opbench.errors import InputError
from opbench.values import Array, Positive, Real, Value

Levels = tuple[Positive, Positive]
Exponent = Annotated[Real, Field(ge=0.1, lt=1)]


class Identity(Value):
    kind: Literal["identity"] = "identity"

    def __call__(self, values: Array) -> Array:
        return values

    def inverse(self, linked: Array) -> Array:
        return linked

    def slope(self, linked: Array) -> Array:
        return np.ones((len(linked), 1))

    def __str__(self) -> str:
        return self.kind


class Exp(Value):
    kind: Literal["exp"] = "exp"

    def __call__(self, values: Array) -> Array:
        return np.asarray(np.exp(values))

    def inverse(self, linked: Array) -> Array:
        return np.asarray(np.log(linked))

    def slope(self, linked: Array) -> Array:
        return linked

    def __str__(self) -> str:
        return self.kind


class Threshold(Value):
    kind: Literal["threshold"] = "threshold"
    levels: Levels

    def __call__(self, values: Array) -> Array:
        return np.where(values < 0, *np.array(self.levels, values.dtype))

    def inverse(self, linked: Array) -> Array:
        raise InputError("A threshold has no inverse; give coefficients.")

    def slope(self, linked: Array) -> Array:
        raise InputError(
            "The input jumps where its series crosses zero, so there is no derivative by its "
            "coefficients; differentiate by its values, with on_grid."
        )

    def __str__(self) -> str:
        return "threshold ({:g} below zero, and else {:g})".format(*self.levels)


class SignedPower(Value):
    """Hoelder continuous, with this exponent."""

    kind: Literal["power"] = "power"
    exponent: Exponent

    def __call__(self, values: Array) -> Array:
        return np.asarray(np.copysign(np.abs(values) ** self.exponent, values))

    def inverse(self, linked: Array) -> Array:
        return np.asarray(np.copysign(np.abs(linked) ** (1 / self.exponent), linked))

    def slope(self, linked: Array) -> Array:
        """Zero at the cusp, as on a wall, where nothing moves."""
        sizes = np.where(linked == 0, np.inf, np.abs(linked))
        return np.asarray(self.exponent * sizes ** (1 - 1 / self.exponent))

    def __str__(self) -> str:
        return f"sign(u) |u|^{self.exponent:g}"


Link = Annotated[Identity | Exp | Threshold | SignedPower, Field(discriminator="kind")]
InputLink = Literal["identity", "exp", "threshold"]
IDENTITY = Identity()


def input_link(kind: InputLink, levels: Levels | None) -> Link:
    """The link that a recipe's keys name."""
    if (kind == "threshold") != (levels is not None):
        raise InputError(
            "Invalid input: the threshold link, and no other, takes levels = [low, high]."
        )
    if levels:
        return Threshold(levels=levels)
    return Exp() if kind == "exp" else IDENTITY


def output_link(hoelder: float | None) -> Link:
    return SignedPower(exponent=hoelder) if hoelder else IDENTITY


def hoelder_exponent(link: Link) -> float:
    """Of an output's link."""
    return link.exponent if isinstance(link, SignedPower) else 1

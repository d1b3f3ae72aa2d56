"""A problem's unknowns as numbered real scalars, and what a recipe sets those to."""

from collections.abc import Sequence
from typing import NamedTuple

from opbench.base.formulas import COORDINATES
from opbench.errors import InputError, unknown
from opbench_generators.problems import Problem, Unknown
from opbench_generators.problems.base import Setting


class Scalar(NamedTuple):
    """One real scalar among the unknowns."""

    unknown: str
    channel: str
    lower_degree: bool
    mean_zero: bool


def _channels(name: str, declared: Unknown, dim: int) -> list[str]:
    channels = [f"{name}_{axis}" for axis in COORDINATES[:dim]] if declared.vector else [name]
    if declared.complex:
        return [f"{channel}_{part}" for channel in channels for part in ("real", "imag")]
    return channels


def scalars_of(problem: Problem, dim: int) -> list[Scalar]:
    unknowns = problem.unknowns
    if len({each.complex for each in unknowns.values()}) != 1:
        raise InputError("A problem has unknowns, which are all real or all complex.")
    floats = len(unknowns) == 1 and problem.mean_zero
    return [
        Scalar(name, channel, each.lower_degree, each.mean_zero or floats)
        for name, each in unknowns.items()
        for channel in _channels(name, each, dim)
    ]


def formulas_for(
    key: str, setting: Setting, scalars: Sequence[Scalar], is_complex: bool
) -> dict[int, str]:
    """The formula of each scalar that problem.`key` sets, by its number."""
    groups = {scalar.channel: [k] for k, scalar in enumerate(scalars)}
    for name in dict.fromkeys(scalar.unknown for scalar in scalars):
        groups[name] = [k for k, scalar in enumerate(scalars) if scalar.unknown == name]
    named = setting if isinstance(setting, dict) else {scalars[0].unknown: setting}
    texts: dict[int, str] = {}
    for name, given in named.items():
        if name not in groups:
            raise unknown(f"unknown in problem.{key}", name, groups)
        numbers = groups[name]
        if isinstance(given, str):  # a lone formula is real, and the same for each component
            parts = (given, "0") if is_complex and len(numbers) > 1 else (given,)
            given = parts * (len(numbers) // len(parts))
        if len(given) != len(numbers) or scalars[numbers[0]].lower_degree:
            channels = ", ".join(scalars[k].channel for k in numbers)
            raise InputError(
                f"problem.{key} needs a formula for each of {channels}, and takes none for an "
                "unknown of lower degree."
            )
        texts |= zip(numbers, given, strict=True)
    return texts

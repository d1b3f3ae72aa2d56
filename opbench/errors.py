"""The exceptions that opbench raises on purpose. Each message names a cause and a remedy."""

import difflib
from collections.abc import Iterable


class OpbenchError(Exception):
    """Work that was asked for properly, and failed."""

    exit_status = 1


class InputError(OpbenchError, ValueError):
    """A request that cannot be met as it stands. Nothing was written."""

    exit_status = 2


class IncompleteError(InputError):
    """The store does not hold the samples that were asked for."""


class DamageError(OpbenchError):
    """Stored samples are missing, or differ from what was written."""


class SolveError(OpbenchError):
    """A sample's residual did not reach the solver's tolerance."""


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a misspelt name: it suggests the nearest known one, or lists them all."""
    names = list(known)
    typed = str(name).lower()
    same_leaf = [other for other in names if other.rpartition(".")[2] == typed.rpartition(".")[2]]
    nearest = (
        [typed] if typed in names else same_leaf or difflib.get_close_matches(typed, names, n=1)
    )
    if nearest:
        return InputError(f"Unknown {what} {name!r}; did you mean {' or '.join(nearest)}?")
    return InputError(f"Unknown {what} {name!r}; choose from {', '.join(names)}.")

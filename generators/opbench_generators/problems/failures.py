"""What to tell a user whose `forms` or `outputs` raised an exception."""

import traceback
from pathlib import Path

from opbench.base.userfiles import is_users
from opbench.errors import InputError
from opbench_generators.problems.base import Expression

NOT_A_PAIR = "must return a(u, v) and L(v), each times dx"
OF_NUMBERS = ("ufunc", "__float__")  # in the errors of NumPy and of math
USE_UFL = "NumPy and math cannot act on a form's expressions, so use UFL's functions, as ufl.sin"


def as_pair(returned: object) -> tuple[Expression, Expression]:
    if not isinstance(returned, tuple | list) or len(returned) != 2:
        raise InputError(f"{NOT_A_PAIR}, as a pair and not as their difference")
    return returned[0], returned[1]


def failure(name: str, error: BaseException, remedy: str) -> InputError:
    """It has the last line of the user's own that was run. `remedy` is for an unknown cause."""
    where = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if is_users(frame.f_globals.get("__spec__")):
            where = f" at line {line} of {Path(frame.f_code.co_filename).name}"
    if isinstance(error, TypeError) and any(words in str(error) for words in OF_NUMBERS):
        remedy = USE_UFL
    return InputError(f"{name} failed{where}: {error!r:.200}; {remedy}.")

"""The command line. Each command parses, calls one library function and prints."""

import atexit
import gc
import sys
from collections.abc import Sequence

from opbench.base.launcher import is_echo, launched
from opbench.cli.parser import make_parser
from opbench.errors import OpbenchError

OBJECTS_BETWEEN_COLLECTIONS = 1_000_000  # so that importing numba is seldom interrupted


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        options = vars(make_parser().parse_args(arguments))
        command = options.pop("command")
        if command != "leaderboard":  # a user's model may rely on collections to close its files
            gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
            atexit.register(_collect_once)
        from opbench.cli import commands  # only now, so that --help is quick

        if arguments is None:  # the process is ours, and its last collection can skip the imports
            gc.freeze()
        getattr(commands, command)(**options)
    except BrokenPipeError:
        return 1
    except (OpbenchError, OSError, MemoryError, KeyboardInterrupt) as error:
        message, status = _explained(error)
        rank, _ = launched()
        if not is_echo(error):
            speaker = f"opbench, rank {rank}" if rank else "opbench"
            sys.stderr.write(f"{speaker}: {message}\n")
        return status
    return 0


def _collect_once() -> None:
    """Python's own collections at exit take half a second. With none, basix reports leaks."""
    gc.collect()
    gc.freeze()


def _explained(error: BaseException) -> tuple[str, int]:
    """What to tell the user, and the exit status."""
    if isinstance(error, OpbenchError):
        return str(error), error.exit_status
    if isinstance(error, OSError):
        where = f" ({error.filename})" if error.filename else ""
        return f"{error.strerror or error}{where}; put that right, and run the command again.", 1
    if isinstance(error, MemoryError):
        return "Out of memory; ask for fewer samples, threads or grid points.", 1
    return "Stopped.", 130

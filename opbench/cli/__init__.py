"""The command line. Each command parses, calls one library function and prints."""

import atexit
import gc
import sys
from collections.abc import Sequence

from opbench.cli.parser import make_parser
from opbench.errors import OpbenchError


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        options = vars(make_parser().parse_args(arguments))
        from opbench.cli import commands  # only now, so that --help is quick

        command = options.pop("command")
        # Collecting numba's objects at exit takes half a second. A user's model may need that
        # collection to close its files.
        if command != "leaderboard":
            atexit.register(gc.freeze)
        getattr(commands, command)(**options)
    except OpbenchError as error:
        return _fail(str(error), error.exit_status)
    except BrokenPipeError:
        return 1
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        return _fail(
            f"{error.strerror or error}{where}; put that right, and run the command again.", 1
        )
    except MemoryError:
        return _fail("Out of memory; ask for fewer samples, threads or grid points.", 1)
    except KeyboardInterrupt:
        return _fail("Stopped.", 130)
    return 0


def _fail(message: str, status: int) -> int:
    from opbench.launcher import is_first

    if is_first():
        print(f"opbench: {message}", file=sys.stderr)
    return status

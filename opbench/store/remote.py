"""Reading from a server, which may fail for a moment."""

import re
from collections.abc import Callable
from http import HTTPStatus

from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from opbench.errors import OpbenchError

FIRST_WAIT = 0.25  # seconds; each later one is twice as long
# A mistyped address should be reported soon, and a training run should outlast a restart.
ATTEMPTS_TO_OPEN, ATTEMPTS_TO_READ = 4, 9
WORTH_WAITING_FOR = HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS


def _may_pass(error: BaseException) -> bool:
    status = getattr(error, "status", None)
    if isinstance(status, int):
        return status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in WORTH_WAITING_FOR
    is_final = isinstance(error, PermissionError | ImportError | ValueError)
    return isinstance(error, Exception) and not is_final


def patiently(read: Callable[[], bytes], location: str, opening: bool) -> bytes:
    retrying = Retrying(
        retry=retry_if_exception(_may_pass),
        stop=stop_after_attempt(ATTEMPTS_TO_OPEN if opening else ATTEMPTS_TO_READ),
        wait=wait_exponential(FIRST_WAIT),
        reraise=True,
    )
    try:
        return retrying(read)
    except Exception as error:  # each of fsspec's back ends has exceptions of its own
        reason = re.sub(r"\?\S*", "", str(error)).rstrip(".") or type(error).__name__
        raise OpbenchError(
            f"Cannot read {location}: {reason}; check the address and the server, or copy the "
            "store to a local disk."
        ) from error

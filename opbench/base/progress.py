"""What a run tells its user while it works. All of it goes to stderr."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

LOG_INTERVAL = 10  # seconds between updates where stderr is a file


class Progress:
    def __init__(self, shown: bool) -> None:
        self.shown = shown

    def say(self, message: str) -> None:
        if self.shown:
            tqdm.write(message, file=sys.stderr)

    def bar(self, label: str, total: int, delay: float = 0) -> Any:
        return self._bar(desc=label, total=total, unit=" samples", delay=delay)

    def steps(self, label: str, total: int, done: int) -> Any:
        """A bar that shows only if the work takes a while, and is cleared after it."""
        return self._bar(desc=label, total=total, initial=done, unit=" steps", delay=5, leave=False)

    def _bar(self, total: int, **options: Any) -> Any:
        interval = 0.1 if sys.stderr.isatty() else LOG_INTERVAL
        hidden = not (self.shown and total)
        return tqdm(total=total, disable=hidden, mininterval=interval, smoothing=0.05, **options)

    @contextmanager
    def noting_compilation(self) -> Iterator[None]:
        from numba.core import event

        progress = self

        class Listener(event.Listener):
            said = False

            def on_start(self, _: object) -> None:
                if not self.said:
                    self.said = True
                    progress.say(
                        "Compiling the solver. This takes a few seconds, the first time only."
                    )

            def on_end(self, _: object) -> None:
                pass

        with event.install_listener("numba:compile", Listener()):
            yield


SILENT = Progress(shown=False)

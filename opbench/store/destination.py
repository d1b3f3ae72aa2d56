"""The path that a store is written to: one writer at a time, and nothing of the user's is lost.

A store is begun in a hidden folder beside its path. A new one moves into place as soon as it is
valid, and one that replaces another only when it is complete.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from opbench.errors import InputError
from opbench.store import writer
from opbench.store.metadata import Metadata, Sizes
from opbench.store.reader import Store, opbench_attribute


def is_store(path: Path) -> bool:
    root = path / "zarr.json"
    return root.is_file() and opbench_attribute(root.read_bytes()) is not None


class Destination:
    def __init__(self, path: str | os.PathLike[str], overwrite: bool) -> None:
        if "://" in os.fspath(path):
            raise InputError(
                f"Stores are written to local folders; write there and copy to {path}."
            )
        self.shown, self.overwrite = os.fspath(path), overwrite
        self.path = Path(path).expanduser().resolve()
        empty = self.path.is_dir() and not any(self.path.iterdir())
        if self.path.exists() and not empty and not is_store(self.path):
            raise InputError(
                f"{path} holds something other than an opbench store, and is never replaced; "
                "choose another --out."
            )
        if empty and (self.path == Path.cwd() or self.path.is_mount()):
            raise InputError(f"{path} cannot be replaced by a store; name a new folder inside it.")
        folder = next(parent for parent in self.path.parents if parent.exists())
        for needed in (folder, self.path) if self.path.exists() else (folder,):
            if not needed.is_dir() or not os.access(needed, os.W_OK | os.X_OK):
                raise InputError(
                    f"{needed} is not a folder that you can write to; choose another --out."
                )
        self.staging, self.retired, self.lock = (
            self.path.with_name(f".{self.path.name}.{role}") for role in ("new", "old", "lock")
        )

    @property
    def replacing(self) -> bool:
        return self.overwrite and is_store(self.path)

    @property
    def working(self) -> Path:
        """Where blocks are written."""
        return self.staging if self.replacing else self.path

    def begun(self) -> Metadata | None:
        """The store that is already there to be continued, if any."""
        return Store(self.working).metadata if is_store(self.working) else None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The operating system holds the lock, so it ends with its process however that dies."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.lock).acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another process is writing {self.shown}; wait for it, or choose another --out."
            ) from None
        except OSError as error:
            raise InputError(
                f"The file system of {self.shown} refuses a lock ({error.strerror}); write to one "
                "with flock, such as a local disk, and copy the store."
            ) from None
        with held:
            try:
                if self.retired.exists() and is_store(self.staging) and not self.path.exists():
                    # A replacement was killed between its two moves.
                    self.staging.replace(self.path)
                yield
            finally:
                with suppress(PermissionError):  # Windows deletes it when it is released
                    self.lock.unlink(missing_ok=True)

    def begin(self, metadata: Metadata) -> None:
        shutil.rmtree(self.staging, ignore_errors=True)
        writer.begin(self.staging, metadata)
        if not self.replacing:
            self.staging.replace(self.path)
            self.overwrite = False

    def finish(self, sizes: Sizes) -> None:
        """Declare the samples up to these sizes complete, and put the store in its place."""
        written = self.working
        writer.write_layout(written, Store(written).metadata.but(sizes=sizes))
        shutil.rmtree(self.retired, ignore_errors=True)
        if written != self.path:
            self.path.replace(self.retired)
            written.replace(self.path)
            shutil.rmtree(self.retired)

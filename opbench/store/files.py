"""The files of a store: in a folder, in a zip archive, or wherever fsspec can reach them."""

import os
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from opbench.errors import InputError

ROOT = "zarr.json"


class _Connection(NamedTuple):
    process: int
    read: Callable[..., bytes]
    pattern: tuple[str, str]  # what comes before a file's key, and after it


def without_query(location: str) -> str:
    """A query often holds a signature, which must not reach a log."""
    return location.partition("?")[0] if location.startswith(("http://", "https://")) else location


def _read_file(path: str, start: int | None, end: int | None) -> bytes:
    with open(path, "rb") as file:
        file.seek(start or 0)
        return file.read(None if end is None else end - file.tell())


class Files:
    def __init__(
        self, location: str | os.PathLike[str], options: Mapping[str, Any] | None = None
    ) -> None:
        given = os.fspath(location)
        self.shown, self.is_local = without_query(given), "://" not in given
        self._url = str(Path(given).expanduser().resolve()) if self.is_local else self.shown
        self._query, self._options = given[len(self.shown) :], dict(options or {})
        self._connection: _Connection | None = None
        if self.is_local and not os.path.exists(self._url):
            raise InputError(
                f"There is no dataset at {given}; check the path, or make one with opbench "
                "generate."
            )
        if self.is_local and options:
            raise InputError(f"storage_options are for a URL, and {given} is a path; drop them.")

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_connection": None}

    def fetch(self, key: str, start: int | None = None, end: int | None = None) -> bytes:
        """A file's bytes; none if it does not exist. A server may send all of it for a range."""
        if self.is_local:
            return self._fetch(key, start, end)
        from opbench.store.remote import patiently

        return patiently(lambda: self._fetch(key, start, end), self.shown, opening=key == ROOT)

    def _fetch(self, key: str, start: int | None, end: int | None) -> bytes:
        # A connection does not survive a fork, so each process makes its own.
        if self._connection is None or self._connection.process != os.getpid():
            self._connection = _Connection(os.getpid(), *self._connect())
        _, read, (before, after) = self._connection
        try:
            return bytes(read(before + key + after, start=start, end=end))
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, KeyError):
            return b""
        except (zipfile.BadZipFile, zlib.error):  # a damaged member counts as a missing one
            return b""

    def _connect(self) -> tuple[Callable[..., bytes], tuple[str, str]]:
        if self.is_local and not zipfile.is_zipfile(self._url):
            return _read_file, (f"{self._url}/", "")
        import fsspec  # which takes longer than opening a folder does

        if not self.is_local:
            system, root = fsspec.url_to_fs(self._url, **self._options)
            return system.cat_file, (root.rstrip("/") + "/" if root else "", self._query)
        archive = fsspec.filesystem("zip", fo=self._url)
        return archive.cat_file, (self._folder_in(archive.zip.namelist()), "")

    def _folder_in(self, names: list[str]) -> str:
        """People zip a store's folder, or what is in it."""
        folders = sorted(name.removesuffix(ROOT) for name in names if Path(name).name == ROOT)
        outermost = min(folders, key=len, default="")
        if others := [folder for folder in folders if not folder.startswith(outermost)]:
            raise InputError(
                f"{self.shown} holds several stores, such as {outermost} and {others[0]}; unzip "
                "it, or zip each by itself."
            )
        return outermost

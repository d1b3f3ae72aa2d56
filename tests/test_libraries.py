"""What the floors of our dependencies are for. `make test-pip` runs this on the lowest versions."""

import errno
import functools
import http.server
import os
import threading

import google_crc32c
import pytest

import opbench
from support import SMALL, python


def test_checksums_are_computed_by_compiled_code():
    assert google_crc32c.implementation == "c"


def test_a_file_system_that_refuses_locks_is_not_blamed_on_another_process(monkeypatch):
    fail_locks(monkeypatch, errno.ENOLCK)
    with pytest.raises(opbench.InputError, match="refuses a lock"):
        opbench.generate("regression", n=1, **SMALL)


def test_a_file_system_that_has_no_flock_gets_a_lock_file(monkeypatch):
    fail_locks(monkeypatch, errno.ENOSYS)
    with pytest.warns(UserWarning, match="flock"):
        assert len(opbench.load(opbench.generate("regression", n=1, **SMALL))) == 1


def fail_locks(monkeypatch, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", flock)


def test_a_forked_worker_reads_a_remote_store(darcy):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=darcy.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        code = f"""
import multiprocessing, opbench
val = opbench.load("http://127.0.0.1:{server.server_port}/darcy.zarr", "val")
worker = multiprocessing.get_context("fork").Process(target=val.on_grid, args=[4], daemon=True)
worker.start()
worker.join(30)
print(worker.exitcode)
"""
        try:
            assert python(code).stdout == "0\n"
        finally:
            server.shutdown()

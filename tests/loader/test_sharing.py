"""Stores as they are shared: zipped, behind a signed address, and shown in a notebook."""

import pickle
import shutil
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

import opbench
from opbench.errors import DamageError, InputError
from opbench.store import Store
from support import PROJECT, cli


@pytest.mark.parametrize("with_folder", [True, False])
def test_a_zipped_store_opens_by_its_path(darcy, with_folder, capsys):
    where = (darcy.parent, darcy.name) if with_folder else (darcy, ".")
    archive = shutil.make_archive("darcy.zarr", "zip", *where)
    with zipfile.ZipFile(archive, "a") as file:
        file.writestr("__MACOSX/darcy.zarr/._zarr.json", "")
    data = pickle.loads(pickle.dumps(opbench.load(archive, "val", noisy=True)))
    assert np.array_equal(data.y, opbench.load(darcy, "val", noisy=True).y)
    assert opbench.verify(archive, samples=0)
    assert cli(capsys, "plot", archive, "--samples", 1)[1] == "darcy.png\n"


def test_a_damaged_or_ambiguous_archive_is_named(darcy):
    archive = Path(shutil.make_archive("one", "zip", darcy.parent, darcy.name))
    with zipfile.ZipFile(archive) as file:
        chunk = next(own for own in file.infolist() if "train/y_clean/c.0" in own.filename)
    content = bytearray(archive.read_bytes())
    content[chunk.header_offset + 5000] ^= 1
    Path("damaged.zip").write_bytes(content)
    with pytest.raises(DamageError, match="train samples 0 to"):
        opbench.load("damaged.zip")
    with zipfile.ZipFile(archive, "a") as file:
        file.writestr("other.zarr/zarr.json", "{}")
    with pytest.raises(InputError, match="several stores"):
        opbench.load(archive)


@pytest.fixture
def signed(darcy):
    """The address of a server that wants a signature and a header, and ignores ranges."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            if self.path.endswith("?sig=secret") and self.headers["Token"] == "yes":
                super().do_GET()
            else:
                self.send_error(403)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=darcy.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{darcy.name}?sig=secret", requests
        server.shutdown()


def test_a_query_and_options_reach_the_server_and_no_message(darcy, signed):
    url, _ = signed
    data = opbench.load(url, "test", storage_options={"headers": {"Token": "yes"}})
    assert np.array_equal(data.y, opbench.load(darcy, "test").y)
    with pytest.raises(InputError, match="403") as refusal:
        opbench.load(url)
    assert "secret" not in str(refusal.value)
    with pytest.raises(InputError, match="for a URL"):
        opbench.load(darcy, storage_options={"anon": True})


def test_a_server_that_ignores_ranges_sends_a_chunk_once_for_a_read(darcy, signed):
    url, requests = signed
    store = Store(url, {"headers": {"Token": "yes"}})
    for samples in map(np.array, ([1], [5, 9, 2], [7, 3])):
        requests.clear()
        assert np.array_equal(
            store.read("train", "x", samples), Store(darcy).read("train", "x", samples)
        )
        assert sum("/x/" in path for path in requests) == 1


def test_drop_last_gives_every_rank_the_same_full_batches(darcy):
    data = opbench.load(darcy, n=103)
    ranks = [list(data.batches(8, rank=k, world_size=3, drop_last=True)) for k in range(3)]
    assert [[len(batch["x"]) for batch in own] for own in ranks] == [[8] * 4] * 3
    assert len(np.unique([batch["x"][:, 0] for own in ranks for batch in own])) == 96
    with pytest.raises(InputError, match="no batch"):
        data.batches(104, drop_last=True)


def test_a_notebook_shows_short_tables_in_which_names_stay_text(darcy):
    test, model = (
        opbench.load(darcy, "test"),
        opbench.baselines.get("ridge")(opbench.load(darcy, n=20)),
    )
    models = {"<i>mine": opbench.baselines.get("mean")}
    board = opbench.leaderboard(darcy, models, baselines="none", sizes=5, progress=False)
    for shown in (test, model, opbench.score(model(test), test), board):
        assert len(repr(shown)) < 200
        assert "<table>" in shown._repr_html_()
        assert len(shown._repr_html_()) < 2000
    assert "&lt;i&gt;mine" in board._repr_html_()


def test_the_citation_has_the_version():
    assert f"\nversion: {opbench.__version__}\n" in (PROJECT / "CITATION.cff").read_text()

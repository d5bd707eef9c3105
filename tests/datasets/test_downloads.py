import hashlib
import os
import threading
import tracemalloc
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from da3d_bench import Da3dError
from da3d_bench.data import download
from da3d_bench.data.loading import load_domain
from da3d_bench.errors import MissingDataError
from da3d_plugins.datasets.crops3d import Crops3D
from da3d_plugins.datasets.pheno4d import Pheno4D
from tests.datasets.archives import crops3d_files, pheno4d_files, write_zip


class Handler(BaseHTTPRequestHandler):
    """Answers each request in the next of the server's `moods`, and then properly."""

    def do_GET(self):
        mood = self.server.moods.pop(0) if self.server.moods else "proper"
        self.server.paths.append(self.path)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.starts.append(start)
        whole = b"<html>Sign in</html>" if "page" in mood else self.server.content
        start = 0 if mood == "no ranges" or "page" in mood else start
        if mood == "challenge":
            self.send_response(202)
            return self.end_headers()
        if mood == "hang up":
            return None
        if mood == "404" or start >= len(whole):
            return self.send_error(404 if mood == "404" else 416)
        self.send_response(206 if start else 200)
        self.send_header("Content-Type", "text/html" if mood == "page" else "application/zip")
        if mood != "half without a length":
            self.send_header("Content-Length", len(whole) - start)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(whole) - 1}/{len(whole)}")
        self.end_headers()
        end = start + 2048 if mood == "a little" else len(whole) // 2 if "half" in mood else None
        self.wfile.write(whole[start:end])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server that `pheno4d` is downloaded from."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content = write_zip(tmp_path / "served.zip", pheno4d_files()).read_bytes()
        server.moods, server.starts, server.paths = [], [], []
        url = f"http://127.0.0.1:{server.server_port}/Pheno4D.zip"
        sha256 = hashlib.sha256(server.content).hexdigest()
        monkeypatch.setattr(Pheno4D, "archive", replace(Pheno4D.archive, url=url, sha256=sha256))
        monkeypatch.setattr(download, "PAUSE_SECONDS", 0)
        monkeypatch.setattr(download, "BLOCK_BYTES", 1024)
        monkeypatch.setenv("DA3D_OFFLINE", "0")
        monkeypatch.setenv("DA3D_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


def prepare(data):
    return load_domain("pheno4d", data, download=True)


def test_only_data_prepare_starts_a_large_download(cli, server, data):
    with pytest.raises(MissingDataError, match="data prepare pheno4d"):
        load_domain("pheno4d", data)
    assert server.starts == []
    for _ in range(2):
        assert (
            "15 scans of 6 plants" in cli("data", "prepare", "pheno4d", "--data-dir", data).stdout
        )
    assert server.starts == [0]
    assert (data / "Pheno4D.zip").read_bytes() == server.content


def test_a_small_dataset_downloads_on_first_use_unless_offline(server, data, monkeypatch, caplog):
    Pheno4D.archive = replace(Pheno4D.archive, size=2_000_000)
    monkeypatch.setenv("DA3D_OFFLINE", "1")
    with pytest.raises(MissingDataError, match="Unset DA3D_OFFLINE"):
        prepare(data)
    assert server.starts == []
    monkeypatch.delenv("DA3D_OFFLINE")
    assert len(load_domain("pheno4d", data)) == 15
    assert "Downloading pheno4d (about 2 MB) from http://127.0.0.1" in caplog.text


@pytest.mark.parametrize(
    ("mood", "cause"),
    [
        ("404", "answered 404"),
        ("page", "a web page"),
        ("page called a zip", "not the whole dataset"),
        ("half without a length", "not the whole dataset"),
    ],
)
def test_a_wrong_answer_is_never_taken_for_the_dataset(server, data, mood, cause):
    server.moods = [mood]
    with pytest.raises(Da3dError, match=cause):
        prepare(data)
    assert not (data / "Pheno4D.zip").exists()
    assert len(prepare(data)) == 15


@pytest.mark.parametrize("then", ["proper", "no ranges"])
def test_half_a_file_is_kept_and_continued(server, data, then):
    server.moods = ["half", "404", then]
    with pytest.raises(Da3dError, match="goes on from there"):
        prepare(data)
    with pytest.raises(MissingDataError):
        load_domain("pheno4d", data)
    prepare(data)
    assert server.starts[0] == 0 < server.starts[1] == server.starts[2]
    assert (data / "Pheno4D.zip").read_bytes() == server.content


@pytest.mark.parametrize("mood", ["challenge", "404", "page", "page called a zip", "hang up"])
def test_a_failing_address_gives_way_to_the_next(server, data, mood):
    Pheno4D.archive = replace(Pheno4D.archive, mirrors=(f"{Pheno4D.archive.url}?mirror",))
    server.moods = [mood, mood]
    with pytest.raises(Da3dError, match=r"Pheno4D.zip[: ].*Pheno4D.zip\?mirror.*in a browser"):
        prepare(data)
    server.moods = [mood]
    prepare(data)
    assert server.paths == ["/Pheno4D.zip", "/Pheno4D.zip?mirror"] * 2
    assert (data / "Pheno4D.zip").read_bytes() == server.content


def test_tries_that_get_further_do_not_count_toward_giving_up(server, data):
    server.moods = ["a little", "hang up", "hang up"] * 12
    prepare(data)
    assert server.starts[-1] == 12 * 2048
    assert (data / "Pheno4D.zip").read_bytes() == server.content


def test_tries_that_get_no_further_end(server, data):
    server.moods = ["a little", *["hang up"] * 9]
    with pytest.raises(Da3dError, match="goes on from there"):
        prepare(data)
    assert server.starts == [0, 2048, 2048, 2048]


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("name", ["Crops3D.zip", "27313272.zip"])
def test_a_zip_around_the_published_zip_is_read_in_little_memory(data, tmp_path, name, method):
    real = write_zip(tmp_path / "real" / "Crops3D.zip", crops3d_files())
    with zipfile.ZipFile(real, "a") as archive:
        archive.writestr("padding", bytes(20_000_000))
    data.mkdir()
    with zipfile.ZipFile(data / name, "w", method) as outer:
        outer.write(real, real.name)
    tracemalloc.start()
    found = Crops3D.archive.find(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4_000_000
    expected = [(f.name, f.points().tolist()) for f, _ in Crops3D.archive.find(real.parent)]
    assert [(file.name, file.points().tolist()) for file, _ in found] == expected
    written = {path: path.stat().st_mtime_ns for path in data.iterdir()}
    assert len(Crops3D.archive.find(data)) == 29
    assert {path: path.stat().st_mtime_ns for path in data.iterdir()} == written


def test_that_outer_zip_may_be_unpacked(data):
    write_zip(data / "Crops3D" / "Crops3D.zip", crops3d_files())
    assert len(Crops3D.archive.find(data)) == 29


def test_a_download_that_was_stopped_while_verifying_is_not_fetched_again(server, data):
    data.mkdir()
    (data / "Pheno4D.zip.partial").write_bytes(server.content)
    assert len(prepare(data)) == 15
    assert server.starts == [len(server.content)]


@pytest.mark.parametrize(
    ("checksum", "cause"), [("sha256", "third party"), ("members_sha256", "its scans have")]
)
def test_a_wrong_checksum_explains_itself_and_keeps_the_file(server, data, checksum, cause):
    Pheno4D.archive = replace(Pheno4D.archive, **{checksum: "0" * 64})
    for _ in range(2):
        with pytest.raises(Da3dError, match=f"{cause}.*rename it to Pheno4D.zip"):
            prepare(data)
    (data / "Pheno4D.zip.unverified").rename(data / "Pheno4D.zip")
    assert len(prepare(data)) == 15
    assert server.starts == [0]


def test_a_read_only_data_folder_sends_the_download_to_the_cache(server, data, monkeypatch):
    data.mkdir()
    access = os.access
    monkeypatch.setattr(os, "access", lambda path, mode: path != data and access(path, mode))
    assert len(prepare(data)) == 15
    assert list(data.iterdir()) == []

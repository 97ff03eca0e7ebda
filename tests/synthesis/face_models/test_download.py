import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from commands import run

from nasion import NasionError
from nasion.synthesis.face_models import download

INDEX = json.dumps({"expressions": [f"smile_{number}" for number in range(53)]}).encode()


@pytest.fixture
def host(monkeypatch):
    """A local stand-in for the repository, to whose files the checksum is pinned."""
    files = {name: name.encode() for name in download.file_names(INDEX)}
    files["vertex_indices.json"] = INDEX
    host = SimpleNamespace(files=files, asked=[], cut=None)
    host.listing = "".join(
        f"{hashlib.sha256(content).hexdigest()}  FaceXModel/{name}\n"
        for name, content in files.items()
    )

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            host.asked.append(name := self.path.removeprefix("/FaceXModel/"))
            self.send_response(200)
            self.send_header("Content-Length", str(len(files[name]) + (name == host.cut)))
            self.end_headers()
            self.wfile.write(files[name])

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        host.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(download, "SOURCE", host.url)
        digest = hashlib.sha256(host.listing.encode()).hexdigest()
        monkeypatch.setattr(download, "LISTING_SHA256", digest)
        monkeypatch.setattr("os.fsync", lambda file: None)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield host
        server.shutdown()


def test_a_broken_download_goes_on_where_it_stopped(host, tmp_path):
    host.cut = "identity050.obj"
    with pytest.raises(NasionError, match=r"identity050\.obj.*Run again"):
        list(download.download_ict(tmp_path, host.url))
    assert not (tmp_path / "FaceXModel").exists()
    host.cut = None
    for _ in range(2):
        result = run("download-ict", tmp_path, "--mirror", host.url)
        assert (result.status, result.out[:18]) == (0, "Verified 155 files")
    assert sorted(host.asked) == sorted([*host.files, "identity050.obj"])
    assert {p.name: p.read_bytes() for p in (tmp_path / "FaceXModel").iterdir()} == host.files
    assert (tmp_path / "upstream.sha256").read_text() == host.listing


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("smile_7.obj", b"v 0 0 0"),
        ("vertex_indices.json", b"<html>Sign in</html>"),
        ("vertex_indices.json", INDEX.replace(b"smile_7", b"../smile")),
    ],
    ids=["changed", "no index", "a path"],
)
def test_other_content_leaves_nothing(host, tmp_path, name, content):
    host.files[name] = content
    with pytest.raises(NasionError, match="nothing was kept"):
        list(download.download_ict(tmp_path, host.url))
    assert not list(tmp_path.iterdir())


def test_the_users_own_folder_is_left_alone(host, tmp_path):
    (mine := tmp_path / "FaceXModel").mkdir()
    (mine / "vertex_indices.json").write_bytes(INDEX)
    with pytest.raises(NasionError, match="another folder"):
        list(download.download_ict(tmp_path, host.url))
    assert [path.name for path in mine.iterdir()] == ["vertex_indices.json"]
    assert not host.asked


def test_the_pin_is_that_of_the_upstream_checksums(shared_data):
    listing = (shared_data / "ict-facekit" / "upstream.sha256").read_bytes()
    assert hashlib.sha256(listing).hexdigest() == download.LISTING_SHA256
    names = download.file_names((shared_data / "ict-facekit" / "vertex_indices.json").read_bytes())
    lines = [f"  FaceXModel/{name}\n" for name in names]
    assert [line[64:] for line in listing.decode().splitlines(True)] == lines

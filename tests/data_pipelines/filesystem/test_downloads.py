import hashlib
import socket
from http.server import SimpleHTTPRequestHandler

import pytest

from data_pipelines.errors import UserError
from data_pipelines.filesystem import downloads
from data_pipelines.filesystem.downloads import download_file
from tests.support import serve_directory

CONTENT = b"published content"


@pytest.fixture
def base_url(tmp_path):
    """Serves `CONTENT` on loopback as /data/index.html, to which /data redirects."""
    (tmp_path / "server/data").mkdir(parents=True)
    (tmp_path / "server/data/index.html").write_bytes(CONTENT)
    with serve_directory(tmp_path / "server") as url:
        yield url


@pytest.fixture
def path(tmp_path):
    """An existing file, alone in its directory."""
    (tmp_path / "output").mkdir()
    (tmp_path / "output/file").write_bytes(b"previous")
    return tmp_path / "output/file"


def assert_download_fails(url, path, message, sha256=None):
    with pytest.raises(UserError, match=f"Could not download {url}: .*{message}"):
        download_file(url, path, sha256)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"previous"]


def test_download_follows_redirect(base_url, path):
    download_file(f"{base_url}/data", path, hashlib.sha256(CONTENT).hexdigest())
    assert path.read_bytes() == CONTENT


def test_error_status_keeps_previous_file(base_url, path):
    assert_download_fails(f"{base_url}/missing", path, "404")


def test_wrong_checksum_keeps_previous_file(base_url, path):
    assert_download_fails(f"{base_url}/data/", path, "checksum", sha256="0" * 64)


def test_truncated_body_keeps_previous_file(base_url, path, monkeypatch):
    def copy_prefix(handler, source, output):
        output.write(source.read(4))

    monkeypatch.setattr(SimpleHTTPRequestHandler, "copyfile", copy_prefix)
    assert_download_fails(f"{base_url}/data/", path, "complete message body")


def test_timeout_keeps_previous_file(path, monkeypatch):
    monkeypatch.setattr(downloads, "_TIMEOUT_SECONDS", 0.05)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as server:  # listens, and never responds
        assert_download_fails(f"http://127.0.0.1:{server.getsockname()[1]}/", path, "timed out")

"""Downloads a file atomically."""

import logging
from pathlib import Path

from data_pipelines.errors import UserError
from data_pipelines.filesystem.atomic_write import write_atomically
from data_pipelines.filesystem.hashing import hash_file

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 30


def download_file(url: str, path: Path, sha256: str | None = None) -> None:
    """Downloads `url` to `path`, which is unchanged on failure.

    Raises:
        UserError: the request fails or times out, the body is truncated, or its digest is not
            `sha256`.
    """
    import httpx2  # slow to import, and most commands download nothing

    try:
        with (
            httpx2.stream("GET", url, follow_redirects=True, timeout=_TIMEOUT_SECONDS) as response,
            write_atomically(path) as temporary_path,
        ):
            if not response.is_success:
                raise OSError(f"HTTP status {response.status_code} {response.reason_phrase}")
            byte_count = int(response.headers.get("Content-Length", 0))
            size = f"{byte_count / 1e6:.1f} MB" if byte_count else "unknown size"
            log.info("Downloading %s (%s)", path.name, size)
            with temporary_path.open("wb") as stream:
                stream.writelines(response.iter_bytes())
            if sha256 and (actual := hash_file(temporary_path)) != sha256:
                raise OSError(f"expected the SHA-256 checksum {sha256}, got {actual}")
    except (OSError, httpx2.HTTPError) as error:
        raise UserError(f"Could not download {url}: {error}") from error

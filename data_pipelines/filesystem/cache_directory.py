"""Locates the caches, and identifies the entries that relax wrote.

`RELAX_CACHE_DIR` may hold the user's files, so all caches are in a dedicated subdirectory. A path
is a cache entry only if its directory has the marker file and its name is one that relax generates
in that cache.
"""

import os
import re
from pathlib import Path

import platformdirs

from data_pipelines.errors import UserError

CACHE_SUBDIRECTORY = "relax-cache"
_MARKER_NAME = ".created-by-relax"
# A digest with a suffix, or the temporary file that an interrupted `write_atomically` left.
_FILE_PATTERN = r"[0-9a-f]{64}\.%(suffix)s|\.[0-9a-f]{64}\.%(suffix)s\.[0-9a-f]{32}\.draft"
_ENTRY_PATTERNS = {
    "embeddings": _FILE_PATTERN % {"suffix": "float16"},
    "teachers": _FILE_PATTERN % {"suffix": "json"},
    "relax-data": r"[0-9a-f]{16}(\.lock)?|downloads|vectors",
    "compiled": r"[0-9a-f]{12}",  # a processor's fingerprint
}
CACHES = tuple(_ENTRY_PATTERNS)


def get_cache_root() -> Path:
    """Returns `RELAX_CACHE_DIR`, or the user's cache directory. Raises `OSError` with no home."""
    try:
        root = os.environ.get("RELAX_CACHE_DIR") or platformdirs.user_cache_dir("relax")
        return Path(root).expanduser().absolute()
    except RuntimeError as error:
        raise OSError("There is no home directory for the cache. Set RELAX_CACHE_DIR") from error


def create_cache_directory(name: str) -> Path:
    """Creates and returns the directory of cache `name`, which is one of `CACHES`.

    Raises `OSError` if it cannot be created, or holds files and was not created by relax.
    """
    directory = get_cache_root() / CACHE_SUBDIRECTORY / name
    try:
        directory.mkdir(parents=True, exist_ok=True)
        if not any(directory.iterdir()):
            (directory / _MARKER_NAME).touch()
        if not (directory / _MARKER_NAME).exists():
            raise FileExistsError(0, "it is not empty, and relax did not create it")
    except OSError as error:
        raise OSError(
            f"Cannot use the cache directory {directory}: {error.strerror}. "
            "Set RELAX_CACHE_DIR to another directory"
        ) from error
    return directory


def list_cache_entries(name: str) -> list[Path]:
    """Returns the files and directories that relax wrote in cache `name`. Creates nothing."""
    directory = get_cache_root() / CACHE_SUBDIRECTORY / name
    if not (directory / _MARKER_NAME).exists():
        return []
    return [path for path in directory.iterdir() if _is_entry(name, path)]


def _is_entry(cache_name: str, path: Path) -> bool:
    if not re.fullmatch(_ENTRY_PATTERNS[cache_name], path.name) or path.is_symlink():
        return False
    # A timestamp such as 202701081430 is also 12 hexadecimal digits, so require JAX's files.
    return cache_name != "compiled" or any(path.glob("*-cache"))


def get_cache_limit() -> int:
    """Returns the embedding cache's limit in bytes, from `RELAX_CACHE_GB`.

    Raises `UserError` if that is not a number.
    """
    gigabytes = os.environ.get("RELAX_CACHE_GB") or "20"
    if not re.fullmatch(r"\d+\.?\d*", gigabytes):
        raise UserError(f"RELAX_CACHE_GB must be a number of gigabytes, got {gigabytes!r}.")
    return int(float(gigabytes) * 1e9)

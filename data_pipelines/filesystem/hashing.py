"""SHA-256 digests that identify files, source code and settings."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path


def hash_file(path: Path) -> str:
    """Returns the hexadecimal digest of the file's content."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def hash_values(*values: object) -> str:
    """Returns the hexadecimal digest of `values` as JSON. Other types are converted by `str`."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()


def hash_source(paths: Iterable[Path]) -> str:
    """Returns one digest of Python files, and of all those in directories and their subpackages.

    Raises `FileNotFoundError` if a path is missing or has no Python file.
    """
    return hash_values([hash_file(file) for path in paths for file in _list_source_files(path)])


def _list_source_files(path: Path) -> list[Path]:
    # Hidden files are editors' locks and backups.
    files = (file for file in path.rglob("*.py") if "/." not in f"/{file.relative_to(path)}")
    if source_files := [path] if path.is_file() else sorted(files):
        return source_files
    raise FileNotFoundError(f"{path} is neither a file nor a directory with Python files.")

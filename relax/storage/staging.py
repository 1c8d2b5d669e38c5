"""Fills an empty directory, so that a killed attempt can be retried.

The staging directory is inside the target. A sibling could be renamed in one step, but the target
may be a mount point, or its parent read-only.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from data_pipelines.errors import UserError
from relax.storage.encoder_directory import compute_crc32
from relax.storage.json_files import write_json

_STAGING = ".relax-staging"
_JOURNAL = f"{_STAGING}/journal.json"  # the fingerprint of each entry that is moved to the target


@contextmanager
def stage_directory(target: Path, commit_file: str) -> Iterator[Path]:
    """Yields a directory whose entries move to `target` on success, `commit_file` last.

    `target` may contain hidden entries, which are kept, and the entries of an attempt that was
    killed before `commit_file`, which are replaced. Anything else raises `UserError`.
    """
    _validate_target(target, commit_file)
    staging = target / _STAGING
    staging.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(staging / "lock").acquire(blocking=False)
    except Timeout as error:
        raise UserError(f"Another process is writing to {target}.") from error
    with lock:
        _validate_target(target, commit_file)  # another process may have finished meanwhile
        content = staging / "content"
        try:
            _roll_back(target)
            shutil.rmtree(content, ignore_errors=True)
            content.mkdir()
            yield content
            entries = sorted(content.iterdir(), key=lambda path: path.name == commit_file)
            write_json(target / _JOURNAL, {p.name: _compute_fingerprint(p) for p in entries})
            for path in entries:
                path.rename(target / path.name)
        except BaseException:
            _roll_back(target)
            raise
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _validate_target(target: Path, commit_file: str) -> None:
    if not target.exists():
        return
    if not target.is_dir():
        raise UserError(f"{target} is not an empty directory: it is a file. Use a new path.")
    replaceable = [] if (target / commit_file).exists() else _list_moved_entries(target)
    if names := sorted(path.name for path in target.glob("[!.]*") if path not in replaceable):
        raise UserError(
            f"{target} is not an empty directory: it has {', '.join(names[:5])}. Use a new path."
        )


def _list_moved_entries(target: Path) -> list[Path]:
    """Returns the entries that an unfinished attempt moved to `target`, if unchanged since."""
    journal = {}
    with suppress(FileNotFoundError, ValueError):
        journal = json.loads((target / _JOURNAL).read_bytes())
    return [
        path
        for path in target.iterdir()
        if path.name in journal and _compute_fingerprint(path) == journal[path.name]
    ]


def _roll_back(target: Path) -> None:
    # Each entry leaves in one rename, since a partly deleted one would not match the journal.
    discarded = target / _STAGING / "discarded"
    shutil.rmtree(discarded, ignore_errors=True)
    discarded.mkdir()
    for path in _list_moved_entries(target):
        path.rename(discarded / path.name)


def _compute_fingerprint(path: Path) -> object:
    if path.is_dir():
        return {child.name: _compute_fingerprint(child) for child in path.iterdir()}
    return compute_crc32(path)

"""Writes a long extraction to a file, and resumes where an earlier job stopped.

The output is only ever appended to. Each batch goes to a hidden progress file first, as in a
write-ahead log. That distinguishes a partly written batch, which is completed, from bytes that
another program added, which are an error.
"""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from filelock import lock_descriptor

from data_pipelines.errors import UserError
from data_pipelines.filesystem.atomic_write import write_atomically
from data_pipelines.filesystem.hashing import hash_values
from relax.extraction.passages import Passage

log = logging.getLogger(__name__)

type BatchFormatter = Callable[[list[Passage]], Iterable[str]]

_CHUNK_SIZE = 2**20
_REMEDY = "Nothing was changed. Delete it, or give another --output."


class _Progress(NamedTuple):
    """The output of `batch_count` batches: `size` bytes with `checksum`, then `pending_text`."""

    batch_count: int
    size: int
    input_digest: str
    checksum: str = ""
    pending_text: str = ""


def write_resumably(
    path: Path,
    job_digest: str,
    header: str,
    batches: Iterator[list[Passage]],
    format_batch: BatchFormatter,
) -> None:
    """Writes `header` and the lines of each batch that is not in `path` yet.

    `job_digest` identifies the model and the flags.

    Raises:
        UserError: `path` is locked, was edited, or is not the output of the same job.
    """
    if path.exists() and not path.is_file():
        raise UserError(f"--output must be a regular file, and {path} is not.")
    progress_path = path.with_name(f".{path.name}.progress")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as stream:
        if not lock_descriptor(stream.fileno(), blocking=False):
            raise UserError(f"Another process is writing {path}.")
        stored = _read_progress(progress_path)
        checksum = hashlib.sha256()
        digest = job_digest
        batch_count, size = 0, 0

        def save_progress(pending_text: str) -> None:
            progress = _Progress(batch_count, size, digest, checksum.hexdigest(), pending_text)
            with (
                write_atomically(progress_path) as temporary_path,
                temporary_path.open("wb") as file,
            ):
                _write_durably(file, json.dumps(progress).encode())

        def append_text(text: str, written_size: int = 0) -> None:
            nonlocal size
            save_progress(text)
            data = _encode_text(text)
            _write_durably(stream, data[written_size:])
            checksum.update(data)
            size += len(data)

        if actual_size := stream.seek(0, os.SEEK_END):
            if stored is None:
                raise UserError(f"{path} exists, and is not from an earlier extract. {_REMEDY}")
            if not _verify_output(stream, stored, checksum):
                raise UserError(f"{path} was edited after extract wrote it. {_REMEDY}")
            for passages in islice(batches, stored.batch_count):
                digest = _extend_digest(digest, passages)
            if digest != stored.input_digest:
                raise UserError(f"{path} is from another model, input or flags. {_REMEDY}")
            log.info("Resuming after the %s bytes in %s.", f"{actual_size:,}", path)
            batch_count, size = stored.batch_count, stored.size
            append_text(stored.pending_text, actual_size - size)
        else:
            append_text(header)
        for passages in batches:
            text = "".join(format_batch(passages))
            batch_count += 1
            digest = _extend_digest(digest, passages)
            append_text(text)
        save_progress("")


def _read_progress(path: Path) -> _Progress | None:
    """Returns the stored progress, if any. Raises `UserError` for a file of another format."""
    if not path.exists():
        return None
    try:
        progress = _Progress(*json.loads(path.read_bytes()))
    except ValueError, TypeError:
        progress = None
    if progress is None or list(map(type, progress)) != [int, int, str, str, str]:
        raise UserError(f"{path} exists, and is not a progress file of extract. {_REMEDY}")
    return progress


def _verify_output(stream: BinaryIO, progress: _Progress, checksum: hashlib._Hash) -> bool:
    """Returns whether extract wrote every byte. Adds `progress.size` bytes to `checksum`."""
    stream.seek(0)
    while chunk := stream.read(min(_CHUNK_SIZE, progress.size - stream.tell())):
        checksum.update(chunk)
    pending = _encode_text(progress.pending_text)
    tail = stream.read(len(pending) + 1)
    return checksum.hexdigest() == progress.checksum and pending.startswith(tail)


def _encode_text(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _write_durably(stream: BinaryIO, data: bytes) -> None:
    stream.write(data)
    stream.flush()
    os.fsync(stream.fileno())


def _extend_digest(digest: str, passages: list[Passage]) -> str:
    return hash_values(
        digest, [(p.document.id, p.sentences, p.texts, p.given_entities) for p in passages]
    )

"""Caches the frozen stage's vectors on disk for training, in one file per block of examples."""

import contextlib
import logging
import os
import shutil
import time
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock

from data_pipelines.features.embedded import Vectors
from data_pipelines.features.examples import Example
from data_pipelines.filesystem.atomic_write import write_atomically
from data_pipelines.filesystem.cache_directory import (
    create_cache_directory,
    get_cache_limit,
    list_cache_entries,
)
from data_pipelines.filesystem.hashing import hash_values
from relax.embedders.base import Embedder

log = logging.getLogger(__name__)

_CHECKSUM_BYTES = 4
_MIN_FREE_DISK_BYTES = 2 * 10**9  # reserved for checkpoints
_STALE_SECONDS = 24 * 3600


class EmbeddingCache:
    """An entry is the vectors followed by their CRC-32. A run's results do not depend on it.

    I/O errors are logged, never raised. `is_full` is true once `put` stores no more entries.
    """

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._limit_bytes = get_cache_limit()
        self._is_enabled = embedder.uses_cache
        try:
            self._directory = create_cache_directory("embeddings")
        except OSError as error:
            self._is_enabled = False
            log.warning("%s. Embeddings are recomputed in each epoch.", error)
        self.is_full = not self._is_enabled

    def get(self, block: Sequence[Example]) -> Vectors | None:
        """Returns the memory-mapped vectors of `block`, or None. Deletes a corrupt entry."""
        if not self._is_enabled:
            return None
        path = self._get_entry_path(block)
        try:
            content = np.memmap(path, np.uint8, "r")
            shape = self._embedder.get_frozen_shape(block)
            vectors = content[:-_CHECKSUM_BYTES].view(np.float16).reshape(shape)
            if content[-_CHECKSUM_BYTES:].tobytes() != _compute_checksum(vectors):
                raise ValueError("checksum mismatch")
            with contextlib.suppress(OSError):  # another user's entry, or a read-only mount
                os.utime(path)
        except FileNotFoundError:
            return None
        except (ValueError, OSError) as error:
            log.warning("The cache entry %s is corrupt (%s), and is recomputed.", path, error)
            with contextlib.suppress(OSError):
                path.unlink()
            return None
        return np.asarray(vectors)

    def put(self, block: Sequence[Example], vectors: Vectors) -> None:
        """Stores the vectors of `block` atomically, or else sets `is_full`."""
        if self.is_full:
            return
        try:
            with FileLock(self._directory / ".lock"):
                self._evict_stale_entries(vectors.nbytes + _CHECKSUM_BYTES)
                with (
                    write_atomically(self._get_entry_path(block)) as temporary_path,
                    temporary_path.open("wb") as stream,
                ):
                    stream.write(vectors.data)
                    stream.write(_compute_checksum(vectors))
        except OSError as error:
            self.is_full = True
            log.warning(
                "The embedding cache stores no more entries: %s. The other embeddings are "
                "recomputed in each epoch.",
                error,
            )

    def _evict_stale_entries(self, required_bytes: int) -> None:
        """Raises `OSError` if eviction leaves no space for `required_bytes`.

        Epochs scan entries in order, so LRU eviction of recent entries would miss on every read.
        """
        entries = [(path.stat(), path) for path in list_cache_entries("embeddings")]
        used_bytes = sum(stat.st_size for stat, _ in entries)
        free_bytes = shutil.disk_usage(self._directory).free
        bytes_over_limit = used_bytes + required_bytes - self._limit_bytes
        bytes_over_disk = required_bytes + _MIN_FREE_DISK_BYTES - free_bytes
        excess_bytes = max(bytes_over_limit, bytes_over_disk)
        for stat, path in sorted(entries, key=lambda entry: entry[0].st_mtime):
            if excess_bytes > 0 and time.time() - stat.st_mtime > _STALE_SECONDS:
                path.unlink()
                excess_bytes -= stat.st_size
        if excess_bytes <= 0:
            return
        if bytes_over_limit > bytes_over_disk:
            raise OSError(f"it is at its limit, RELAX_CACHE_GB={self._limit_bytes / 1e9:g}")
        raise OSError(
            f"the disk of {self._directory} is nearly full, with {free_bytes / 1e9:.1f} GB free"
        )

    def _get_entry_path(self, block: Sequence[Example]) -> Path:
        token_ids = [example.tokens.ids.tolist() for example in block]
        key = hash_values(self._embedder.frozen_fingerprint, token_ids)
        return self._directory / f"{key}.float16"


def _compute_checksum(vectors: Vectors) -> bytes:
    return zlib.crc32(vectors.data).to_bytes(_CHECKSUM_BYTES)

"""A disk-backed list, which keeps only the offsets of its items in memory."""

import io
import os
import pickle
import tempfile
import weakref
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO

from data_pipelines.filesystem.cache_directory import create_cache_directory


def _open_temporary_file() -> IO[bytes]:
    """Prefers the cache directory, because the system's temporary directory is often a tmpfs."""
    with suppress(OSError):
        return tempfile.TemporaryFile(dir=create_cache_directory("relax-data"))
    with suppress(OSError):
        return tempfile.TemporaryFile()
    return io.BytesIO()  # no directory is writable, as in a read-only container


class DiskList[ItemT]:
    """Pickles items to an anonymous file, which is private to the process and freed at exit."""

    def __init__(self, items: Iterable[ItemT]) -> None:
        self._file = _open_temporary_file()
        weakref.finalize(self, self._file.close)
        self._offsets = array("q")
        for item in items:
            self.append(item)

    def append(self, item: ItemT) -> None:
        """Appends `item`. Raises `OSError` if the disk is full."""
        self._offsets.append(self._file.seek(0, os.SEEK_END))
        pickle.dump(item, self._file)
        self._file.flush()  # so that a full disk raises here, and not at exit

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, index: int) -> ItemT:
        self._file.seek(self._offsets[index])
        return pickle.load(self._file)

    def __iter__(self) -> Iterator[ItemT]:
        return map(self.__getitem__, range(len(self)))

"""Stores pretrained word vectors as two memory-mapped arrays, which open in constant time."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from data_pipelines.errors import UserError
from data_pipelines.filesystem.atomic_write import write_atomically
from data_pipelines.filesystem.cache_directory import create_cache_directory
from data_pipelines.filesystem.hashing import hash_file, hash_source, hash_values
from relax.pretrained import vector_keys, vector_readers

log = logging.getLogger(__name__)

VALUES_FILE = "vectors.npy"  # [rows, width]
INDEX_FILE = "index.npy"  # [2, words]: the sorted keys, and their rows in `VALUES_FILE`
# The code that determines the content of a converted table.
_CONVERTER_FILES = (vector_keys.__file__, vector_readers.__file__, __file__)


class VectorTable:
    """Maps words to rows of `values`, `[rows, width]`. `files` has its paths by file name."""

    def __init__(self, directory: Path) -> None:
        """Opens the table in `directory`. Raises `UserError` if a file is missing or corrupt."""
        self.files = {name: directory / name for name in (VALUES_FILE, INDEX_FILE)}
        try:
            self.values = np.asarray(np.load(self.files[VALUES_FILE], mmap_mode="r"))
            self._keys, self._rows = np.asarray(np.load(self.files[INDEX_FILE], mmap_mode="r"))
        except (OSError, ValueError, EOFError) as error:
            raise UserError(f"The word vectors in {directory} are corrupt: {error}.") from error

    @classmethod
    def from_source(cls, source: Path) -> VectorTable:
        """Returns the table of a vector file or a spaCy directory, converted once into the cache.

        Raises:
            UserError: `source` is invalid.
        """
        is_spacy = source.is_dir()
        spacy_paths = [source / name for name in vector_readers.SPACY_FILES[1:]]
        source_paths = spacy_paths if is_spacy else [source]
        code_digest = hash_source(map(Path, _CONVERTER_FILES))
        cache_key = hash_values(*map(hash_file, source_paths), code_digest)
        directory = create_cache_directory("relax-data") / "vectors" / cache_key[:16]
        with suppress(UserError):  # the entry is missing or corrupt
            return cls(directory)
        log.info("Converting the word vectors of %s", source)
        if is_spacy:
            _write_table(directory, vector_readers.read_spacy_vectors(source))
        else:
            _write_table(directory, vector_readers.read_vector_file(source))
        return cls(directory)

    def find_rows(self, words: Sequence[str]) -> NDArray[np.int32]:
        """Returns each word's row, or else that of its lowercase form, or else -1."""
        rows = self._find_exact_rows(words)
        missing_indices = np.flatnonzero(rows < 0).tolist()
        lowercase_words = [words[index].lower() for index in missing_indices]
        rows[missing_indices] = self._find_exact_rows(lowercase_words)
        return rows

    def _find_exact_rows(self, words: Sequence[str]) -> NDArray[np.int32]:
        keys = np.fromiter(map(vector_keys.hash_word, words), np.uint64, len(words))
        indices = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[indices] == keys, self._rows[indices].astype(np.int32), -1)


def _write_table(directory: Path, vectors: vector_readers.WordVectors) -> None:
    keys, first_indices = np.unique(vectors.keys, return_index=True)
    index = np.stack([keys, vectors.rows[first_indices]])
    for name, array in ((VALUES_FILE, vectors.values), (INDEX_FILE, index)):
        with (
            write_atomically(directory / name) as temporary_path,
            temporary_path.open("wb") as stream,
        ):
            np.save(stream, array)

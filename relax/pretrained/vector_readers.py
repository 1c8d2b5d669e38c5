"""Reads word2vec (binary or text), GloVe and fastText `.vec` files, and spaCy's vectors."""

import codecs
import gzip
import re
import unicodedata
import zlib
from array import array
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgpack
import numpy as np
from numpy.typing import NDArray

from data_pipelines.errors import UserError
from relax.pretrained.vector_keys import hash_word

SPACY_FILES = ("vocab/vectors.cfg", "vocab/key2row", "vocab/vectors")
_MAX_LINE_BYTES = 1_000_000
_MAX_BINARY_ENTRY_BYTES = 2**20
_READ_CHUNK_SIZE = 2**22
_GZIP_MAGIC = b"\x1f\x8b"
_HEADER = re.compile(rb"\s*([1-9]\d*)\s+([1-9]\d{0,4})\s*")  # the vector count and the width
_TEXT_ROW = re.compile(rb"\S+(\s+[-+.,\deE]+)+\s*")

type _Entry = tuple[bytes, NDArray[np.float32]]  # a word and its vector


class WordVectors(NamedTuple):
    """The vector of the word with key `keys[i]` is `values[rows[i]]`. Keys may share a row."""

    keys: NDArray[np.uint64]
    rows: NDArray[np.uint64]
    values: NDArray[np.float16]  # [rows, width]


def read_spacy_vectors(directory: Path) -> WordVectors:
    """Reads a spaCy model's vectors. Raises `UserError` if they are invalid, floret's or absent."""
    config_path, keys_path, values_path = (directory / name for name in SPACY_FILES)
    try:
        if config_path.exists() and b"floret" in config_path.read_bytes():
            raise ValueError("their mode is floret, which stores subwords instead of words")
        rows_by_key = msgpack.unpackb(keys_path.read_bytes(), strict_map_key=False)
        if not rows_by_key:
            raise ValueError("the model has none, like all models whose name ends in _sm")
        values = np.load(values_path, mmap_mode="r").astype(np.float16)
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"The spaCy vectors in {directory} cannot be read: {error}.") from error
    keys = np.fromiter(rows_by_key, np.uint64)
    return WordVectors(keys, np.fromiter(rows_by_key.values(), np.uint64), values)


def read_vector_file(path: Path) -> WordVectors:
    """Reads a plain or gzipped file, whose format is detected from its content.

    Raises:
        UserError: The file is invalid. The message gives the 1-based index of the vector.
    """
    keys, value_bytes = array("Q"), bytearray()
    try:
        with path.open("rb") as file, np.errstate(over="ignore"):
            is_gzipped = file.peek(2).startswith(_GZIP_MAGIC)
            stream: Any = gzip.open(file) if is_gzipped else file  # noqa: SIM115
            for word, vector in _read_entries(stream):
                if not np.isfinite(rounded := vector.astype(np.float16)).all():
                    raise ValueError(
                        "a value is not a number, or exceeds float16's maximum, 65,504"
                    )
                # The original word2vec truncates long words, even within a UTF-8 sequence.
                keys.append(hash_word(unicodedata.normalize("NFC", word.decode(errors="replace"))))
                value_bytes += rounded.data
    except (OSError, ValueError, EOFError, zlib.error) as error:
        raise UserError(
            f"{path}, at vector {len(keys) + 1}: {error}. Word vectors are read from word2vec, "
            "GloVe and fastText .vec files, plain or gzipped, and from a spaCy model's directory."
        ) from error
    values = np.frombuffer(value_bytes, np.float16).reshape(len(keys), -1)
    return WordVectors(np.array(keys, np.uint64), np.arange(len(keys), dtype=np.uint64), values)


def _read_entries(stream: Any) -> Iterator[_Entry]:
    lines = (line for line in iter(lambda: stream.readline(_MAX_LINE_BYTES), b"") if line.strip())
    first_line = next(lines, b"").removeprefix(codecs.BOM_UTF8)
    if not (header := _HEADER.fullmatch(first_line)):  # GloVe
        if not _TEXT_ROW.fullmatch(first_line):
            raise ValueError("the first line is neither a count and a width, nor a word's vector")
        yield from _read_text_entries(chain([first_line], lines), len(first_line.split()) - 1)
        return
    expected_count, width = map(int, header.groups())
    body_offset = stream.tell()
    second_line = next(lines, b"")
    stream.seek(body_offset)
    is_text = _TEXT_ROW.fullmatch(second_line) and len(second_line.split()) > min(2, width)
    entries = _read_text_entries(lines, width) if is_text else _read_binary_entries(stream, width)
    actual_count = 0
    for entry in entries:
        actual_count += 1
        yield entry
    if actual_count != expected_count:
        raise ValueError(
            f"the header declares {expected_count:,} vectors, and the file has {actual_count:,}"
        )


def _read_text_entries(lines: Iterator[bytes], width: int) -> Iterator[_Entry]:
    for line in lines:
        word, *values = line.rsplit(None, width)  # some of GloVe's words contain spaces
        if len(values) != width or re.search(rb"\s-?\d+\.\d+$", word):
            raise ValueError(f"it does not have {width} values")
        yield word.strip(), np.array(values, np.float32)


def _read_binary_entries(stream: Any, width: int) -> Iterator[_Entry]:
    """An entry is a word, a space and `width` float32 values. Some writers add a newline."""
    entry_pattern = re.compile(rb"\n?([^ ]{0,4096}) (.{%d})" % (4 * width), re.DOTALL)
    buffer = b""
    while len(buffer) < _MAX_BINARY_ENTRY_BYTES and (chunk := stream.read(_READ_CHUNK_SIZE)):
        buffer += chunk
        offset = 0
        while match := entry_pattern.match(buffer, offset):
            yield match[1], np.frombuffer(match[2], "<f4")
            offset = match.end()
        buffer = buffer[offset:]
    if buffer.strip():
        raise ValueError("the file is truncated")

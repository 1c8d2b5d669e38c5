"""Opens a file or standard input, plain or gzipped, and reads it as numbered lines."""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike, fspath
from typing import Any, NamedTuple

from data_pipelines.errors import UserError

MAX_ROW_CHARACTERS = 16_000_000
MAX_COMPRESSION_RATIO = 500  # real data stays far below
BYTE_ORDER_MARK = "\ufeff"
_GZIP_SIGNATURE = b"\x1f\x8b"
_INVALID_CHARACTER = re.compile("[\0\ud800-\udfff]")

type FileName = str | PathLike[str]


class Line(NamedTuple):
    origin: str  # file:line
    text: str

    def validate(self) -> None:
        """Raises `UserError` if `text` has a null character or a byte that was not decoded."""
        if match := find_invalid_character(self.text):
            raise UserError(
                f"{self.origin}: character {match.start() + 1} is not UTF-8 text. The file is "
                "binary, or in a legacy encoding that cannot be detected. Save it as UTF-8, "
                "or specify its encoding, as in --encoding=cp1252."
            )


def find_invalid_character(text: str) -> re.Match[str] | None:
    """Returns the first null or lone surrogate. `open_text` decodes invalid bytes to the latter."""
    return None if text.isascii() and "\0" not in text else _INVALID_CHARACTER.search(text)


def get_display_name(file: FileName) -> str:
    """Returns the name of `file` for messages. `-` is standard input."""
    return "standard input" if file == "-" else fspath(file)


@contextmanager
def open_bytes(file: FileName) -> Iterator[io.BufferedReader]:
    """Yields the content of `file`, decompressed if it is gzipped.

    Raises:
        UserError: opening, reading or decoding fails, also within the `with` block.
    """
    name = get_display_name(file)
    is_stdin = file == "-"
    try:
        with open(sys.stdin.fileno() if is_stdin else file, "rb", closefd=not is_stdin) as stream:
            is_gzip = stream.peek(2).startswith(_GZIP_SIGNATURE)
            yield io.BufferedReader(_BoundedGzipReader(stream, name)) if is_gzip else stream
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {name}: {getattr(error, 'strerror', 0) or error}.") from error
    except UnicodeError as error:
        raise UserError(f"{name} is not valid text ({error}). Save it as UTF-8.") from error


def open_text(stream: io.BufferedReader, encoding: str = "") -> io.TextIOBase:
    """Returns `stream` decoded with `encoding`, or by default with the detected UTF encoding.

    Line endings are not translated, since offsets count them. Invalid bytes become surrogates,
    so that `Line.validate` can report their position.

    Raises:
        UserError: `encoding` is unknown.
    """
    try:
        encoding = encoding or json.detect_encoding(stream.peek(4)[:4])
        return io.TextIOWrapper(stream, encoding, "surrogateescape", newline="")
    except LookupError as error:
        raise UserError(f"--encoding: {error}.") from error


def read_raw_lines(stream: io.TextIOBase, name: str, head: str = "") -> Iterator[str]:
    """Yields each line with its line ending. `head` is the text already read from `stream`.

    Raises:
        UserError: a line is longer than `MAX_ROW_CHARACTERS`.
    """
    line_number = 0
    head_lines = io.StringIO(head + stream.readline(MAX_ROW_CHARACTERS + 2), "")
    for source in (head_lines, stream):
        while line := source.readline(MAX_ROW_CHARACTERS + 2):
            line_number += 1
            if len(line) > MAX_ROW_CHARACTERS + 1:
                raise UserError(
                    f"{name}:{line_number}: the line is longer than {MAX_ROW_CHARACTERS:,} "
                    "characters."
                )
            yield line


def number_lines(lines: Iterable[str], name: str) -> Iterator[Line]:
    """Yields the lines that are not blank, stripped, each with its line number in the origin."""
    for line_number, line in enumerate(lines, start=1):
        # Concatenated files have a byte order mark at the start of each part.
        if text := line.lstrip(BYTE_ORDER_MARK).strip():
            yield Line(f"{name}:{line_number}", text)


def read_lines(path: FileName, encoding: str) -> list[Line]:
    """Returns the lines of `path` that are not blank. Raises `UserError` if it cannot be read."""
    with open_bytes(path) as byte_stream, open_text(byte_stream, encoding) as stream:
        return list(number_lines(read_raw_lines(stream, str(path)), str(path)))


def format_excerpt(value: object) -> str:
    """Returns the `repr` of `value`, truncated to 70 characters, for a message."""
    quoted = repr(value[:100] if isinstance(value, str | list) else value)
    return quoted if len(quoted) <= 70 else quoted[:66] + "..."


class _CountingReader:
    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream = stream
        self.byte_count = 0

    def read(self, size: int) -> bytes:
        data = self._stream.read1(size)
        self.byte_count += len(data)
        return data if len(data) > 1 else data + self._stream.read(size - len(data))


class _BoundedGzipReader(io.RawIOBase):
    """Decompresses a stream, and raises `UserError` above `MAX_COMPRESSION_RATIO`."""

    def __init__(self, stream: io.BufferedReader, name: str) -> None:
        self._name = name
        self._input = _CountingReader(stream)
        self._file = gzip.GzipFile(fileobj=self._input, mode="rb")  # type: ignore[call-overload]

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        byte_count = self._file.readinto(buffer)
        if self._file.tell() > MAX_COMPRESSION_RATIO * max(self._input.byte_count, 2**14):
            raise UserError(
                f"{self._name} decompresses to more than {MAX_COMPRESSION_RATIO} times its size, "
                "which is the limit. If it is valid data, decompress it first."
            )
        return byte_count

"""Streams the rows of a JSON file: one per line, an array, or an object of arrays."""

import ast
import io
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from data_pipelines.errors import RowError, UserError
from data_pipelines.io.lines import MAX_ROW_CHARACTERS, Line, number_lines, read_raw_lines
from data_pipelines.io.raw_row import RawRow

MAX_DEPTH = 64
_MAX_PYTHON_LITERAL_CHARACTERS = 100_000
_JSON_START = re.compile(r'[\s\ufeff]*(\{\s*("|\'\w+\':|$)|\[\s*(\{|\]|$))')
_OBJECT_OF_ARRAYS_START = re.compile(
    r'\s*\{(?:\s*"[^"]*"\s*:\s*\[\s*\]\s*,)*\s*"[^"]*"\s*:\s*\[\s*(?=\{)'
)
_INDENTED_OBJECT_START = re.compile(r"\s*\{[ \t]*[\r\n]")
_WHITESPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()


def starts_as_json(head: str) -> bool:
    """Returns whether `head` is the start of a JSON object, or of an array of objects."""
    return bool(_JSON_START.match(head))


def read_json_rows(
    stream: io.TextIOBase, name: str, head: str, is_row: Callable[[Any], bool]
) -> Iterator[RawRow | RowError]:
    """Yields each row, or a `RowError` for an invalid line of a JSON lines file.

    Args:
        stream: The text that follows `head`.
        name: The file's name, for messages.
        head: The text already read from `stream`.
        is_row: Tells an object of arrays of rows from a row whose first field is an array.

    Raises:
        UserError: an array or an indented object is not valid JSON.
    """
    scanner = _JsonScanner(stream, name, head)
    if head.lstrip().startswith("["):
        while scanner.peek_character():
            yield from scanner.read_array("")
    elif (match := _OBJECT_OF_ARRAYS_START.match(head)) and scanner.test_value(match.end(), is_row):
        yield from scanner.read_arrays_by_key()
    elif _INDENTED_OBJECT_START.match(head):
        while scanner.peek_character():
            yield RawRow(scanner.origin, scanner.read_value())
    else:
        lines = number_lines(read_raw_lines(stream, name, scanner.buffer), name)
        for row_number, line in enumerate(lines, start=1):
            yield _parse_line(line, row_number)


def _parse_line(line: Line, row_number: int) -> RawRow | RowError:
    try:
        line.validate()
        # OpenNRE reads its lines with `eval`, so its users' files may contain Python literals.
        is_python = line.text.startswith("{'") and len(line.text) < _MAX_PYTHON_LITERAL_CHARACTERS
        return RawRow(line.origin, (ast.literal_eval if is_python else json.loads)(line.text))
    except UserError as error:
        return RowError(str(row_number), str(error))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
        problem = _describe_syntax_error(error)
        message = f"{line.origin}: {problem} Each line must contain one complete record."
        return RowError(str(row_number), message)


def _describe_syntax_error(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return f"not valid JSON (nested more than {MAX_DEPTH} deep)."
    cause = re.sub(r"( starting)? at$", "", str(getattr(error, "msg", error)))
    return f"not valid JSON ({cause})."


class _JsonScanner:
    """Decodes a stream one value at a time with a bounded buffer, and tracks the line number."""

    def __init__(self, stream: io.TextIOBase, name: str, head: str) -> None:
        self.buffer = head
        self._stream = stream
        self._name = name
        self._index = 0  # in `buffer`
        self._line_number = 1
        self._item_number = 0

    @property
    def origin(self) -> str:
        """The file and line, and the item number, since an export is often a single line."""
        item = f" (item {self._item_number})" if self._item_number else ""
        return f"{self._name}:{self._line_number}{item}"

    def peek_character(self) -> str:
        """Skips whitespace and returns the next character, or an empty string at the end."""
        while True:
            whitespace = _WHITESPACE.match(self.buffer, self._index)
            self._advance_to(whitespace.end())  # type: ignore[union-attr]
            if self._index < len(self.buffer) or not self._fill_buffer():
                return self.buffer[self._index : self._index + 1]

    def test_value(self, offset: int, predicate: Callable[[Any], bool]) -> bool:
        """Returns whether the value `offset` characters ahead is valid and meets `predicate`."""
        try:
            return predicate(self._decode_value(offset)[0])
        except ValueError, RecursionError:
            return False

    def read_value(self) -> Any:
        """Returns the next value. Raises `UserError` if it is invalid."""
        self.peek_character()
        try:
            value, end = self._decode_value(0)
        except (ValueError, RecursionError) as error:
            self._advance_to(getattr(error, "pos", self._index))
            raise UserError(f"{self.origin}: {_describe_syntax_error(error)}") from error
        Line(self.origin, self.buffer[self._index : end]).validate()
        self._advance_to(end)
        return value

    def read_array(self, key: str) -> Iterator[RawRow]:
        """Yields the items of the next array, as rows listed under `key`."""
        for _ in self._iterate_members("[", "]"):
            self._item_number += 1
            yield RawRow(self.origin, self.read_value(), key)

    def read_arrays_by_key(self) -> Iterator[RawRow]:
        """Yields the items of each array in the next object, which must end the stream."""
        for _ in self._iterate_members("{", "}"):
            key = str(self.read_value())
            self._consume_character(":")
            yield from self.read_array(key)
        if self.peek_character():
            raise UserError(f"{self.origin}: unexpected data after the end of the JSON object.")

    def _iterate_members(self, opening: str, closing: str) -> Iterator[None]:
        self._consume_character(opening)
        while self.peek_character() != closing:
            yield
            if self.peek_character() != closing:
                self._consume_character(",")
        self._consume_character(closing)

    def _consume_character(self, expected: str) -> None:
        if (actual := self.peek_character()) != expected:
            actual = repr(actual) if actual else "the end of the file"
            raise UserError(f"{self.origin}: not valid JSON (expected {expected!r}, got {actual}).")
        self._index += 1

    def _decode_value(self, offset: int) -> tuple[Any, int]:
        while True:
            try:
                return _DECODER.raw_decode(self.buffer, self._index + offset)
            except json.JSONDecodeError as error:
                is_truncated = error.pos > len(self.buffer) - 16 or "Unterminated" in error.msg
                if is_truncated and len(self.buffer) - self._index > MAX_ROW_CHARACTERS:
                    limit = f"{MAX_ROW_CHARACTERS:,} characters"
                    raise UserError(f"{self.origin}: the item is longer than {limit}.") from None
                if not is_truncated or not self._fill_buffer():
                    raise

    def _fill_buffer(self) -> bool:
        chunk = self._stream.read(max(2**18, min(len(self.buffer) - self._index, 2**21)))
        if chunk:
            self.buffer = self.buffer[self._index :] + chunk
            self._index = 0
        return bool(chunk)

    def _advance_to(self, index: int) -> None:
        self._line_number += self.buffer.count("\n", self._index, index)
        self._index = index

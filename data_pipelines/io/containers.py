"""Detects a file's container from its content: a workbook, JSON, a delimited table or text."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from data_pipelines.errors import RowError, UserError
from data_pipelines.io.json_values import read_json_rows, starts_as_json
from data_pipelines.io.lines import (
    BYTE_ORDER_MARK,
    MAX_ROW_CHARACTERS,
    FileName,
    Line,
    get_display_name,
    number_lines,
    open_bytes,
    open_text,
    read_raw_lines,
)
from data_pipelines.io.raw_row import RawRow
from data_pipelines.io.signatures import SIGNATURE_BYTES, describe_binary, describe_undecodable
from data_pipelines.io.tables import Dialect, TableRules, read_delimited_rows
from data_pipelines.io.workbooks import read_workbook_rows

_HEAD_CHARACTERS = 2**16
_ZIP_SIGNATURE = b"PK\x03\x04"


class ContainerRules(NamedTuple):
    """What the caller knows about the content of a file.

    Attributes:
        table: Identifies the header of a table.
        detect_dialect: Takes the start of the text, and whether more follows. Returns the dialect
            if the file is a delimited table.
        is_json_row: Tells a row from another value in a JSON array.
        is_json: Whether the file is JSON. With None, its content decides.
    """

    table: TableRules
    detect_dialect: Callable[[str, bool], Dialect | None]
    is_json_row: Callable[[Any], bool]
    is_json: bool | None = None


class RowContainer(NamedTuple):
    """A workbook, a delimited table or JSON."""

    rows: Iterator[RawRow | RowError]
    is_table: bool


class TextContainer(NamedTuple):
    """Unstructured text. It is `byte_order_mark`, then `head`, then the rest of `stream`."""

    name: str
    byte_order_mark: str
    head: str
    stream: io.TextIOBase

    def read_lines(self) -> Iterator[Line]:
        """Yields the lines that are not blank."""
        return number_lines(read_raw_lines(self.stream, self.name, self.head), self.name)

    def read_text(self) -> str:
        """Returns the entire text. Raises `UserError` above `MAX_ROW_CHARACTERS`."""
        text = self.byte_order_mark + self.head + self.stream.read(MAX_ROW_CHARACTERS)
        if len(text) > MAX_ROW_CHARACTERS:
            raise UserError(
                f"{self.name} is longer than {MAX_ROW_CHARACTERS:,} characters. Split it."
            )
        return text


@contextmanager
def open_container(
    file: FileName, encoding: str, rules: ContainerRules
) -> Iterator[RowContainer | TextContainer]:
    """Yields the container of `file`, which streams its content within the `with` block.

    Raises:
        UserError: `file` cannot be read, or is binary data other than an xlsx workbook.
    """
    name = get_display_name(file)
    with open_bytes(file) as byte_stream:
        first_bytes = byte_stream.peek(SIGNATURE_BYTES)
        if first_bytes.startswith(_ZIP_SIGNATURE):
            yield RowContainer(read_workbook_rows(byte_stream, name, rules.table), is_table=True)
        elif message := describe_binary(name, first_bytes):
            raise UserError(message)
        else:
            # The reference prevents the finalizer of `stream` from closing the file too early.
            stream = open_text(byte_stream, encoding)
            yield _detect_text_container(stream, name, rules)


def _detect_text_container(
    stream: io.TextIOBase, name: str, rules: ContainerRules
) -> RowContainer | TextContainer:
    start = stream.read(_HEAD_CHARACTERS)
    head = start.lstrip(BYTE_ORDER_MARK)
    if "\0" in head[:256]:
        raise UserError(describe_undecodable(name, head))
    is_json = starts_as_json(head) if rules.is_json is None else rules.is_json
    if is_json:
        return RowContainer(read_json_rows(stream, name, head, rules.is_json_row), is_table=False)
    if dialect := rules.detect_dialect(head, len(start) == _HEAD_CHARACTERS):
        lines = read_raw_lines(stream, name, head)
        return RowContainer(read_delimited_rows(lines, name, dialect, rules.table), is_table=True)
    return TextContainer(name, start.removesuffix(head), head, stream)

"""Finds the header of a table, and streams the rows of CSV and TSV files."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from data_pipelines.errors import RowError, UserError
from data_pipelines.io.lines import BYTE_ORDER_MARK, MAX_ROW_CHARACTERS, Line, format_excerpt
from data_pipelines.io.raw_row import RawRow

MAX_HEADER_ROW = 20
SEPARATORS = ",\t;|"


class TableRules(NamedTuple):
    """What the caller knows about the content of a table.

    Attributes:
        is_header: Whether a row's cells are the header.
        is_data_line: Whether a line is certainly data, so that no header follows it.
        merge_cells: Rejoins the cells of a row where an unquoted separator has split a value.
        required_column: Describes the column that makes a header, for messages.
    """

    is_header: Callable[[Sequence[Any]], bool]
    is_data_line: Callable[[str], object]
    merge_cells: Callable[[list[str]], list[str]]
    required_column: str


class Dialect(NamedTuple):
    separator: str
    skips_initial_space: bool  # a space follows each separator, and is not part of the cell
    separator_count: int  # in the header
    header: tuple[str, ...] = ()  # only for a table that has no header row


def detect_dialect(head: str, rules: TableRules) -> Dialect | None:
    """Returns the dialect under which an early line of `head` is a header, or else None."""
    for line in islice(filter(str.strip, head.splitlines()), MAX_HEADER_ROW):
        if rules.is_data_line(line):
            break
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            if rules.is_header([cell.strip('" ') for cell in line[:10_000].split(separator)]):
                return Dialect(separator, f"{separator} " in line, line.count(separator))
    return None


def read_delimited_rows(
    lines: Iterable[str], name: str, dialect: Dialect, rules: TableRules
) -> Iterator[RawRow | RowError]:
    """Yields the rows below the header. Raises `UserError` for an unterminated quoted cell."""
    rows = chain([(name, dialect.header)], _split_lines(lines, name, dialect, rules))
    return read_rows_below_header(rows, "", rules)


def _split_lines(
    lines: Iterable[str], name: str, dialect: Dialect, rules: TableRules
) -> Iterator[tuple[str, list[str]]]:
    """Yields the origin and the cells of each row."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    row_lines: list[str] = []  # the lines that the CSV reader consumed for the current row
    line_number = 1

    def record_lines() -> Iterator[str]:
        for line in lines:
            row_lines.append(line)
            yield line.lstrip(BYTE_ORDER_MARK)

    reader = csv.reader(
        record_lines(),
        delimiter=dialect.separator,
        skipinitialspace=dialect.skips_initial_space,
        strict=True,
    )
    is_tsv = dialect.separator == "\t"
    tab_count = dialect.separator_count or -1
    while True:
        try:
            if (cells := next(reader, None)) is None:
                return
            uses_quoting = len(row_lines) == 1 or any(
                line.count("\t") != tab_count for line in row_lines
            )
        except csv.Error as error:
            if not is_tsv or "limit" in str(error):
                raise UserError(
                    f"{name}:{line_number}: a quoted cell is not terminated ({error})."
                ) from error
            cells, uses_quoting = [], False
        if uses_quoting or not is_tsv:
            yield f"{name}:{line_number}", rules.merge_cells(cells)
        else:  # most TSV files use no quoting, so a cell may start with a literal quotation mark
            for offset, line in enumerate(row_lines):
                yield f"{name}:{line_number + offset}", line.rstrip("\r\n").split("\t")
        line_number += len(row_lines)
        row_lines.clear()


def read_rows_below_header(
    rows: Iterator[tuple[str, Sequence[Any]]], key: str, rules: TableRules
) -> Iterator[RawRow | RowError]:
    """Yields the non-empty rows below the header, or nothing if `rows` has no header.

    Args:
        rows: The origin and the cells of each row.
        key: The `RawRow.key` of each result.
        rules: Identifies the header.

    Raises:
        UserError: the header has a duplicate column.
    """
    filled_rows = (row for row in rows if any(map(_is_filled, row[1])))
    headers = (row for row in islice(filled_rows, MAX_HEADER_ROW) if rules.is_header(row[1]))
    origin, header = next(headers, ("", ()))
    if not header:
        return
    names = [str(cell).strip() if _is_filled(cell) else "" for cell in header]
    if duplicates := [name for name in names if name and names.count(name) > 1]:
        raise UserError(f"{origin}: the header has two columns called {duplicates[0]!r}.")
    columns = tuple(filter(None, names))
    last_index = max((index for index, name in enumerate(names) if name), default=0)
    for row_number, (origin, cells) in enumerate(filled_rows, start=1):
        try:
            _validate_cells(cells, last_index, origin)
        except UserError as error:
            yield RowError(str(row_number), str(error))
            continue
        if list(cells) != list(header):  # concatenated tables repeat the header
            named_cells = zip(names, cells, strict=False)
            row = {
                name: _format_cell(cell) for name, cell in named_cells if name and _is_filled(cell)
            }
            yield RawRow(origin, row, key, columns)


def _validate_cells(cells: Sequence[Any], last_index: int, origin: str) -> None:
    Line(origin, " ".join(cell for cell in cells if isinstance(cell, str))).validate()
    if surplus := [cell for cell in cells[last_index + 1 :] if _is_filled(cell)]:
        raise UserError(
            f"{origin}: {format_excerpt(surplus[0])} is beyond the last column. Quote a cell that "
            "contains the separator."
        )


def _is_filled(cell: object) -> bool:
    return cell is not None and bool(str(cell).strip())


def _format_cell(cell: object) -> str:
    """Returns a workbook's cell as the text that a CSV export would contain."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

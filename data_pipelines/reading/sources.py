"""Detects the format of a file or of Python values, and parses its rows."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from data_pipelines.errors import RowError, UserError
from data_pipelines.formats.answers import read_label_records
from data_pipelines.formats.brat import BRAT, is_brat, read_brat_rows
from data_pipelines.formats.column_mapping import ColumnMapping, parse_columns
from data_pipelines.formats.columns import TABLE, MissingEntitiesError
from data_pipelines.formats.fields import LABEL_FIELDS, FieldError, make_row_error, rename_reserved
from data_pipelines.formats.json_records import RECORD_FIELDS, RECORDS
from data_pipelines.formats.registry import (
    FORMAT_NAMES,
    TAGGED,
    detect_format,
    get_format,
    is_row,
    normalize_format_name,
)
from data_pipelines.formats.rows import ParsedRow, SkippedRow
from data_pipelines.formats.table_layout import build_table_rules, detect_headless_dialect
from data_pipelines.formats.tagged import TAG, parse_tagged, read_tagged
from data_pipelines.formats.unsupported import (
    describe_foreign_row,
    describe_table,
    describe_text,
    describe_unknown_row,
)
from data_pipelines.io.containers import ContainerRules, TextContainer, open_container
from data_pipelines.io.lines import (
    FileName,
    find_invalid_character,
    format_excerpt,
    get_display_name,
    number_lines,
)
from data_pipelines.io.raw_row import RawRow
from data_pipelines.io.signatures import describe_undecodable
from data_pipelines.io.tables import Dialect, detect_dialect
from data_pipelines.reading.options import ReadOptions, normalize_split_name
from data_pipelines.schema.records import Record

type Item = str | Mapping[str, Any] | Record
type Source = FileName | Iterable[Item]
type ParseResult = ParsedRow | Record | SkippedRow | RowError


class RowReader:
    """Iterates once over the parsed rows of `source`. `RecordReader` describes the arguments.

    Attributes:
        name: The name of the source, for messages.
        format: Known after the first row. It stays None for tagged sentences and label lines.
        is_file: Whether the source is a file, and not Python values.
    """

    def __init__(
        self, source: Source, read_options: ReadOptions, takes_answers: bool, needs_labels: bool
    ) -> None:
        self._explicit_format = normalize_format_name(read_options.input_format)
        self.format = get_format(self._explicit_format)
        self.name = get_display_name(source) if isinstance(source, str | PathLike) else "the data"
        self.is_file = isinstance(source, str | PathLike)
        self._is_label_file = False
        self._source = source
        self._encoding = read_options.encoding
        self._accepts_label_lines = takes_answers
        self._needs_labels = needs_labels
        columns = parse_columns(read_options.columns)
        self._column_mapping = ColumnMapping(columns)
        self._table_rules = build_table_rules(columns.get("text", ""))
        self._unknown_format_message = ""

    @property
    def is_native_format(self) -> bool:
        """Whether relax may have written the rows: as JSON records, label lines or `Record`s."""
        has_record_objects = not self.is_file and self.format is None
        return self.format is RECORDS or self._is_label_file or has_record_objects

    def __iter__(self) -> Iterator[ParseResult]:
        # A file's leading errors are buffered: if every row fails, its format may be unknown.
        leading_errors: list[RowError] | None = [] if self.is_file else None
        for row in self._parse_rows():
            if leading_errors is not None and isinstance(row, RowError):
                leading_errors.append(row)
                continue
            yield from leading_errors or ()
            leading_errors = None
            yield row
        self._column_mapping.validate_matched(self.name, self._needs_labels)
        if leading_errors and self._unknown_format_message:
            raise UserError(self._unknown_format_message)
        yield from leading_errors or ()

    def _parse_rows(self) -> Iterator[ParseResult]:
        source = self._source
        items = (
            self._read_file(source) if isinstance(source, str | PathLike) else _read_values(source)
        )
        has_relations = False
        for number, item in enumerate(items, start=1):
            if not isinstance(item, RawRow):
                yield item
                continue
            raw = self._column_mapping.rename_columns(item)
            if item.header:  # a table's later rows have the same columns
                self._column_mapping.validate_matched(self.name, self._needs_labels)
            try:
                row = self._parse_row(raw, str(number))
            except UserError as error:
                if not has_relations and (self.is_file or self._needs_labels):
                    self._validate_not_foreign(item)
                if self.format and not isinstance(error, MissingEntitiesError):
                    self._unknown_format_message = ""
                elif number == 1:
                    message = describe_unknown_row(self.name, item.value, bool(self.format))
                    self._unknown_format_message = message
                yield make_row_error(error, _get_row_id(raw.value) or str(number), item.origin)
                continue
            if isinstance(row, ParsedRow) and not has_relations:
                has_relations = bool(row.relations)
                # A row that seems unannotated may have its relations under another tool's key.
                if row.relations is None and self._needs_labels:
                    self._validate_not_foreign(item)
            yield row

    def _validate_not_foreign(self, raw: RawRow) -> None:
        """Raises `UserError` if `raw` has the fields of an unsupported format."""
        if message := describe_foreign_row(self.name, raw.value):
            raise UserError(message)

    def _parse_row(self, raw: RawRow, default_id: str) -> ParsedRow | Record | SkippedRow:
        if isinstance(raw.value, str) and not self.is_file:
            return parse_tagged(raw.value, default_id, raw.origin)
        if self.format is None or not (self.is_file or self._explicit_format):
            self.format = detect_format(raw.value) or self.format
        if self.format is None:
            excerpt = format_excerpt(
                list(raw.value) if isinstance(raw.value, Mapping) else raw.value
            )
            other_formats = ", ".join(name for name in FORMAT_NAMES if name != RECORDS.name)
            raise FieldError(
                f"{excerpt} is in no format that relax knows. A record has text, head and tail. "
                f"The other formats are {other_formats}."
            )
        row = self.format.parse(raw, default_id)
        if isinstance(row, SkippedRow):
            return row
        if row.extra and self.format is not RECORDS:
            row = row._replace(extra=rename_reserved(row.extra, RECORD_FIELDS + LABEL_FIELDS))
        if raw.key and (split := normalize_split_name(raw.key)):
            row = row._replace(extra={"split": split, **row.extra})
        return row._replace(is_document=True) if self.format.is_document_level else row

    def _read_file(self, file: FileName) -> Iterator[RawRow | Record | RowError]:
        if self._explicit_format in ("", BRAT.name) and is_brat(Path(file)):
            self.format = BRAT
            yield from read_brat_rows(Path(file), self._encoding)
            return
        if self.format is BRAT:
            raise UserError(
                f"--input_format=brat needs a directory or an .ann file, not {self.name}."
            )
        is_json = False if self._explicit_format == TAGGED else None
        rules = ContainerRules(self._table_rules, self._detect_dialect, self._is_json_row, is_json)
        with open_container(file, self._encoding, rules) as container:
            if isinstance(container, TextContainer):
                yield from self._read_lines(container)
                return
            if container.is_table:
                self.format = TABLE
            yield from container.rows

    def _read_lines(self, container: TextContainer) -> Iterator[Record | RowError]:
        if self._accepts_label_lines and not TAG.search(container.head):
            self._is_label_file = True
            return read_label_records(container.read_lines())
        if self.format is not None:
            expected = "a header with `sentence` or `text`" if self.format is TABLE else "JSON"
            raise UserError(
                f"{self.name} is not in the {self._explicit_format} format: it lacks {expected}."
            )
        if not self._explicit_format:
            _validate_tagged(container)
        return read_tagged(container.read_lines())

    def _is_json_row(self, value: Any) -> bool:
        return is_row(self._column_mapping.rename_columns(RawRow("", value)).value)

    def _detect_dialect(self, head: str, is_truncated: bool) -> Dialect | None:
        if self._explicit_format not in ("", TABLE.name):
            return None
        if dialect := detect_dialect(head, self._table_rules):
            return dialect
        return detect_headless_dialect(head, is_truncated, self.name, self._needs_labels)


def _validate_tagged(container: TextContainer) -> None:
    """Raises `UserError` unless `container` starts with tagged sentences, or is blank."""
    name, head = container.name, container.head
    is_utf16 = container.stream.encoding.startswith("utf-16")
    if TAG.search(head):
        if message := describe_table(name, head):
            raise UserError(message)
    elif "\0" in head or (is_utf16 and find_invalid_character(head)):
        raise UserError(describe_undecodable(name, head))
    elif head.strip():
        for line in number_lines(head.splitlines(), name):
            line.validate()  # in a legacy encoding, a non-ASCII header is not recognized
        raise UserError(describe_text(name, head))


def _get_row_id(value: object) -> str | int | None:
    row_id = value.get("id") if isinstance(value, Mapping) else None
    return row_id if isinstance(row_id, str | int) and str(row_id).isprintable() else None


def is_dataframe(value: object) -> bool:
    """Returns whether `value` is a DataFrame, without importing pandas, which is optional."""
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def read_dataframe_rows(frame: Any) -> Iterator[dict[str, Any]]:
    """Yields each row of `frame` as a mapping, without its missing values."""
    for row in frame.astype(object).where(frame.notna(), None).to_dict("records"):
        yield {name: value for name, value in row.items() if value is not None}


def _read_values(source: Any) -> Iterator[RawRow | Record]:
    header = ()
    if is_dataframe(source):
        header = tuple(source.columns)
        source = read_dataframe_rows(source)
    elif isinstance(source, Mapping) or not isinstance(source, Iterable):
        raise UserError(
            f"The data must be a file, a list or a DataFrame, not {format_excerpt(source)}."
        )
    for index, item in enumerate(source):
        yield item if isinstance(item, Record) else RawRow(f"input {index}", item, header=header)

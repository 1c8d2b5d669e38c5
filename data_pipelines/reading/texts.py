"""Reads the documents that `extract` works on: text files, JSON rows, a table, or Python values."""

import logging
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from data_pipelines.errors import RowError, UserError
from data_pipelines.formats import fields
from data_pipelines.formats.columns import find_candidate_columns, get_column_roles, is_header
from data_pipelines.formats.doccano import DOCCANO, parse_entity
from data_pipelines.formats.fields import FieldError, InputError
from data_pipelines.formats.label_studio import LABEL_STUDIO, find_task_text
from data_pipelines.formats.prodigy import PRODIGY
from data_pipelines.formats.registry import detect_format, is_row
from data_pipelines.formats.rows import ParsedRow
from data_pipelines.formats.table_layout import build_table_rules
from data_pipelines.io.containers import ContainerRules, TextContainer, open_container
from data_pipelines.io.lines import FileName, Line, get_display_name
from data_pipelines.io.raw_row import RawRow
from data_pipelines.io.tables import Dialect, detect_dialect
from data_pipelines.reading.blank_mentions import drop_blank_mentions
from data_pipelines.reading.documents import deduplicate_entities
from data_pipelines.reading.offsets import resolve_row_spans
from data_pipelines.reading.sources import is_dataframe, read_dataframe_rows
from data_pipelines.reading.text_files import (
    list_text_files,
    normalize_file_name,
    validate_plain_text,
)
from data_pipelines.schema.records import Span

log = logging.getLogger(__name__)

_TABLE_EXTENSIONS = (".csv", ".tsv")
_JSON_EXTENSIONS = (".json", ".jsonl", ".ndjson")
_TABLE_RULES = build_table_rules()


class TextDocument(NamedTuple):
    """A document for extraction. `entities` is None if an entity finder must provide them."""

    id: str | int
    text: str
    entities: list[Span] | None
    origin: str


def read_texts(source: FileName | Iterable[Any], encoding: str = "") -> Iterator[TextDocument]:
    """Yields the documents of a file, a directory, a DataFrame, or strings and mappings.

    Raises:
        UserError: a file cannot be read, or a row is invalid.
    """
    rows = (
        _read_path(source, encoding) if isinstance(source, str | PathLike) else _read_values(source)
    )
    entity_counts: set[int | None] = set()
    for number, raw in enumerate(rows, start=1):
        if isinstance(raw, RowError):
            raise UserError(raw.message)
        try:
            document = _parse_document(raw, str(number))
        except InputError as error:  # `extract` has neither --columns nor --offsets
            prefix = f"{raw.origin}: " if isinstance(error, FieldError) else ""
            raise UserError(prefix + error.message_without_options) from error
        entity_counts.add(None if document.entities is None else len(document.entities))
        yield document
    if entity_counts == {0} and isinstance(source, str | PathLike):
        log.warning(
            '"entities" is an empty list in every row of %s, so there are no triples. '
            "Remove the field to have entities found.",
            get_display_name(source),
        )


def _read_values(source: Iterable[Any]) -> Iterator[RawRow | RowError]:
    for index, value in enumerate(read_dataframe_rows(source) if is_dataframe(source) else source):
        yield RawRow(f"input {index}", {"text": value} if isinstance(value, str) else value)


def _read_path(path: FileName, encoding: str) -> Iterator[RawRow | RowError]:
    """Yields the rows of a file or directory. A text file's id is its path within the latter."""
    if (directory := Path(path)).is_dir():
        for file in list_text_files(directory):
            yield from _read_file(file, file.relative_to(directory).as_posix(), encoding)
    else:
        yield from _read_file(path, get_display_name(path), encoding)


def _read_file(file: FileName, file_id: str, encoding: str) -> Iterator[RawRow | RowError]:
    name = get_display_name(file)
    has_table_extension = normalize_file_name(name).endswith(_TABLE_EXTENSIONS)
    has_json_extension = normalize_file_name(name).endswith(_JSON_EXTENSIONS)

    def detect_table(head: str, _is_truncated: bool) -> Dialect | None:
        # Plain text may have a line such as "Text", so a header alone does not imply a table.
        if has_table_extension:
            return detect_dialect(head, _TABLE_RULES)
        return _detect_first_line_header(head) if file == "-" else None

    rules = ContainerRules(_TABLE_RULES, detect_table, is_row, is_json=has_json_extension or None)
    with open_container(file, encoding, rules) as container:
        if not isinstance(container, TextContainer):
            yield from (
                map(_fill_blank_text, container.rows) if container.is_table else container.rows
            )
        elif has_table_extension:
            raise UserError(f"{name} has no column called text or sentence.")
        else:
            yield RawRow(name, {"id": file_id, "text": _read_plain_text(container)})


def _detect_first_line_header(head: str) -> Dialect | None:
    """Returns the dialect if the first line is a header with at least two columns."""
    dialect = detect_dialect(head.partition("\n")[0], _TABLE_RULES)
    return dialect if dialect and dialect.separator_count else None


def _read_plain_text(container: TextContainer) -> str:
    validate_plain_text(container.name, container.head)
    if _detect_first_line_header(container.head):
        log.warning(
            "%s is read as plain text, though its first line looks like a table's header. "
            "A table needs the extension .csv or .tsv.",
            container.name,
        )
    return container.read_text()


def _fill_blank_text(row: RawRow | RowError) -> RawRow | RowError:
    """Makes a table row with a blank text cell an empty document."""
    if isinstance(row, RowError) or is_header(row.value):
        return row
    return row._replace(value=row.value | {"text": ""})


def _parse_document(raw: RawRow, default_id: str) -> TextDocument:
    row = _parse_row(raw, default_id)
    Line(raw.origin, row.text).validate()
    entities = None
    if row.is_document:
        entities, _ = deduplicate_entities(*drop_blank_mentions(row, resolve_row_spans(row)))
    return TextDocument(row.id, row.text, entities, raw.origin)


def _parse_row(raw: RawRow, default_id: str) -> ParsedRow:
    """Returns the row, with `is_document` set if its mentions are the document's entities.

    An annotation tool exports unannotated rows with empty lists, so there they mean "unknown".
    The annotations of a cancelled or rejected row are ignored.
    """
    row_format = detect_format(raw.value)
    if not row_format or not row_format.is_document_level:
        return _parse_plain_row(raw, default_id)
    annotations, _ = fields.split_fields(raw.value, ("spans", "relations", "comments"))
    if row_format is DOCCANO:
        plain_row = _parse_plain_row(raw, default_id)
        return (
            plain_row._replace(is_document=bool(plain_row.mentions)) if annotations else plain_row
        )
    if row_format is PRODIGY and not (annotations.get("spans") or annotations.get("relations")):
        return _parse_plain_row(raw, default_id)
    row = row_format.parse(raw, default_id)
    if isinstance(row, ParsedRow):
        return row._replace(is_document=bool(row.mentions))
    if row_format is LABEL_STUDIO:
        task, _ = fields.split_fields(raw.value, ("id", "data"))
        text, _ = find_task_text(task.get("data"))
        raw = raw._replace(value=task | {"text": text})
    return _parse_plain_row(raw, default_id)


def _parse_plain_row(raw: RawRow, default_id: str) -> ParsedRow:
    """Parses a row with a text, and optionally an id and `entities`."""
    known, rest = fields.split_fields(raw.value, ("entities",), "a document")
    known |= {role: rest[column] for column, role in get_column_roles(tuple(rest)).items()}
    text_columns = find_candidate_columns(tuple(rest)).get("text", ())
    texts = {
        name: rest[name] for name in text_columns if isinstance(rest[name], str) and rest[name]
    }
    known["text"] = next(iter(texts.values()), known.get("text"))
    if any(known["text"] not in text for text in texts.values()):  # `text` may contain `sentence`
        names = " and ".join(map(repr, texts))
        raise FieldError(f"{names} have different texts. Rename the one that is not the document.")
    entities = known.get("entities")
    mentions = list(map(parse_entity, fields.parse_list(entities or [], "entities")))
    text = fields.parse_string(known.get("text"), "text")
    row_id = fields.parse_row_id(known.get("id"), default_id)
    return ParsedRow(raw.origin, row_id, text, mentions, None, {}, is_document=entities is not None)

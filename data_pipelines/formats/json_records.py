"""relax's native format: one `Record.to_json` object per row."""

from collections.abc import Mapping

from data_pipelines.formats import fields
from data_pipelines.formats.fields import FieldError
from data_pipelines.formats.rows import Fields, Format, Mention, ParsedRow, RelationAnnotation
from data_pipelines.formats.tagged import TAG
from data_pipelines.io.raw_row import RawRow

RECORD_FIELDS = ("id", "text", "head", "tail", "label")
SPAN_FIELDS = ("start", "end", "text")


def _matches_row(row: Fields) -> bool:
    return isinstance(row.get("head"), Mapping) or isinstance(row.get("tail"), Mapping)


def _parse_row(raw: RawRow, default_id: str) -> ParsedRow:
    known, extra = fields.split_fields(raw.value, RECORD_FIELDS, "a record")
    text = fields.parse_string(known.get("text"), "text")
    if "<" in text and len(TAG.findall(text)) >= 4:
        raise FieldError('"text" contains <e1> and <e2> tags. A record has offsets instead.')
    head = _parse_mention(known.get("head"), '"head"')
    tail = _parse_mention(known.get("tail"), '"tail"')
    label_value, warnings = fields.find_label(known, extra, "label")
    label = fields.parse_label(label_value)
    if label is not None and isinstance(label_value, str):
        label = label_value.strip()  # in a record, "7" is a name and only 7 is a number
    relations = (RelationAnnotation(0, 1, label),)
    row_id = fields.parse_row_id(known.get("id"), default_id)
    return ParsedRow(raw.origin, row_id, text, (head, tail), relations, extra, warnings=warnings)


def _parse_mention(span: object, description: str) -> Mention:
    known, extra = fields.split_fields(span, SPAN_FIELDS, description)
    start, end = fields.parse_start_and_end(known)
    return Mention(start, end, fields.parse_entity_name(known.get("text")), extra)


RECORDS = Format("records", _matches_row, _parse_row)

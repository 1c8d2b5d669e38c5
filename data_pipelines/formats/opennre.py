"""OpenNRE: `token` or `text`, and `h` and `t` with a `name` and a `pos`."""

from collections.abc import Mapping

from data_pipelines.formats import fields
from data_pipelines.formats.columns import find_mention
from data_pipelines.formats.fields import FieldError
from data_pipelines.formats.json_records import SPAN_FIELDS
from data_pipelines.formats.rows import Format, Mention, ParsedRow, RelationAnnotation
from data_pipelines.io.raw_row import RawRow

_ROW_FIELDS = ("id", "token", "tokens", "text", "h", "t", "relation")
_ENTITY_FIELDS = {"h": "head", "t": "tail"}


def _parse_row(raw: RawRow, default_id: str) -> ParsedRow:
    known, extra = fields.split_fields(raw.value, _ROW_FIELDS)
    if (tokens := known.get("token", known.get("tokens"))) is None:
        text, length_sums = fields.parse_string(known.get("text"), "text"), None
    else:
        text, length_sums = fields.join_tokens(tokens, "token")
    has_tokens = length_sums is not None
    mentions = [_parse_mention(known.get(name), name, text, has_tokens) for name in _ENTITY_FIELDS]
    label, warnings = fields.find_label(known, extra, "relation")
    relations = [RelationAnnotation(0, 1, fields.parse_label(label, "relation"))]
    row_id = fields.parse_row_id(known.get("id"), default_id)
    return ParsedRow(
        raw.origin, row_id, text, mentions, relations, extra, length_sums, warnings=warnings
    )


def _parse_mention(entity: object, field_name: str, text: str, has_tokens: bool) -> Mention:
    known, extra = fields.split_fields(entity, ("name", "pos"), f'"{field_name}"')
    name = fields.parse_entity_name(known.get("name"))
    extra = fields.rename_reserved(extra, SPAN_FIELDS)
    if known.get("pos") is None and not has_tokens:
        return find_mention(name, text, _ENTITY_FIELDS[field_name], extra)
    offsets = fields.parse_list(known.get("pos"), "pos")
    if len(offsets) != 2:
        raise FieldError(f'"pos" of "{field_name}" must be a start and an end, and is {offsets}.')
    start = fields.parse_integer(offsets[0], "pos")
    end = fields.parse_integer(offsets[1], "pos")
    return Mention(start, end, name, extra)


OPENNRE = Format("opennre", lambda row: isinstance(row.get("h"), Mapping), _parse_row)

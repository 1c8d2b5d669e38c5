"""Prodigy's relations interface, as `prodigy db-out` writes it."""

from data_pipelines.formats import fields
from data_pipelines.formats.fields import FieldError
from data_pipelines.formats.rows import (
    Fields,
    Format,
    Mention,
    ParsedRow,
    RelationAnnotation,
    SkippedRow,
)
from data_pipelines.io.lines import format_excerpt
from data_pipelines.io.raw_row import RawRow

_ROW_FIELDS = ("id", "text", "spans", "relations", "answer", "tokens", "versions")
_ARGUMENT_FIELDS = ("head_span", "child_span")


def _matches_row(row: Fields) -> bool:
    return "spans" in row or ("text" in row and ("answer" in row or "_input_hash" in row))


def _parse_row(raw: RawRow, default_id: str) -> ParsedRow | SkippedRow:
    known, extra = fields.split_fields(raw.value, _ROW_FIELDS)
    decision = str(known.get("answer") or "accept").strip().lower()
    if decision in ("reject", "ignore"):
        return SkippedRow("rejected or ignored in Prodigy")
    if decision != "accept":
        raise FieldError(
            f'"answer" must be accept, reject or ignore, and is {format_excerpt(decision)}.'
        )
    spans = fields.parse_list(known.get("spans", []), "spans")
    mentions = [_parse_mention(span, "a span") for span in spans]
    relations = []
    for item in fields.parse_list(known.get("relations", []), "relations"):
        relation, _ = fields.split_fields(item, (*_ARGUMENT_FIELDS, "label"), "a relation")
        # An argument may be a token that is in no span. Equal spans are deduplicated later.
        mentions += [_parse_mention(relation.get(name), f'"{name}"') for name in _ARGUMENT_FIELDS]
        label = fields.parse_required_label(relation.get("label"), "label")
        relations.append(RelationAnnotation(len(mentions) - 2, len(mentions) - 1, label))
    return ParsedRow(
        raw.origin,
        fields.parse_row_id(known.get("id"), default_id),
        fields.parse_string(known.get("text"), "text"),
        mentions,
        relations if "relations" in known else None,
        {name: value for name, value in extra.items() if not name.startswith("_")},
    )


def _parse_mention(span: object, description: str) -> Mention:
    known, _ = fields.split_fields(span, ("start", "end", "text", "label"), description)
    start, end = fields.parse_start_and_end(known)
    name = fields.parse_entity_name(known.get("text"))
    return Mention(start, end, name, fields.build_type_extra(known.get("label")))


PRODIGY = Format("prodigy", _matches_row, _parse_row, is_document_level=True)

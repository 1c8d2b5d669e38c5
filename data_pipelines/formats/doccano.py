"""doccano's relation export: relations refer to their entities by id."""

from data_pipelines.formats import fields
from data_pipelines.formats.rows import Fields, Format, Mention, ParsedRow, RelationAnnotation
from data_pipelines.io.raw_row import RawRow

_ROW_FIELDS = ("id", "text", "entities", "relations", "comments")
_ENTITY_FIELDS = ("start_offset", "end_offset", "label", "start", "end", "type", "text")


def _matches_row(row: Fields) -> bool:
    return "text" in row and "entities" in row


def _parse_row(raw: RawRow, default_id: str) -> ParsedRow:
    known, extra = fields.split_fields(raw.value, _ROW_FIELDS)
    entities = fields.parse_list(known.get("entities"), "entities")
    mentions = list(map(parse_entity, entities))
    entity_ids = [fields.split_fields(entity, ("id",))[0].get("id") for entity in entities]
    indices = fields.build_id_index(entity_ids)
    relations = None
    if known.get("relations") is not None:
        items = fields.parse_list(known["relations"], "relations")
        relations = [_parse_relation(item, indices) for item in items]
    text = fields.parse_string(known.get("text"), "text")
    row_id = fields.parse_row_id(known.get("id"), default_id)
    # An import script counts characters, and doccano's web page counts UTF-16 units.
    is_export = any("start_offset" in map(str.lower, map(str, entity)) for entity in entities)
    return ParsedRow(
        raw.origin, row_id, text, mentions, relations, extra, has_uncertain_unit=is_export
    )


def parse_entity(entity: object) -> Mention:
    """Returns the mention of an entity with doccano's fields, or with `start`, `end` and `type`.

    Raises:
        FieldError: `entity` is not a mapping, or an offset is not an integer.
    """
    known, _ = fields.split_fields(entity, _ENTITY_FIELDS, "an entity")
    start = fields.parse_integer(known.get("start_offset", known.get("start")), "start")
    end = fields.parse_integer(known.get("end_offset", known.get("end")), "end")
    extra = fields.build_type_extra(known.get("label", known.get("type")))
    return Mention(start, end, fields.parse_entity_name(known.get("text")), extra)


def _parse_relation(relation: object, indices: dict[str, int]) -> RelationAnnotation:
    known, _ = fields.split_fields(relation, ("from_id", "to_id", "type"), "a relation")
    return RelationAnnotation(
        fields.get_entity_index(known.get("from_id"), indices, "from_id"),
        fields.get_entity_index(known.get("to_id"), indices, "to_id"),
        fields.parse_required_label(known.get("type"), "type"),
    )


DOCCANO = Format("doccano", _matches_row, _parse_row, is_document_level=True)

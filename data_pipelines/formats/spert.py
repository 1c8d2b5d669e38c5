"""SpERT: tokens, entities, and relations between indices into the list of entities."""

from data_pipelines.formats import fields
from data_pipelines.formats.rows import Fields, Format, Mention, ParsedRow, RelationAnnotation
from data_pipelines.io.raw_row import RawRow


def _matches_row(row: Fields) -> bool:
    return "tokens" in row and "entities" in row and "text" not in row


def _parse_row(raw: RawRow, default_id: str) -> ParsedRow:
    known, extra = fields.split_fields(raw.value, ("tokens", "entities", "relations", "orig_id"))
    text, length_sums = fields.join_tokens(known.get("tokens"), "tokens")
    mentions = list(map(_parse_mention, fields.parse_list(known.get("entities"), "entities")))
    relations = None
    if known.get("relations") is not None:
        indices = fields.build_id_index(range(len(mentions)))
        items = fields.parse_list(known["relations"], "relations")
        relations = [_parse_relation(item, indices) for item in items]
    row_id = fields.parse_row_id(known.get("orig_id"), default_id)
    return ParsedRow(raw.origin, row_id, text, mentions, relations, extra, length_sums)


def _parse_mention(entity: object) -> Mention:
    known, _ = fields.split_fields(entity, ("type", "start", "end"), "an entity")
    start, end = fields.parse_start_and_end(known)
    return Mention(start, end, None, fields.build_type_extra(known.get("type")))


def _parse_relation(relation: object, indices: dict[str, int]) -> RelationAnnotation:
    known, _ = fields.split_fields(relation, ("type", "head", "tail"), "a relation")
    head, tail = (
        fields.get_entity_index(fields.parse_integer(known.get(name), name), indices, name)
        for name in ("head", "tail")
    )
    return RelationAnnotation(head, tail, fields.parse_required_label(known.get("type"), "type"))


SPERT = Format("spert", _matches_row, _parse_row, is_document_level=True)

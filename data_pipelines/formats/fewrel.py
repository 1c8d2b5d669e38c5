"""FewRel: rows listed under their relation, each entity as a name, an id and its mentions."""

from itertools import product

from data_pipelines.formats import fields
from data_pipelines.formats.fields import FieldError
from data_pipelines.formats.rows import Format, Mention, ParsedRow, RelationAnnotation
from data_pipelines.io.lines import format_excerpt
from data_pipelines.io.raw_row import RawRow

_MAX_MENTIONS = 100  # per entity


def _parse_row(raw: RawRow, default_id: str) -> ParsedRow:
    known, extra = fields.split_fields(raw.value, ("tokens", "h", "t", "relation"))
    text, length_sums = fields.join_tokens(known.get("tokens"), "tokens")
    # The label applies to the entities, so the closest two distinct mentions represent them.
    pairs = product(_parse_mentions(known.get("h"), "h"), _parse_mentions(known.get("t"), "t"))
    closest = min(pairs, key=lambda pair: abs(pair[0].start - pair[1].start) or len(length_sums))
    label, warnings = fields.find_label(known, extra, "relation", raw.key)
    relations = [RelationAnnotation(0, 1, fields.parse_label(label, "relation"))]
    return ParsedRow(
        raw.origin, default_id, text, closest, relations, extra, length_sums, warnings=warnings
    )


def _parse_mentions(entity: object, field_name: str) -> list[Mention]:
    parts = fields.parse_list(entity, field_name)
    occurrences = fields.parse_list(parts[2], field_name) if len(parts) > 2 else []
    index_lists = [fields.parse_list(occurrence, field_name) for occurrence in occurrences]
    if not index_lists or not all(index_lists):
        raise FieldError(
            f'"{field_name}" must be a name, an id and token indices, not {format_excerpt(parts)}.'
        )
    mentions = []
    for token_indices in index_lists[:_MAX_MENTIONS]:
        start = fields.parse_integer(token_indices[0], field_name)
        end = fields.parse_integer(token_indices[-1], field_name) + 1
        mentions.append(Mention(start, end, str(parts[0]), {}))
    return mentions


FEWREL = Format("fewrel", lambda row: "tokens" in row and "h" in row, _parse_row)

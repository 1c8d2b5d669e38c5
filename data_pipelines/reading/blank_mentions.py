"""Drops the mentions of a document that are only whitespace, which an accidental click creates."""

from data_pipelines.formats.rows import ParsedRow
from data_pipelines.reading.conventions import Spans

_WARNING = "an entity that is only whitespace is dropped, with its relations."


def drop_blank_mentions(row: ParsedRow, spans: Spans) -> tuple[ParsedRow, Spans]:
    """Returns `row` and `spans`, which locate its mentions, without the blank mentions."""
    kept = [index for index, (start, end) in enumerate(spans) if row.text[start:end].strip()]
    if len(kept) == len(spans):
        return row, spans
    new_indices = {index: new_index for new_index, index in enumerate(kept)}
    relations = row.relations and [
        relation._replace(
            head_index=new_indices[relation.head_index], tail_index=new_indices[relation.tail_index]
        )
        for relation in row.relations
        if relation.head_index in new_indices and relation.tail_index in new_indices
    ]
    mentions = [row.mentions[index] for index in kept]
    row = row._replace(mentions=mentions, relations=relations, warnings=(*row.warnings, _WARNING))
    return row, [spans[index] for index in kept]

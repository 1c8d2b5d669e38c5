"""TACRED: tokens, with inclusive ends. Hugging Face's loader makes the ends exclusive."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from data_pipelines.formats import fields
from data_pipelines.formats.rows import (
    EndEvidence,
    Fields,
    Format,
    Mention,
    ParsedRow,
    RelationAnnotation,
)
from data_pipelines.io.raw_row import RawRow

_ENTITY_PREFIXES = ("subj", "obj")
_ROW_FIELDS = (
    *("id", "docid", "token", "tokens", "relation"),
    *(f"{prefix}_{suffix}" for prefix in _ENTITY_PREFIXES for suffix in ("start", "end", "type")),
    *(f"stanford_{suffix}" for suffix in ("pos", "ner", "head", "deprel")),
)
_PUNCTUATION = (",", ";", ":", ".", "!", "?")


def _matches_row(row: Fields) -> bool:
    return "subj_start" in row and ("token" in row or "tokens" in row)


def _parse_row(raw: RawRow, default_id: str) -> ParsedRow:
    known, extra = fields.split_fields(raw.value, _ROW_FIELDS)
    tokens = fields.parse_list(known.get("token", known.get("tokens")), "token")
    text, length_sums = fields.join_tokens(tokens, "token")
    tags = _get_list(known, "stanford_ner")
    mentions = []
    votes = Counter[str]()
    for prefix in _ENTITY_PREFIXES:
        start = fields.parse_integer(known.get(f"{prefix}_start"), f"{prefix}_start")
        end = fields.parse_integer(known.get(f"{prefix}_end"), f"{prefix}_end")
        type_extra = fields.build_type_extra(known.get(f"{prefix}_type"))
        mentions.append(Mention(start, end, None, type_extra))
        votes.update(_count_end_votes(start, end, tokens, tags))
    label, warnings = fields.find_label(known, extra, "relation")
    relations = [RelationAnnotation(0, 1, fields.parse_label(label, "relation"))]
    if known.get("docid"):
        extra = {"docid" if "document" in extra else "document": known["docid"], **extra}
    evidence = EndEvidence(votes["inclusive"], votes["exclusive"], _detect_layout(known))
    row_id = fields.parse_row_id(known.get("id"), default_id)
    row = ParsedRow(raw.origin, row_id, text, mentions, relations, extra, length_sums)
    return row._replace(warnings=warnings, end_evidence=evidence)


def _get_list(known: Fields, name: str) -> Sequence[Any]:
    return () if known.get(name) is None else fields.parse_list(known[name], name)


def _count_end_votes(
    start: int, end: int, tokens: Sequence[str], tags: Sequence[str]
) -> dict[str, int]:
    """Returns 2 votes for strong evidence on whether token `end` is in the entity, 1 for weak."""
    if not 0 <= start <= end <= len(tokens):
        return {}
    if start == end or end == len(tokens):  # the other interpretation is empty, or out of range
        return {"inclusive" if start == end else "exclusive": 2}
    if len(tags) == len(tokens):
        previous_type, end_type = (
            str(tag).removeprefix("B-").removeprefix("I-") for tag in tags[end - 1 : end + 1]
        )
        if previous_type != "O":
            return {"inclusive" if end_type == previous_type else "exclusive": 2}
    return {"exclusive": 1} if tokens[end] in _PUNCTUATION else {}


def _detect_layout(known: Fields) -> str:
    """Returns `EndEvidence.layout`. Hugging Face has 0-based heads and numeric labels and types."""
    if heads := _get_list(known, "stanford_head"):
        return "exclusive" if -1 in heads or "-1" in heads else "inclusive"
    is_numeric = all(str(known.get(name)).isdecimal() for name in ("relation", "subj_type"))
    return "exclusive" if is_numeric else ""


TACRED = Format("tacred", _matches_row, _parse_row)

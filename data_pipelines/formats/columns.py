"""A table's row: a sentence with tags, or with its entities in columns, as in DeepKE."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import regex

from data_pipelines.formats import fields
from data_pipelines.formats.fields import FieldError
from data_pipelines.formats.rows import Fields, Format, Mention, ParsedRow, RelationAnnotation
from data_pipelines.formats.tagged import TAG, TAG_ADVICE, parse_tagged
from data_pipelines.io.lines import format_excerpt
from data_pipelines.io.raw_row import RawRow
from data_pipelines.text.words import splits_word

# A column's role is what it contains, such as `label` or `head_start`. The names are normalized.
_NAMES_BY_ROLE = {
    "text": ["sentence", "text"],
    "label": ["relation", "label", "relationtype", "relationlabel", "predicate"],
    **{role: [role] for role in ("id", "document", "split")},
}
_ENTITY_PREFIXES = {
    "head": ("head", "subject", "subj", "e1", "entity1"),
    "tail": ("tail", "object", "obj", "e2", "entity2"),
}
# These often name a row's provenance and its class, so they apply only if no other prefix does.
_FALLBACK_PREFIXES = {"head": "source", "tail": "target"}
# For the suffix of each entity role, the suffixes of its column names.
_ENTITY_SUFFIXES = {
    "": ("", "text", "name"),
    "_start": ("start", "offset"),
    "_end": ("end",),
    "_type": ("type",),
}
ENTITY_ROLES = tuple(entity + suffix for entity in _ENTITY_PREFIXES for suffix in _ENTITY_SUFFIXES)
COLUMN_ROLES = (*_NAMES_BY_ROLE, *ENTITY_ROLES)
_NO_BREAK_SPACES = str.maketrans("\xa0\u202f", "  ")
_PREDICTED_TRIPLE = ("subject", "relation", "object")

type _Header = tuple[object, ...]
type _CandidatesByRole = dict[str, list[Any]]


class MissingEntitiesError(FieldError):
    """A row has a text, but neither tags nor columns for its entities."""


def normalize_column(column: object) -> str:
    """Returns the name in lower case, without spaces, underscores and hyphens."""
    return re.sub(r"[\s_\ufeff-]", "", str(column)).lower()


def _match_names(header: _Header, names_by_role: dict[str, list[str]]) -> _CandidatesByRole:
    matches = {
        role: [column for name in names for column in header if normalize_column(column) == name]
        for role, names in names_by_role.items()
    }
    return {role: columns for role, columns in matches.items() if columns}


@lru_cache(maxsize=64)
def _match_prefix(header: _Header, entity: str, prefix: str) -> _CandidatesByRole:
    """Returns the columns that start with `prefix`, by their role for `entity` (head or tail)."""
    names_by_role = {
        entity + role_suffix: [prefix + suffix for suffix in suffixes]
        for role_suffix, suffixes in _ENTITY_SUFFIXES.items()
    }
    return _match_names(header, names_by_role)


def _match_entity(header: _Header, entity: str) -> _CandidatesByRole:
    """Returns the columns of the best prefix, so `subject` beside `head_start` is not the head."""
    start_role = f"{entity}_start"
    groups = [_match_prefix(header, entity, prefix) for prefix in _ENTITY_PREFIXES[entity]]
    best = max(groups, key=lambda group: (entity in group or start_role in group, bool(group)))
    if entity not in best or start_role in best:
        return best
    others = [column for group in groups if group is not best for column in group.get(entity, ())]
    return best | {entity: best[entity] + others}


def _remove_predicted(header: _Header) -> _Header:
    """Removes the triple that `predict` writes beside its prediction: it is not an annotation."""
    if not {"prediction", "probability", *_PREDICTED_TRIPLE} <= set(header):
        return header
    return tuple(
        column
        for column in header
        if column not in _PREDICTED_TRIPLE or f"predicted_{column}" in header
    )


@lru_cache(maxsize=64)
def find_candidate_columns(header: _Header) -> _CandidatesByRole:
    """Returns the candidate columns for each role, the most likely first. Do not mutate it."""
    header = _remove_predicted(header)
    candidates = _match_names(header, _NAMES_BY_ROLE)
    for entity in _ENTITY_PREFIXES:
        candidates |= _match_entity(header, entity)
    return candidates


def get_column_roles(header: _Header) -> dict[Any, str]:
    """Returns a mapping from the most likely column for each role to that role."""
    return {columns[0]: role for role, columns in find_candidate_columns(header).items()}


def is_header(cells: Iterable[object], text_column: str = "") -> bool:
    """Returns whether `cells` name a text column: a default name, or `text_column`."""
    cells = tuple(cells)
    names = _NAMES_BY_ROLE["text"]
    if text_column:
        names = [*names, normalize_column(text_column)]
    has_text = any(normalize_column(cell) in names for cell in cells)
    return has_text and not any(TAG.search(str(cell)) for cell in cells)


def _select_columns(header: _Header, cells: Fields) -> dict[str, Any]:
    """Returns the column for each role. Raises `AmbiguityError` if the row allows two."""
    candidates = find_candidate_columns(header)
    texts = {column: str(cells.get(column, "")) for column in candidates.get("text", ())}
    texts = {column: text for column, text in texts.items() if TAG.search(text)} or texts
    text = next(iter(texts.values()), "")
    is_tagged = bool(TAG.search(text))
    if not is_tagged and not candidates.keys() & ENTITY_ROLES:
        head, tail = (_match_prefix(header, *pair) for pair in _FALLBACK_PREFIXES.items())
        candidates = candidates | head | tail if head and tail else candidates
    selected = {}
    for role, columns in candidates.items():
        selected[role], *competing = texts if role == "text" else columns
        if role == "text":  # a column with the enclosing article passes through
            competing = [column for column in competing if text not in texts[column]]
        elif role in _ENTITY_PREFIXES:
            # Tags or an offset confirm the name, and an entity id does not occur in the text.
            has_offset = any(column in cells for column in candidates.get(f"{role}_start", ()))
            if is_tagged or has_offset:
                continue
            competing = [column for column in competing if _occurs_in(cells.get(column), text)]
        if competing:
            values = {column: cells.get(column) for column in (selected[role], *competing)}
            fields.validate_agreement(role, values)
    return selected


def _occurs_in(value: object, text: str) -> bool:
    return isinstance(value, str) and not value.isdecimal() and bool(value) and value in text


def _parse_row(raw: RawRow, default_id: str) -> ParsedRow:
    _, cells = fields.split_fields(raw.value, ())
    selected = _select_columns(raw.header or tuple(cells), cells)
    known = {role: cells.pop(column) for role, column in selected.items() if column in cells}
    extra = {role: known[role] for role in ("document", "split") if role in known} | cells
    text = fields.parse_string(known.get("text"), "sentence")
    row_id = fields.parse_row_id(known.get("id"), default_id)
    relations = [RelationAnnotation(0, 1, fields.parse_label(known.get("label")))]
    if TAG.search(text):
        text, mentions = _parse_tagged_mentions(known, text, raw.origin)
    elif {"head", "head_start"} & selected.keys():
        try:
            mentions = [_parse_mention(known, entity, text) for entity in _ENTITY_PREFIXES]
        except FieldError as error:
            raise FieldError(f"{error}{_describe_selection(selected)}") from error
    else:
        raise MissingEntitiesError(
            f"no <e1> tag in {format_excerpt(text)}, and no column has the head. {TAG_ADVICE}"
        )
    return ParsedRow(raw.origin, row_id, text, mentions, relations, extra)


def _parse_tagged_mentions(known: Fields, sentence: str, origin: str) -> tuple[str, list[Mention]]:
    """Returns the text without tags, and the two mentions, which must match their columns."""
    record = parse_tagged(sentence, "", origin)
    mentions = []
    for entity, span in (("head", record.head), ("tail", record.tail)):
        name = record.text[span.start : span.end]
        if fields.normalize_name(str(known.get(entity, name))) != fields.normalize_name(name):
            raise FieldError(
                f"the {entity} is {format_excerpt(known[entity])}, but its tags enclose "
                f"{format_excerpt(name)}."
            )
        extra = fields.build_type_extra(known.get(f"{entity}_type"))
        mentions.append(Mention(span.start, span.end, None, extra, is_exact=True))
    return record.text, mentions


def _describe_selection(selected: dict[str, Any]) -> str:
    """Returns a sentence that names the entity columns, unless they are `head` and `tail`."""
    columns = {entity: selected[entity] for entity in _ENTITY_PREFIXES if entity in selected}
    if all(entity == column for entity, column in columns.items()):
        return ""
    pairs = " and ".join(f"the {entity} from {column!r}" for entity, column in columns.items())
    return f" relax reads {pairs}; --columns=head=NAME,tail=NAME selects other columns."


def _parse_mention(known: Fields, entity: str, text: str) -> Mention:
    name = fields.parse_entity_name(known.get(entity))
    extra = fields.build_type_extra(known.get(f"{entity}_type"))
    start_role, end_role = f"{entity}_start", f"{entity}_end"
    if start_role not in known:
        return find_mention(name, text, entity, extra)
    if name is None and end_role not in known:
        raise FieldError(f"the {entity} has a start, but neither a name nor an end.")
    end = fields.parse_integer(known[end_role], end_role) if end_role in known else None
    start = fields.parse_integer(known[start_role], start_role)
    return Mention(start, end, name and name.strip(), extra)


def find_mention(name: str | None, text: str, entity: str, extra: Fields) -> Mention:
    """Returns the only occurrence of `name` in `text`. Matches at word boundaries take precedence.

    Raises:
        FieldError: the name of `entity` (head or tail) is missing, or does not occur exactly once.
    """
    if not name or not (name := name.strip()):
        raise FieldError(f"the {entity} is missing.")
    pattern = regex.escape(name.translate(_NO_BREAK_SPACES))
    matches = regex.finditer(pattern, text.translate(_NO_BREAK_SPACES), overlapped=True)
    spans = [match.span() for match in matches]
    spans = [span for span in spans if not splits_word(text, *span)] or spans
    if not spans:
        raise FieldError(
            f"the {entity} {format_excerpt(name)} does not occur in {format_excerpt(text)}."
        )
    if len(spans) > 1:
        raise FieldError(
            f"the {entity} {format_excerpt(name)} occurs {len(spans)} times in the text. Select "
            f"one with an offset ({entity}_offset), or with <e1> and <e2> tags."
        )
    start, end = spans[0]
    return Mention(start, end, None, extra, is_exact=True)


TABLE = Format("table", is_header, _parse_row)

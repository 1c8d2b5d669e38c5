"""Offset conventions, and the conversion of a mention's offsets to Python string indices."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from data_pipelines.errors import UserError
from data_pipelines.formats.fields import normalize_name
from data_pipelines.formats.rows import Mention, ParsedRow

type Spans = list[tuple[int, int]]

# Each unit is its description in messages.
CHARACTERS = "characters"
TOKENS = "tokens"
UTF16 = "UTF-16 units, where an emoji is two"
LF_CHARACTERS = "characters, where CR LF is one"
_UTF8 = "UTF-8 bytes"
_CRLF_CHARACTERS = "characters, where a line break is two"
_CHARACTER_SIZES: dict[str, Callable[[str], int]] = {
    UTF16: lambda character: 1 + (character > "\uffff"),
    _UTF8: lambda character: len(character.encode(errors="replace")),
    LF_CHARACTERS: lambda character: character != "\r",
    _CRLF_CHARACTERS: lambda character: 1 + (character == "\n"),
}
# For each indexing, the amounts to add to the start and to the end.
_SHIFTS = {
    "from 0, end exclusive": (0, 0),
    "from 0, end inclusive": (0, 1),
    "from 1, end inclusive": (-1, 0),
    "from 1, end exclusive": (-1, -1),  # also if a byte order mark was counted
}
# The terms of `--offsets`.
UNIT_TERMS = {
    "characters": CHARACTERS,
    "utf16": UTF16,
    "utf8": _UTF8,
    "tokens": TOKENS,
    "lf": LF_CHARACTERS,
    "crlf": _CRLF_CHARACTERS,
}
INDEXING_TERMS = {
    "exclusive": "end exclusive",
    "inclusive": "end inclusive",
    "from0": "from 0",
    "from1": "from 1",
}


class Convention(NamedTuple):
    """What offsets count, their first index, and whether the end is inclusive."""

    unit: str
    indexing: str

    def __str__(self) -> str:
        return f"{self.unit}, {self.indexing}"

    @property
    def terms(self) -> list[str]:
        """The terms of `--offsets` that select this convention, the unit first."""
        parts = (self.unit, *self.indexing.split(", "))
        return [term for term, part in (UNIT_TERMS | INDEXING_TERMS).items() if part in parts]


def list_conventions(default_unit: str) -> list[Convention]:
    """Returns all conventions, the most likely first."""
    units = dict.fromkeys([default_unit, CHARACTERS, *_CHARACTER_SIZES, TOKENS])
    return [Convention(unit, indexing) for indexing in _SHIFTS for unit in units]


def split_terms(offsets: str) -> set[str]:
    """Returns the normalized terms of `offsets`, the value of `--offsets`."""
    return set(re.sub(r"[\s_-]", "", offsets).lower().split(",")) - {""}


def parse_offsets(offsets: str, default_unit: str = CHARACTERS) -> list[Convention]:
    """Returns the conventions that match every term of `--offsets`, the most likely first.

    Raises:
        UserError: a term is unknown, or two terms contradict each other.
    """
    conventions = list_conventions(default_unit)
    if terms := split_terms(offsets):
        conventions = [convention for convention in conventions if terms <= set(convention.terms)]
    if not conventions:
        raise UserError(
            f"--offsets={offsets} must list at most one of each: {', '.join(UNIT_TERMS)}; "
            "exclusive, inclusive; from0, from1."
        )
    return conventions


def locate_mentions(row: ParsedRow, convention: Convention) -> Spans | None:
    """Returns `locate_mention` for each mention of `row`, or None if any is None."""
    spans = []
    for mention in row.mentions:
        if (span := locate_mention(row, mention, convention)) is None:
            return None
        spans.append(span)
    return spans


def locate_mention(
    row: ParsedRow, mention: Mention, convention: Convention
) -> tuple[int, int] | None:
    """Returns the string indices of `mention`, or None if they do not match its name."""
    span = convert_offsets(row, mention, convention)
    if span is None or mention.name is None:
        return span
    start, end = span
    actual = row.text[start:end]
    if actual == mention.name:
        return span
    texts = _join_fragments(row, mention, convention) if mention.fragments else [actual]
    if not actual.strip() or normalize_name(mention.name) not in map(normalize_name, texts):
        return None
    return end - len(actual.lstrip()), start + len(actual.rstrip())


def _join_fragments(row: ParsedRow, mention: Mention, convention: Convention) -> list[str]:
    """Returns the text of a discontinuous mention, in file order and in text order."""
    fragments = (Mention(start, end, None, {}) for start, end in mention.fragments)
    spans = [span for part in fragments if (span := convert_offsets(row, part, convention))]
    return ["".join(get_span_texts(row.text, order)) for order in (spans, sorted(spans))]


def get_span_texts(text: str, spans: Spans) -> list[str]:
    """Returns the substring of `text` for each span."""
    return [text[start:end] for start, end in spans]


def convert_offsets(
    row: ParsedRow, mention: Mention, convention: Convention
) -> tuple[int, int] | None:
    """Returns the string indices of `mention`, or None if they are out of range."""
    if mention.is_exact:
        return mention.start, mention.end or 0
    text = row.text
    start_shift, end_shift = _SHIFTS[convention.indexing]
    start = mention.start + start_shift
    end = None if mention.end is None else mention.end + end_shift
    if start < 0:
        return None
    if convention.unit == TOKENS:
        if not (span := _get_token_span(row, start, start if end is None else end - 1)):
            return None
        start = span[0]
        end = None if end is None else span[1]
    elif convention.unit != CHARACTERS and (not text.isascii() or "\n" in text):
        unit_offsets = _compute_unit_offsets(text, convention.unit)
        start = bisect_left(unit_offsets, start)
        end = None if end is None else bisect_left(unit_offsets, end)
    if end is None:
        end = start + len(mention.name or "")
    return (start, end) if start <= end <= len(text) else None


def _get_token_span(row: ParsedRow, first: int, last: int) -> tuple[int, int] | None:
    """Returns the string indices of the tokens `first` through `last`."""
    if length_sums := row.token_length_sums:
        if not first <= last < len(length_sums) - 1:
            return None
        return length_sums[first] + first, length_sums[last + 1] + last  # one space per gap
    tokens = _split_on_whitespace(row.text)
    return (tokens[first][0], tokens[last][1]) if first <= last < len(tokens) else None


@lru_cache(maxsize=1)
def _split_on_whitespace(text: str) -> Spans:
    return [match.span() for match in re.finditer(r"\S+", text)]


@lru_cache(maxsize=len(_CHARACTER_SIZES))
def _compute_unit_offsets(text: str, unit: str) -> Sequence[int]:
    """Returns the offset in `unit` of each string index, including `len(text)`."""
    return array("i", accumulate(map(_CHARACTER_SIZES[unit], text), initial=0))

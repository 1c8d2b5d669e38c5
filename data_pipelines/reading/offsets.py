"""Infers the offset convention under which the offsets of a file match its entities."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from itertools import compress

from data_pipelines.errors import UserError
from data_pipelines.formats.fields import AmbiguityError, InputError
from data_pipelines.formats.rows import EndEvidence, ParsedRow
from data_pipelines.io.lines import format_excerpt
from data_pipelines.reading.conventions import (
    CHARACTERS,
    INDEXING_TERMS,
    LF_CHARACTERS,
    TOKENS,
    UNIT_TERMS,
    UTF16,
    Convention,
    Spans,
    convert_offsets,
    get_span_texts,
    list_conventions,
    locate_mention,
    locate_mentions,
    parse_offsets,
    split_terms,
)
from data_pipelines.reading.word_boundaries import count_misaligned

log = logging.getLogger(__name__)

# An end type needs this many votes, and this multiple of the votes of the other type.
_MIN_END_VOTES = 2
_MIN_END_VOTE_RATIO = 3


class OffsetResolver:
    """Converts the offsets of one input's rows to Python string indices.

    It starts with the conventions that match the most rows of `sample`, and then keeps those that
    match every row so far. `offsets`, the value of `--offsets`, restricts the conventions.

    Raises:
        UserError: `sample` does not determine the convention.
    """

    def __init__(self, sample: Sequence[ParsedRow], offsets: str = "") -> None:
        self._offset_kind = _get_offset_kind(sample[0]) if sample else (False, False)
        self._sample = [row for row in sample if _get_offset_kind(row) == self._offset_kind]
        self._offsets = offsets
        terms = split_terms(offsets)
        self._has_explicit_unit = bool(terms & UNIT_TERMS.keys())
        has_tokens, has_end_evidence = self._offset_kind
        if has_end_evidence and not terms & {"inclusive", "exclusive"}:
            offsets += f",{_infer_end_type(self._sample)}"
        self._has_exclusive_variant = has_end_evidence and offsets.endswith(",exclusive")
        self._candidates = parse_offsets(offsets, TOKENS if has_tokens else CHARACTERS)
        self._default = self._candidates[0]
        self._differ_only_in_size = False
        if not all(self._match_row(row, self._default) for row in self._sample if row.mentions):
            self._candidates = self._select_by_vote(self._candidates)
        mentions = (mention for row in self._sample for mention in row.mentions)
        has_names = any(mention.name or mention.is_exact for mention in mentions)
        if self._uses_default and not has_names and not terms & INDEXING_TERMS.keys():
            _validate_word_alignment(self._sample, self._default)

    @property
    def convention(self) -> Convention:
        """The most likely convention, given the rows so far."""
        return self._candidates[0]

    @property
    def is_inferred(self) -> bool:
        """Whether `convention` is neither the format's default nor the one in `--offsets`."""
        return self._has_exclusive_variant or not self._uses_default

    @property
    def _uses_default(self) -> bool:
        return self._candidates[0] == self._default

    def resolve_spans(self, row: ParsedRow) -> Spans:
        """Returns the string indices of each mention of `row`.

        Raises:
            UserError: no remaining convention matches `row`.
            AmbiguityError: several match, and the format gives no reason to prefer one.
        """
        if all(mention.is_exact for mention in row.mentions):
            return [(mention.start, mention.end or 0) for mention in row.mentions]
        if _get_offset_kind(row) != self._offset_kind:  # a Python list may mix formats
            return resolve_row_spans(row, self._offsets)
        for convention in self._candidates:
            if spans := self._match_row(row, convention):
                return self._narrow_candidates(row, spans)
        raise UserError(self._describe_mismatch(row))

    def _select_by_vote(self, conventions: Sequence[Convention]) -> list[Convention]:
        """Returns the `conventions` that match the most rows of the sample."""
        votes = Counter(
            convention
            for row in self._sample
            for convention in conventions
            if self._match_row(row, convention)
        )
        max_votes = max(votes.values(), default=0)
        return [convention for convention in conventions if votes[convention] == max_votes]

    def _narrow_candidates(self, row: ParsedRow, spans: Spans) -> Spans:
        """Keeps the candidates that agree on `row`, and returns their spans."""
        if self._differ_only_in_size and row.text.isascii() and "\n" not in row.text:
            return spans
        if self._uses_default and not row.token_length_sums and _has_exact_names(row):
            # A shifted indexing would keep matching entities that have extra spaces around them.
            indexing = self._default.indexing
            self._candidates = [c for c in self._candidates if c.indexing == indexing]
        matches = {c: match for c in self._candidates if (match := self._match_row(row, c))}
        is_ambiguous = len({_get_names(row, match) for match in matches.values()}) > 1
        if is_ambiguous and row.has_uncertain_unit:
            matches = {c: matches[c] for c in self._select_by_vote(list(matches))}
            _validate_unambiguous(row, matches)
            spans = next(iter(matches.values()))
        elif is_ambiguous and row.is_document:
            log.warning(
                "%s: the offsets match several conventions. They are read as %s, which gives %s. "
                "Check that.",
                row.origin,
                next(iter(matches)),
                format_excerpt(get_span_texts(row.text, spans)),
            )
        self._candidates = [convention for convention in matches if matches[convention] == spans]
        kinds = {
            (convention.unit == TOKENS, convention.indexing) for convention in self._candidates
        }
        self._differ_only_in_size = len(kinds) == 1
        return spans

    def _match_row(self, row: ParsedRow, convention: Convention) -> Spans | None:
        spans = locate_mentions(row, convention)
        return spans if spans and self._is_plausible(row, convention, spans) else None

    def _is_plausible(self, row: ParsedRow, convention: Convention, spans: Spans) -> bool:
        """Returns whether `convention` is acceptable for the mentions that have no name to check.

        These follow the default convention, or else the browser's that best aligns with words.
        """
        if None not in [mention.name for mention in row.mentions]:
            return True
        checked = {(m.start, m.end) for m in row.mentions if m.name is not None or m.is_exact}
        if all((mention.start, mention.end) in checked for mention in row.mentions):
            return True
        plausible = [self._default._replace(unit=u) for u in (CHARACTERS, UTF16, LF_CHARACTERS)]
        if convention not in plausible or row.token_length_sums or self._has_explicit_unit:
            return convention == self._default
        if row.text.isascii() and "\r" not in row.text:
            return True
        alternatives = filter(None, (locate_mentions(row, other) for other in plausible))
        best_alignment = min(count_misaligned(row.text, other) for other in alternatives)
        return count_misaligned(row.text, spans) == best_alignment

    def _describe_mismatch(self, row: ParsedRow) -> str:
        convention = self.convention
        mismatches = (m for m in row.mentions if not locate_mention(row, m, convention))
        mention = next(mismatches, row.mentions[0])
        name = "an entity" if mention.name is None else f"the entity {format_excerpt(mention.name)}"
        offsets = mention.start if mention.end is None else f"{mention.start} to {mention.end}"
        if span := convert_offsets(row, mention, convention):
            actual = format_excerpt(row.text[span[0] : span[1]])
        elif row.token_length_sums:
            actual = f"out of range for a text of {len(row.token_length_sums) - 1} tokens"
        else:
            actual = f"out of range for a text of {len(row.text)} characters"
        message = (
            f"{mention.origin or row.origin}: {name} has the offsets {offsets}, which is {actual}. "
            f"Offsets are read as {convention}."
        )
        for other in list_conventions(self._default.unit):
            if self._match_row(row, other):
                return f"{message} This row alone matches {other}; a file must use one convention."
        return message


def resolve_row_spans(row: ParsedRow, offsets: str = "") -> Spans:
    """Returns `OffsetResolver.resolve_spans` for a row that shares no convention with others."""
    return OffsetResolver([row], offsets).resolve_spans(row)


def _get_offset_kind(row: ParsedRow) -> tuple[bool, bool]:
    return bool(row.token_length_sums), row.end_evidence is not None


def _get_names(row: ParsedRow, spans: Spans) -> tuple[str, ...]:
    return tuple(row.text[start:end].strip() for start, end in spans)


def _has_exact_names(row: ParsedRow) -> bool:
    return all(m.end and m.name and row.text[m.start : m.end] == m.name for m in row.mentions)


def _validate_unambiguous(row: ParsedRow, matches: dict[Convention, Spans]) -> None:
    """Raises `AmbiguityError` if the `matches` select different entity names from `row`."""
    unit_terms: dict[tuple[str, ...], str] = {}
    for convention, spans in matches.items():
        unit_terms.setdefault(_get_names(row, spans), convention.terms[0])
    if len(unit_terms) > 1:
        differs = [len(set(variants)) > 1 for variants in zip(*unit_terms, strict=True)]
        choices = (
            f"--offsets={term} gives {format_excerpt(list(compress(names, differs)))}"
            for names, term in unit_terms.items()
        )
        raise AmbiguityError(
            f"the offsets match several conventions. Select one: {', and '.join(choices)}."
        )


def _infer_end_type(sample: Sequence[ParsedRow]) -> str:
    """Returns `inclusive` or `exclusive`, from the rows' `end_evidence`, or raises `UserError`."""
    evidence = [row.end_evidence or EndEvidence(0, 0, "") for row in sample]
    votes = Counter(
        inclusive=sum(item.inclusive_votes for item in evidence),
        exclusive=sum(item.exclusive_votes for item in evidence),
    )
    if max(votes.values()) < _MIN_END_VOTES or min(votes.values()):  # the layout breaks a tie
        votes.update(dict.fromkeys({item.layout for item in evidence} - {""}, _MIN_END_VOTES))
    (end_type, vote_count), (_, other_vote_count) = votes.most_common(2)
    if vote_count >= max(_MIN_END_VOTES, _MIN_END_VOTE_RATIO * other_vote_count):
        return end_type
    conventions = [parse_offsets(f"tokens,{term}")[0] for term in ("inclusive", "exclusive")]
    for row in sample:
        inclusive, exclusive = (locate_mentions(row, convention) for convention in conventions)
        if inclusive and exclusive:
            raise UserError(
                f"{row.origin}: the end offsets match two conventions. Select one: "
                "--offsets=inclusive, as in TACRED, gives "
                f"{format_excerpt(get_span_texts(row.text, inclusive))}, and "
                "--offsets=exclusive, as in Hugging Face's copy, gives "
                f"{format_excerpt(get_span_texts(row.text, exclusive))}."
            )
    return end_type  # no row matches both, so a row of the other type becomes a row error


def _validate_word_alignment(sample: Sequence[ParsedRow], default: Convention) -> None:
    """Raises `InputError` if most spans split a word under `default`, and none under another."""
    rows = [row for row in sample if row.mentions and not row.token_length_sums]
    mention_count = sum(len(row.mentions) for row in rows)
    if not mention_count / 2 < _count_unexplained(rows, default) < math.inf:
        return
    conventions = list_conventions(default.unit)
    if alternative := next((c for c in conventions if not _count_unexplained(rows, c)), None):
        row = next(row for row in rows if _count_unexplained([row], default))
        default_names, alternative_names = (
            format_excerpt(get_span_texts(row.text, locate_mentions(row, convention) or []))
            for convention in (default, alternative)
        )
        raise InputError(
            f"{row.origin}: most entities in this input split a word, as in {default_names}. With "
            f"offsets read as {alternative}, these are {alternative_names}.",
            f"If the first are correct, pass --offsets={','.join(default.terms)}, and if the "
            f"second are, pass --offsets={','.join(alternative.terms)}.",
            'Add a "text" field to each entity, so that its offsets can be checked.',
        )


def _count_unexplained(rows: Sequence[ParsedRow], convention: Convention) -> float:
    """Returns the sum of `Misalignment.unexplained_count`, or infinity if a span is invalid."""
    count = 0
    for row in rows:
        if not (spans := locate_mentions(row, convention)):
            return math.inf
        count += count_misaligned(row.text, spans).unexplained_count
    return count

"""The output of a format's parser: a row as the file states it, with unchecked offsets."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from data_pipelines.io.raw_row import RawRow

type Fields = Mapping[str, Any]


class Mention(NamedTuple):
    """An entity's offsets, in the file's convention."""

    start: int
    end: int | None  # None if the length of `name` determines it
    name: str | None  # the entity's text, if the file states it
    extra: Fields
    fragments: Sequence[tuple[int, int]] = ()  # of a discontinuous span
    origin: str = ""  # if it is on a different line than its row
    is_exact: bool = False  # the parser computed the offsets, so they are Python string indices


class RelationAnnotation(NamedTuple):
    """A relation between two of a row's `mentions`."""

    head_index: int
    tail_index: int
    label: str | int | None
    symmetric: bool = False


class EndEvidence(NamedTuple):
    """Votes on whether a row's end offsets are inclusive, in a format that has both variants."""

    inclusive_votes: int
    exclusive_votes: int
    layout: str  # "inclusive" or "exclusive" if the row's fields identify its writer, else ""


class ParsedRow(NamedTuple):
    """A text with its annotations.

    Attributes:
        relations: None for an unannotated document.
        token_length_sums: If offsets count tokens, their cumulative lengths, starting with 0.
        is_document: Whether the row comes from a document-level format.
        warnings: The reader logs each one once, with the number of rows that have it.
        has_uncertain_unit: Whether the writer may count either characters or UTF-16 units.
    """

    origin: str
    id: str | int
    text: str
    mentions: Sequence[Mention]
    relations: Sequence[RelationAnnotation] | None
    extra: Fields
    token_length_sums: Sequence[int] | None = None
    is_document: bool = False
    warnings: tuple[str, ...] = ()
    end_evidence: EndEvidence | None = None
    has_uncertain_unit: bool = False


class SkippedRow(NamedTuple):
    """A valid row that is not data, such as one that the annotator rejected."""

    reason: str


class Format(NamedTuple):
    """An annotation format.

    Attributes:
        name: Its `--input_format` value.
        matches: Whether a row, with lower-case field names, is in this format.
        parse: Takes a row, and the id to use if the row has none. Raises `UserError`.
        is_document_level: Whether a row lists all entities, and unannotated pairs are unrelated.
    """

    name: str
    matches: Callable[[Fields], bool]
    parse: Callable[[RawRow, str], ParsedRow | SkippedRow]
    is_document_level: bool = False

"""The record that every reader yields: a text, two entities and an optional label."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from data_pipelines.errors import UserError
from data_pipelines.schema.labels import (
    BACKWARD,
    TypePair,
    flip_direction,
    is_null,
    split_label,
    unescape_label,
)

PLACEHOLDER = "something"
SENTENCE_SPAN_FIELD = "sentences_spanned"  # marks a pair that was generated from a document
MAX_SENTENCE_SPAN = 8


@dataclass(frozen=True, slots=True)
class Span:
    """Python string indices, end exclusive. `extra` holds `type` and any unknown fields."""

    start: int
    end: int
    extra: Mapping[str, Any] = field(default_factory=dict)

    def to_json(self, text: str) -> dict[str, Any]:
        """Returns the span as a JSON object, with its substring of `text`."""
        start, end = self.start, self.end
        return {"start": start, "end": end, "text": text[start:end], **self.extra}


@dataclass(frozen=True, slots=True)
class Record:
    """One entity pair in a text.

    Attributes:
        extra: Other fields of the input, which are copied to the output.
        origin: The file and line, for messages.
        entities: In training, all entities of the text, if known. The tagger's targets.
        soft_labels: A teacher's labels and weights, which replace `label` in the loss.
    """

    id: str | int
    text: str
    head: Span
    tail: Span
    label: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    origin: str = field(default="input", compare=False)
    entities: tuple[Span, ...] = field(default=(), compare=False)
    soft_labels: tuple[tuple[str, float], ...] = field(default=(), compare=False)

    def to_json(self) -> dict[str, Any]:
        """Returns the record as a JSON object, with the user's spelling of the label."""
        return {
            "id": self.id,
            "text": self.text,
            "head": self.head.to_json(self.text),
            "tail": self.tail.to_json(self.text),
            **({} if self.label is None else {"label": unescape_label(self.label)}),
            **self.extra,
        }

    def get_gold_label(self) -> str:
        """Returns `label`. Raises `UserError` if it is None."""
        if self.label is None:
            raise UserError(
                f"{self.origin}: this sentence has no label. Training and scoring require one "
                "for each sentence; `relax predict` accepts unlabelled input."
            )
        return self.label

    @property
    def offsets(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The start and end of the head, and of the tail."""
        return (self.head.start, self.head.end), (self.tail.start, self.tail.end)

    @property
    def head_is_later(self) -> bool:
        """Whether the head follows the tail in the text."""
        return self.offsets[0] > self.offsets[1]

    @property
    def types(self) -> TypePair:
        """The lowercase types of the head and the tail. A missing type is an empty string."""
        head, tail = self.head.extra.get("type") or "", self.tail.extra.get("type") or ""
        return str(head).lower(), str(tail).lower()

    @property
    def sentences_spanned(self) -> int:
        """The number of sentences that a generated pair spans, or 0 if the user listed the pair."""
        sentence_span = self.extra.get(SENTENCE_SPAN_FIELD)
        return sentence_span if isinstance(sentence_span, int) else 0

    @property
    def is_implicit_negative(self) -> bool:
        """Whether this is a pair that was generated from a document, and has a null label."""
        return bool(self.sentences_spanned) and is_null(self.label or "")

    @property
    def is_symmetric(self) -> bool:
        """Whether the label holds in both orders."""
        return self.extra.get("symmetric") is True

    def get_subject_and_object(self, label: str) -> tuple[Span, Span]:
        """Returns the subject and the object of the relation `label`."""
        is_backward = split_label(label)[1] == BACKWARD
        return (self.tail, self.head) if is_backward else (self.head, self.tail)

    def swap_entities(self) -> Record:
        """Returns a copy with head and tail swapped, and the labels' directions flipped."""
        label = self.label and flip_direction(self.label)
        soft_labels = tuple((flip_direction(name), weight) for name, weight in self.soft_labels)
        return replace(self, head=self.tail, tail=self.head, label=label, soft_labels=soft_labels)

    def strip_direction(self) -> Record:
        """Returns a copy whose label has no direction suffix."""
        return replace(self, label=self.label and split_label(self.label)[0])


def fill_empty_entities(record: Record) -> Record:
    """Returns `record` with `PLACEHOLDER` in each empty entity, or itself if none is empty."""
    text, head, tail = record.text, record.head, record.tail
    if text[head.start : head.end].strip() and text[tail.start : tail.end].strip():
        return record
    for name, other_name in (("head", "tail"), ("tail", "head")):
        span, other, text = getattr(record, name), getattr(record, other_name), record.text
        if text[span.start : span.end].strip():
            continue
        index = span.start
        before = " " if text[index - 1 : index].strip() else ""
        inserted = before + PLACEHOLDER + (" " if text[index : index + 1].strip() else "")
        start = index + len(before)
        is_shifted = other.start >= index
        spans = {
            name: replace(span, start=start, end=start + len(PLACEHOLDER)),
            other_name: replace(
                other,
                start=other.start + len(inserted) * is_shifted,
                end=other.end + len(inserted) * (is_shifted or other.end > index),
            ),
        }
        record = replace(record, text=text[:index] + inserted + text[index:], **spans)
    return record

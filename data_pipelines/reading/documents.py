"""Splits an annotated document into sentences, and enumerates the entity pairs in them."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from data_pipelines.formats.fields import FieldError
from data_pipelines.formats.rows import ParsedRow
from data_pipelines.reading.conventions import Spans
from data_pipelines.schema.labels import BACKWARD, is_null, normalize_label, split_label
from data_pipelines.schema.records import MAX_SENTENCE_SPAN, SENTENCE_SPAN_FIELD, Record, Span
from data_pipelines.text.segmentation import find_sentence_bounds

MAX_ENTITIES = 300  # per sentence
_MAX_SENTENCE_TOKENS = 199  # a longer tokenized row is split into sentences

type _EntityPair = tuple[int, int]  # indices of the head and the tail
type _PairLabels = dict[_EntityPair, list[str]]


class Document(NamedTuple):
    """A text with its sentences, entities and relations.

    Attributes:
        number: The position in its input, which starts the id of each record.
        sentences: The start and end offset of each sentence.
        entities: Distinct, and in text order.
        sentence_indices: The sentence of each entity.
        labels: The labels of each annotated pair, or None if the document is unannotated.
    """

    origin: str
    number: int
    text: str
    extra: Mapping[str, Any]
    sentences: Spans
    entities: list[Span]
    sentence_indices: list[int]
    labels: _PairLabels | None

    def get_sentence_span(self, pair: _EntityPair) -> int:
        """Returns the number of sentences from one entity of `pair` through the other."""
        return abs(self.sentence_indices[pair[0]] - self.sentence_indices[pair[1]]) + 1

    @property
    def max_sentence_span(self) -> int:
        """The largest sentence span of a relation, ignoring those above `MAX_SENTENCE_SPAN`."""
        spans = (
            self.get_sentence_span(pair)
            for pair, labels in (self.labels or {}).items()
            if not all(map(is_null, labels))
        )
        return max((span for span in spans if span <= MAX_SENTENCE_SPAN), default=1)

    def generate_records(
        self, max_sentence_span: int, null_label: str, symmetric_relations: set[str]
    ) -> Iterator[Record]:
        """Yields a record for each label of each pair. Its text is the sentences of the pair.

        Args:
            max_sentence_span: The limit for unannotated pairs. Annotated pairs have none.
            null_label: The label of the unannotated pairs of an annotated document.
            symmetric_relations: Normalized relations, which apply to both orders of a pair.
        """
        pair_labels = _mirror_labels(self.labels or {}, symmetric_relations)
        default_labels = [None if self.labels is None else null_label]
        for (first, last), pairs in self._group_pairs(pair_labels, max_sentence_span):
            offset = self.sentences[first][0]
            text = self.text[offset : self.sentences[last][1]]
            extra = {**self.extra, SENTENCE_SPAN_FIELD: last - first + 1}
            entity_indices = set().union(*pairs)
            spans = {index: _shift_span(self.entities[index], -offset) for index in entity_indices}
            for head, tail in pairs:
                for label_index, label in enumerate(
                    pair_labels.get((head, tail)) or default_labels
                ):
                    suffix = f"+{label_index}" if label_index else ""
                    is_symmetric = _is_symmetric(label, symmetric_relations)
                    yield Record(
                        f"{self.number}:{head}-{tail}{suffix}",
                        text,
                        spans[head],
                        spans[tail],
                        label,
                        extra | {"symmetric": True} if is_symmetric else extra,
                        self.origin,
                    )

    def _group_pairs(
        self, pair_labels: _PairLabels, max_sentence_span: int
    ) -> Iterator[tuple[tuple[int, ...], list[_EntityPair]]]:
        """Yields the indices of a first and a last sentence, with the sorted pairs they contain."""
        entities_by_sentence = defaultdict(list)
        for entity_index, sentence_index in enumerate(self.sentence_indices):
            entities_by_sentence[sentence_index].append(entity_index)
        annotated_only = defaultdict(list)  # the pairs that are not enumerated below
        for pair in pair_labels:
            if pair[0] == pair[1] or self.get_sentence_span(pair) > max_sentence_span:
                window = tuple(sorted(self.sentence_indices[index] for index in pair))
                annotated_only[window].append(pair)
        windows = {
            (first, last)
            for first in entities_by_sentence
            for last in range(first, first + max_sentence_span)
            if last in entities_by_sentence
        }
        for window in sorted(windows | annotated_only.keys()):
            pairs = set(annotated_only.get(window, ()))
            if window in windows:
                heads, tails = (entities_by_sentence[index] for index in window)
                pairs.update((head, tail) for head in heads for tail in tails if head != tail)
                pairs.update([(tail, head) for head, tail in pairs])
            yield window, sorted(pairs)


def _shift_span(span: Span, shift: int) -> Span:
    return Span(span.start + shift, span.end + shift, span.extra)


def _is_symmetric(label: str | None, symmetric_relations: set[str]) -> bool:
    return bool(symmetric_relations and label and normalize_label(label)[0] in symmetric_relations)


def _mirror_labels(pair_labels: _PairLabels, symmetric_relations: set[str]) -> _PairLabels:
    """Returns each pair's distinct labels, with symmetric ones in both orders.

    A pair keeps its null label only if it has no other label.
    """
    spellings: dict[_EntityPair, dict[str, str]] = defaultdict(dict)
    for pair, labels in pair_labels.items():
        for label in labels:
            orders = (pair, pair[::-1]) if _is_symmetric(label, symmetric_relations) else (pair,)
            for order in orders:
                spellings[order].setdefault(normalize_label(label)[0], label)
    return {
        pair: [label for relation, label in labels.items() if relation or len(labels) == 1]
        for pair, labels in spellings.items()
    }


def deduplicate_entities(row: ParsedRow, spans: Spans) -> tuple[list[Span], list[int]]:
    """Returns the distinct entities in text order, and the entity index of each mention.

    `spans` locates the mentions of `row`. Surrounding whitespace is removed from each.

    Raises:
        FieldError: a span is empty.
    """
    trimmed_spans = [
        (end - len(row.text[start:end].lstrip()), start + len(row.text[start:end].rstrip()))
        for start, end in spans
    ]
    extras: dict[tuple[int, int], Mapping[str, Any]] = {}
    for (start, end), mention in zip(trimmed_spans, row.mentions, strict=True):
        if start >= end:
            raise FieldError(f"the entity at {mention.start} to {mention.end} is empty.")
        extras[start, end] = extras.get((start, end)) or mention.extra
    indices = {span: index for index, span in enumerate(sorted(extras))}
    entities = [Span(*span, extras[span]) for span in indices]
    return entities, [indices[span] for span in trimmed_spans]


def get_sentence_indices(entities: list[Span], sentences: Spans) -> list[int]:
    """Returns the index of the sentence in which each entity starts."""
    starts = [start for start, _ in sentences]
    return [bisect_right(starts, entity.start) - 1 for entity in entities]


def validate_entity_count(sentence_indices: list[int]) -> None:
    """Raises `FieldError` if a sentence has more than `MAX_ENTITIES` entities."""
    if (entity_count := max(Counter(sentence_indices).values(), default=0)) > MAX_ENTITIES:
        raise FieldError(
            f"a sentence has {entity_count:,} entities, and the limit is {MAX_ENTITIES}."
        )


def build_document(
    row: ParsedRow, spans: Spans, number: int, get_language: Callable[[str], str]
) -> Document:
    """Returns the document for `row`, whose mentions are at `spans`.

    Raises:
        FieldError: an entity is empty, or a sentence has too many entities.
    """
    entities, entity_indices = deduplicate_entities(row, spans)
    length_sums = row.token_length_sums
    if length_sums is not None and len(length_sums) - 1 <= _MAX_SENTENCE_TOKENS:
        sentences = [(0, len(row.text))]
    else:
        entity_spans = [(entity.start, entity.end) for entity in entities]
        sentences = find_sentence_bounds(row.text, entity_spans, get_language(row.text))
    sentence_indices = get_sentence_indices(entities, sentences)
    validate_entity_count(sentence_indices)

    labels = defaultdict(list)
    for annotation in row.relations or ():
        relation, suffix = split_label(str(annotation.label))
        head, tail = entity_indices[annotation.head_index], entity_indices[annotation.tail_index]
        labels[(tail, head) if suffix == BACKWARD else (head, tail)].append(relation)
    return Document(
        origin=row.origin,
        number=number,
        text=row.text,
        extra={"document": row.id, **row.extra},
        sentences=sentences,
        entities=entities,
        sentence_indices=sentence_indices,
        labels=None if row.relations is None else dict(labels),
    )

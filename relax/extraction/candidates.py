"""Selects the entity pairs of a passage that the model scores."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, permutations, product
from typing import NamedTuple

from data_pipelines.features.tokenizers import Tokenizer
from data_pipelines.features.windows import crop_to_window
from data_pipelines.reading.documents import get_sentence_indices
from data_pipelines.schema.label_set import LabelSet
from data_pipelines.schema.labels import is_null, normalize_label
from data_pipelines.schema.records import SENTENCE_SPAN_FIELD, Record, Span
from data_pipelines.text.words import split_words
from relax.extraction.coordination import find_lists
from relax.extraction.cost import estimate_pair_cost
from relax.extraction.passages import Passage
from relax.extraction.triples import SkippedSpan

MAX_SENTENCE_COST = 20_000  # with markers, 200 pairs in 100 tokens
# The limits for a sentence above that cost. In SemEval's training set, at least 95% of the related
# pairs have no more than 9 words between their entities.
MAX_GAP_WORDS = 10
MAX_GAP_ENTITIES = 4
_CONTEXT_CHARACTERS = 80  # around such a pair, on both sides together


class CandidatePair(NamedTuple):
    """Two entities to score.

    Attributes:
        record: The model's input, with its document's `id` and offsets from `text_start`.
        document_index: The index of the document in the input.
        text_start: The offset of `record.text` in the document.
        gap_entity_count: The number of entities between the two.
        are_list_items: Whether the entities are in different items of one list.
    """

    record: Record
    document_index: int
    text_start: int
    gap_entity_count: int
    are_list_items: bool

    def allows_relation(self, label: str, label_set: LabelSet) -> bool:
        """Returns whether `label` is a relation that this pair may have."""
        if is_null(label):
            return False
        if self.are_list_items and normalize_label(label)[0] not in label_set.symmetric:
            return False
        # Untyped entities contradict no type constraint.
        return not any(self.record.types) or label_set.allows(label, self.record)


class _Mention(NamedTuple):
    """An entity in document offsets. A list and an item have the index of their first entity."""

    entity_index: int
    span: Span
    name: tuple[str, ...]  # the type and the case-folded words
    list_index: int
    item_index: int


def select_pairs(
    passage: Passage,
    entities: list[Span],
    label_set: LabelSet,
    tokenizer: Tokenizer,
    skipped: list[SkippedSpan],
) -> Iterator[CandidatePair]:
    """Yields the pairs to score, in text order.

    Args:
        passage: The sentences.
        entities: Sorted, in document offsets, each with a `type`.
        label_set: The model's labels and pair rule.
        tokenizer: The model's tokenizer, which determines the cost of a pair.
        skipped: Receives each sentence in which only nearby pairs are selected.
    """
    mentions = _group_mentions(passage, entities, label_set)
    for first in mentions:
        if first >= passage.core_sentence_count:
            return
        for last in range(first, first + label_set.rule.max_sentence_span):
            if last in mentions:
                pairs = _generate_pairs(passage, mentions, first, last)
                candidates = [pair for pair in pairs if _is_candidate(pair, label_set)]
                yield from _limit_cost(candidates, tokenizer, skipped)


def _group_mentions(
    passage: Passage, entities: list[Span], label_set: LabelSet
) -> dict[int, list[_Mention]]:
    """Returns the mentions of each sentence that has any, by increasing sentence index."""
    text = passage.document.text
    mentions = defaultdict(list)
    for index, sentence_index in enumerate(get_sentence_indices(entities, passage.sentences)):
        span = entities[index]
        name = (span.extra["type"], *text[span.start : span.end].casefold().split())
        mentions[sentence_index].append(_Mention(index, span, name, index, index))
    # A model that was trained on annotated documents has seen list items as pairs.
    if not label_set.entity_types:
        for sentence_index, members in mentions.items():
            start, end = passage.sentences[sentence_index]
            spans = [_shift_span(mention.span, -start) for mention in members]
            for items in find_lists(text[start:end], spans, label_set.relates_nouns):
                _assign_list(members, items)
    return dict(mentions)


def _assign_list(mentions: list[_Mention], items: list[range]) -> None:
    """Sets the list and the item of each of `mentions` whose index is in `items`."""
    list_index = mentions[items[0].start].entity_index
    for item in items:
        item_index = mentions[item.start].entity_index
        for index in item:
            mentions[index] = mentions[index]._replace(list_index=list_index, item_index=item_index)


def _shift_span(span: Span, offset: int) -> Span:
    """Returns `span` with `offset` added to its start and end."""
    return Span(span.start + offset, span.end + offset, span.extra)


def _generate_pairs(
    passage: Passage, mentions: dict[int, list[_Mention]], first: int, last: int
) -> Iterator[CandidatePair]:
    """Yields the ordered pairs of different names that span the sentences `first` to `last`."""
    document = passage.document
    start = passage.sentences[first][0]
    text = document.text[start : passage.sentences[last][1]]
    extra = {SENTENCE_SPAN_FIELD: last - first + 1}
    left, right = mentions[first], mentions[last]
    spans = {mention.entity_index: _shift_span(mention.span, -start) for mention in left + right}
    for head, tail in (
        permutations(left, 2)
        if first == last
        else chain(product(left, right), product(right, left))
    ):
        if head.name == tail.name:
            continue
        head_span, tail_span = spans[head.entity_index], spans[tail.entity_index]
        yield CandidatePair(
            Record(document.id, text, head_span, tail_span, extra=extra, origin=document.origin),
            passage.document_index,
            start,
            gap_entity_count=abs(head.entity_index - tail.entity_index) - 1,
            are_list_items=head.list_index == tail.list_index
            and head.item_index != tail.item_index,
        )


def _is_candidate(pair: CandidatePair, label_set: LabelSet) -> bool:
    """Returns whether the pair rule admits `pair`, and it may have at least one relation."""
    return label_set.is_candidate(pair.record) and any(
        pair.allows_relation(label, label_set) for label in label_set.names
    )


def _limit_cost(
    pairs: list[CandidatePair], tokenizer: Tokenizer, skipped: list[SkippedSpan]
) -> list[CandidatePair]:
    """Returns `pairs`, which share a text, or above `MAX_SENTENCE_COST` only the nearby ones."""
    if not pairs:
        return pairs
    text, start = pairs[0].record.text, pairs[0].text_start
    if len(pairs) * estimate_pair_cost(text, tokenizer) <= MAX_SENTENCE_COST:
        return pairs
    nearby = list(_select_nearby_pairs(pairs, text))
    if len(nearby) < len(pairs):
        reason = (
            f"This sentence has {len(pairs):,} entity pairs, too many for its length. Only "
            f"the {len(nearby):,} nearby pairs were scored. Split it into shorter sentences "
            "to have every pair scored."
        )
        skipped.append(SkippedSpan(start, start + len(text), reason))
    return nearby if tokenizer.markers.shares_encoding else list(map(_crop_pair, nearby))


def _select_nearby_pairs(pairs: list[CandidatePair], text: str) -> Iterator[CandidatePair]:
    words = split_words(text)
    for pair in pairs:
        if pair.gap_entity_count <= MAX_GAP_ENTITIES:
            first, end = words.find_word_range(*_get_gap(pair.record))
            if end - first <= MAX_GAP_WORDS:
                yield pair


def _crop_pair(pair: CandidatePair) -> CandidatePair:
    """Returns `pair` with its text cropped to a contiguous window around the entities."""
    start, end = _get_gap(pair.record)
    # `crop_to_window` gives up to four fifths of its context to the text between the entities.
    cropped = crop_to_window(pair.record, max(end - start, 0) * 5 // 4 + _CONTEXT_CHARACTERS)
    window_start = pair.record.head.start - cropped.head.start
    return pair._replace(record=cropped, text_start=pair.text_start + window_start)


def _get_gap(record: Record) -> tuple[int, int]:
    """Returns the start and end of the text between the two entities."""
    first, second = sorted(record.offsets)
    return first[1], second[0]

"""Tokenizes groups of records, and converts their spans and labels to arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from data_pipelines.features.example_type import Example
from data_pipelines.features.tokenizers import Tokenization, Tokenizer
from data_pipelines.features.windows import narrow_to_context
from data_pipelines.schema.label_set import LabelSet
from data_pipelines.schema.records import Record, Span
from data_pipelines.text.lexicon import flag_key_word_candidates
from data_pipelines.text.words import Words, split_words


def build_examples(
    groups: Sequence[list[Record]], tokenizer: Tokenizer, label_set: LabelSet
) -> list[Example]:
    """Returns an example, of any length, for each group of records that share a text.

    Raises:
        UserError: the markers need entity types, and an entity has none.
    """
    if not groups:
        return []
    sentences = [split_words(group[0].text) for group in groups]
    marked_sentences = [
        tokenizer.markers.mark_words(words, _orient_pair(group[0], label_set))
        for words, group in zip(sentences, groups, strict=True)
    ]
    return [
        _build_example(group, words, tokens, label_set, tokenizer.context_words)
        for group, words, tokens in zip(groups, sentences, tokenizer(marked_sentences), strict=True)
    ]


def _orient_pair(record: Record, label_set: LabelSet) -> Record:
    """Returns `record` itself, or a swapped copy if the model needs the pair in text order."""
    return record.swap_entities() if label_set.in_text_order and record.head_is_later else record


def _build_example(
    records: list[Record],
    words: Words,
    tokens: Tokenization,
    label_set: LabelSet,
    context_words: int,
) -> Example:
    if context_words:
        words, tokens = narrow_to_context(words, tokens, records[0], context_words)
    entity_indices: dict[tuple[int, int], int] = {}  # by word range
    pairs, pair_types, labels, soft_labels, flipped = [], [], [], [], []
    for record in records:
        pair = _orient_pair(record, label_set)
        flipped.append(pair is not record)
        ranges = [words.find_word_range(span.start, span.end) for span in (pair.head, pair.tail)]
        pairs.append([entity_indices.setdefault(key, len(entity_indices)) for key in ranges])
        pair_types.append(label_set.get_type_pair_index(pair.types))
        is_admitted = label_set.rule.admits_record(record)
        labels.append(label_set.get_index(pair.label) if is_admitted else -1)
        soft_labels.append(
            tuple((label_set.get_index(name), weight) for name, weight in pair.soft_labels)
        )
    return Example(
        text=records[0].text,
        tokens=tokens,
        may_be_key=np.array(flag_key_word_candidates(words.texts), np.bool_),
        entities=np.array(list(entity_indices), np.int32),
        pairs=np.array(pairs, np.int32),
        pair_types=np.array(pair_types, np.int32),
        labels=np.array(labels, np.int32),
        soft_labels=soft_labels,
        flipped=np.array(flipped, np.bool_),
        records=records,
        mentions=_encode_mentions(() if context_words else records[0].entities, words, label_set),
    )


def _encode_mentions(spans: Sequence[Span], words: Words, label_set: LabelSet) -> NDArray[np.int32]:
    """Returns `[mentions, 3]`: the start word, the end and the type index of each span."""
    type_names = [name.lower() for name in label_set.entity_types] if spans else []
    mentions = []
    for span in spans:
        type_index = type_names.index(str(span.extra.get("type") or "").lower())
        mentions.append((*words.find_word_range(span.start, span.end), type_index))
    return np.array(mentions, np.int32).reshape(-1, 3)

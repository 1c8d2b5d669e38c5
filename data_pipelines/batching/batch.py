"""Pads examples into the arrays that a network takes. The first axis is always `sentences`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from data_pipelines.features.embedded import EmbeddedExample
from data_pipelines.features.example_type import Example

MAX_ENTITY_WORDS = 16  # for the tagger
MAX_SOFT_LABELS = 6  # for one pair

type Array = Any  # NumPy on the host, JAX on a device


class BatchShape(NamedTuple):
    """The padded size of each axis."""

    sentence_count: int
    token_count: int
    word_count: int
    entity_count: int
    pair_count: int


class Features(NamedTuple):
    """The inputs of a network. Padding is zero, so a padded word or entity is an empty range."""

    vectors: Array  # [sentences, tokens, width]
    position_ids: Array  # [sentences, tokens]: each token's index in its untrimmed sentence
    token_counts: Array  # [sentences]
    word_token_ranges: Array  # [sentences, words, 2]: start and end
    word_counts: Array  # [sentences]
    vocabulary_indices: Array  # [sentences, words]: in the embedder's trainable table, if any
    may_be_key: Array  # [sentences, words]
    entities: Array  # [sentences, entities, 2]: start word and end
    pairs: Array  # [sentences, pairs, 2]: entity slots
    pair_counts: Array  # [sentences]
    pair_types: Array  # [sentences, pairs]


class Targets(NamedTuple):
    """The inputs of the loss."""

    labels: Array  # [sentences, pairs]: -1 for padding
    soft_labels: Array  # [sentences, pairs, MAX_SOFT_LABELS]
    soft_label_weights: Array  # [sentences, pairs, MAX_SOFT_LABELS]: all 0 with no teacher
    span_types: Array  # [sentences, start word, MAX_ENTITY_WORDS]: 1 + the entity type, or 0


class Batch(NamedTuple):
    """The input of a training step."""

    features: Features
    targets: Targets


def get_example_sizes(examples: Sequence[Example]) -> NDArray[np.int64]:
    """Returns `[examples, 4]`: the token, word, entity and pair count of each example."""
    return np.array(
        [(e.tokens.kept_count, len(e.may_be_key), len(e.entities), len(e.pairs)) for e in examples]
    )


def collate_features(
    examples: Sequence[EmbeddedExample], shape: BatchShape, width: int
) -> Features:
    """Pads `examples`, which may be empty, to `shape`. `width` is that of their vectors."""
    sentences, tokens, words, entities, pairs = shape
    features = Features(
        vectors=np.zeros((sentences, tokens, width), np.float16),
        position_ids=np.zeros((sentences, tokens), np.int32),
        token_counts=np.zeros(sentences, np.int32),
        word_token_ranges=np.zeros((sentences, words, 2), np.int32),
        word_counts=np.zeros(sentences, np.int32),
        vocabulary_indices=np.zeros((sentences, words), np.int32),
        may_be_key=np.zeros((sentences, words), np.bool_),
        entities=np.zeros((sentences, entities, 2), np.int32),
        pairs=np.zeros((sentences, pairs, 2), np.int32),
        pair_counts=np.zeros(sentences, np.int32),
        pair_types=np.zeros((sentences, pairs), np.int32),
    )
    for row, (example, vectors) in enumerate(examples):
        if (position_ids := example.tokens.kept_indices) is None:
            position_ids = np.arange(len(vectors))
        else:
            vectors = vectors[position_ids]
        features.token_counts[row] = len(vectors)
        features.word_counts[row] = len(example.may_be_key)
        features.pair_counts[row] = len(example.pairs)
        for padded, values in (
            (features.vectors, vectors),
            (features.position_ids, position_ids),
            (features.word_token_ranges, example.tokens.word_ranges),
            (features.vocabulary_indices, example.tokens.vocabulary_indices),
            (features.may_be_key, example.may_be_key),
            (features.entities, example.entities),
            (features.pairs, example.pairs),
            (features.pair_types, example.pair_types),
        ):
            padded[row, : len(values)] = values
    return features


def collate_batch(examples: Sequence[EmbeddedExample], shape: BatchShape, width: int) -> Batch:
    """Returns the result of `collate_features` with the targets of `examples`."""
    sentences, _, words, _, pairs = shape
    targets = Targets(
        labels=np.full((sentences, pairs), -1, np.int32),
        soft_labels=np.zeros((sentences, pairs, MAX_SOFT_LABELS), np.int32),
        soft_label_weights=np.zeros((sentences, pairs, MAX_SOFT_LABELS), np.float32),
        span_types=np.zeros((sentences, words, MAX_ENTITY_WORDS), np.int16),
    )
    for row, (example, _) in enumerate(examples):
        targets.labels[row, : len(example.labels)] = example.labels
        for start, end, entity_type in example.mentions.tolist():
            if end - start <= MAX_ENTITY_WORDS:
                targets.span_types[row, start, end - start - 1] = 1 + entity_type
        for pair, soft_labels in enumerate(example.soft_labels):
            for index, (label, weight) in enumerate(soft_labels):
                targets.soft_labels[row, pair, index] = label
                targets.soft_label_weights[row, pair, index] = weight
    return Batch(collate_features(examples, shape, width), targets)

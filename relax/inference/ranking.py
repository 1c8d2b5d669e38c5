"""From scores to ranked labels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from data_pipelines.features.examples import Example
from data_pipelines.schema.label_set import LabelSet
from data_pipelines.schema.labels import flip_direction
from data_pipelines.schema.records import Record

MASKED_SCORE = -1e9  # the score of every relation, for a pair outside the pair rule


def apply_pair_rule(
    scores: NDArray[np.float32], records: Sequence[Record], label_set: LabelSet
) -> NDArray[np.float32]:
    """Returns `[records, labels]` scores in which a pair outside the rule is certainly null."""
    if label_set.null_index is None:
        return scores
    is_null = np.arange(scores.shape[1]) == label_set.null_index
    is_admitted = [[label_set.rule.admits_record(record)] for record in records]
    return np.where(is_admitted, scores, np.where(is_null, 0, np.float32(MASKED_SCORE)))


def rank_labels(
    scores: NDArray[np.float32], examples: Sequence[Example], label_set: LabelSet, top_k: int = 1
) -> tuple[NDArray[np.intp], list[list[str]]]:
    """Returns the `[records, top_k]` best indices, and their labels from each head to its tail."""
    indices = np.argsort(-scores, axis=-1, kind="stable")[:, :top_k]
    names = np.array([label_set.names, list(map(flip_direction, label_set.names))], dtype=object)
    flipped = np.concatenate([example.flipped for example in examples]).astype(np.intp)
    return indices, names[flipped[:, None], indices].tolist()

"""The official SemEval-2010 Task 8 metric and micro F1, for many weightings of the same rows.

A relation's two directions are one class, and a prediction with the wrong direction is an error.
As in the official scorer, macro averages cover only the relations that occur in the gold labels.
Micro F1 counts every false positive. Both exclude the null label.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from data_pipelines.schema.labels import get_relation_name, normalize_label

type LabelPair = tuple[str, str | None]  # the gold label, and the prediction if there is one
type Counts = NDArray[np.float64]


class RelationCounts[CountT: (int, Counts)](NamedTuple):
    """The numbers of true positives, predictions and gold labels, with their percentages."""

    true_positives: CountT
    predicted: CountT
    actual: CountT

    @property
    def precision(self) -> Any:
        """The percentage of predictions that are correct."""
        return _compute_percentage(self.true_positives, self.predicted)

    @property
    def recall(self) -> Any:
        """The percentage of gold labels that are predicted."""
        return _compute_percentage(self.true_positives, self.actual)

    @property
    def f1(self) -> Any:
        """The harmonic mean of `precision` and `recall`."""
        return _compute_percentage(2 * self.true_positives, self.predicted + self.actual)


class ConfusionCells:
    """The nonzero cells of a confusion matrix. Methods take `weights` of shape `(..., cells)`."""

    def __init__(self, label_pairs: Sequence[LabelPair]) -> None:
        gold = [normalize_label(label) for label, _ in label_pairs]
        predicted = [None if label is None else normalize_label(label) for _, label in label_pairs]
        labels = (label for column in zip(*label_pairs, strict=True) for label in column if label)
        names: dict[str, str] = {}
        for label in labels:
            names.setdefault(normalize_label(label)[0], get_relation_name(label))
        keys = sorted(names.keys() - {""})
        self.relations = [names[key] for key in keys]
        self._is_gold = _encode_one_hot(gold, keys)
        self._is_predicted = _encode_one_hot(predicted, keys)
        self._is_correct = np.array([a == b for a, b in zip(gold, predicted, strict=True)], bool)

    def count_relations(self, weights: Counts) -> RelationCounts[Counts]:
        """Returns counts of shape `(..., relations)`."""
        is_true_positive = self._is_gold & self._is_correct[:, None]
        return RelationCounts(
            weights @ is_true_positive, weights @ self._is_predicted, weights @ self._is_gold
        )

    def compute_metrics(self, weights: Counts) -> dict[str, Counts]:
        """Returns percentages of shape `(...)`. `precision` and `recall` are macro averages."""
        counts = self.count_relations(weights)
        gold_relation_count = np.maximum((counts.actual > 0).sum(axis=-1), 1)
        return {
            "macro_f1": counts.f1.sum(axis=-1) / gold_relation_count,
            "micro_f1": RelationCounts(*(count.sum(axis=-1) for count in counts)).f1,
            "precision": counts.precision.sum(axis=-1) / gold_relation_count,
            "recall": counts.recall.sum(axis=-1) / gold_relation_count,
            "accuracy": _compute_percentage(weights @ self._is_correct, weights.sum(axis=-1)),
        }


def _encode_one_hot(
    labels: Sequence[tuple[str, str] | None], relations: list[str]
) -> NDArray[np.bool_]:
    """Returns `[labels, relations]` for normalized labels. A null or missing one is all false."""
    label_relations = np.array([label[0] if label else "" for label in labels], str)
    return label_relations[:, None] == np.array(relations, str)


def _compute_percentage(part: int | Counts, total: int | Counts) -> Any:
    return np.multiply(100, part) / np.maximum(total, 1)

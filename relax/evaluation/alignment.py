"""Reduces records and their predictions to one gold label and one prediction for each pair."""

from collections.abc import Collection, Iterable, Iterator
from itertools import count, groupby
from typing import NamedTuple

from data_pipelines.schema.labels import NO_RELATION, is_null, normalize_label
from data_pipelines.schema.records import Record
from relax.evaluation.scorer import Score

type _Offsets = tuple[tuple[int, int], tuple[int, int]]


class AlignedPrediction(NamedTuple):
    """One scored pair. `predicted_label` is None if the pair has no prediction."""

    id: str | int
    gold_label: str
    predicted_label: str | None
    group: int  # the bootstrap's sampling unit: a hash of the document, or else of the text
    record_index: int  # the input index of the pair's first record


def align_predictions(
    rows: Iterable[tuple[Record, str | None]], symmetric: Collection[str] = ()
) -> Iterator[AlignedPrediction]:
    """Yields one item for each distinct pair among consecutive rows with the same text.

    If a pair has several gold labels, any of them is correct. Each normalized relation in
    `symmetric` counts in one order only. Which pairs are yielded depends on the records alone.

    Raises:
        UserError: a record has no label.
    """
    record_indices = count()
    for _, text_rows in groupby(rows, key=lambda row: (row[0].text, row[0].extra.get("document"))):
        first_records: dict[_Offsets, tuple[Record, int]] = {}
        gold_labels: dict[_Offsets, list[str]] = {}
        predictions: dict[_Offsets, str | None] = {}
        for record, predicted_label in text_rows:
            first_records.setdefault(record.offsets, (record, next(record_indices)))
            gold_labels.setdefault(record.offsets, []).append(record.get_gold_label())
            predictions[record.offsets] = predictions.get(record.offsets) or predicted_label
        for head, tail in first_records:
            if symmetric and head < tail and (tail, head) in first_records:
                _merge_symmetric(((head, tail), (tail, head)), gold_labels, predictions, symmetric)
        for offsets, (record, record_index) in first_records.items():
            gold_label = _select_gold_label(gold_labels[offsets], predictions[offsets])
            document = record.extra.get("document")
            group = hash(record.text if document in (None, "") else str(document))
            yield AlignedPrediction(
                record.id, gold_label, predictions[offsets], group, record_index
            )


def _select_gold_label(gold_labels: list[str], predicted_label: str | None) -> str:
    """Returns the non-null label that was predicted, or else the first, or else a null label."""
    relation_labels = [label for label in gold_labels if not is_null(label)]
    for label in relation_labels:
        if predicted_label and normalize_label(label) == normalize_label(predicted_label):
            return label
    return (relation_labels or gold_labels or [NO_RELATION])[0]


def _merge_symmetric(
    orders: tuple[_Offsets, _Offsets],
    gold_labels: dict[_Offsets, list[str]],
    predictions: dict[_Offsets, str | None],
    symmetric: Collection[str],
) -> None:
    """Moves each symmetric relation, in place, to the order that predicts it, or else the first."""
    for relation in symmetric:
        is_predicted = [_has_relation(predictions[order] or "", relation) for order in orders]
        target, source = orders[::-1] if is_predicted == [False, True] else orders
        labels = gold_labels[source]
        gold_labels[target] += [label for label in labels if _has_relation(label, relation)]
        gold_labels[source] = [label for label in labels if not _has_relation(label, relation)]
        if all(is_predicted):
            predictions[source] = NO_RELATION


def _has_relation(label: str, relation: str) -> bool:
    return normalize_label(label)[0] == relation


def score_aligned(rows: Iterable[AlignedPrediction]) -> Score:
    """Returns the score of the output of `align_predictions`."""
    return Score((row.group, (row.gold_label, row.predicted_label)) for row in rows)

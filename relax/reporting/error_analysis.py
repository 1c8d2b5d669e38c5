"""Computes findings.json: F1 by length and distance, reliability, and the most confident errors."""

import heapq
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from data_pipelines.schema.labels import normalize_label
from data_pipelines.schema.records import Record
from data_pipelines.text.words import split_words
from relax.evaluation.alignment import AlignedPrediction
from relax.evaluation.calibration import compute_reliability
from relax.evaluation.scorer import score_rows
from relax.inference.explanation import Explanation
from relax.inference.predictor import Predictor
from relax.inference.ranking import MASKED_SCORE

MAX_REPORTED_ERRORS = 100
# The inclusive upper bound of each bin but the last, in words.
_LENGTH_BOUNDS = (10, 15, 20, 30, 40, 60)
_DISTANCE_BOUNDS = (0, 1, 2, 4, 7, 12, 20)


def analyze_errors(
    predictor: Predictor,
    records: Iterable[Record],
    rows: Sequence[AlignedPrediction],
    scores: NDArray[np.float32],
) -> dict[str, Any]:
    """Returns the content of findings.json. `scores` is `[records, labels]`.

    Pairs outside the pair rule count toward F1, but not toward the reliability or the errors.
    """
    probabilities = predictor.calibration.compute_probabilities(scores).max(axis=1)
    rows_by_index = {row.record_index: row for row in rows}
    rows_by_length, rows_by_distance = defaultdict(list), defaultdict(list)
    outcomes: list[tuple[float, bool]] = []  # a probability, and whether its label is correct
    error_heap: list[tuple[float, int, Record]] = []
    for index, record in enumerate(records):
        if not (row := rows_by_index.get(index)):  # a pair's second label
            continue
        words = split_words(record.text)
        (_, end), (start, _) = sorted(words.find_word_range(*span) for span in record.offsets)
        rows_by_length[bisect_left(_LENGTH_BOUNDS, len(words.texts))].append(row)
        rows_by_distance[bisect_left(_DISTANCE_BOUNDS, start - end)].append(row)
        if scores[index].min() > MASKED_SCORE:
            probability = float(probabilities[index])
            predicted_label = str(row.predicted_label)
            is_correct = normalize_label(row.gold_label) == normalize_label(predicted_label)
            outcomes.append((probability, is_correct))
            if not is_correct:
                heapq.heappush(error_heap, (probability, -index, record))
                if len(error_heap) > MAX_REPORTED_ERRORS:
                    heapq.heappop(error_heap)
    errors = [
        (record, rows_by_index[-negated_index], probability)
        for probability, negated_index, record in sorted(error_heap, reverse=True)
    ]
    return {
        "by_length": _score_bins(rows_by_length, _LENGTH_BOUNDS),
        "by_distance": _score_bins(rows_by_distance, _DISTANCE_BOUNDS),
        "reliability": compute_reliability(*np.array(outcomes).reshape(-1, 2).T).to_json(),
        "errors": _explain_errors(predictor, errors),
    }


def _explain_errors(
    predictor: Predictor, errors: Sequence[tuple[Record, AlignedPrediction, float]]
) -> list[dict[str, Any]]:
    records = (replace(record, label=row.predicted_label) for record, row, _ in errors)
    explanations = predictor.explain_labels(records)
    return [
        {
            "id": row.id,
            "truth": row.gold_label,
            "answer": row.predicted_label,
            "probability": probability,
            "explanation": explanation.to_json(),
            "entities": _locate_entities(record, explanation),
        }
        for (record, row, probability), explanation in zip(errors, explanations, strict=True)
    ]


def _locate_entities(record: Record, explanation: Explanation) -> dict[str, tuple[int, int]]:
    """Returns the ranges of e1 and e2 in `explanation.words`, which may be a window of the text."""
    words = split_words(record.text)
    head, tail = (range(*words.find_word_range(*span)) for span in record.offsets)
    entity_indices = (index for index, word in enumerate(explanation.words) if word.is_entity)
    to_window = dict(zip(sorted({*head, *tail}), entity_indices, strict=True))
    return {
        name: (to_window[indices[0]], to_window[indices[-1]] + 1)
        for name, indices in (("e1", head), ("e2", tail))
    }


def _score_bins(
    rows_by_bin: dict[int, list[AlignedPrediction]], bounds: Sequence[int]
) -> list[dict[str, Any]]:
    """Returns the micro F1 of each bin with a gold relation. Macro F1 needs every relation."""
    bins = []
    for index, rows in sorted(rows_by_bin.items()):
        counts = score_rows((row.gold_label, row.predicted_label) for row in rows).micro
        if counts.actual:
            name = _format_bin_range(index, bounds)
            bins.append({"words": name, "relations": counts.actual, "micro_f1": counts.f1})
    return bins


def _format_bin_range(index: int, bounds: Sequence[int]) -> str:
    lower = bounds[index - 1] + 1 if index else 0
    if index == len(bounds):
        return f"{lower}+"
    upper = bounds[index]
    return f"{lower}\N{EN DASH}{upper}" if lower < upper else str(upper)

import numpy as np
import pytest

from data_pipelines.schema.records import Record, Span
from relax.evaluation.alignment import align_predictions, score_aligned

A, B, NULL = Span(0, 1), Span(2, 3), "no_relation"
SYMMETRIC_PREDICTIONS = [("s", "s"), ("s", NULL), (NULL, "s"), (NULL, NULL)]


def count_relations(rows, symmetric=()):
    """Returns each relation's true positive, predicted and gold count."""
    records = [(Record("", "a b", *spans, gold), predicted) for spans, gold, predicted in rows]
    score = score_aligned(align_predictions(records, symmetric))
    return {name: tuple(counts) for name, counts in score.relations.items()}


def make_both_orders(predictions):
    return [((A, B), "s", predictions[0]), ((B, A), "s", predictions[1])]


@pytest.mark.parametrize(
    ("predicted_label", "expected"),
    [("x", {"x": (1, 1, 1)}), ("y", {"y": (1, 1, 1)}), (NULL, {"x": (0, 0, 1)})],
)
def test_pair_with_two_gold_labels_counts_once(predicted_label, expected):
    assert count_relations([((A, B), gold, predicted_label) for gold in "xy"]) == expected


@pytest.mark.parametrize("predictions", SYMMETRIC_PREDICTIONS)
def test_symmetric_relation_counts_once(predictions):
    count = int("s" in predictions)
    assert count_relations(make_both_orders(predictions), ["s"]) == {"s": (count, count, 1)}


@pytest.mark.parametrize("predictions", SYMMETRIC_PREDICTIONS)
def test_asymmetric_relation_counts_in_each_order(predictions):
    assert count_relations(make_both_orders(predictions))["s"][2] == 2


@pytest.fixture(scope="module")
def document_rows():
    """20 documents of 50 rows. The predictions of 16 documents are correct."""
    return [
        (Record(n, f"a b {n}", A, B, "x", {"document": n // 50}), "x" if n < 800 else NULL)
        for n in range(1000)
    ]


def test_intervals_resample_documents(document_rows):
    intervals = score_aligned(align_predictions(document_rows)).intervals
    assert intervals["accuracy"] == pytest.approx([60, 95], abs=5)


def test_intervals_do_not_depend_on_row_order(document_rows):
    shuffled = [document_rows[index] for index in np.random.default_rng(0).permutation(1000)]
    expected = score_aligned(align_predictions(document_rows)).intervals
    assert score_aligned(align_predictions(shuffled)).intervals == expected

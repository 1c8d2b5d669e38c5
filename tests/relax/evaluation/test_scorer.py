import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relax.evaluation.metrics import ConfusionCells
from relax.evaluation.scorer import Score, score_rows

LABEL = st.sampled_from(
    ["A(e1,e2)", "A(e2,e1)", "a (e1,e2)", "B(e1,e2)", "C(e2,e1)", "Other", "no_relation"]
)


def test_metrics_match_worked_example():
    rows = [
        ("A(e1,e2)", "A(e1,e2)"),
        ("A(e2,e1)", "A(e1,e2)"),
        ("A(e2,e1)", None),
        ("B(e1,e2)", "b (E1, E2)"),
        ("Other", "B(e1,e2)"),
        ("Other", "no_relation"),
    ]
    expected = {"macro_f1": (40 + 200 / 3) / 2, "micro_f1": 50, "precision": 50, "recall": 200 / 3}
    assert score_rows(rows).metrics() == pytest.approx(expected | {"accuracy": 50, "count": 6})


def test_micro_f1_counts_false_positives_of_relations_without_gold_label():
    score = score_rows([("A", "A"), *[("Other", "B")] * 9])
    assert score.metrics()["micro_f1"] == pytest.approx(100 * 2 / (10 + 1))
    assert score.micro.precision == 10
    assert score.intervals["micro_f1"][1] < 60


def test_macro_f1_ignores_relations_without_gold_label():
    assert score_rows([("A", "A"), *[("Other", "B")] * 9]).metrics()["macro_f1"] == 100


@given(st.lists(st.tuples(LABEL, LABEL, st.integers(0, 3)), min_size=1, max_size=20))
def test_weighted_metrics_equal_metrics_of_repeated_rows(rows):
    cells = ConfusionCells([row[:2] for row in rows])
    actual = cells.compute_metrics(np.array([[row[2] for row in rows]], float))
    expected = score_rows(row[:2] for row in rows for _ in range(row[2])).metrics()
    del expected["count"]
    assert {name: value.item() for name, value in actual.items()} == pytest.approx(expected)


@pytest.mark.parametrize("group_size", [1, 10])
def test_interval_matches_normal_approximation(group_size):
    rows = [("a", "a")] * 800 + [("a", "b")] * 200
    score = Score((index // group_size, row) for index, row in enumerate(rows))
    margin = 1.96 * 100 * np.sqrt(0.8 * 0.2 * group_size / 1000)
    assert score.intervals["accuracy"] == pytest.approx([80 - margin, 80 + margin], abs=margin / 6)

import pytest

from data_pipelines.corpus.inspection import inspect_data
from data_pipelines.reading import ReadOptions, RecordReader
from tests.data_pipelines.reading.exports import build_opennre_row


@pytest.fixture(scope="module")
def findings():
    rows = [build_opennre_row(relation=label) for label in ["left"] * 4 + ["Left ", "hired"]]
    rows.append(build_opennre_row(head=(0, 99)))
    return inspect_data(RecordReader(rows, ReadOptions(symmetric="lefft")))


def test_spellings_of_a_label_are_counted_together(findings):
    assert findings["labels"] == {"left": 5, "hired": 1}


def test_duplicate_rows_are_listed(findings):
    assert len(findings["duplicates"]) == 4


def test_conflicting_labels_are_listed(findings):
    assert findings["conflicts"] == ["input 5: 'Lena' and 'Acme' are hired, and left at input 0."]


def test_invalid_rows_are_listed(findings):
    assert [problem[:8] for problem in findings["problems"]] == ["input 6:"]


@pytest.mark.parametrize(
    "expected",
    [
        "--symmetric is 'lefft', and no row",
        "one label: 'left', 'Left'",
        "left only ever runs left to right (5 times)",
    ],
)
def test_suspect_labels_get_a_remark(findings, expected):
    assert expected in " ".join(findings["remarks"])

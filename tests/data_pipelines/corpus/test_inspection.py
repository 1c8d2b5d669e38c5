import shlex

import pytest

from data_pipelines.corpus.inspection import inspect_data
from data_pipelines.reading import ReadOptions, RecordReader
from tests.support import make_pair


def inspect_source(source, **options):
    return inspect_data(RecordReader(source, ReadOptions(**options), needs_labels=False))


def inspect_labels(labels, text="Ina met Pell {}.", **options):
    rows = [make_pair(text.format(i), "Ina", "Pell", label=label) for i, label in enumerate(labels)]
    return inspect_source(rows, **options)


def test_two_null_labels_are_reported():
    remarks = inspect_labels(["Other", "no_relation"])["remarks"]
    assert any("may mean no relation" in remark for remark in remarks)


def test_two_null_labels_are_counted_separately():
    findings = inspect_labels(["Other", "no_relation", "OTHER"])
    assert findings["labels"] == {"Other": 2, "no_relation": 1}
    assert "These count as one label: 'Other', 'OTHER'." in findings["remarks"]


def test_null_labels_listed_in_option_are_counted_together():
    findings = inspect_labels(["Other", "no_relation"], null_label="Other,no_relation")
    assert findings["labels"] == {"Other": 2}


def test_pair_with_two_null_labels_is_a_conflict():
    findings = inspect_labels(["Other", "no_relation"], text="Ina met Pell.")
    assert (len(findings["conflicts"]), findings["duplicates"]) == (1, [])


@pytest.mark.parametrize("label", ["Other", "works for", "owner's $HOME"])
def test_symmetric_advice_is_one_shell_word_in_user_spelling(label):
    (remark,) = inspect_labels([label] * 5 + ["no_relation"], null_label="no_relation")["remarks"]
    assert remark.startswith(f"{label} only ever runs left to right")
    assert shlex.split(remark.partition("give ")[2].removesuffix(".")) == [f"--symmetric={label}"]


def test_findings_show_user_spelling_of_relation_named_other():
    labels = ["Other", "OTHER", "no_relation"]
    findings = inspect_labels(labels, text="Ina met Pell.", null_label="no_relation")
    assert findings["remarks"] == ["These count as one label: 'Other', 'OTHER'."]
    assert findings["conflicts"] == [
        "input 2: 'Ina' and 'Pell' are no_relation, and Other at input 0."
    ]


@pytest.fixture
def numeric_file(tmp_path):
    path = tmp_path / "data.csv"
    rows = [f"<e1>Ina</e1> met <e2>Pell</e2> {i}.,{label}\n" for i, label in enumerate([1, 0, 0])]
    path.write_text("sentence,label\n" + "".join(rows))
    return path


def test_unnamed_numeric_labels_are_one_problem(numeric_file):
    (problem,) = inspect_source(numeric_file)["problems"]
    assert "--label_names" in problem
    assert problem.endswith("Labels like it: 3.")


def test_unnamed_numeric_labels_are_counted(numeric_file):
    assert inspect_source(numeric_file)["labels"] == {"0": 2, "1": 1}


def test_named_numeric_labels_are_not_a_problem(numeric_file):
    assert inspect_source(numeric_file, label_names="no_relation,met")["problems"] == []

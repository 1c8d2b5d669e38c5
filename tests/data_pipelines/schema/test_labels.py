import pytest

from data_pipelines.errors import UserError
from data_pipelines.reading import ReadOptions, read_records
from data_pipelines.schema.label_set import LabelSet
from data_pipelines.schema.labels import is_null
from tests.support import make_pair


def make_rows(*labels):
    return [
        make_pair(f"Ina met Pell {n}.", "Ina", "Pell", label=name) for n, name in enumerate(labels)
    ]


def read_labels(labels, **options):
    records = read_records(make_rows(*labels), ReadOptions(**options))
    return [(record.to_json()["label"], is_null(record.label)) for record in records]


@pytest.mark.parametrize("labels", [("Other", "no_relation"), ("NA", "None"), ("No-rel", "other")])
def test_two_null_labels_are_rejected_as_ambiguous(labels):
    with pytest.raises(UserError, match=f"input 1: .*--null_label={','.join(labels)}"):
        read_labels(labels)


@pytest.mark.parametrize("labels", [("Other", "OTHER"), ("no relation", "No-rel"), ("NA", "n/a")])
def test_spellings_of_one_null_label_are_accepted(labels):
    assert read_labels(labels) == [(label, True) for label in labels]


@pytest.mark.parametrize("null_label", ["Other", "no_relation"])
def test_named_null_label_is_the_only_null_label(null_label):
    labels = ["Other", "Spouse", "no_relation", "None"]
    expected = [(label, label == null_label) for label in labels]
    assert read_labels(labels, null_label=null_label) == expected


def test_null_label_list_merges_its_names():
    actual = read_labels(["unrelated", "NA", "Other"], null_label="unrelated,NA")
    assert actual == [("no_relation", True), ("no_relation", True), ("Other", False)]


def test_unusual_null_label_beside_no_relation_is_rejected():
    with pytest.raises(UserError, match="--null_label=unrelated,no_relation"):
        read_labels(["unrelated", "no_relation"], null_label="unrelated")


def test_final_full_stop_does_not_hide_a_direction_or_a_null_label():
    actual = read_labels(["Other.", "Cause-Effect(e2,e1).", "owned by Inc."])
    assert actual == [("Other", True), ("Cause-Effect(e2,e1)", False), ("owned by Inc.", False)]


def test_final_full_stop_does_not_make_a_new_relation():
    assert LabelSet.from_labels(["works for", "works for."]).names == ("works for",)


def test_label_set_merges_spellings_of_a_label():
    label_set = LabelSet.from_labels(["Part(e1,e2)", "part (E2, E1)", "Other", "no_relation"])
    assert label_set.names == ("Other", "Part(e1,e2)", "Part(e2,e1)")

import re
import shlex

import pytest

from data_pipelines.corpus.inspection import inspect_data
from data_pipelines.corpus.statistics import CorpusStatistics
from data_pipelines.errors import UserError
from data_pipelines.reading import ReadOptions, RecordReader, read_records
from data_pipelines.reading.relabelling import find_unmatched_options
from data_pipelines.schema.labels import is_null
from tests.data_pipelines.reading.exports import TEXT, build_doccano_row, build_opennre_row

ENTITIES = {"Lena": "PER", "41": "AGE"}


def build_rows(*labels):
    return [build_opennre_row(relation=label) for label in labels]


def get_null_flags(records):
    return [is_null(record.label) for record in records]


def parse_advised_null_labels(error):
    """Returns the value of each advised `--null_label=`, as a shell would pass it."""
    flags = re.findall(r"--null_label=(?:'[^']*'|\S*[^\s.])", str(error.value))
    return [shlex.split(flag)[0].removeprefix("--null_label=") for flag in flags]


@pytest.fixture
def label_files(tmp_path, monkeypatch):
    (tmp_path / "names.json").write_text('{"b, c": 1, "unrelated": 0}')
    (tmp_path / "names.csv").write_text("relation,index\nOther,0\nb(e1,e2),1\n")
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("label_files")
@pytest.mark.parametrize("label_names", ["Other,b(e1,e2)", "names.csv"])
def test_label_names_may_have_a_direction_suffix(read_content, label_names):
    (record,) = read_content("sentence,label\n<e1>a</e1> <e2>b</e2>,1.0", label_names=label_names)
    assert record.label == "b(e1,e2)"


@pytest.mark.usefixtures("label_files")
@pytest.mark.parametrize("label_names", [["unrelated", "b, c"], "names.json"])
def test_null_label_applies_after_label_names(read_content, label_names):
    rows = build_rows(0, "1", "Unrelated ")
    records = read_content(rows, label_names=label_names, null_label="unrelated")
    assert [record.label for record in records] == ["no_relation", "b, c", "no_relation"]


def test_number_without_a_name_is_rejected(read_content):
    with pytest.raises(UserError, match="the label 2 has no name"):
        read_content(build_rows(2), label_names="a,b")


@pytest.mark.parametrize("symmetric", ["Other", "other.", "met,Other", ["Other(e1,e2)"]])
def test_symmetric_applies_to_a_relation_with_a_default_null_name(symmetric):
    options = ReadOptions(null_label="no_relation", symmetric=symmetric)
    records = read_records(build_rows("causes", "Other", "no_relation"), options)
    assert [record.is_symmetric for record in records] == [False, True, False]


def test_symmetric_mirrors_a_default_null_name_in_a_document():
    row = build_doccano_row(TEXT, ENTITIES, [("Lena", "Other", "41")])
    records = read_records([row], ReadOptions(null_label="no_relation", symmetric="Other"))
    assert [record.to_json()["label"] for record in records] == ["Other", "Other"]


def test_symmetric_accepts_the_relations_that_a_model_stores():
    rows = build_rows("Other", "Works With", "no_relation")
    options = ReadOptions(null_label="no_relation", symmetric="Other,Works With")
    stored = CorpusStatistics(read_records(rows, options)).build_label_set().symmetric
    assert stored == ("\\other", "workswith")
    records = read_records(rows, ReadOptions(null_label="no_relation", symmetric=stored))
    assert [record.is_symmetric for record in records] == [True, True, False]


@pytest.mark.parametrize(
    ("labels", "null_label", "symmetric", "expected"),
    [
        (["Other", "no_relation"], "no_relation", "Other", None),
        (["a", "b", "b, c"], "", ["a,b", "b, c"], None),
        (["a"], "", "", None),
        (["a"], "", "a,b", "--symmetric is 'a,b', and no row"),
        (["a", "no_relation"], "no_relation", "Other", "--symmetric is 'Other', and no row"),
        (["a", "Other"], "", "Other", "--symmetric has 'Other', which means no relation"),
        (["a", "nix"], "nix", "a,nix", "--symmetric has 'nix', which means no relation"),
        (["a"], "nix", (), "--null_label is 'nix', and no row"),
    ],
)
def test_unmatched_options_are_reported(labels, null_label, symmetric, expected):
    options = ReadOptions(null_label=null_label, symmetric=symmetric)
    resolved = [record.label for record in read_records(build_rows(*labels), options)]
    messages = list(find_unmatched_options(options, resolved))
    assert [message[: len(expected or "")] for message in messages] == (
        [expected] if expected else []
    )


@pytest.mark.parametrize(
    ("labels", "null_label", "suspect"),
    [
        (["causes", "Other", "no_relation"], "Othr", "Other"),
        (["causes", "Other"], "Othre", "Other"),
        (["causes", "NA", "no_relation"], "MA", "NA"),
        (["causes", "unrelated", "no_relation"], "unrelatd", "unrelated"),
        (["causes", "nix", "Other"], "nix,Othr", "Other"),
    ],
)
def test_mistyped_null_label_is_rejected(read_content, labels, null_label, suspect):
    with pytest.raises(UserError, match=f"no row of .* so '{suspect}' would be a relation"):
        read_content(build_rows(*labels), null_label=null_label, skip_bad_rows=True)


def test_mistyped_null_label_is_rejected_in_a_document(read_content):
    with pytest.raises(UserError, match="--null_label has 'Othr'"):
        read_content(
            [build_doccano_row(TEXT, ENTITIES, [("Lena", "Other", "41")])], null_label="Othr"
        )


def test_mistyped_null_label_is_rejected_in_a_converted_file(read_content):
    records = read_content(build_rows("Other", "no_relation"), null_label="no_relation")
    with pytest.raises(UserError, match="--null_label has 'Othr'"):
        read_content([record.to_json() for record in records], null_label="Othr")


def test_inspect_reports_a_mistyped_null_label():
    options = ReadOptions(null_label="Othr")
    reader = RecordReader(build_rows("Other", "no_relation"), options, needs_labels=False)
    assert "--null_label has 'Othr'" in " ".join(inspect_data(reader)["remarks"])


def test_possibly_mistyped_null_label_gets_a_warning(read_content, caplog):
    read_content(build_rows("causes", "unrelated"), null_label="unrelatd")
    assert "'unrelated' would be a relation. Check the spelling" in caplog.text


@pytest.mark.parametrize("relation", ["causes", "Other", "related"])
@pytest.mark.parametrize("is_file", [True, False])
def test_converted_records_are_read_with_the_original_null_label(read_content, relation, is_file):
    options = ReadOptions(null_label="unrelated")
    records = list(read_records(build_rows(relation, "unrelated"), options))
    if is_file:
        actual = read_content([record.to_json() for record in records], null_label="unrelated")
    else:
        actual = list(read_records(records, options))
    assert actual == records


@pytest.mark.parametrize("relation", ["causes", "Other", "related"])
def test_file_without_a_null_row_is_read(read_content, relation):
    assert get_null_flags(read_content(build_rows(relation), null_label="unrelated")) == [False]


def test_no_relation_replaces_an_absent_null_label_silently(read_content, caplog):
    records = read_content(build_rows("causes", "no_relation"), null_label="unrelated")
    assert get_null_flags(records) == [False, True]
    assert not caplog.text


@pytest.mark.parametrize(
    ("labels", "null_label", "expected"),
    [
        (["no relation", "NONE."], "", [[True, True], [True, False]]),
        (["Other(e1,e2)", "no_relation"], "", [[True, True], [False, True]]),
        (["not related", "NA", "no_relation"], "not related,NA", [[True, True, True]]),
        (["Other", "no relation"], "Othr", [[True, True], [False, True]]),
        (["Other", "no relation"], "not related", [[True, True], [False, True]]),
    ],
)
def test_advised_null_labels_work_through_a_shell(read_content, labels, null_label, expected):
    rows = build_rows(*labels)
    with pytest.raises(UserError) as error:
        read_content(rows, null_label=null_label)
    values = parse_advised_null_labels(error)
    assert [get_null_flags(read_content(rows, null_label=value)) for value in values] == expected

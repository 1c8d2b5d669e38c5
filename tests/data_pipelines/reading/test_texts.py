import json

import pytest

from data_pipelines.errors import UserError
from data_pipelines.reading.texts import read_texts
from tests.data_pipelines.reading.exports import build_workbook


def test_blank_cell_is_an_empty_document(tmp_path):
    (tmp_path / "a.csv").write_text("id,Sentence\nx,\ny,Bees make wax.\n")
    assert [text[:2] for text in read_texts(tmp_path / "a.csv")] == [
        ("x", ""),
        ("y", "Bees make wax."),
    ]


def test_json_lines_below_a_comment_are_not_read_as_plain_text(tmp_path):
    (tmp_path / "a.jsonl").write_text('// exported\n{"text": "Bees make wax."}\n')
    with pytest.raises(UserError, match=r"a\.jsonl:1: not valid JSON"):
        list(read_texts(tmp_path / "a.jsonl"))


STORM = "The storm caused a flood."
SPAN = {"start": 4, "end": 9}
REGION = {"id": "r", "type": "labels", "value": SPAN | {"labels": ["EVENT"]}}


@pytest.mark.parametrize(
    "row",
    [
        {"data": {"text": STORM}},
        {"data": {"body": STORM}, "annotations": []},
        {"data": {"text": STORM}, "annotations": [{"result": []}]},
        {"data": {"text": STORM}, "annotations": [{"result": [REGION], "was_cancelled": True}]},
        {"text": STORM, "entities": [], "relations": []},
        {"text": STORM, "entities": [], "Comments": []},
        {"text": STORM, "label": []},
        {"text": STORM, "_input_hash": 1},
        {"text": STORM, "spans": [], "relations": [], "answer": "accept"},
        {"text": STORM, "spans": [SPAN], "answer": "reject"},
        {"text": STORM, "answer": "a flood"},
    ],
)
def test_unannotated_export_row_has_unknown_entities(row):
    assert [text[:3] for text in read_texts([row | {"id": 7}])] == [(7, STORM, None)]


@pytest.mark.parametrize(
    "row",
    [
        {"data": {"text": STORM}, "annotations": [{"result": [REGION]}]},
        {"text": STORM, "entities": [SPAN], "relations": []},
        {"text": STORM, "spans": [SPAN], "answer": "accept"},
    ],
)
def test_annotated_export_row_keeps_its_entities(row):
    (text,) = read_texts([row])
    assert [(span.start, span.end) for span in text.entities] == [(4, 9)]


def test_empty_entities_outside_an_export_mean_none(tmp_path, caplog):
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": STORM, "entities": []}))
    assert [text.entities for text in read_texts(tmp_path / "a.jsonl")] == [[]]
    assert '"entities" is an empty list in every row' in caplog.text


def test_unannotated_task_with_a_path_for_its_text_is_rejected():
    with pytest.raises(UserError, match="path or URL of an uploaded file"):
        list(read_texts([{"data": {"text": "/data/upload/1/a.txt"}}]))


def write_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(STORM)


def test_hidden_files_and_directories_are_ignored(tmp_path, caplog):
    directory = tmp_path / ".corpus"
    write_files(directory, "b.TXT", "a.txt/c.txt", ".d.txt", ".git/e.txt", "a.txt/.old/f.txt")
    assert [text.id for text in read_texts(directory)] == ["a.txt/c.txt", "b.TXT"]
    assert not caplog.text


def test_skipped_files_are_named(tmp_path, caplog):
    write_files(tmp_path, "a.txt", "b.pdf", "notes/README")
    assert [text.id for text in read_texts(tmp_path)] == ["a.txt"]
    assert "Skipped 2 of 3 files: b.pdf, notes/README" in caplog.text


def test_directory_without_text_files_names_the_others(tmp_path):
    write_files(tmp_path, "a.md")
    with pytest.raises(UserError, match=r"has no \.txt file.*a\.md"):
        list(read_texts(tmp_path))


@pytest.mark.parametrize(
    ("name", "content", "format_name"),
    [
        ("a.html", b"<p>Rust causes leaks.</p>", "HTML"),
        ("a.txt", b"\n<!DOCTYPE HTML><p>Rust causes leaks.</p>", "HTML"),
        ("a", b'<?xml version="1.0"?><a/>', "XML"),
        ("a.txt", b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n", "a PDF"),
        ("a.txt", b"PAR1\x15\x04", "a Parquet file"),
        ("a.txt", b"abcd\0\0\x01", "binary data"),
        ("a.doc", rb"{\rtf1 Rust causes leaks.}", "RTF"),
    ],
)
def test_markup_and_binary_formats_are_rejected(tmp_path, name, content, format_name):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=f"seems to be {format_name}"):
        list(read_texts(tmp_path / name))


@pytest.mark.parametrize(
    ("name", "content", "expects_warning"),
    [
        ("a.md", STORM, True),
        ("a.py", "storm = 1", True),
        ("a.txt", f"id,text\n1,{STORM}", True),
        ("a.txt", f"<Ann> {STORM}", False),
        ("NOTES", STORM, False),
    ],
)
def test_only_possible_markup_is_read_with_a_warning(
    tmp_path, caplog, name, content, expects_warning
):
    (tmp_path / name).write_text(content)
    assert [text.text for text in read_texts(tmp_path / name)] == [content]
    assert ("is read as plain text" in caplog.text) == expects_warning


def test_blank_entity_is_dropped():
    (document,) = read_texts([{"text": STORM, "entities": [{"start": 3, "end": 4}, SPAN]}])
    assert [(span.start, span.end) for span in document.entities] == [(4, 9)]


def test_sentence_and_text_that_differ_are_rejected():
    with pytest.raises(UserError, match="'sentence' and 'text' have different texts"):
        list(read_texts([{"text": STORM, "sentence": "Bees make wax."}]))


def test_sentence_number_does_not_replace_the_text():
    assert next(read_texts([{"text": STORM, "sentence": 3}])).text == STORM


TWO_STRINGS = {"body": STORM, "title": STORM.upper()}


@pytest.mark.parametrize(
    ("row", "advice"),
    [
        ({"data": TWO_STRINGS, "annotations": []}, 'Rename the correct field to "text"'),
        (
            {"data": TWO_STRINGS, "annotations": [{"result": [REGION]}]},
            'Rename the correct field to "text"',
        ),
        ({"text": STORM, "entities": [{"start": 4, "end": 8}]}, 'Add a "text" field'),
    ],
    ids=["unannotated_task", "annotated_task", "inclusive_end"],
)
def test_errors_advise_no_flag_that_extract_lacks(row, advice):
    with pytest.raises(UserError, match=f"^input 0: .*{advice}") as error:
        list(read_texts([row]))
    assert "--" not in str(error.value)


def test_workbook_rows_are_documents(tmp_path):
    (tmp_path / "a.xlsx").write_bytes(build_workbook(Data=[["id", "text"], ["x", STORM]]))
    assert [document[:2] for document in read_texts(tmp_path / "a.xlsx")] == [("x", STORM)]


def test_explicit_encoding_keeps_the_byte_order_mark_that_offsets_count(tmp_path):
    (tmp_path / "a.txt").write_text(STORM, encoding="utf-8-sig")
    assert next(read_texts(tmp_path / "a.txt", "utf-8")).text == f"\ufeff{STORM}"


def test_json_array_may_start_with_a_byte_order_mark(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"text": STORM}]), encoding="utf-8-sig")
    assert next(read_texts(tmp_path / "a.json", "utf-8")).text == STORM

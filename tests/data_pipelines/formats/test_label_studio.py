import re
import shlex

import pytest

from data_pipelines.errors import UserError
from tests.data_pipelines.reading.exports import (
    TEXT,
    build_doccano_row,
    build_label_studio_task,
    get_triples,
)

LEFT = [("Lena", "left", "Acme")]
CHOICE = {"id": "c", "type": "choices", "value": {"choices": ["done"]}}


def get_regions(task):
    return [item for item in task["annotations"][0]["result"] if "value" in item]


def remove_names(task):
    for region in get_regions(task):
        del region["value"]["text"]
    return task


@pytest.mark.parametrize("result", [[], [CHOICE]])
def test_annotation_without_regions_does_not_replace_one_with_regions(read_content, result):
    task = build_label_studio_task()
    task["annotations"].append({"result": result})
    assert get_triples(read_content([task])) == LEFT


def test_last_of_several_annotations_is_used_with_a_warning(read_content, caplog):
    task = build_label_studio_task(direction="left")
    task["annotations"] += build_label_studio_task()["annotations"]
    assert get_triples(read_content([task])) == LEFT
    assert "several annotations and no ground truth" in caplog.text


@pytest.mark.parametrize("name", [" ", "", None])
def test_blank_region_is_dropped_with_a_warning(read_content, caplog, name):
    task = build_label_studio_task()
    task["annotations"][0]["result"][:0] = [
        {"id": "c", "type": "labels", "value": {"start": 4, "end": 5, "text": name}},
        {"type": "relation", "from_id": "Lena", "to_id": "c", "labels": ["left"]},
    ]
    assert get_triples(read_content([task])) == LEFT
    assert "only whitespace is dropped" in caplog.text


def test_blank_doccano_span_is_dropped(read_content):
    row = build_doccano_row("Lena left\tAcme", {"\t": "X", "Lena": "P", "Acme": "O"}, LEFT)
    assert get_triples(read_content([row])) == LEFT


@pytest.mark.parametrize(
    "data",
    [
        {"source": "gazette", "Full_Text": TEXT},
        {"text": "Lena and Acme: a title that is long enough for both offsets", "body": TEXT},
        {"url": "https://example.org/Lena/Acme", "body": TEXT},
    ],
)
def test_text_field_is_found_from_the_regions(read_content, data):
    records = read_content([build_label_studio_task() | {"data": data}])
    assert (get_triples(records), records[0].text) == (LEFT, TEXT)


def test_tied_text_fields_need_the_columns_option(read_content):
    task = remove_names(build_label_studio_task()) | {"data": {"title": TEXT.upper(), "body": TEXT}}
    with pytest.raises(UserError, match=r"any of \['title', 'body'\].*--columns=text="):
        read_content([task])
    assert get_triples(read_content([task], columns="text=body")) == LEFT


def test_task_with_no_regions_and_two_strings_is_not_a_row_error(read_content):
    data = {"source": "gazette", "body": TEXT}
    tasks = [
        {"data": data, "annotations": [{"result": []}]},
        build_label_studio_task() | {"data": data},
    ]
    assert get_triples(read_content(tasks)) == LEFT


@pytest.mark.parametrize(
    "reference",
    [
        "/data/upload/4/7c01d2ee-founders_of_the_county.txt",
        "/data/local-files/?d=my notes/founders_of_the_county.txt",
        "https://example.org/corpus/founders_of_the_county.txt",
        "s3://corpus/documents/founders_of_the_county.txt",
    ],
)
def test_reference_to_a_file_is_not_read_as_the_text(read_content, reference):
    for task in (
        build_label_studio_task(reference),
        remove_names(build_label_studio_task(reference)),
    ):
        with pytest.raises(UserError, match=r"data\.text is .* so the export lacks the text"):
            read_content([task])


@pytest.mark.parametrize(
    ("kind", "start", "tag"),
    [
        ("hypertextlabels", "/p[1]/text()[1]", "HyperText"),
        ("labels", "/p[1]/text()[1]", "HyperText"),
        ("paragraphlabels", "0", "Paragraphs"),
    ],
)
def test_regions_within_elements_are_rejected_by_name(read_content, kind, start, tag):
    task = build_label_studio_task()
    for region in get_regions(task):
        region |= {"type": kind, "value": {"start": start, "end": start, "startOffset": 0}}
    with pytest.raises(UserError, match=f"the task has {tag} regions"):
        read_content([task])


def test_taxonomy_regions_are_entities(read_content):
    task = build_label_studio_task()
    for region in get_regions(task):
        region["type"] = "taxonomy"
        region["value"] |= {"labels": [], "taxonomy": [["Agent", region["id"]]]}
    first, _ = read_content([task])
    assert (get_triples([first]), first.types) == (LEFT, ("lena", "acme"))


def test_regions_in_two_texts_are_rejected(read_content):
    task = build_label_studio_task()
    for region, name in zip(get_regions(task), ("title", "body"), strict=True):
        region["to_name"] = name
    with pytest.raises(UserError, match="the regions are in several texts"):
        read_content([task])


def test_advised_text_field_is_one_shell_argument(read_content):
    data = {"full text": TEXT, "title": TEXT.upper()}
    with pytest.raises(UserError) as error:
        read_content([remove_names(build_label_studio_task()) | {"data": data}])
    advice = re.search(r"--columns=.*'", str(error.value))[0]
    assert shlex.split(advice) == ["--columns=text=full text"]


def test_cancelled_task_is_skipped(read_content):
    assert read_content([build_label_studio_task(was_cancelled=True)]) == []


def test_cancelled_annotation_does_not_replace_an_earlier_one(read_content):
    task = build_label_studio_task(direction="left")
    task["annotations"] += build_label_studio_task(was_cancelled=True)["annotations"]
    assert get_triples(read_content([task])) == [("Acme", "left", "Lena")]


def test_bidirectional_relation_gives_both_orders(read_content):
    records = read_content([build_label_studio_task(direction="bi")])
    assert get_triples(records) == [*LEFT, ("Acme", "left", "Lena")]

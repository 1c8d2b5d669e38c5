import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_pipelines.errors import UserError
from data_pipelines.reading import read_records
from data_pipelines.schema.records import PLACEHOLDER, Record, Span
from tests.data_pipelines.reading.exports import get_entity_names
from tests.support import FIRE

TEXT = "The fire came from a faulty heater."
CONTENT = (
    f'7\t"{FIRE}"\nCause-Effect(e2,e1)\nComment: not <e1>this</e1>\n\n'
    '8\t""A <e2>café</e2>" has an <e1>oven</e1>."\nOther\nComment:\n\n'
)
EXPECTED = [
    Record("7", TEXT, Span(4, 8), Span(28, 34), "Cause-Effect(e2,e1)"),
    Record("8", '"A café" has an oven.', Span(16, 20), Span(3, 7), "Other"),
]
VARIANTS = {
    "lf": CONTENT,
    "crlf": CONTENT.replace("\n", "\r\n"),
    "cr": CONTENT.replace("\n", "\r"),
    "extra_whitespace": CONTENT.replace("\n", "  \n\n"),
    "no_blank_lines": CONTENT.replace("\n\n", "\n").rstrip(),
    "spaces_for_tabs": CONTENT.replace("\t", "    "),
    "upper_case": CONTENT.replace("e1>", "E1>").replace("Comment", "COMMENT"),
    "comment_like_a_header": CONTENT.replace("not <e1>this</e1>", "topic, text"),
    "byte_order_mark": CONTENT.encode("utf-8-sig"),
    "utf16": CONTENT.encode("utf-16"),
    "json_records": "".join(json.dumps(record.to_json()) + "\n\n" for record in EXPECTED),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_file_variants_give_equal_records(read_content, variant):
    assert read_content(VARIANTS[variant]) == EXPECTED


def test_sentences_without_ids_are_numbered(read_content):
    actual = [(record.id, record.text, record.label) for record in read_content(f"{FIRE}\n{FIRE}")]
    assert actual == [("1", TEXT, None), ("2", TEXT, None)]


@given(
    st.lists(st.text('ab é漢😀"<', max_size=5), min_size=3, max_size=3),
    st.text("xy漢😀", min_size=1),
)
def test_tags_become_offsets(contexts, name):
    before, between, after = contexts
    (record,) = read_records([f"{before}<e2> {name}</e2>{between}<e1>{name}z </e1>{after}"])
    assert record.text == f"{before} {name}{between}{name}z {after}"
    assert get_entity_names(record) == [name + "z", name]
    assert record.tail.start == len(before) + 1


@pytest.mark.parametrize(
    ("sentence", "text", "names"),
    [
        ("A<e1></e1>in <e2>Rome</e2>", "A _ in Rome", ["_", "Rome"]),
        ("<e1>Rome</e1><e2> </e2>.", "Rome _ .", ["Rome", "_"]),
        ("<e1></e1> and <e2></e2>", "_ and _", ["_", "_"]),
    ],
)
def test_empty_entity_gets_a_placeholder_and_a_warning(caplog, sentence, text, names):
    (record,) = read_records([sentence])
    assert record.text == text.replace("_", PLACEHOLDER)
    assert get_entity_names(record) == [name.replace("_", PLACEHOLDER) for name in names]
    assert "empty entity" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{FIRE}\n<e1>a <e2>b</e2>", "data:2: <e1> is not closed"),
        ("a</e1> <e2>b</e2>", "</e1> has no <e1> before it"),
        (FIRE + FIRE, "<e1> occurs twice"),
        (f"{FIRE}\nThis one has no tags.", "data:2: no <e1> tag"),
        (f"{FIRE}\n{FIRE}\nno tags here\n{FIRE}", "data:2: the next line, .no tags here., has no"),
        (f"{FIRE}\tOther", "A label goes on the line below"),
        (CONTENT.encode("cp1252"), "data:5: character 14 is not UTF-8"),
        (FIRE + "x" * 16_000_002, "longer than 16,000,000"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_error_names_the_line_and_the_cause(read_content, content, message):
    with pytest.raises(UserError, match=message):
        read_content(content)


def test_unlabelled_semeval_file_equals_the_labelled_one_without_labels(shared):
    unlabelled = read_records(shared / "semeval/TEST_FILE.txt")
    labelled = read_records(shared / "semeval/TEST_FILE_FULL.TXT")
    actual = [(r.id, r.text, r.head, r.tail, r.label) for r in unlabelled]
    assert actual == [(r.id, r.text, r.head, r.tail, None) for r in labelled]

import gzip
import json

import pandas as pd
import pytest

from data_pipelines.errors import UserError
from data_pipelines.reading import RecordReader, read_records
from tests.data_pipelines.reading import exports
from tests.data_pipelines.reading.exports import EXPECTED_PAIRS, get_related_pairs, get_triples

ROWS = {
    "opennre": exports.build_opennre_row(),
    "opennre tokens": exports.build_opennre_row(exports.TOKENS, (3, 4), (8, 9)),
    "tacred": exports.TACRED,
    "spert": exports.SPERT,
    "doccano": exports.DOCCANO,
    "prodigy": exports.build_prodigy_row(),
    "label_studio": exports.build_label_studio_task(),
    "table": exports.DEEPKE,
}
SERIALIZERS = {
    "json_lines": lambda row: [row],
    "array": lambda row: json.dumps([row]),
    "python_literal": repr,
    "indented": lambda row: json.dumps(row, indent=2),
    "utf16_crlf": lambda row: json.dumps([row], indent=2).replace("\n", "\r\n").encode("utf-16"),
    "object_of_arrays": lambda row: json.dumps({"valid": [], "train": [row]}),
    "gzip": lambda row: gzip.compress(json.dumps(row).encode("utf-8-sig")),
    "upper_case_keys": lambda row: [{key.upper(): value for key, value in row.items()}],
}


@pytest.mark.parametrize("container", SERIALIZERS)
@pytest.mark.parametrize("name", ROWS)
def test_each_format_is_read_from_each_container(read_content, name, container):
    assert get_related_pairs(read_content(SERIALIZERS[container](ROWS[name]))) == EXPECTED_PAIRS


@pytest.mark.parametrize("collection_type", [list, pd.DataFrame])
@pytest.mark.parametrize("name", ROWS)
def test_each_format_is_detected_in_python_values(name, collection_type):
    reader = RecordReader(collection_type([ROWS[name]]))
    assert get_related_pairs(reader) == EXPECTED_PAIRS
    assert reader.format == name.split()[0]


TWO_FORMATS = ROWS["opennre"] | {"head": {"start": 0, "end": 4}, "tail": {"start": 5, "end": 9}}


def test_first_matching_format_is_used(read_content):
    assert read_content([TWO_FORMATS])[0].offsets == ((0, 4), (5, 9))


def test_input_format_overrides_detection(read_content):
    assert get_related_pairs(read_content([TWO_FORMATS], input_format="opennre")) == EXPECTED_PAIRS


def test_input_format_rejects_other_content(read_content):
    with pytest.raises(UserError, match="not in the doccano format"):
        read_content(exports.TAGGED, input_format="doccano")


def test_unknown_input_format_is_rejected(read_content):
    with pytest.raises(UserError, match=r"--input_format must be one of .* 'docano'"):
        read_content(exports.TAGGED, input_format="docano")


def test_fewrel_label_is_the_key_of_the_array(read_content):
    records = read_content(json.dumps({"left": [exports.FEWREL], "age": [exports.FEWREL]}))
    assert get_related_pairs(records[:1]) == EXPECTED_PAIRS
    assert records[1].label == "age"


def test_fewrel_uses_the_closest_mentions(read_content):
    row = exports.FEWREL | {"h": ["41", "Q", [[5]]], "t": ["acme", "Q2", [[0], [8]]]}
    assert read_content(json.dumps({"age": [row]}))[0].offsets[1] == exports.TAIL


def test_prodigy_skips_rejected_and_ignored_rows(read_content):
    rows = list(map(exports.build_prodigy_row, ["reject", "accept", "ignore"]))
    assert len(get_triples(read_content(rows))) == 1


@pytest.mark.parametrize(
    ("name", "relation_count"),
    [
        ("brat", 44),
        ("conll04.json", 2048),
        ("deepke.csv", 2),
        ("doccano.jsonl", 3),
        ("fewrel_pubmed.json", 1000),
        ("opennre_semeval_test.txt", 2263),
        ("prodigy.jsonl", 229),
        ("relx_de.txt", 434),
    ],
)
def test_public_sample_converts_without_loss(shared, read_content, name, relation_count):
    records = list(read_records(shared / "formats" / name))
    assert len(get_triples(records)) == relation_count
    assert read_content([record.to_json() for record in records]) == records


def test_public_prodigy_sample_keeps_its_spans(shared, caplog):
    path = shared / "formats/prodigy.jsonl"
    expected = set()
    for row in map(json.loads, path.read_text().splitlines()):
        for relation in row["relations"]:
            spans = relation["head_span"], relation["child_span"]
            head, tail = (row["text"][span["start"] : span["end"]] for span in spans)
            if relation["label"] != "No-rel":
                expected.add((head, relation["label"], tail))
    assert set(get_triples(read_records(path))) == expected
    assert "offsets" not in caplog.text


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("deepke.csv", ("长腿叔叔", "导演", "孔正锡")),
        ("conll04.json", ("Radio Reloj Network", "OrgBased_In", "Havana")),
    ],
)
def test_public_sample_starts_with_its_known_triple(shared, caplog, name, expected):
    assert get_triples(read_records(shared / "formats" / name))[0] == expected
    assert "offsets" not in caplog.text

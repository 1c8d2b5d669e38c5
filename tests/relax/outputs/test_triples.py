import csv
import io
import json

from relax.extraction.triples import Entity, Triple
from relax.outputs.triples import TRIPLE_FORMATS

TRIPLE = Triple(7, Entity(0, 4, "=A+B", "Cell"), "sums", Entity(9, 10, "C"), 0.25, "=A+B, so C")


def format_file(format_name):
    header, format_triple = TRIPLE_FORMATS[format_name]
    return header + format_triple(TRIPLE)


def test_jsonl_has_one_line_for_each_triple():
    (line,) = format_file("jsonl").splitlines()
    assert json.loads(line) == TRIPLE.to_json()


def test_csv_flattens_entities_and_escapes_formulas():
    assert list(csv.DictReader(io.StringIO(format_file("csv")))) == [
        {
            "id": "7",
            "subject": "'=A+B",
            "relation": "sums",
            "object": "C",
            "probability": "0.25",
            "sentence": "'=A+B, so C",
            "subject_start": "0",
            "subject_end": "4",
            "subject_type": "Cell",
            "object_start": "9",
            "object_end": "10",
            "object_type": "",
        }
    ]

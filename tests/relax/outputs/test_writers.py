import io
import json
import math

import pytest

from data_pipelines.schema.records import Record, Span
from relax.outputs.writers import write_jsonl, write_records

RECORD = Record("1", "Bees make wax.", Span(0, 4), Span(10, 13), None, {"weight": math.nan})


def parse_strict_json(stream):
    return json.loads(stream.getvalue(), parse_constant=pytest.fail)


def test_nan_in_record_is_written_as_null():
    write_records([RECORD], stream := io.StringIO())
    assert parse_strict_json(stream)["weight"] is None


def test_nan_in_prediction_is_written_as_null(model):
    write_jsonl([model.predict(RECORD)], stream := io.StringIO())
    assert parse_strict_json(stream)["weight"] is None

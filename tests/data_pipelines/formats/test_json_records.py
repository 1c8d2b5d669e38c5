import json

import pytest

from data_pipelines.errors import UserError
from tests.support import FIRE, make_pair

TEXT = "The fire came from a faulty heater."


def format_record(**changes):
    return json.dumps(make_pair(TEXT, "fire", "heater") | changes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (format_record() + "\n" + format_record()[:-1], "data:2: not valid JSON"),
        ('{"text": ' + "[" * 100_000, "not valid JSON"),
        (format_record()[:-1] + ', "x": ' + "[" * 70 + "]" * 70 + "}", "more than 64 deep"),
        (format_record(head=None), '"head" must be an object'),
        (format_record(head={"start": 4, "end": 99}), "out of range for a text of 35"),
        (format_record(head={"start": 4.5, "end": 8}), "must be an integer"),
        (
            format_record(head={"start": 4, "end": 7, "text": "fire"}),
            "'fire' has the offsets 4 to 7, which is 'fir'",
        ),
        (format_record(text=FIRE), "contains <e1> and <e2> tags"),
        (format_record(text=TEXT + "\ud800"), "half of a surrogate pair"),
        (format_record(label=3), "--label_names"),
        (format_record(label=[3]), '"label" must be a string'),
        (format_record(id="a\tb"), "contains a tab"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_error_names_the_cause(read_content, content, message):
    with pytest.raises(UserError, match=message):
        read_content(content)

from hypothesis import given
from hypothesis import strategies as st

from data_pipelines.features.windows import crop_to_window
from data_pipelines.schema.records import Record, Span
from tests.data_pipelines.reading.exports import get_entity_names

CONTEXT_SIZES = st.integers(0, 60)


@st.composite
def generate_record(draw):
    text = draw(st.text("ab ", max_size=80)) + "x" * 82
    offsets = draw(st.lists(st.integers(0, 80), min_size=4, max_size=4))
    head, tail = (Span(min(pair), max(pair) + 1) for pair in (offsets[:2], offsets[2:]))
    return Record("1", text, head, tail)


@given(generate_record(), CONTEXT_SIZES)
def test_window_keeps_both_entities(record, context_size):
    assert get_entity_names(crop_to_window(record, context_size)) == get_entity_names(record)


@given(generate_record(), CONTEXT_SIZES)
def test_window_length_is_limited(record, context_size):
    entity_length = sum(map(len, get_entity_names(record)))
    assert len(crop_to_window(record, context_size).text) <= context_size + 5 + entity_length

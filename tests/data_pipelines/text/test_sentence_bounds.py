from hypothesis import given
from hypothesis import strategies as st

from data_pipelines.text.segmentation import MAX_SENTENCE_CHARACTERS, find_sentence_bounds


@st.composite
def generate_text_and_entity(draw):
    part = draw(st.text("aB .!?\n。", max_size=60))
    index = draw(st.integers(0, 60))
    text = f"{part[:index]}X{part[index:]}" * draw(st.integers(1, 99))
    start = text.index("X")
    end = start + len(text[start : start + draw(st.integers(1, 9))].rstrip())
    return text, (start, end)


@given(generate_text_and_entity())
def test_sentences_cover_the_text(case):
    text, entity = case
    sentences = [text[start:end] for start, end in find_sentence_bounds(text, [entity])]
    assert "".join("".join(sentences).split()) == "".join(text.split())


@given(generate_text_and_entity())
def test_one_sentence_contains_the_entity(case):
    text, entity = case
    bounds = find_sentence_bounds(text, [entity])
    assert any(start <= entity[0] and entity[1] <= end for start, end in bounds)


@given(generate_text_and_entity())
def test_sentence_length_is_limited(case):
    text, entity = case
    bounds = find_sentence_bounds(text, [entity])
    assert max(end - start for start, end in bounds) <= 2 * MAX_SENTENCE_CHARACTERS


def test_long_text_is_split_at_each_sentence_end():
    expected = [(17 * index, 17 * index + 16) for index in range(3000)]
    assert find_sentence_bounds("It rained a lot. " * 3000, []) == expected

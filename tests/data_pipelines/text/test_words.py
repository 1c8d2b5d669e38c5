import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_pipelines.reading import read_records
from data_pipelines.text.lexicon import flag_key_word_candidates
from data_pipelines.text.words import split_words
from tests.support import DEMO


def test_split_words_handles_clitics_punctuation_and_scripts():
    words = split_words("The owl's X-ray, 猫吃鱼 cafe\u0301 हिन्दी")
    assert "|".join(words.texts) == "The|owl|'s|X|-|ray|,|猫|吃|鱼|cafe\u0301|हिन्दी"


@given(st.text(max_size=30))
def test_word_offsets_index_the_text(text):
    words = split_words(text)
    spans = zip(words.starts, words.ends, strict=True)
    assert [text[start:end] for start, end in spans] == words.texts


@given(st.text(max_size=30))
def test_words_cover_all_but_whitespace(text):
    assert "".join(split_words(text).texts) == "".join(text.split())


@given(st.text(max_size=30), st.integers(0, 30), st.integers(1, 9))
def test_word_range_contains_overlapping_words(text, start, length):
    words, end = split_words(text), start + length
    expected = [
        index
        for index in range(len(words.texts))
        if words.starts[index] < end and start < words.ends[index]
    ]
    assert list(range(*words.find_word_range(start, end))) == expected


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # TextBlob leaves its lexicon open
def test_key_word_candidates_match_textblob_tags():
    from textblob.en import parser

    sentences = [split_words(record.text).texts for record in read_records(DEMO)]
    for words in [*sentences, ["Slowly", "Blorply", "blorply"]]:
        expected = [tag != "CC" and not tag.startswith("RB") for _, tag in parser.find_tags(words)]
        assert flag_key_word_candidates(words) == expected


def test_conjunctions_and_adverbs_are_not_key_word_candidates():
    assert flag_key_word_candidates(["rain", "and", "very", "cold"]) == [True, False, False, True]

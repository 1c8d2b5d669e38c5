import pytest
from tokenizers import Tokenizer

from data_pipelines.features.tokenizers import SubwordTokenizer
from data_pipelines.text.words import split_words
from tests.support import FIXTURES


@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_token_range_of_each_word_decodes_to_it(name):
    path = FIXTURES / name / "tokenizer.json"
    words = split_words("An unremarkable  lighthouse keeper wrote twelve letters, slowly.")
    (tokens,) = SubwordTokenizer(path, 200)([words])
    word_ids = [tokens.ids[start:end].tolist() for start, end in tokens.word_ranges]
    actual = [
        text.strip().lower() for text in Tokenizer.from_file(str(path)).decode_batch(word_ids)
    ]
    assert actual == [word.lower() for word in words.texts]


def test_special_token_in_text_is_tokenized_as_text():
    tokenizer = SubwordTokenizer(FIXTURES / "roberta" / "tokenizer.json", 200)
    (tokens,) = tokenizer([split_words("a </s> b")])
    assert tokens.ids.tolist().count(tokens.ids[-1]) == 1
